//! A model's metadata, as `inspect --json` and the API give it.

use serde::Serialize;
use utoipa::ToSchema;

use super::about::About;
use super::cohort::CohortSummary;
use super::field::{DescribedField, fields_by_share};
use super::settings::{Calibration, Settings};
use super::validation::Validation;
use crate::model::{self, Card};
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
    /// The digest of the model that this one was recalibrated from.
    parent: Option<&'a str>,
    /// Each recalibration, the earliest first. The last gave `validation`, `cohort_curve` and `risk_percentiles`.
    recalibrations: Vec<Recalibration<'a>>,
    /// Whether a prediction can have an interval.
    has_intervals: bool,
    #[serde(flatten)]
    about: About<'a>,
    /// The most important first.
    fields: Vec<DescribedField<'a>>,
    /// A patient less complete than this is refused.
    completeness_floor: f64,
    settings: Settings<'a>,
    cohort: CohortSummary<'a>,
    cohort_curve: CohortCurve,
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

#[derive(Debug, Serialize, ToSchema)]
pub struct Recalibration<'a> {
    parent: &'a str,
    /// A digest of the site's rows that were used.
    data_digest: &'a str,
    rows: u32,
    events: u32,
    /// What the hazard of a patient with the parent's relative risk of 1 was multiplied by.
    level: f64,
    /// What ln(relative risk) was multiplied by; null if there were too few events to estimate it.
    slope: Option<f64>,
    /// The parent's figures at the site, and the cross-validated ones afterwards.
    before: Validation<'a>,
    after: Option<Validation<'a>>,
}

impl<'a> Recalibration<'a> {
    fn all(card: &'a Card) -> Vec<Self> {
        let afterwards =
            card.recalibrations.iter().skip(1).map(|next| &next.replaced.validation).chain([&card.validation]);
        let describe = |(own, after): (&'a model::Recalibration, &'a Option<_>)| Self {
            parent: &own.parent,
            data_digest: &own.data_digest,
            rows: own.rows,
            events: own.events,
            level: own.adjustments.first().map_or(1.0, |adjustment| adjustment.level),
            slope: own.adjustments.first().and_then(|adjustment| adjustment.slope),
            before: Validation::from(&own.before),
            after: after.as_ref().map(Validation::from),
        };
        card.recalibrations.iter().zip(afterwards).map(describe).collect()
    }
}

/// The cohort's Kaplan-Meier or Aalen-Johansen curves. With delayed entry they are from the first of the times.
#[derive(Debug, Serialize, ToSchema)]
pub struct CohortCurve {
    time: Vec<f64>,
    /// The share with neither the event nor a competing one.
    survival: Vec<f64>,
    risk: Vec<f64>,
    /// At each of the cohort's `horizons`.
    horizon_survival: Vec<f64>,
    horizon_risk: Vec<f64>,
}

impl<'a> Description<'a> {
    pub fn new(name: &'a str, predictor: &'a Predictor) -> Self {
        let card = predictor.card();
        let (observed, time) =
            (predictor.model().cohort_incidence(card.cohort.start()), card.curve_times(card.cohort.start()));
        Self {
            name,
            digest: predictor.digest(),
            format_version: predictor.format_version(),
            recipe: card.recipe.0,
            parent: card.recalibrations.last().map(|last| last.parent.as_str()),
            recalibrations: Recalibration::all(card),
            has_intervals: card.lacks_intervals().is_none(),
            about: About::from(&card.about),
            fields: fields_by_share(predictor).into_iter().map(DescribedField::from).collect(),
            completeness_floor: card.completeness_floor,
            settings: Settings::from(&card.settings),
            cohort: CohortSummary::from(&card.cohort),
            cohort_curve: CohortCurve {
                survival: time.iter().map(|&time| observed.event_free(time)).collect(),
                risk: time.iter().map(|&time| observed.risk(time)).collect(),
                horizon_survival: card
                    .cohort
                    .horizons
                    .iter()
                    .map(|horizon| observed.event_free(horizon.time))
                    .collect(),
                horizon_risk: card.cohort.horizons.iter().map(|horizon| observed.risk(horizon.time)).collect(),
                time,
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
