//! A prediction as callers and the audit log see it.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use uuid::Uuid;

use super::about::{ModelId, TimeUnit};
use super::problem::ProblemSchema;
use crate::predict::{Prediction, Predictor, Timeline};
use crate::schema::Problem;

/// Room for the members other than the curve. This and the next only size a buffer, which grows if they are too low.
const BYTES_BESIDE_CURVE: usize = 512;
/// Room for a risk, a survival and a cumulative hazard: three numbers of about 20 characters, each with a comma.
const BYTES_PER_CURVE_POINT: usize = 63;

/// A timeline's times as JSON. Every answer repeats them, so they are written once and then copied.
#[derive(Debug, Clone)]
pub struct TimesJson {
    times: Box<RawValue>,
    from: Option<f64>,
}

impl TimesJson {
    pub fn new(timeline: &Timeline) -> Self {
        // Writing a list of numbers cannot fail.
        Self { times: to_raw_value(&timeline.times()).unwrap_or_default(), from: timeline.from() }
    }
}

/// One patient's relative risk and survival curve.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Prediction)]
pub struct PredictionAnswer<'a> {
    /// Names this prediction in the audit log.
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    pub model: ModelId<'a>,
    /// The caller's own reference, if one was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<&'a str>,
    /// The event's hazard ratio against the model's cohort as a whole.
    pub relative_risk: f64,
    /// With `interval`: the 95% interval of the relative risk.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<f64>>)]
    pub relative_risk_interval: Option<[f64; 2]>,
    /// The percentage of the training cohort at lower risk; null for an uncalibrated model.
    pub risk_percentile: Option<u8>,
    /// The share of the forest's splitting that falls on the fields given.
    pub completeness: f64,
    pub time_unit: Option<TimeUnit>,
    /// As in the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<f64>,
    /// When the risk reaches a half; null if it does not within the cohort's follow-up.
    pub median_time: Option<f64>,
    pub curve: Curve<'a>,
    /// The fields that were missing.
    pub imputed: &'a [&'a str],
    #[schema(value_type = Vec<ProblemSchema>)]
    pub warnings: &'a [Problem],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Curve<'a> {
    #[schema(value_type = Vec<f64>)]
    pub time: &'a RawValue,
    /// The probability of having had neither the event nor a competing one.
    pub survival: &'a [f64],
    /// That of the event.
    pub cumulative_hazard: &'a [f64],
    /// The probability of having had the event.
    pub risk: &'a [f64],
    /// Only for a model with a competing event. It adds up to 1 with `risk` and `survival`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub competing_risk: Option<&'a [f64]>,
    /// With `interval`: how far `risk` could move with another training cohort of the same size, at 95%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk_low: Option<&'a [f64]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk_high: Option<&'a [f64]>,
}

impl<'a> PredictionAnswer<'a> {
    pub fn new(
        model_name: &'a str,
        predictor: &'a Predictor,
        prediction: &'a Prediction<'a>,
        times: &'a TimesJson,
        subject: Option<&'a str>,
    ) -> Self {
        Self {
            id: Uuid::now_v7(),
            model: ModelId { name: model_name, digest: predictor.digest() },
            subject,
            relative_risk: prediction.relative_risk,
            relative_risk_interval: prediction.interval.as_ref().map(|interval| interval.relative_risk),
            risk_percentile: prediction.risk_percentile,
            completeness: prediction.completeness,
            time_unit: predictor.card().about.time_unit.map(TimeUnit::from),
            from: times.from,
            median_time: prediction.median_time,
            curve: Curve {
                time: &times.times,
                survival: &prediction.survival,
                cumulative_hazard: &prediction.cumulative_hazard,
                risk: &prediction.risk,
                competing_risk: prediction.competing_risk.as_deref(),
                risk_low: prediction.interval.as_ref().map(|interval| interval.risk_low.as_slice()),
                risk_high: prediction.interval.as_ref().map(|interval| interval.risk_high.as_slice()),
            },
            imputed: &prediction.imputed,
            warnings: &prediction.warnings,
        }
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        let mut json = Vec::with_capacity(
            BYTES_BESIDE_CURVE + self.curve.time.get().len() + BYTES_PER_CURVE_POINT * self.curve.survival.len(),
        );
        serde_json::to_writer(&mut json, self)?;
        String::from_utf8(json).map_err(serde::ser::Error::custom)
    }
}
