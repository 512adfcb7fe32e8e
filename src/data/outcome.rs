//! Reads the time and event columns, and never guesses what a status code means.

use std::collections::BTreeSet;

use super::cells::{Cells, Origin};
use super::options::OutcomeOptions;
use crate::error::{Error, Result};
use crate::schema::number::{self, Notation};
use crate::schema::{OutcomeCoding, text};
use crate::survival::Outcome;

const EVENT_WORDS: &[&str] = &["dead", "died", "death", "deceased", "expired", "event", "failed", "failure"];
const CENSORED_WORDS: &[&str] = &["alive", "living", "survived", "censored", "censor", "no event", "none"];
/// In a column with one of these words in its name, 1 may well mean that the event did not happen.
const INVERTING_WORDS: &[&str] =
    &["cnsr", "cens", "csr", "alive", "living", "survived", "survivor", "survival", "surv", "free", "no", "not"];

impl OutcomeOptions {
    /// The names of the outcome's columns: the time, or the start and the end, and then the event. A column that these
    /// options do not name is taken from the model's training file.
    pub(super) fn column_names<'a>(&'a self, trained: Option<&'a OutcomeCoding>) -> Result<Vec<&'a str>> {
        let times = match (&self.time, &self.start, &self.end) {
            (Some(time), None, None) => Some(vec![time]),
            (None, Some(start), Some(end)) => Some(vec![start, end]),
            (None, None, None) => trained.map(|coding| coding.time_columns.iter().collect()),
            _ => None,
        };
        let named = times.zip(self.event.as_ref().or(trained.map(|coding| &coding.event_column)));
        let unnamed = "name the outcome with --event COL, and either --time COL or both --start COL and --end COL";
        let (times, event) = named.ok_or_else(|| Error::Options(unnamed.into()))?;
        Ok(times.into_iter().chain([event]).map(String::as_str).collect())
    }
}

/// Removes the first `count` columns, which are those that `column_names` gave, and reads them.
pub fn take_outcomes(
    columns: &mut Vec<Cells>,
    count: usize,
    options: &OutcomeOptions,
    trained: Option<&OutcomeCoding>,
    origin: &Origin,
) -> Result<(Vec<Outcome>, OutcomeCoding)> {
    let mut taken: Vec<Cells> = columns.drain(..count).collect();
    let event = taken.remove(count - 1);
    let times = match taken.as_slice() {
        [start, end] => super::dates::days_between(start, end, options.date_order, origin)?,
        time => read_times(&time[0], origin)?,
    };
    let known = match (&options.event_value, trained) {
        (Some(values), _) => StatusCoding::Stated(values),
        (None, Some(coding)) if text::key(&event.name) == text::key(&coding.event_column) => {
            StatusCoding::Trained(coding)
        }
        (None, _) => StatusCoding::Unstated,
    };
    let ReadOutcomes { outcomes, event_values, censored_values } = read_outcomes(&times, &event, &known, origin)?;
    let time_columns = taken.into_iter().map(|cells| cells.name).collect();
    Ok((outcomes, OutcomeCoding { time_columns, event_column: event.name, event_values, censored_values }))
}

fn read_times(cells: &Cells, origin: &Origin) -> Result<Vec<f64>> {
    let read = |(code, cell): (usize, &str)| {
        let fault = match number::parse(cell, cells.notation) {
            Ok(time) if time >= 0.0 => return Ok(time),
            Ok(time) => format!("the time {time} is negative"),
            Err(_) if text::is_gap(cell) => "the time is missing; fill it in or remove the row".to_owned(),
            Err(_) if super::dates::looks_like_date(cell) => {
                "this is a date; name two columns of dates with --start and --end".to_owned()
            }
            Err(unreadable) => unreadable.explain(cell),
        };
        Err(origin.first(cells, code).error(fault))
    };
    let times = cells.texts().enumerate().map(read).collect::<Result<Vec<f64>>>()?;
    Ok(cells.codes.iter().map(|&code| times[code as usize]).collect())
}

/// What is known beforehand about the status values.
enum StatusCoding<'a> {
    Unstated,
    /// These values are events, and any other is censoring.
    Stated(&'a [String]),
    /// The coding of a model's training file.
    Trained(&'a OutcomeCoding),
}

/// Each row's outcome, and the status values that counted as events and as censoring.
struct ReadOutcomes {
    outcomes: Vec<Outcome>,
    event_values: Vec<String>,
    censored_values: Vec<String>,
}

fn read_outcomes(times: &[f64], cells: &Cells, known: &StatusCoding<'_>, origin: &Origin) -> Result<ReadOutcomes> {
    if let Some(code) = cells.texts().position(text::is_gap) {
        return Err(origin.first(cells, code).error("the status is missing; fill it in or remove the row"));
    }
    let statuses: Vec<String> = cells.texts().map(|cell| status(cell, cells.notation)).collect();
    let found: BTreeSet<&str> = statuses.iter().map(String::as_str).collect();
    let ambiguous = |code: usize, reason: &str| {
        origin.first(cells, code).error(format!(
            "{reason}. The column holds {}; say which of them mean that the event happened with --event-value. \
             Every other value, a competing event too, then counts as censored",
            text::listed(found.iter().map(|value| text::quoted(value)))
        ))
    };
    let events: Vec<bool> = match known {
        StatusCoding::Stated(values) => {
            let values: Vec<String> = values.iter().map(|value| status(value, Notation::Plain)).collect();
            if let Some(absent) = values.iter().find(|value| !found.iter().any(|found| same_status(found, value))) {
                let found = text::listed(&found);
                return Err(origin
                    .column(cells)
                    .error(format!("no row has the event value {absent:?}; it holds {found}")));
            }
            statuses.iter().map(|status| values.iter().any(|value| same_status(value, status))).collect()
        }
        StatusCoding::Trained(coding) => {
            let among = |values: &[String], status: &str| values.iter().any(|value| same_status(value, status));
            let decide = |(code, status): (usize, &String)| match among(&coding.event_values, status) {
                event if event || among(&coding.censored_values, status) => Ok(event),
                _ => outcome_word(status).ok_or_else(|| ambiguous(code, "the training file had no such status")),
            };
            statuses.iter().enumerate().map(decide).collect::<Result<_>>()?
        }
        StatusCoding::Unstated => {
            let inverted = is_inverting_name(&cells.name);
            let decide = |(code, status): (usize, &String)| match (outcome_word(status), text::truth(status)) {
                (Some(event), _) => Ok(event),
                (None, Some(_)) if inverted => Err(ambiguous(code, "by this name, 1 or yes could mean no event")),
                (None, Some(event)) => Ok(event),
                (None, None) => Err(ambiguous(code, &format!("the meaning of {} is not plain", text::quoted(status)))),
            };
            statuses.iter().enumerate().map(decide).collect::<std::result::Result<_, Error>>()?
        }
    };
    let values_of = |event: bool| {
        let chosen: BTreeSet<_> =
            statuses.iter().zip(&events).filter(|(_, is)| **is == event).map(|(s, _)| s).collect();
        chosen.into_iter().cloned().collect()
    };
    let outcome = |(&time, &code): (&f64, &u32)| Outcome { time, event: events[code as usize] };
    Ok(ReadOutcomes {
        outcomes: times.iter().zip(&cells.codes).map(outcome).collect(),
        event_values: values_of(true),
        censored_values: values_of(false),
    })
}

/// The canonical form of a status, so that `1.0` equals `1` and `Dead` equals `dead`.
fn status(cell: &str, notation: Notation) -> String {
    number::parse(cell, notation).map_or_else(|_| text::key(cell).into_owned(), |code| code.to_string())
}

fn same_status(a: &str, b: &str) -> bool {
    a == b || (text::truth(a).is_some() && text::truth(a) == text::truth(b))
}

/// True for a word that means an event, false for one that means censoring, and `None` for any other.
fn outcome_word(status: &str) -> Option<bool> {
    if EVENT_WORDS.contains(&status) { Some(true) } else { CENSORED_WORDS.contains(&status).then_some(false) }
}

fn is_inverting_name(name: &str) -> bool {
    let key = text::key(name);
    ["censor", "cnsr", "alive"].iter().any(|part| key.contains(part))
        || text::words(name).iter().any(|word| INVERTING_WORDS.contains(&word.trim_end_matches(char::is_numeric)))
}
