//! The validation figures, in a model's description.

use serde::Serialize;
use utoipa::ToSchema;

use crate::survival;

/// A figure is null where the sample is too small for it, and `notes` says so.
#[derive(Debug, Serialize, ToSchema)]
pub struct Validation<'a> {
    sample: Sample,
    rows: u32,
    events: u32,
    /// Harrell's concordance of the relative risk.
    concordance: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    concordance_interval: Option<[f64; 2]>,
    /// Uno's concordance, up to `crps_end`.
    uno_concordance: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    uno_concordance_interval: Option<[f64; 2]>,
    /// The Cox coefficient of ln(relative risk); 1 is ideal, and above 1 the predicted risks lie too close together.
    calibration_slope: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    calibration_slope_interval: Option<[f64; 2]>,
    /// The Brier score's mean from the start of follow-up to `crps_end`.
    crps: Option<f64>,
    crps_no_covariates: Option<f64>,
    crps_end: Option<f64>,
    horizons: Vec<HorizonFigures<'a>>,
    notes: &'a [String],
}

impl<'a> From<&'a survival::Validation> for Validation<'a> {
    fn from(validation: &'a survival::Validation) -> Self {
        Self {
            sample: validation.sample.into(),
            rows: validation.rows,
            events: validation.events,
            concordance: validation.concordance,
            concordance_interval: validation.concordance_interval,
            uno_concordance: validation.uno_concordance,
            uno_concordance_interval: validation.uno_concordance_interval,
            calibration_slope: validation.calibration_slope,
            calibration_slope_interval: validation.calibration_slope_interval,
            crps: validation.crps,
            crps_no_covariates: validation.crps_no_covariates,
            crps_end: validation.crps_end,
            horizons: validation.horizons.iter().map(HorizonFigures::from).collect(),
            notes: &validation.notes,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HorizonFigures<'a> {
    time: f64,
    label: &'a str,
    auc: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    auc_interval: Option<[f64; 2]>,
    brier: f64,
    #[schema(value_type = Option<Vec<f64>>)]
    brier_interval: Option<[f64; 2]>,
    brier_no_covariates: f64,
    /// The Kaplan-Meier or Aalen-Johansen risk, and the mean predicted risk.
    observed_risk: f64,
    expected_risk: f64,
    observed_over_expected: Option<f64>,
    #[schema(value_type = Option<Vec<f64>>)]
    observed_over_expected_interval: Option<[f64; 2]>,
}

impl<'a> From<&'a survival::HorizonFigures> for HorizonFigures<'a> {
    fn from(figures: &'a survival::HorizonFigures) -> Self {
        Self {
            time: figures.time,
            label: &figures.label,
            auc: figures.auc,
            auc_interval: figures.auc_interval,
            brier: figures.brier,
            brier_interval: figures.brier_interval,
            brier_no_covariates: figures.brier_no_covariates,
            observed_risk: figures.observed_risk,
            expected_risk: figures.expected_risk,
            observed_over_expected: figures.observed_over_expected,
            observed_over_expected_interval: figures.observed_over_expected_interval,
        }
    }
}

/// How the rows that were scored relate to those that the model was trained on.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sample {
    /// The training rows, each scored only by what had not seen it.
    OutOfBag,
    /// Rows of the cohort file that were kept out of training, or out of a selection's folds in turn.
    HeldOut,
    /// Another file, which may share patients with the training cohort.
    Unverified,
    /// Another file, which the user says is external.
    External,
}

impl From<survival::Sample> for Sample {
    fn from(sample: survival::Sample) -> Self {
        match sample {
            survival::Sample::OutOfBag => Self::OutOfBag,
            survival::Sample::HeldOut => Self::HeldOut,
            survival::Sample::Unverified => Self::Unverified,
            survival::Sample::External => Self::External,
        }
    }
}
