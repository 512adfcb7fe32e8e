//! Where in a chart one value is found, as a mapping states it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::codes::{Code, CodeSet};
use super::formula::Formula;
use crate::predict::Predictor;
use crate::schema::written::spelled;
use crate::schema::{Field, Kind, text};

/// Nobody lives this long, so a field that reaches it is not an age in years.
const MAX_AGE_YEARS: f64 = 130.0;

/// How a value in one unit becomes one in the field's.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a unit takes a factor, { divide_by = NUMBER } or { times = NUMBER, plus = NUMBER }"
)]
pub enum Conversion {
    Times(f64),
    Over { divide_by: f64 },
    Shifted { times: f64, plus: f64 },
}

impl Conversion {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Times(factor) => value * factor,
            Self::Over { divide_by } => value / divide_by,
            Self::Shifted { times, plus } => value * times + plus,
        }
    }

    pub fn changes_nothing(self) -> bool {
        self.apply(0.0) == 0.0 && self.apply(1.0) == 1.0
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "source", rename_all = "lowercase", deny_unknown_fields)]
pub enum Source {
    /// The field is always imputed.
    None {},
    Age {},
    Sex {
        values: BTreeMap<Gender, toml::Value>,
    },
    /// A coded extension of the Patient, such as race.
    Extension {
        url: String,
        values: BTreeMap<Code, toml::Value>,
        /// The value for a code that is not listed.
        otherwise: Option<toml::Value>,
    },
    Observation(Measured),
    Condition(Presence),
    Medication(Presence),
    Procedure(Presence),
    Encounters(Visits),
    Formula {
        formula: Formula,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gender {
    Female,
    Male,
    Other,
}

/// A value that is read from Observations.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measured {
    pub codes: CodeSet,
    /// The value is in this component of the Observation.
    #[serde(default)]
    pub component: CodeSet,
    /// For a quantity. The empty unit accepts a bare number.
    #[serde(default)]
    pub units: BTreeMap<String, Conversion>,
    /// For a coded result.
    #[serde(default)]
    pub values: BTreeMap<Code, toml::Value>,
    pub max_age_days: u32,
    #[serde(default)]
    pub pick: Pick,
    #[serde(default)]
    pub accept_preliminary: bool,
}

/// Which of the results within `max_age_days` counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pick {
    #[default]
    Newest,
    Lowest,
    Highest,
}

/// A value that says whether the patient has a Condition, takes a medication, or has had a Procedure.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Presence {
    pub codes: CodeSet,
    pub present: toml::Value,
    /// Without it, a chart that has no such record leaves the field unknown.
    pub absent: Option<toml::Value>,
    /// Whether a resolved Condition, or a finished medication, counts as present.
    #[serde(default)]
    pub include_past: bool,
    /// For a Procedure, how long ago it may have been.
    pub within_days: Option<u32>,
}

/// A count of Encounters.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visits {
    /// The classes that count, such as IMP and EMER. With none, all do.
    #[serde(default)]
    pub classes: Vec<String>,
    pub within_days: u32,
}

impl Source {
    /// The kind of resource that is searched for it, if any.
    pub fn searched_kind(&self) -> Option<&'static str> {
        match self {
            Self::Observation(_) => Some("Observation"),
            Self::Condition(_) => Some("Condition"),
            Self::Medication(_) => Some("Medication"),
            Self::Procedure(_) => Some("Procedure"),
            Self::Encounters(_) => Some("Encounter"),
            Self::None {} | Self::Age {} | Self::Sex { .. } | Self::Extension { .. } | Self::Formula { .. } => None,
        }
    }

    /// The values that it states. It has none if it gives a number from the chart.
    pub fn stated_values(&self) -> Vec<&toml::Value> {
        match self {
            Self::Sex { values } => values.values().collect(),
            Self::Extension { values, otherwise, .. } => values.values().chain(otherwise).collect(),
            Self::Observation(measured) => measured.values.values().collect(),
            Self::Condition(own) | Self::Medication(own) | Self::Procedure(own) => {
                own.absent.iter().chain([&own.present]).collect()
            }
            Self::None {} | Self::Age {} | Self::Encounters(_) | Self::Formula { .. } => Vec::new(),
        }
    }

    /// Checks that it can match something.
    pub fn check(&self) -> Result<(), &'static str> {
        let has_prefix = |values: &BTreeMap<Code, toml::Value>| values.keys().any(|own| own.code.ends_with('*'));
        let rises = |own: &Conversion| {
            own.apply(0.0).is_finite() && own.apply(1.0).is_finite() && own.apply(1.0) > own.apply(0.0)
        };
        Err(match self {
            Self::Observation(own) if own.units.is_empty() == own.values.is_empty() => {
                "give either units, for a number, or values, for a coded result"
            }
            Self::Observation(own) if own.pick != Pick::Newest && own.units.is_empty() => {
                "only a number can be the lowest or the highest"
            }
            Self::Observation(own) if !own.units.values().all(rises) => "the factor of each unit has to be over 0",
            Self::Observation(own) if own.codes.has_prefixes() || has_prefix(&own.values) => {
                "a result's codes and values take no *"
            }
            Self::Extension { values, .. } if has_prefix(values) => "an extension's values take no *",
            Self::Condition(own) | Self::Medication(own) if own.within_days.is_some() => {
                "within_days is for a procedure"
            }
            Self::Observation(Measured { codes, .. })
            | Self::Condition(Presence { codes, .. })
            | Self::Medication(Presence { codes, .. })
            | Self::Procedure(Presence { codes, .. })
                if codes.is_empty() =>
            {
                "it lists no codes"
            }
            Self::Sex { .. } | Self::Extension { .. } if self.stated_values().is_empty() => "it lists no values",
            Self::Encounters(own) if own.classes.iter().any(|class| class.contains(['|', '*', ','])) => {
                "a class is a bare code, such as IMP"
            }
            _ => return Ok(()),
        })
    }

    /// Checks that it can give values that the model's field at `position` accepts.
    pub fn check_against(&self, position: usize, predictor: &Predictor) -> Result<(), String> {
        let field = &predictor.card().fields[position];
        let own_unit = |measured: &Measured| measured.units.get(field.unit.as_ref()?).copied();
        match self {
            Self::None {} if field.required => Err("the model requires this field".into()),
            Self::Age {} => check_age(field),
            Self::Observation(own) if field.kind != Kind::Numeric && own.values.is_empty() => {
                Err("the field is a category, so give values".into())
            }
            Self::Observation(own) if own_unit(own).is_some_and(|own| !own.changes_nothing()) => {
                Err("the factor has to be 1 for the field's own unit".into())
            }
            _ => {
                let encode = |value: &toml::Value| {
                    predictor.encoder().encode(position, spelled(value).as_str().into()).map(drop)
                };
                self.stated_values().into_iter().try_for_each(encode).map_err(|problem| problem.message)
            }
        }
    }
}

fn check_age(field: &Field) -> Result<(), String> {
    let in_years =
        field.unit.as_deref().is_none_or(|unit| ["a", "y", "yr", "yrs", "year", "years"].contains(&&*text::key(unit)));
    match field.range {
        Some(range) if in_years && field.levels.is_empty() && range.min >= 0.0 && range.max < MAX_AGE_YEARS => Ok(()),
        _ => Err("an age is a number of years, and this field is not".into()),
    }
}
