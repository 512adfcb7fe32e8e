//! An explanation as callers and the audit log see it.

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::about::{ModelId, TimeUnit};
use super::problem::ProblemSchema;
use crate::predict;
use crate::schema::Problem;

/// An explanation as callers and the audit log see it.
#[derive(Debug, Serialize, ToSchema)]
pub struct ExplanationAnswer<'a> {
    /// Names this explanation in the audit log.
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    pub model: ModelId<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<&'a str>,
    #[serde(flatten)]
    pub explanation: Explanation<'a>,
}

/// One patient's risk at one time, taken apart.
#[derive(Debug, Serialize, ToSchema)]
pub struct Explanation<'a> {
    time: f64,
    /// As in the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<f64>,
    time_unit: Option<TimeUnit>,
    /// The risk with nothing known about the patient.
    baseline_risk: f64,
    /// The risk of the event by `time`, as `predict` gives it.
    risk: f64,
    /// One for each field, the largest first. They add up to `risk - baseline_risk`.
    contributions: Vec<Contribution<'a>>,
    /// The fields for which being measured at all says something about risk.
    being_measured: Vec<MeasurementContribution<'a>>,
    /// How far the risk could move were each missing field known, the farthest first.
    missing: Vec<Uncertainty<'a>>,
    imputed: &'a [&'a str],
    #[schema(value_type = Vec<ProblemSchema>)]
    warnings: &'a [Problem],
}

#[derive(Debug, Serialize, ToSchema)]
struct Contribution<'a> {
    field: &'a str,
    contribution: f64,
}

/// The part of a field's contribution that comes from its having been measured, or not, whatever its value.
#[derive(Debug, Serialize, ToSchema)]
struct MeasurementContribution<'a> {
    field: &'a str,
    /// Null if the source cannot say.
    measured: Option<bool>,
    contribution: f64,
}

/// The lowest and highest risk over the values that a missing field is likely to have in this patient.
#[derive(Debug, Serialize, ToSchema)]
struct Uncertainty<'a> {
    field: &'a str,
    risk_low: f64,
    risk_high: f64,
}

impl<'a> From<&'a predict::Explanation<'a>> for Explanation<'a> {
    fn from(explanation: &'a predict::Explanation<'a>) -> Self {
        let contributions = explanation.contributions.iter();
        let missing = explanation.missing.iter();
        Self {
            time: explanation.time,
            from: explanation.from,
            time_unit: explanation.time_unit.map(TimeUnit::from),
            baseline_risk: explanation.baseline_risk,
            risk: explanation.risk,
            contributions: contributions
                .map(|part| Contribution { field: part.field, contribution: part.contribution })
                .collect(),
            being_measured: (explanation.being_measured.iter())
                .map(|part| MeasurementContribution {
                    field: part.field,
                    measured: part.measured,
                    contribution: part.contribution,
                })
                .collect(),
            missing: missing
                .map(|gap| Uncertainty { field: gap.field, risk_low: gap.risk_low, risk_high: gap.risk_high })
                .collect(),
            imputed: &explanation.imputed,
            warnings: &explanation.warnings,
        }
    }
}
