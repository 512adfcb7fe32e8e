//! The mapping file: where each of a model's fields is found in a chart, and whom the model is for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Span;
use serde::Deserialize;

use crate::error::{Error, Place, Result};
use crate::model::TimeUnit;
use crate::predict::{Predictor, Timeline, completeness};
use crate::schema::written::spelled;
use crate::schema::{Field, Kind, text};

/// A code with its system, written `system|code`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Code {
    pub system: String,
    pub code: String,
}

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(written: String) -> std::result::Result<Self, String> {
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

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Population {
    pub everyone: bool,
    /// Any one of them will do.
    pub conditions: Vec<Code>,
    pub min_age: Option<u32>,
    pub max_age: Option<u32>,
    pub sex: Option<Gender>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    horizons: Vec<String>,
    population: Population,
    fields: BTreeMap<String, Source>,
    #[serde(default)]
    prefetch: BTreeMap<String, String>,
    #[serde(default)]
    pages_newest_first: bool,
}

/// A mapping that has been checked against its model.
pub struct Mapping {
    /// Each horizon as it was written, and as a length of calendar time.
    pub horizons: Vec<(String, Span)>,
    pub timeline: Timeline,
    pub population: Population,
    /// In the order of the model's fields.
    pub sources: Vec<Source>,
    /// Prefetch templates that replace the generated ones.
    pub prefetch: BTreeMap<String, String>,
    /// The site's word that its searches return the newest results first.
    pub pages_newest_first: bool,
}

type Checked<T> = std::result::Result<T, String>;

impl Mapping {
    /// NAME.fhir.toml, beside NAME.rf.
    pub fn path_for(model: &Path) -> PathBuf {
        model.with_extension("fhir.toml")
    }

    /// Every code that is looked for.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let of_source = self.sources.iter().flat_map(|source| match source {
            Source::Observation(Measured { codes, .. })
            | Source::Condition(Presence { codes, .. })
            | Source::Medication(Presence { codes, .. }) => codes.as_slice(),
            _ => &[],
        });
        of_source.chain(&self.population.conditions)
    }

    /// The position of the horizon that a card leads with.
    pub fn main_horizon(&self) -> usize {
        self.horizons.len() / 2
    }

    pub fn load(path: &Path, predictor: &Predictor) -> Result<Self> {
        let toml = std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
        Self::parse(&path.display().to_string(), &toml, predictor)
    }

    pub fn parse(name: &str, toml: &str, predictor: &Predictor) -> Result<Self> {
        let written = toml::from_str(toml).map_err(|fault: toml::de::Error| fault.to_string());
        written.and_then(|written| Self::check(written, predictor)).map_err(|fault| Place::file(name).error(fault))
    }

    fn check(written: Written, predictor: &Predictor) -> Checked<Self> {
        let (card, people) = (predictor.card(), &written.population);
        let unit = card.about.time_unit.ok_or(NO_TIME_UNIT)?;
        let limited =
            !people.conditions.is_empty() || people.min_age.or(people.max_age).is_some() || people.sex.is_some();
        if limited == people.everyone || people.min_age.zip(people.max_age).is_some_and(|(least, most)| least > most) {
            return Err("[population] has to say whom the model is for: conditions, an age range or sex, or else everyone = true".into());
        }
        let horizons: Vec<(Span, f64)> =
            written.horizons.iter().map(|label| horizon(label, unit)).collect::<Checked<_>>()?;
        let times: Vec<f64> = horizons.iter().map(|&(_, time)| time).collect();
        let timeline = predictor.timeline(&times).map_err(|problem| format!("horizons: {}", problem.message))?;

        let mut sources = vec![None; card.fields.len()];
        for (name, source) in written.fields {
            let position =
                predictor.encoder().position(&name).ok_or(format!("[fields.{name}]: the model has no such field"))?;
            check_source(&source, position, predictor).map_err(|fault| format!("[fields.{name}]: {fault}"))?;
            if sources[position].replace(source).is_some() {
                return Err(format!("[fields.{name}] is there twice"));
            }
        }
        let unmapped: Vec<&str> = card
            .fields
            .iter()
            .zip(&sources)
            .filter(|(_, it)| it.is_none())
            .map(|(field, _)| field.name.as_str())
            .collect();
        if !unmapped.is_empty() {
            return Err(format!(
                "there is no entry for {}; to impute a field, give it source = \"none\"",
                text::listed(unmapped)
            ));
        }
        let sources: Vec<Source> = sources.into_iter().flatten().collect();
        let best = completeness(predictor.splitting(), |field| !matches!(sources[field], Source::None {}));
        if best < card.completeness_floor || best == 0.0 {
            return Err(format!(
                "the mapped fields reach a completeness of {best:.2}, and the model needs {:.2}",
                card.completeness_floor
            ));
        }
        let horizons = written.horizons.into_iter().zip(horizons).map(|(label, (span, _))| (label, span)).collect();
        let Written { population, prefetch, pages_newest_first, .. } = written;
        let mapping = Self { horizons, timeline, population, sources, prefetch, pages_newest_first };
        let keys: Vec<String> = super::prefetch::templates(&mapping, card).into_keys().collect();
        match mapping.prefetch.keys().find(|key| !keys.contains(key)) {
            Some(unknown) => Err(format!("[prefetch]: {unknown:?} is not one of the keys: {}", text::listed(&keys))),
            None => Ok(mapping),
        }
    }
}

pub(super) const NO_TIME_UNIT: &str =
    "the model has no time unit, so its times cannot be dates; train it with --time-unit";

fn horizon(label: &str, unit: TimeUnit) -> Checked<(Span, f64)> {
    let days = |span: &Span| {
        let parts = [
            (span.get_years().into(), TimeUnit::Years),
            (span.get_months(), TimeUnit::Months),
            (span.get_weeks(), TimeUnit::Weeks),
            (span.get_days(), TimeUnit::Days),
        ];
        parts.into_iter().map(|(count, unit)| f64::from(count) * unit.days()).sum::<f64>()
    };
    let whole_days =
        |span: &Span| days(span) > 0.0 && span.get_hours() == 0 && span.get_minutes() == 0 && span.get_seconds() == 0;
    let span = label.parse().ok().filter(whole_days);
    let span =
        span.ok_or(format!("horizons: {label:?} is not a length such as \"5 years\", \"6 months\" or \"30 days\""))?;
    Ok((span, unit.count(days(&span))))
}

fn check_source(source: &Source, position: usize, predictor: &Predictor) -> Checked<()> {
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

fn check_age(field: &Field) -> Checked<()> {
    let in_years =
        field.unit.as_deref().is_none_or(|unit| ["a", "y", "yr", "yrs", "year", "years"].contains(&&*text::key(unit)));
    match field.range {
        Some(range) if in_years && field.levels.is_empty() && range.min >= 0.0 && range.max < 130.0 => Ok(()),
        _ => Err("an age is a number of years, and this field is not".into()),
    }
}
