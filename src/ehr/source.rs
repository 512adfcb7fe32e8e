//! Where in a chart one field's value is found, as a mapping states it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::predict::Predictor;
use crate::schema::written::spelled;
use crate::schema::{Field, Kind, text};

/// Nobody lives this long, so a field that reaches it is not an age in years.
const MAX_AGE_YEARS: f64 = 130.0;

/// A code with its system, written `system|code`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Code {
    pub system: String,
    pub code: String,
}

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let parts = written.split_once('|').filter(|(system, code)| system.contains(':') && !code.is_empty());
        let (system, code) = parts.ok_or(format!("{written:?} is not a code such as \"http://loinc.org|1975-2\""))?;
        Ok(Self { system: system.trim().into(), code: code.trim().into() })
    }
}

/// How a value in one unit becomes one in the field's.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a unit takes a factor, or { divide_by = NUMBER }")]
pub enum Conversion {
    Times(f64),
    Over { divide_by: f64 },
}

impl Conversion {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Times(factor) => value * factor,
            Self::Over { divide_by } => value / divide_by,
        }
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
    Observation(Measured),
    Condition(Presence),
    Medication(Presence),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gender {
    Female,
    Male,
    Other,
}

/// A field that is read from Observations.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measured {
    pub codes: Vec<Code>,
    /// The value is in this component of the Observation.
    #[serde(default)]
    pub component: Vec<Code>,
    /// For a quantity. The empty unit accepts a bare number.
    #[serde(default)]
    pub units: BTreeMap<String, Conversion>,
    /// For a coded result.
    #[serde(default)]
    pub values: BTreeMap<Code, toml::Value>,
    pub max_age_days: u32,
    #[serde(default)]
    pub accept_preliminary: bool,
}

/// A field that says whether the patient has a Condition, or takes a medication.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Presence {
    pub codes: Vec<Code>,
    pub present: toml::Value,
    /// Without it, a chart that has no such record leaves the field unknown.
    pub absent: Option<toml::Value>,
    /// Whether a resolved Condition, or a finished medication, counts as present.
    #[serde(default)]
    pub include_past: bool,
}

/// Checks that a source can give values that the model's field at `position` accepts.
pub fn check_source(source: &Source, position: usize, predictor: &Predictor) -> Result<(), String> {
    let field = &predictor.card().fields[position];
    let (codes, values): (Option<&Vec<Code>>, Vec<&toml::Value>) = match source {
        Source::None {} if field.required => return Err("the model requires this field".into()),
        Source::None {} => return Ok(()),
        Source::Age {} => return check_age(field),
        Source::Sex { values } => (None, values.values().collect()),
        Source::Observation(measured) => {
            if measured.units.is_empty() == measured.values.is_empty()
                || (field.kind != Kind::Numeric && measured.values.is_empty())
            {
                return Err("give either units, for a number, or values, for a coded result".into());
            }
            for (unit, conversion) in &measured.units {
                let factor = conversion.apply(1.0);
                if !(factor.is_finite() && factor > 0.0) || (field.unit.as_ref() == Some(unit) && factor != 1.0) {
                    return Err(format!("the factor of {unit:?} has to be over 0, and 1 for the field's own unit"));
                }
            }
            (Some(&measured.codes), measured.values.values().collect())
        }
        Source::Condition(presence) | Source::Medication(presence) => {
            (Some(&presence.codes), presence.absent.iter().chain([&presence.present]).collect())
        }
    };
    if codes.map_or(values.is_empty(), Vec::is_empty) {
        return Err("it lists no codes or values".into());
    }
    let encode = |value: &&toml::Value| predictor.encoder().encode(position, spelled(value).as_str().into()).map(drop);
    values.iter().try_for_each(encode).map_err(|problem| problem.message)
}

fn check_age(field: &Field) -> Result<(), String> {
    let in_years =
        field.unit.as_deref().is_none_or(|unit| ["a", "y", "yr", "yrs", "year", "years"].contains(&&*text::key(unit)));
    match field.range {
        Some(range) if in_years && field.levels.is_empty() && range.min >= 0.0 && range.max < MAX_AGE_YEARS => Ok(()),
        _ => Err("an age is a number of years, and this field is not".into()),
    }
}
