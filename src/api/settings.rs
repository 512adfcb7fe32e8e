//! How a forest was grown and calibrated, in a model's description.

use serde::Serialize;
use utoipa::ToSchema;

use crate::model;

/// Every setting, with the defaults filled in.
#[derive(Debug, Serialize, ToSchema)]
pub struct Settings<'a> {
    forest: ForestKind,
    preset: Option<Preset>,
    trees: u32,
    /// The master seed of the seed chain.
    seed: u64,
    /// Random fields beside the forced ones: at each node of a survival tree, or in each relative risk tree.
    mtry: u32,
    /// Random cut points for each candidate field; 0 is all.
    cuts: u32,
    min_leaf_rows: u32,
    min_leaf_events: u32,
    /// Only for a model with a competing event, which has a forest of its own.
    min_leaf_competing_events: Option<u32>,
    /// The share of a leaf's rows that its curve is made from.
    curve_share: f64,
    force: &'a [String],
    /// The share of the cohort's rows kept out of training; 0 is none.
    holdout: f64,
    calibrate: bool,
    /// The number of fields from which `select` chose these, having seen the training rows.
    selected_from: Option<u32>,
}

impl<'a> From<&'a model::Settings> for Settings<'a> {
    fn from(settings: &'a model::Settings) -> Self {
        Self {
            forest: settings.forest.into(),
            preset: settings.preset.map(Preset::from),
            trees: settings.trees,
            seed: settings.seed,
            mtry: settings.mtry,
            cuts: settings.cuts,
            min_leaf_rows: settings.min_leaf_rows,
            min_leaf_events: settings.min_leaf_events,
            min_leaf_competing_events: settings.min_leaf_competing_events,
            curve_share: settings.curve_share,
            force: &settings.force,
            holdout: settings.holdout,
            calibrate: settings.calibrate,
            selected_from: settings.selected_from,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ForestKind {
    /// Log-rank trees, with candidate fields drawn at each node
    Survival,
    /// Poisson trees, with fields drawn once for each tree
    RelativeRisk,
}

impl From<model::ForestKind> for ForestKind {
    fn from(kind: model::ForestKind) -> Self {
        match kind {
            model::ForestKind::Survival => Self::Survival,
            model::ForestKind::RelativeRisk => Self::RelativeRisk,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub enum Preset {
    /// 35 relative risk trees on the forced fields and 5 more, 20 rows a leaf
    #[serde(rename = "paper-2004")]
    Paper2004,
    /// 1,000 survival trees, sqrt(p) candidates, 10 cuts, 3 events a leaf
    #[serde(rename = "paper-2011")]
    Paper2011,
}

impl From<model::Preset> for Preset {
    fn from(preset: model::Preset) -> Self {
        match preset {
            model::Preset::Paper2004 => Self::Paper2004,
            model::Preset::Paper2011 => Self::Paper2011,
        }
    }
}

/// With R the forest's relative risk, L the patient's trend, C(t) the cohort's Nelson-Aalen curve and F(t) the
/// forest's -ln survival plus 0.02 C(t):
///
/// - ln relative risk = `risk_intercept` + `forest` ln R + `trend` L
/// - ln H(t) = `curve_intercept` + `curve_power` ln relative risk + `shape` ln (F(t) / R) + `cohort_power` ln C(t)
#[derive(Debug, Serialize, ToSchema)]
pub struct Calibration {
    risk_intercept: f64,
    forest: f64,
    trend: f64,
    curve_intercept: f64,
    curve_power: f64,
    /// 0 is proportional hazards. Neither this nor `cohort_power` is negative, so a curve cannot rise.
    shape: f64,
    cohort_power: f64,
}

impl From<model::CalibrationCoefficients> for Calibration {
    fn from(coefficients: model::CalibrationCoefficients) -> Self {
        Self {
            risk_intercept: coefficients.risk_intercept,
            forest: coefficients.forest,
            trend: coefficients.additive,
            curve_intercept: coefficients.curve_intercept,
            curve_power: coefficients.curve_power,
            shape: coefficients.shape,
            cohort_power: coefficients.cohort_power,
        }
    }
}
