//! What a model stores in order to turn a forest's raw values into calibrated ones.

use super::{AdditiveEffect, Replicates};
use crate::schema::was_measured;

/// The additive model, and how it is blended with the forest.
#[derive(Debug, Clone, PartialEq)]
pub struct Calibration {
    pub coefficients: CalibrationCoefficients,
    pub bounds: CalibrationBounds,
    /// One for each field.
    pub effects: Vec<AdditiveEffect>,
    /// Only for the fields whose gaps clearly go with risk.
    pub measurement_effects: Vec<MeasurementEffect>,
    /// What stands for C(t) at each step of the life table, if not the cohort's Nelson-Aalen curve. With delayed entry it
    /// is Breslow's baseline hazard, and the hazards are proportional.
    pub baseline: Option<Vec<f64>>,
    /// Without them, there are no intervals.
    pub replicates: Option<Replicates>,
}

/// With R the forest's relative risk, L the sum of the patient's additive effects, M that of their measurement effects,
/// C(t) the cohort's Nelson-Aalen
/// curve, and F(t) the forest's -ln survival plus a small share of C(t):
///
/// - ln relative risk = `risk_intercept` + `forest` ln R + `additive` L + M
/// - ln H(t) = `curve_intercept` + `curve_power` ln relative risk + `shape` ln (F(t) / R) + `cohort_power` ln C(t)
///
/// The calibrated survival is exp(-H(t)).
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CalibrationCoefficients {
    pub risk_intercept: f64,
    pub forest: f64,
    pub additive: f64,
    pub curve_intercept: f64,
    pub curve_power: f64,
    /// 0 gives proportional hazards. Neither this nor `cohort_power` is negative, so a survival curve cannot rise.
    pub shape: f64,
    pub cohort_power: f64,
}

/// The constants that keep the calibration's logarithms finite. They are stored, so that a later release can choose
/// others without changing an existing model's answers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CalibrationBounds {
    /// The share of C(t) in F(t). Without it F(t) would be 0 until one of the patient's leaves has had an event.
    pub cohort_share: f64,
    /// The forest's survival counts as no less than this.
    pub min_forest_survival: f64,
    /// ln H(t) is no more than this.
    pub max_log_hazard: f64,
    /// ln relative risk is no farther from 0 than this.
    pub max_log_risk: f64,
}

/// What having been measured, or not, adds to ln(relative risk) for one field. The two average to 0 in the cohort.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MeasurementEffect {
    pub field: u32,
    pub measured: f64,
    pub unmeasured: f64,
}

impl MeasurementEffect {
    /// The effect for a patient with this encoded value in the field.
    pub fn at(&self, value: f64) -> f64 {
        was_measured(value).map_or(0.0, |measured| if measured { self.measured } else { self.unmeasured })
    }
}

impl Calibration {
    /// M: the sum of a patient's measurement effects. `value` gives each field's encoded value.
    pub fn measurement_score(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.measurement_effects.iter().map(|effect| effect.at(value(effect.field as usize))).sum()
    }

    /// L: the sum of a patient's additive effects. `value` gives each field's encoded value.
    pub fn additive_score(&self, value: impl Fn(usize) -> f64) -> f64 {
        let used = self.effects.iter().enumerate().filter(|(_, effect)| !effect.thresholds.is_empty());
        used.map(|(field, effect)| effect.at(value(field))).sum()
    }
}
