//! The third stage of the pipeline: for one cause, blends the forest with the additive model, calibrates the curve, and
//! averages over the draws of a patient with gaps.
//!
//! [`CalibrationCoefficients`] has the formulas. No other code applies them.

use std::array::from_fn;

use super::estimate::{DrawScores, Estimate, RiskParts};
use super::mixture::{mixed_log_risk, separate_draws, unmix_hazard, write_mixture};
use crate::model::{Calibration, CalibrationBounds, CalibrationCoefficients, Card, DRAWS};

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

    /// The values at some times of a `curve`, which has one for each step of the card's life table.
    pub fn at_times(card: &Card, curve: &[f64], times: &[f64], from: Option<f64>) -> Vec<Self> {
        let before = curve[card.origin_step(from)];
        times.iter().map(|&time| Self::new((curve[card.life_table.step(time)] - before).max(0.0))).collect()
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

    fn blend(&self, forest_log_risk: f64, additive_score: f64, measurement_score: f64) -> f64 {
        let (c, bound) = (self.coefficients, self.bounds.max_log_risk);
        (c.risk_intercept + c.forest * forest_log_risk + c.additive * additive_score + measurement_score)
            .clamp(-bound, bound)
    }

    fn draw_log_risks(&self, draws: &DrawScores, measurement_score: f64) -> [f64; DRAWS] {
        from_fn(|draw| {
            self.blend(draws.forest_log_risks[draw].into(), draws.additive_scores[draw].into(), measurement_score)
        })
    }

    /// The logarithm of the reported relative risk.
    pub fn log_risk(&self, parts: &RiskParts) -> f64 {
        match &parts.draws {
            None => self.blend(parts.forest_log_risk, parts.additive_score, parts.measurement_score),
            Some(draws) => mixed_log_risk(&self.draw_log_risks(draws, parts.measurement_score), draws.reference_hazard),
        }
    }

    /// F(t): the forest's -ln survival, kept above 0 by a small share of the cohort's hazard.
    #[inline(always)]
    pub fn forest_hazard(bounds: &CalibrationBounds, parts: &RiskParts, survival: f64, cohort: CohortHazard) -> f64 {
        let hazard = -libm::log(survival.max(bounds.min_forest_survival));
        bounds.cohort_share * cohort.value + parts.draws.as_ref().map_or(hazard, |draws| unmix_hazard(hazard, draws))
    }

    /// Turns the forest's own estimate into the calibrated one. `cohort` is at the estimate's times.
    pub fn calibrate(&self, estimate: &mut Estimate, parts: &RiskParts, cohort: &[CohortHazard]) {
        let (c, bounds, log_risk) = (self.coefficients, self.bounds, self.log_risk(parts));
        (estimate.log_risk, estimate.relative_risk) = (log_risk, libm::exp(log_risk));
        // ln H(t) = curve_intercept + curve_power·log_risk + shape·(ln F(t) - forest_log_risk) + cohort_power·ln C(t)
        let level = c.curve_intercept + c.curve_power * log_risk - c.shape * parts.forest_log_risk;
        // Each logarithm and exponential has a loop of its own, in which the processor can overlap the times.
        let Estimate { survival, hazard: hazards, cumulative_hazard, .. } = estimate;
        hazards.clear();
        hazards.extend(
            survival.iter().zip(cohort).map(|(&forest, &cohort)| Self::forest_hazard(bounds, parts, forest, cohort)),
        );
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = (level + (c.shape * libm::log(*hazard) + c.cohort_power * cohort.log)).min(bounds.max_log_hazard);
        }
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = if cohort.value == 0.0 { 0.0 } else { libm::exp(*hazard) };
        }
        match &parts.draws {
            None => {
                survival.iter_mut().zip(&*hazards).for_each(|(survival, hazard)| *survival = libm::exp(-hazard));
                cumulative_hazard.clone_from(hazards);
            }
            Some(draws) => {
                let log_ratios =
                    self.draw_log_risks(draws, parts.measurement_score).map(|own| c.curve_power * (own - log_risk));
                write_mixture(estimate, &log_ratios);
            }
        }
    }
}

/// Calibrates a forest's estimate if there is a calibrator, and otherwise readies it as it is for the last stage.
pub fn finish(calibrator: Option<Calibrator<'_>>, estimate: &mut Estimate, parts: &RiskParts, cohort: &[CohortHazard]) {
    match (calibrator, &parts.draws) {
        (Some(calibrator), _) => calibrator.calibrate(estimate, parts, cohort),
        (None, Some(draws)) => separate_draws(estimate, draws),
        (None, None) => {}
    }
}
