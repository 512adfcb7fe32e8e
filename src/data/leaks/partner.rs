//! The status that goes with the time of a second endpoint, such as a relapse.

use super::log_binomial;
use super::time::TimeLeak;
use crate::cohort::Cohort;
use crate::schema::text;

/// A status has at most this many values.
const MAX_STATUSES: usize = 4;
/// The odds against all the early rows sharing a status by chance have to be e to this power.
const MIN_LOG_ODDS: f64 = 14.0;
/// A time under this share of the follow-up is not the same one, rounded.
const CLEARLY_EARLIER: f64 = 0.9;
/// The words in which the names of a time and of its status differ, as in `DFS_MONTHS` and `DFS_STATUS`.
const ROLE_WORDS: &[&str] = &[
    "time", "days", "weeks", "months", "years", "date", "to", "t", "status", "event", "ind", "flag", "cens", "cnsr",
    "censor", "e",
];

/// The fields that are the status of the time in field number `second`, by their names or by their values.
pub fn statuses_of(cohort: &Cohort, second: usize, leak: TimeLeak) -> Vec<usize> {
    let stem = |field: usize| -> Vec<String> {
        text::words(&cohort.fields[field].name)
            .into_iter()
            .filter(|word| !ROLE_WORDS.contains(&word.as_str()))
            .collect()
    };
    // The second endpoint has surely happened where its time is not simply the end of follow-up.
    let has_happened = |row: &usize| match (cohort.columns[second].value(*row), leak) {
        (value, _) if value.is_nan() => false,
        (value, TimeLeak::OftenEquals(ratio)) => value < cohort.outcomes[*row].time * ratio * CLEARLY_EARLIER,
        _ => true,
    };
    let early: Vec<usize> = (0..cohort.rows()).filter(has_happened).collect();
    let is_shared_by_early_rows = |field: usize| {
        let (column, counts) = (&cohort.columns[field], cohort.columns[field].counts());
        (0..counts.len()).any(|rank| {
            let (sharing, having) =
                (early.iter().filter(|&&row| column.ranks[row] == rank as u32).count(), counts[rank] as usize);
            let log_odds = || {
                log_binomial(cohort.rows(), early.len())
                    - log_binomial(having, sharing)
                    - log_binomial(cohort.rows() - having, early.len() - sharing)
            };
            sharing * 20 >= early.len() * 19 && log_odds() >= MIN_LOG_ODDS
        })
    };
    let is_status = |&field: &usize| {
        cohort.columns[field].values.len() <= MAX_STATUSES
            && ((!stem(second).is_empty() && stem(field) == stem(second)) || is_shared_by_early_rows(field))
    };
    (0..cohort.fields.len()).filter(is_status).collect()
}
