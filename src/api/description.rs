//! A model's metadata, as `inspect --json` and the API give it.

use serde::Serialize;
use utoipa::ToSchema;

use super::about::About;
use super::cohort::CohortSummary;
use super::field::{DescribedField, fields_by_share};
use super::settings::{Calibration, Settings};
use super::validation::Validation;
use crate::predict::Predictor;

/// A model's fields, limits, follow-up and validation figures.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Model)]
pub struct Description<'a> {
    name: &'a str,
    /// The SHA-256 of the model file.
    digest: &'a str,
    format_version: u32,
    /// The version of the training method that made the model.
    recipe: u32,
    #[serde(flatten)]
    about: About<'a>,
    /// The most important first.
    fields: Vec<DescribedField<'a>>,
    /// A patient less complete than this is refused.
    completeness_floor: f64,
    settings: Settings<'a>,
    cohort: CohortSummary<'a>,
    cohort_curve: CohortCurve<'a>,
    calibration: Option<Calibration>,
    /// The fields for which being measured at all says something about risk.
    being_measured: Vec<MeasurementEffect<'a>>,
    validation: Option<Validation<'a>>,
    /// The 1st to 99th percentiles of relative risk in the training cohort; empty for an uncalibrated model.
    risk_percentiles: &'a [f64],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MeasurementEffect<'a> {
    field: &'a str,
    /// Of a patient who was measured, against one who was not and is otherwise the same.
    hazard_ratio: f64,
}

/// The training cohort's Kaplan-Meier curve.
#[derive(Debug, Serialize, ToSchema)]
pub struct CohortCurve<'a> {
    time: &'a [f64],
    survival: Vec<f64>,
    /// At each of the cohort's `horizons`.
    horizon_survival: Vec<f64>,
}

impl<'a> Description<'a> {
    pub fn new(name: &'a str, predictor: &'a Predictor) -> Self {
        let card = predictor.card();
        let kaplan_meier = card.life_table.kaplan_meier();
        let survival_at = |time: f64| kaplan_meier[card.life_table.step(time)];
        let time = predictor.display_timeline().times();
        Self {
            name,
            digest: predictor.digest(),
            format_version: predictor.format_version(),
            recipe: card.recipe.0,
            about: About::from(&card.about),
            fields: fields_by_share(predictor).into_iter().map(DescribedField::from).collect(),
            completeness_floor: card.completeness_floor,
            settings: Settings::from(&card.settings),
            cohort: CohortSummary::from(&card.cohort),
            cohort_curve: CohortCurve {
                time,
                survival: time.iter().copied().map(survival_at).collect(),
                horizon_survival: card.cohort.horizons.iter().map(|horizon| survival_at(horizon.time)).collect(),
            },
            calibration: card.calibration.as_ref().map(|calibration| calibration.coefficients.into()),
            being_measured: (card.measurement_effects())
                .map(|(field, hazard_ratio)| MeasurementEffect { field: &field.name, hazard_ratio })
                .collect(),
            validation: card.validation.as_ref().map(Validation::from),
            risk_percentiles: &card.risk_percentiles,
        }
    }
}
