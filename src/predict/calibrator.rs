//! The last stage of the pipeline: blends the forest with the additive model, and calibrates the curve.
//!
//! [`CalibrationCoefficients`] has the formulas. No other code applies them.

use super::leaf_sums::ForestMeans;
use crate::model::{Calibration, CalibrationBounds, CalibrationCoefficients};

/// One patient's relative risk and curves: first the forest's own, and after calibration those that are reported.
#[derive(Debug, Clone, Default)]
pub struct Estimate {
    pub relative_risk: f64,
    pub log_risk: f64,
    /// At each time of the grid.
    pub survival: Vec<f64>,
    pub cumulative_hazard: Vec<f64>,
}

impl Estimate {
    /// Starts again from a forest's values, reusing the buffers.
    pub fn set_from(&mut self, forest: &ForestMeans) {
        (self.relative_risk, self.log_risk) = (forest.risk, libm::log(forest.risk));
        self.survival.clone_from(&forest.survival);
        self.cumulative_hazard.clone_from(&forest.cumulative_hazard);
    }
}

/// The cohort's cumulative hazard at one time, and its logarithm.
#[derive(Debug, Clone, Copy)]
pub struct CohortHazard {
    pub value: f64,
    pub log: f64,
}

impl CohortHazard {
    pub fn new(value: f64) -> Self {
        Self { value, log: libm::log(value) }
    }
}

/// Applies one set of coefficients: a model's own or, in cross-fitting, those fitted without a row.
#[derive(Debug, Clone, Copy)]
pub struct Calibrator<'a> {
    pub coefficients: &'a CalibrationCoefficients,
    pub bounds: &'a CalibrationBounds,
}

impl<'a> Calibrator<'a> {
    pub fn of(calibration: &'a Calibration) -> Self {
        Self { coefficients: &calibration.coefficients, bounds: &calibration.bounds }
    }

    /// The logarithm of the reported relative risk.
    pub fn log_risk(&self, forest_log_risk: f64, additive_score: f64) -> f64 {
        let (c, bound) = (self.coefficients, self.bounds.max_log_risk);
        (c.risk_intercept + c.forest * forest_log_risk + c.additive * additive_score).clamp(-bound, bound)
    }

    /// Turns the forest's own estimate into the calibrated one. `cohort` is at the estimate's times.
    pub fn calibrate(&self, estimate: &mut Estimate, additive_score: f64, cohort: &[CohortHazard]) {
        let (c, bounds) = (self.coefficients, self.bounds);
        let log_risk = self.log_risk(estimate.log_risk, additive_score);
        let level = c.curve_intercept + c.curve_power * log_risk - c.shape * estimate.log_risk;
        (estimate.log_risk, estimate.relative_risk) = (log_risk, libm::exp(log_risk));
        // Each logarithm and exponential has a loop of its own, in which the processor can overlap the times.
        let Estimate { survival, cumulative_hazard: hazards, .. } = estimate;
        hazards.clear();
        hazards.extend(survival.iter().zip(cohort).map(|(&forest, cohort)| bounds.forest_hazard(forest, cohort.value)));
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = (level + (c.shape * libm::log(*hazard) + c.cohort_power * cohort.log)).min(bounds.max_log_hazard);
        }
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = if cohort.value == 0.0 { 0.0 } else { libm::exp(*hazard) };
        }
        survival.iter_mut().zip(&*hazards).for_each(|(survival, hazard)| *survival = libm::exp(-hazard));
    }
}
