//! The mapping file: each field's source, the horizons, and whom the model is for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Span;
use serde::Deserialize;

use super::prefetch;
use super::reading::Reading;
use super::source::{Code, Gender, Measured, Presence, Source, check_source};
use crate::error::{Error, Place, Result};
use crate::model::TimeUnit;
use crate::predict::{Predictor, Timeline, TimelineOptions, completeness};
use crate::schema::written::spelled;
use crate::schema::{Problem, text};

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
struct MappingFile {
    horizons: Vec<String>,
    from: Option<toml::Value>,
    population: Population,
    fields: BTreeMap<String, Source>,
    #[serde(default)]
    prefetch: BTreeMap<String, String>,
    #[serde(default)]
    pages_newest_first: bool,
}

/// A length of time within which the risk is reported.
pub struct Horizon {
    /// As it was written, such as "5 years".
    pub label: String,
    /// In calendar time.
    pub length: Span,
    /// In the model's time unit.
    time: f64,
}

/// Where on the model's scale of time the day of the assessment lies.
#[derive(Clone, Copy)]
enum Start {
    /// At time 0, or at this later one.
    Fixed(Option<f64>),
    /// At the patient's age, in this unit.
    Age(TimeUnit),
}

/// A mapping that has been checked against its model.
pub struct Mapping {
    pub horizons: Vec<Horizon>,
    start: Start,
    pub population: Population,
    /// In the order of the model's fields.
    pub sources: Vec<Source>,
    /// The query for each prefetch key: the generated one, unless the file replaces it.
    pub prefetch: BTreeMap<String, String>,
    /// The site states that its searches return the newest results first.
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

    /// The times of the horizons for one patient, with intervals if the model has them.
    pub fn timeline(&self, predictor: &Predictor, reading: &Reading) -> std::result::Result<Timeline, Problem> {
        let from = match self.start {
            Start::Fixed(from) => from,
            Start::Age(unit) => {
                let years = reading.age.ok_or_else(|| {
                    Problem::new("required_field", Some("age"), "needed, but the Patient has no birth date")
                })?;
                Some(years * TimeUnit::Years.days() / unit.days())
            }
        };
        timeline(predictor, &self.horizons, from)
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

    fn check(written: MappingFile, predictor: &Predictor) -> Checked<Self> {
        let (card, people) = (predictor.card(), &written.population);
        let unit = card.about.time_unit.ok_or(NO_TIME_UNIT)?;
        let limited =
            !people.conditions.is_empty() || people.min_age.or(people.max_age).is_some() || people.sex.is_some();
        if limited == people.everyone || people.min_age.zip(people.max_age).is_some_and(|(least, most)| least > most) {
            return Err("[population] has to say whom the model is for: conditions, an age range or sex, or else everyone = true".into());
        }
        let horizons: Vec<Horizon> =
            written.horizons.iter().map(|label| horizon(label, unit)).collect::<Checked<_>>()?;
        let start = match (&written.from, &card.cohort.entry) {
            (None, None) => Start::Fixed(None),
            (Some(from), Some(_)) if from.as_str() == Some("age") => Start::Age(unit),
            (Some(from), _) if spelled(from).parse::<f64>().is_ok() => Start::Fixed(spelled(from).parse().ok()),
            (None, Some(_)) => return Err("the model has delayed entry, so say when a patient is assessed: from = \"age\" if its time is age, or a time".into()),
            (Some(_), _) => return Err("from is a time or, for a model with delayed entry, \"age\"".into()),
        };
        let earliest = if let Start::Fixed(from) = start { from } else { card.cohort.start() };
        timeline(predictor, &horizons, earliest).map_err(|problem| format!("horizons: {}", problem.message))?;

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
        let best = completeness(predictor.rows_split_by_field(), |field| !matches!(sources[field], Source::None {}));
        if best < card.completeness_floor || best == 0.0 {
            return Err(format!(
                "the mapped fields reach a completeness of {best:.2}, and the model needs {:.2}",
                card.completeness_floor
            ));
        }
        let MappingFile { population, prefetch: replacements, pages_newest_first, .. } = written;
        let mut prefetch = prefetch::templates(&card.fields, &sources, &population.conditions);
        if let Some(unknown) = replacements.keys().find(|&key| !prefetch.contains_key(key)) {
            return Err(format!("[prefetch]: {unknown:?} is not one of the keys: {}", text::listed(prefetch.keys())));
        }
        prefetch.extend(replacements);
        Ok(Self { horizons, start, population, sources, prefetch, pages_newest_first })
    }
}

pub(super) const NO_TIME_UNIT: &str =
    "the model has no time unit, so its times cannot be dates; train it with --time-unit";

fn timeline(predictor: &Predictor, horizons: &[Horizon], from: Option<f64>) -> std::result::Result<Timeline, Problem> {
    let times: Vec<f64> = horizons.iter().map(|horizon| from.unwrap_or(0.0) + horizon.time).collect();
    let interval = predictor.card().lacks_intervals().is_none();
    predictor.timeline_with(&times, TimelineOptions { from, interval, ..TimelineOptions::default() })
}

fn horizon(label: &str, unit: TimeUnit) -> Checked<Horizon> {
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
    Ok(Horizon { label: label.to_owned(), length: span, time: unit.count(days(&span)) })
}
