//! A prediction as callers and the audit log see it.

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Prediction, Predictor, Timeline};
use crate::model::TimeUnit;
use crate::schema::Problem;

/// Which model answered.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct ModelId<'a> {
    pub name: &'a str,
    /// The SHA-256 of the model file.
    pub digest: &'a str,
}

/// One patient's relative risk and survival curve.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Prediction)]
pub struct Answer<'a> {
    /// Names this prediction in the audit log.
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    pub model: ModelId<'a>,
    /// The caller's own reference, if one was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<&'a str>,
    /// A hazard ratio against the training cohort as a whole.
    pub relative_risk: f64,
    /// The percentage of the training cohort at lower risk; null for an uncalibrated model.
    pub risk_percentile: Option<u8>,
    /// The share of the forest's splitting that falls on the fields given.
    pub completeness: f64,
    pub time_unit: Option<TimeUnit>,
    pub curve: Curve<'a>,
    /// The fields that were missing.
    pub imputed: &'a [&'a str],
    pub warnings: &'a [Problem],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Curve<'a> {
    #[schema(value_type = Vec<f64>)]
    pub time: &'a RawValue,
    pub survival: &'a [f64],
    pub cumulative_hazard: &'a [f64],
}

impl<'a> Answer<'a> {
    pub fn new(
        (name, predictor): (&'a str, &'a Predictor),
        prediction: &'a Prediction<'a>,
        timeline: &'a Timeline,
        subject: Option<&'a str>,
    ) -> Self {
        Self {
            id: Uuid::now_v7(),
            model: ModelId { name, digest: predictor.digest() },
            subject,
            relative_risk: prediction.relative_risk,
            risk_percentile: prediction.risk_percentile,
            completeness: prediction.completeness,
            time_unit: predictor.card().about.time_unit,
            curve: Curve {
                time: timeline.times_json(),
                survival: &prediction.survival,
                cumulative_hazard: &prediction.cumulative_hazard,
            },
            imputed: &prediction.imputed,
            warnings: &prediction.warnings,
        }
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        let mut json = Vec::with_capacity(512 + self.curve.time.get().len() + 42 * self.curve.survival.len());
        serde_json::to_writer(&mut json, self)?;
        String::from_utf8(json).map_err(serde::ser::Error::custom)
    }
}
