//! What a user can say about a cohort file.

use std::collections::BTreeMap;

use crate::schema::{Kind, RowChoice};

/// Which columns hold the outcome, and what their values mean.
#[derive(Debug, Clone, Default)]
pub struct OutcomeOptions {
    /// The column of follow-up times. Of several, separated by commas, the first that has a value counts.
    pub time: Option<String>,
    /// The column of dates on which follow-up starts, in place of `time`; times are then in days.
    pub start: Option<String>,
    /// The column of dates on which follow-up ends, or several. Without `event`, a date in the first of them is the event.
    pub end: Option<String>,
    /// How to read a date such as 01/02/2020, if no other date in the file settles it.
    pub date_order: Option<DateOrder>,
    /// The column that says whether the event happened.
    pub event: Option<String>,
    /// The values of the event column that mean that the event happened. By default they are 1, true, yes, dead and the
    /// like.
    pub event_value: Option<Vec<String>>,
    /// The values that mean that something else happened first, after which the event cannot.
    pub competing_value: Option<Vec<String>>,
    /// The values that only end follow-up.
    pub censored_value: Option<Vec<String>>,
    /// The column of times at which each row came under observation, on the scale of `time`.
    pub entry: Option<String>,
    /// The column of sampling weights.
    pub weights: Option<String>,
    /// The column that says which rows belong together, such as one patient's or one centre's.
    pub cluster: Option<String>,
    /// Which rows to read.
    pub rows: RowChoice,
}

/// How to read a date such as 01/02/2020.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
}

/// Which columns hold the outcome and the predictors.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub outcome: OutcomeOptions,
    /// Columns to leave out.
    pub ignore: Option<Vec<String>>,
    /// The only columns to use as predictors. By default every column is used, except identifiers.
    pub only: Option<Vec<String>>,
    /// Columns that really are known at the start, and whose values are real, whatever the checks make of them.
    pub keep: Option<Vec<String>>,
    /// What is known about each field, by column name.
    pub fields: Option<BTreeMap<String, FieldOptions>>,
}

impl ReadOptions {
    /// Options that name only the time column and the event column.
    pub fn new(time: &str, event: &str) -> Self {
        let outcome =
            OutcomeOptions { time: Some(time.into()), event: Some(event.into()), ..OutcomeOptions::default() };
        Self { outcome, ..Self::default() }
    }
}

/// What a user states about one field.
#[derive(Debug, Clone, Default)]
pub struct FieldOptions {
    /// The name that people see, in place of the column name.
    pub label: Option<String>,
    /// The unit of a number, such as mg/dL.
    pub unit: Option<String>,
    /// Stating a kind also keeps a column that would be taken for an identifier or a leak.
    pub kind: Option<Kind>,
    /// The values that the column may hold. An ordered field takes its order from here.
    pub levels: Option<Vec<String>>,
    /// The name that people see for each value, such as "Female" for `f`.
    pub level_names: BTreeMap<String, String>,
    /// The lowest and the highest number that the field accepts.
    pub limits: Option<[f64; 2]>,
    /// Whether to refuse a patient who lacks this field, instead of imputing it.
    pub required: bool,
    /// A value for the calculator's example patient.
    pub example: Option<String>,
    /// False keeps training from using "was it measured" as a sign of risk.
    pub gap_may_carry_risk: Option<bool>,
    /// More words or numbers that mean a gap in this field.
    pub na: Vec<String>,
    /// The value that each of some texts stands for, such as 90 for "90+".
    pub stands_for: BTreeMap<String, String>,
}
