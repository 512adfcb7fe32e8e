//! The flags and config keys that say how to read a cohort file.

use std::collections::BTreeMap;

use riskforest::data::{DateOrder, FieldOptions, OutcomeOptions, ReadOptions};
use riskforest::schema::written::spelled;
use riskforest::schema::{Kind, RowChoice};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct OutcomeFlags {
    /// The column of follow-up times; of several, the first that has a value counts
    #[arg(long, value_name = "COL,...")]
    #[serde(deserialize_with = "super::list::joined")]
    time: Option<String>,
    /// The column of dates on which follow-up starts, in place of --time; times are then in days
    #[arg(long, value_name = "COL")]
    start: Option<String>,
    /// The column of dates on which it ends; with several and no --event, a date in the first is the event
    #[arg(long, value_name = "COL,...")]
    #[serde(deserialize_with = "super::list::joined")]
    end: Option<String>,
    /// How to read a date such as 01/02/2020, if no other date in the file settles it
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrderFlag>,
    /// The column that says whether the event happened
    #[arg(long, value_name = "COL")]
    event: Option<String>,
    /// The values of the event column that mean "it happened" [default: 1, true, yes, dead and the like]
    #[arg(long, value_name = "V,...", value_delimiter = ',', allow_negative_numbers = true)]
    #[serde(deserialize_with = "super::list::lenient")]
    event_value: Option<Vec<String>>,
    /// The values that mean a competing event, after which the event cannot happen
    #[arg(long, value_name = "V,...", value_delimiter = ',', allow_negative_numbers = true)]
    #[serde(deserialize_with = "super::list::lenient")]
    competing_value: Option<Vec<String>>,
    /// The values that only end follow-up
    #[arg(long, value_name = "V,...", value_delimiter = ',', allow_negative_numbers = true)]
    #[serde(deserialize_with = "super::list::lenient")]
    censored_value: Option<Vec<String>>,
    /// The column of times at which each row came under observation, on the scale of --time
    #[arg(long, value_name = "COL")]
    entry: Option<String>,
    /// The column of sampling weights
    #[arg(long, value_name = "COL")]
    weights: Option<String>,
    /// The column that says which rows belong together, such as one patient's or one centre's
    #[arg(long, value_name = "COL")]
    cluster: Option<String>,
    /// The column that names the patient, where a patient's rows repeat one another and are to count once
    #[arg(long, value_name = "COL")]
    one_row_per: Option<String>,
    /// Leave out, and count, the rows whose time or status is missing or negative
    #[arg(long, num_args = 0, default_missing_value = "true")]
    drop_bad_outcomes: Option<bool>,
    #[command(flatten)]
    #[serde(flatten)]
    table: TableFlags,
}

// What can be said about any table, with outcomes or without.
#[derive(Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct TableFlags {
    /// The workbook's sheet
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Use only the rows with this value; repeat it for another column, or for another value of the same one
    #[arg(long = "where", value_name = "COL=VALUE")]
    #[serde(rename = "where", deserialize_with = "super::list::unsplit")]
    conditions: Option<Vec<String>>,
    /// More words or numbers that mean a gap
    #[arg(long, value_name = "WORD,...", value_delimiter = ',', allow_hyphen_values = true)]
    #[serde(deserialize_with = "super::list::lenient")]
    na: Option<Vec<String>>,
}

impl From<TableFlags> for RowChoice {
    fn from(flags: TableFlags) -> Self {
        let mut na = flags.na.unwrap_or_default();
        // The flag is split at every comma, so two neighbours may be one phrase, such as "Unknown, not stated".
        na.extend(na.windows(2).filter(|pair| pair[1].starts_with(' ')).map(|pair| pair.join(",")).collect::<Vec<_>>());
        Self { sheet: flags.sheet, conditions: flags.conditions.unwrap_or_default(), na, ..Self::default() }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum DateOrderFlag {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct ReadFlags {
    #[command(flatten)]
    #[serde(flatten)]
    outcome: OutcomeFlags,
    /// Columns to leave out
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "super::list::lenient")]
    ignore: Option<Vec<String>>,
    /// Use only these columns as predictors [default: all but identifiers]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "super::list::lenient")]
    only: Option<Vec<String>>,
    /// Columns that really are known at the start, and whose values are real, whatever the checks make of them
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "super::list::lenient")]
    keep: Option<Vec<String>>,
    /// What is known about each field, by column name.
    #[arg(skip)]
    fields: Option<BTreeMap<String, FieldKeys>>,
}

/// One `[fields.NAME]` table of the config file. [`FieldOptions`] explains the keys.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FieldKeys {
    label: Option<String>,
    unit: Option<String>,
    kind: Option<Kind>,
    #[serde(deserialize_with = "super::list::lenient")]
    levels: Option<Vec<String>>,
    level_names: BTreeMap<String, String>,
    limits: Option<[f64; 2]>,
    required: bool,
    example: Option<toml::Value>,
    gap_may_carry_risk: Option<bool>,
    #[serde(deserialize_with = "super::list::lenient")]
    na: Option<Vec<String>>,
    stands_for: BTreeMap<String, toml::Value>,
}

impl From<OutcomeFlags> for OutcomeOptions {
    fn from(flags: OutcomeFlags) -> Self {
        Self {
            time: flags.time,
            start: flags.start,
            end: flags.end,
            date_order: flags.date_order.map(Into::into),
            event: flags.event,
            event_value: flags.event_value,
            competing_value: flags.competing_value,
            censored_value: flags.censored_value,
            entry: flags.entry,
            weights: flags.weights,
            cluster: flags.cluster,
            rows: RowChoice {
                one_row_per: flags.one_row_per,
                drop_bad_outcomes: flags.drop_bad_outcomes.unwrap_or(false),
                ..flags.table.into()
            },
        }
    }
}

impl From<DateOrderFlag> for DateOrder {
    fn from(flag: DateOrderFlag) -> Self {
        match flag {
            DateOrderFlag::Dmy => Self::Dmy,
            DateOrderFlag::Mdy => Self::Mdy,
        }
    }
}

impl From<ReadFlags> for ReadOptions {
    fn from(flags: ReadFlags) -> Self {
        Self {
            outcome: flags.outcome.into(),
            ignore: flags.ignore,
            only: flags.only,
            keep: flags.keep,
            fields: flags.fields.map(|fields| fields.into_iter().map(|(name, keys)| (name, keys.into())).collect()),
        }
    }
}

impl From<FieldKeys> for FieldOptions {
    fn from(keys: FieldKeys) -> Self {
        Self {
            label: keys.label,
            unit: keys.unit,
            kind: keys.kind,
            levels: keys.levels,
            level_names: keys.level_names,
            limits: keys.limits,
            required: keys.required,
            gap_may_carry_risk: keys.gap_may_carry_risk,
            example: keys.example.as_ref().map(spelled),
            na: keys.na.unwrap_or_default(),
            stands_for: keys.stands_for.into_iter().map(|(written, meant)| (written, spelled(&meant))).collect(),
        }
    }
}
