//! Fields that tell whether the event happened.

use super::log_binomial;
use crate::cohort::{Cohort, Column};
use crate::schema::{Field, wording};
use crate::survival::Status;

/// A match with the outcome counts only if the odds against it arising by chance are at least e to this power, which
/// is about 500 million to one.
const MIN_LOG_ODDS: f64 = 20.0;
/// The event is compared with a field only if there are at least this many events and this many censored rows.
const MIN_ROWS_PER_STATUS: usize = 5;
/// A value that only the events have is a leak if it is in this share of them. A rarer one may be a grave diagnosis.
const MIN_SHARE_OF_EVENTS: f64 = 0.1;
/// A field is a leak if a rule on it has this sensitivity and this specificity for the event.
const MIN_AGREEMENT: f64 = 0.98;
/// A category is tested only if its levels have this many rows on average, since tiny levels are pure by chance.
const MIN_ROWS_PER_LEVEL: usize = 5;

/// The numbers of censored rows and of events in some part of the cohort.
#[derive(Clone, Copy, Default)]
struct StatusCounts {
    censored: usize,
    events: usize,
}

impl StatusCounts {
    fn plus(self, other: &Self) -> Self {
        Self { censored: self.censored + other.censored, events: self.events + other.events }
    }

    fn less(self, part: Self) -> Self {
        Self { censored: self.censored - part.censored, events: self.events - part.events }
    }

    /// Whether this part holds many events, and so few censored rows that chance cannot explain it.
    fn is_only_events(self, total: Self) -> bool {
        let rows = self.events + self.censored;
        let log_odds = log_binomial(total.events + total.censored, rows)
            - log_binomial(total.events, self.events)
            - log_binomial(total.censored, self.censored);
        self.censored == 0 && self.share_of_events(total) >= MIN_SHARE_OF_EVENTS && log_odds >= MIN_LOG_ODDS
    }

    fn share_of_events(self, total: Self) -> f64 {
        self.events as f64 / total.events as f64
    }

    fn share_of_censored(self, total: Self) -> f64 {
        self.censored as f64 / total.censored as f64
    }

    /// Whether this part holds nearly all the events and nearly none of the censored rows, or the reverse.
    fn separates(self, total: Self) -> bool {
        let (events, censored) = (self.share_of_events(total), self.share_of_censored(total));
        events.max(censored) >= MIN_AGREEMENT && events.min(censored) <= 1.0 - MIN_AGREEMENT
    }
}

/// How a field gives the event away, if it does. With a competing event, it may tell only that one of the two happened.
pub fn find(cohort: &Cohort, field: &Field, column: &Column) -> Option<String> {
    let of_either = || {
        cohort
            .outcomes
            .iter()
            .any(|own| own.status == Status::Competing)
            .then(|| find_from(Status::Competing, cohort, field, column))
            .flatten()
    };
    find_from(Status::Event, cohort, field, column).or_else(of_either)
}

/// The statuses from `least` up count as events.
fn find_from(least: Status, cohort: &Cohort, field: &Field, column: &Column) -> Option<String> {
    let (mut by_value, mut gaps) = (vec![StatusCounts::default(); column.values.len()], StatusCounts::default());
    for (&rank, outcome) in column.ranks.iter().zip(&cohort.outcomes) {
        let counts = by_value.get_mut(rank as usize).unwrap_or(&mut gaps);
        counts.events += usize::from(outcome.status >= least);
        counts.censored += usize::from(outcome.status < least);
    }
    let total = by_value.iter().fold(gaps, StatusCounts::plus);
    if total.censored.min(total.events) < MIN_ROWS_PER_STATUS
        || log_binomial(cohort.rows(), total.events) < MIN_LOG_ODDS
    {
        return None;
    }
    if gaps.separates(total) || total.less(gaps).is_only_events(total) {
        return Some("whether it is missing tells whether the event happened".into());
    }
    if value_reveals_event(field, &by_value, total) {
        return Some("its value tells whether the event happened".into());
    }
    let shown = |rank: usize| wording::quoted(&field.show(column.values[rank]));
    let frequent = |own: &&StatusCounts| own.censored == 0 && own.share_of_events(total) >= MIN_SHARE_OF_EVENTS;
    if let Some(rank) = by_value.iter().position(|own| frequent(&own) && own.is_only_events(total)) {
        return Some(format!(
            "only patients with the event have the value {} ({} rows)",
            shown(rank),
            by_value[rank].events
        ));
    }
    let usual = (0..by_value.len()).max_by_key(|&rank| by_value[rank].censored)?;
    let others = total.less(gaps).less(by_value[usual]);
    others.is_only_events(total).then(|| {
        format!("only patients with the event have a value other than {} ({} rows)", shown(usual), others.events)
    })
}

/// Whether some set of levels, or some cut point, divides the events from the censored rows.
fn value_reveals_event(field: &Field, by_value: &[StatusCounts], total: StatusCounts) -> bool {
    if field.splits_by_set() {
        let mostly_events =
            by_value.iter().filter(|level| level.share_of_events(total) > level.share_of_censored(total));
        return by_value.len() * MIN_ROWS_PER_LEVEL <= total.censored + total.events
            && mostly_events.fold(StatusCounts::default(), StatusCounts::plus).separates(total);
    }
    let mut below = StatusCounts::default();
    by_value.iter().any(|value| {
        below = below.plus(value);
        below.separates(total)
    })
}
