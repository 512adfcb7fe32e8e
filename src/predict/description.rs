//! A model's metadata, as `inspect --json` and the API give it.

use serde::Serialize;
use utoipa::ToSchema;

use super::Predictor;
use crate::model::{About, CohortSummary, FORMAT_VERSION, Settings, Weights};
use crate::schema::Field;
use crate::survival::Validation;

/// A model's fields, limits, follow-up and validation figures.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Model)]
pub struct Description<'a> {
    pub name: &'a str,
    /// The SHA-256 of the model file.
    pub digest: &'a str,
    pub format_version: u32,
    #[serde(flatten)]
    pub about: &'a About,
    /// The most important first.
    pub fields: Vec<DescribedField<'a>>,
    /// A patient less complete than this is refused.
    pub completeness_floor: f64,
    pub settings: &'a Settings,
    pub cohort: &'a CohortSummary,
    pub cohort_curve: CohortCurve<'a>,
    pub calibration: Option<Weights>,
    pub validation: Option<&'a Validation>,
    /// The 1st to 99th percentiles of relative risk in the training cohort; empty for an uncalibrated model.
    pub risk_percentiles: &'a [f64],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DescribedField<'a> {
    #[serde(flatten)]
    pub field: &'a Field,
    /// The share of the forest's splitting that falls on this field.
    pub share: f64,
}

/// The training cohort's Kaplan-Meier curve.
#[derive(Debug, Serialize, ToSchema)]
pub struct CohortCurve<'a> {
    pub time: &'a [f64],
    pub survival: Vec<f64>,
    /// At each of the cohort's `horizons`.
    pub horizon_survival: Vec<f64>,
}

impl<'a> Description<'a> {
    pub fn new(name: &'a str, predictor: &'a Predictor) -> Self {
        let card = predictor.card();
        let shares = card.fields.iter().zip(predictor.field_shares());
        let mut fields: Vec<_> = shares.map(|(field, share)| DescribedField { field, share }).collect();
        fields.sort_by(|a, b| b.share.total_cmp(&a.share));
        let kaplan_meier = card.life_table.kaplan_meier();
        let survival_at = |time: f64| kaplan_meier[card.life_table.step(time)];
        let time = &predictor.display_timeline().times;
        Self {
            name,
            digest: predictor.digest(),
            format_version: FORMAT_VERSION,
            about: &card.about,
            fields,
            completeness_floor: card.completeness_floor,
            settings: &card.settings,
            cohort: &card.cohort,
            cohort_curve: CohortCurve {
                time,
                survival: time.iter().copied().map(survival_at).collect(),
                horizon_survival: card.cohort.horizons.iter().map(|horizon| survival_at(horizon.time)).collect(),
            },
            calibration: card.calibration.as_ref().map(|calibration| calibration.weights),
            validation: card.validation.as_ref(),
            risk_percentiles: &card.risk_percentiles,
        }
    }
}
