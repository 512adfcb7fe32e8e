//! The maps from a forest's raw values to the calibrated ones.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// No leaf that a patient reaches need have had an event yet, so this share of the cohort's hazard is added.
const COHORT_SHARE: f64 = 0.02;
/// The forest's survival counts as no less than this, and the calibrated hazard as no more than its exponential.
const LEAST_SURVIVAL: f64 = 1e-6;
const MOST_LOG_HAZARD: f64 = 6.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub weights: Weights,
    /// One for each field. Their sum is the patient's trend.
    pub trends: Vec<Trend>,
}

/// With R the forest's relative risk, L the patient's trend, C(t) the cohort's Nelson-Aalen curve and F(t) the
/// forest's -ln survival plus 0.02 C(t):
///
/// - ln relative risk = `risk_intercept` + `forest` ln R + `trend` L
/// - ln H(t) = `curve_intercept` + `curve_power` ln relative risk + `shape` ln (F(t) / R) + `cohort_power` ln C(t)
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Calibration)]
pub struct Weights {
    pub risk_intercept: f64,
    pub forest: f64,
    pub trend: f64,
    pub curve_intercept: f64,
    pub curve_power: f64,
    /// 0 is proportional hazards. Neither this nor `cohort_power` is negative, so a curve cannot rise.
    pub shape: f64,
    pub cohort_power: f64,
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

    /// F, for the forest's survival at this time.
    pub fn forest_hazard(self, survival: f64) -> f64 {
        COHORT_SHARE * self.value - libm::log(survival.max(LEAST_SURVIVAL))
    }
}

/// A patient's logarithms of relative risk: the forest's own, and the one that is reported.
#[derive(Debug, Clone, Copy)]
pub struct LogRisk {
    pub forest: f64,
    pub reported: f64,
}

impl Weights {
    pub fn log_risk(&self, forest: f64, trend: f64) -> LogRisk {
        LogRisk {
            forest,
            reported: (self.risk_intercept + self.forest * forest + self.trend * trend).clamp(-50.0, 50.0),
        }
    }

    /// Turns the forest's `survival` at some times into the calibrated one, and gives the cumulative `hazards`.
    ///
    /// Each function has its own loop, in which the times do not wait for each other.
    pub fn curve(&self, risk: LogRisk, cohort: &[CohortHazard], survival: &mut [f64], hazards: &mut [f64]) {
        let level = self.curve_intercept + self.curve_power * risk.reported - self.shape * risk.forest;
        for ((hazard, &survival), cohort) in hazards.iter_mut().zip(&*survival).zip(cohort) {
            *hazard = cohort.forest_hazard(survival);
        }
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = (level + (self.shape * libm::log(*hazard) + self.cohort_power * cohort.log)).min(MOST_LOG_HAZARD);
        }
        for (hazard, cohort) in hazards.iter_mut().zip(cohort) {
            *hazard = if cohort.value == 0.0 { 0.0 } else { libm::exp(*hazard) };
        }
        survival.iter_mut().zip(&*hazards).for_each(|(survival, hazard)| *survival = libm::exp(-hazard));
    }
}

impl Calibration {
    /// A patient's trend. `value` gives each field's encoded value.
    pub fn trend(&self, value: impl Fn(usize) -> f64) -> f64 {
        let used = self.trends.iter().enumerate().filter(|(_, trend)| !trend.thresholds.is_empty());
        used.map(|(field, trend)| trend.at(value(field))).sum()
    }
}

/// One field's additive effect on ln(relative risk), in small steps. Like a tree, it sees only the order of values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    /// Rising. With none, the field has no effect.
    pub thresholds: Vec<f64>,
    /// Up to each threshold, and then beyond the last.
    pub effects: Vec<f32>,
}

impl Trend {
    /// A gap has no effect, as the average training patient has none.
    pub fn at(&self, value: f64) -> f64 {
        if value.is_nan() || self.thresholds.is_empty() {
            return 0.0;
        }
        self.effects[self.thresholds.partition_point(|&threshold| threshold < value)].into()
    }
}
