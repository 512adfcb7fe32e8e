//! The training cohort, in a model's description.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{model, schema};

/// The training rows.
#[derive(Debug, Serialize, ToSchema)]
pub struct CohortSummary<'a> {
    rows: u32,
    events: u32,
    competing_events: u32,
    /// The number of clusters that the rows are in, if they are in any.
    clusters: Option<u32>,
    weighted: bool,
    /// Only for a model with delayed entry, which needs `from`.
    entry: Option<DelayedEntry>,
    /// Rows of the cohort file that were kept out of training.
    held_out_rows: u32,
    /// A digest of the content of the cohort file: its outcomes and the model's fields.
    digest: &'a str,
    coding: OutcomeCoding<'a>,
    left_out: Vec<LeftOut<'a>>,
    /// The longest follow-up. A later time is refused.
    follow_up_end: f64,
    /// The last time with ten patients at risk. A later time gets a warning.
    reliable_end: f64,
    /// By the reverse Kaplan-Meier method.
    median_follow_up: Option<f64>,
    /// Round times at which to report risk.
    horizons: Vec<Horizon<'a>>,
    /// Round times with their numbers at risk, for the axis under a curve.
    at_risk: Vec<Horizon<'a>>,
}

impl<'a> From<&'a model::CohortSummary> for CohortSummary<'a> {
    fn from(cohort: &'a model::CohortSummary) -> Self {
        Self {
            rows: cohort.rows,
            events: cohort.events,
            competing_events: cohort.competing_events,
            clusters: cohort.clusters,
            weighted: cohort.weighted,
            entry: cohort
                .entry
                .as_ref()
                .map(|entry| DelayedEntry { first: entry.first, reliable_start: entry.reliable_start }),
            held_out_rows: cohort.held_out_rows,
            digest: &cohort.digest,
            coding: OutcomeCoding::from(&cohort.coding),
            left_out: cohort.left_out.iter().map(LeftOut::from).collect(),
            follow_up_end: cohort.follow_up_end,
            reliable_end: cohort.reliable_end,
            median_follow_up: cohort.median_follow_up,
            horizons: cohort.horizons.iter().map(Horizon::from).collect(),
            at_risk: cohort.at_risk.iter().map(Horizon::from).collect(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DelayedEntry {
    /// An earlier `from` is refused.
    first: f64,
    /// The first time with ten patients under observation. An earlier `from` gets a warning.
    reliable_start: f64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Horizon<'a> {
    time: f64,
    /// Such as "5 years".
    label: &'a str,
    /// Training patients still followed at that time.
    at_risk: u32,
}

impl<'a> From<&'a model::Horizon> for Horizon<'a> {
    fn from(horizon: &'a model::Horizon) -> Self {
        Self { time: horizon.time, label: &horizon.label, at_risk: horizon.at_risk }
    }
}

/// How the outcome was written in the cohort file.
#[derive(Debug, Serialize, ToSchema)]
pub struct OutcomeCoding<'a> {
    /// The column of times, or those of the start and end dates.
    time_columns: &'a [String],
    event_column: &'a str,
    event_values: &'a [String],
    censored_values: &'a [String],
    competing_values: &'a [String],
    entry_column: Option<&'a str>,
    weight_column: Option<&'a str>,
    cluster_column: Option<&'a str>,
}

impl<'a> From<&'a schema::OutcomeCoding> for OutcomeCoding<'a> {
    fn from(coding: &'a schema::OutcomeCoding) -> Self {
        Self {
            time_columns: &coding.time_columns,
            event_column: &coding.event_column,
            event_values: &coding.event_values,
            censored_values: &coding.censored_values,
            competing_values: &coding.competing_values,
            entry_column: coding.entry_column.as_deref(),
            weight_column: coding.weight_column.as_deref(),
            cluster_column: coding.cluster_column.as_deref(),
        }
    }
}

/// A column that the model does not use.
#[derive(Debug, Serialize, ToSchema)]
pub struct LeftOut<'a> {
    name: &'a str,
    reason: Reason,
}

impl<'a> From<&'a schema::LeftOut> for LeftOut<'a> {
    fn from(column: &'a schema::LeftOut) -> Self {
        Self { name: &column.name, reason: column.reason.into() }
    }
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Identifier,
    /// Ignored by the user, or dropped by selection.
    NotChosen,
    Unnamed,
    Empty,
    Constant,
}

impl From<schema::Reason> for Reason {
    fn from(reason: schema::Reason) -> Self {
        match reason {
            schema::Reason::Identifier => Self::Identifier,
            schema::Reason::NotChosen => Self::NotChosen,
            schema::Reason::Unnamed => Self::Unnamed,
            schema::Reason::Empty => Self::Empty,
            schema::Reason::Constant => Self::Constant,
        }
    }
}
