//! What a user can say about a cohort file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::schema::Kind;
use crate::schema::written::listed;

/// Which columns hold the outcome, and what their values mean.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct OutcomeOptions {
    /// The column of follow-up times
    #[arg(long, value_name = "COL")]
    pub time: Option<String>,
    /// The column of dates on which follow-up starts, in place of --time; times are then in days
    #[arg(long, value_name = "COL")]
    pub start: Option<String>,
    /// The column of dates on which it ends
    #[arg(long, value_name = "COL")]
    pub end: Option<String>,
    /// How to read a date such as 01/02/2020, if no other date in the file settles it
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    pub date_order: Option<super::DateOrder>,
    /// The column that says whether the event happened
    #[arg(long, value_name = "COL")]
    pub event: Option<String>,
    /// The values of the event column that mean "it happened" [default: 1, true, yes, dead and the like]
    #[arg(long, value_name = "V,...", value_delimiter = ',', allow_negative_numbers = true)]
    #[serde(deserialize_with = "listed")]
    pub event_value: Option<Vec<String>>,
}

/// Which columns hold the outcome and the predictors.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct ReadOptions {
    #[command(flatten)]
    #[serde(flatten)]
    pub outcome: OutcomeOptions,
    /// Columns to leave out
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "listed")]
    pub ignore: Option<Vec<String>>,
    /// Use only these columns as predictors [default: all but identifiers]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "listed")]
    pub only: Option<Vec<String>>,
    /// What is known about each field, by column name.
    #[arg(skip)]
    pub fields: Option<BTreeMap<String, FieldOptions>>,
}

impl ReadOptions {
    pub fn new(time: &str, event: &str) -> Self {
        let outcome =
            OutcomeOptions { time: Some(time.into()), event: Some(event.into()), ..OutcomeOptions::default() };
        Self { outcome, ..Self::default() }
    }
}

/// What a user states about one field.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldOptions {
    pub label: Option<String>,
    pub unit: Option<String>,
    /// Stating a kind also keeps a column that would be taken for an identifier or a leak.
    pub kind: Option<Kind>,
    /// The values that the column may hold. An ordered field takes its order from here.
    #[serde(deserialize_with = "listed")]
    pub levels: Option<Vec<String>>,
    /// Names for people, by value.
    pub level_names: BTreeMap<String, String>,
    pub limits: Option<[f64; 2]>,
    pub required: bool,
    /// A value for the calculator's example patient.
    pub example: Option<toml::Value>,
}
