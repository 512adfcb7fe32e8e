//! The mapping file: each field's source, the horizons, and whom the model is for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Span;
use serde::Deserialize;

use super::chart_rules::{ChartRules, Checked, Rule};
use super::prefetch;
use super::reading::Reading;
use super::source::Source;
use crate::error::{Error, Place, Result};
use crate::model::TimeUnit;
use crate::predict::{Predictor, Timeline, TimelineOptions, completeness};
use crate::schema::written::spelled;
use crate::schema::{Problem, wording};

/// The keys of a mapping beside those of its [`ChartRules`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MappingFile {
    horizons: Vec<String>,
    from: Option<toml::Value>,
    prefetch: BTreeMap<String, String>,
    pages_newest_first: bool,
    card: CardPolicy,
}

pub(super) fn check_keys(keys: toml::Table) -> Checked<()> {
    keys.try_into::<MappingFile>().map(drop).map_err(|fault| fault.to_string())
}

/// When a card is shown, and how. The risks are those at the main horizon, from 0 to 1.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardPolicy {
    pub show_above: Option<f64>,
    pub warn_above: Option<f64>,
    /// One sentence, for a card that warns or, if none does, for any.
    pub advice: Option<String>,
    /// Everything is recorded, and no card is shown.
    pub silent: bool,
}

impl CardPolicy {
    pub fn shows(&self, risk: f64) -> bool {
        !self.silent && self.show_above.is_none_or(|least| risk > least)
    }

    fn check(&self) -> Checked<()> {
        let ordered = [
            0.0,
            self.show_above.unwrap_or(0.0),
            self.warn_above.or(self.show_above).unwrap_or(0.0),
            1.0f64.next_down(),
        ];
        if ordered.is_sorted() {
            Ok(())
        } else {
            Err("[card]: show_above and warn_above are risks under 1, such as 0.2, and the second is not the lower"
                .into())
        }
    }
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
    /// Their fields are in the model's order.
    pub chart: ChartRules,
    pub card: CardPolicy,
    /// What to tell whoever loads it, if it never fills some fields.
    pub never_filled: Option<String>,
    /// The query for each prefetch key: the generated one, unless the file replaces it.
    pub prefetch: BTreeMap<String, String>,
    /// The site states that its searches return the newest results first.
    pub pages_newest_first: bool,
}

impl Mapping {
    /// NAME.fhir.toml, beside NAME.rf.
    pub fn path_for(model: &Path) -> PathBuf {
        model.with_extension("fhir.toml")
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
        let taken = ChartRules::take(toml, Path::new(name).parent().unwrap_or(Path::new("")));
        let checked = taken.and_then(|(chart, rest)| {
            Self::check(chart, rest.try_into().map_err(|fault| fault.to_string())?, predictor)
        });
        checked.map_err(|fault| Place::file(name).error(fault))
    }

    fn check(mut chart: ChartRules, written: MappingFile, predictor: &Predictor) -> Checked<Self> {
        let card = predictor.card();
        let unit = card.about.time_unit.ok_or(NO_TIME_UNIT)?;
        written.card.check()?;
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

        let never_filled = put_in_model_order(&mut chart, predictor)?;
        let mut prefetch = prefetch::templates(&chart);
        if let Some(unknown) = written.prefetch.keys().find(|&key| !prefetch.contains_key(key)) {
            return Err(format!(
                "[prefetch]: {unknown:?} is not one of the keys: {}",
                wording::listed(prefetch.keys())
            ));
        }
        prefetch.extend(written.prefetch);
        prefetch.retain(|_, query| !query.is_empty());
        Ok(Self {
            horizons,
            start,
            chart,
            card: written.card,
            never_filled,
            prefetch,
            pages_newest_first: written.pages_newest_first,
        })
    }
}

/// Checks that there is one sound rule for each of the model's fields, and sorts them. Says what is never filled.
fn put_in_model_order(chart: &mut ChartRules, predictor: &Predictor) -> Checked<Option<String>> {
    let (card, rules) = (predictor.card(), &mut chart.rules[..chart.fields]);
    let mut is_mapped = vec![false; card.fields.len()];
    for Rule { name, source } in &*rules {
        let position =
            predictor.encoder().position(name).ok_or(format!("[fields.{name}]: the model has no such field"))?;
        source.check_against(position, predictor).map_err(|fault| format!("[fields.{name}]: {fault}"))?;
        if std::mem::replace(&mut is_mapped[position], true) {
            return Err(format!("[fields.{name}] is there twice"));
        }
    }
    let names_where = |holds: &dyn Fn(usize) -> bool| {
        wording::listed((0..card.fields.len()).filter(|&at| holds(at)).map(|at| &card.fields[at].name))
    };
    if is_mapped.contains(&false) {
        return Err(format!(
            "there is no entry for {}; to impute a field, give it source = \"none\"",
            names_where(&|at| !is_mapped[at])
        ));
    }
    rules.sort_by_key(|rule| predictor.encoder().position(&rule.name));
    let is_filled = |field: usize| !matches!(rules[field].source, Source::None {});
    let best = completeness(predictor.rows_split_by_field(), is_filled);
    if best < card.completeness_floor || best == 0.0 {
        return Err(format!(
            "the mapped fields reach a completeness of {best:.2}, and the model needs {:.2}",
            card.completeness_floor
        ));
    }
    let unfilled = names_where(&|at| !is_filled(at));
    Ok((!unfilled.is_empty()).then(|| {
        format!("the mapping never fills {unfilled}, which is {:.0}% of the model's splitting", 100.0 * (1.0 - best))
    }))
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
