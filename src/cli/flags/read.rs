//! The flags and config keys that say how to read a cohort file.

use std::collections::BTreeMap;

use riskforest::data::{DateOrder, FieldOptions, OutcomeOptions, ReadOptions};
use riskforest::schema::Kind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct OutcomeFlags {
    /// The column of follow-up times
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The column of dates on which follow-up starts, in place of --time; times are then in days
    #[arg(long, value_name = "COL")]
    start: Option<String>,
    /// The column of dates on which it ends
    #[arg(long, value_name = "COL")]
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
            example: keys.example.as_ref().map(riskforest::schema::written::spelled),
        }
    }
}
