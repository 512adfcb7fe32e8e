//! Finds a field that gives the outcome away, such as a cause of death or a second follow-up time.
//!
//! The thresholds are rules of thumb. They are strict on purpose, because a leak stops training and a field that is
//! merely a strong predictor must not.

use crate::cohort::{Cohort, Column};
use crate::schema::Field;
use crate::survival::{TiedRows, risk_set_sweep};

/// A match with the outcome counts only if the odds against it arising by chance are at least e to this power, which
/// is about 500 million to one.
const MIN_LOG_ODDS: f64 = 20.0;
/// The event is compared with a field only if there are at least this many events and this many censored rows.
const MIN_ROWS_PER_STATUS: usize = 5;
/// A field that is missing in every censored row is a leak if it is present in this share of the events.
const MIN_SHARE_OF_EVENTS: f64 = 0.5;
/// A field is a leak if a rule on it has this sensitivity and this specificity for the event.
const MIN_AGREEMENT: f64 = 0.98;
/// A category is tested only if its levels have this many rows on average, since tiny levels are pure by chance.
const MIN_ROWS_PER_LEVEL: usize = 5;
/// A field is a second time if it equals the time in this share of the rows, and has this many distinct values.
const MIN_SHARE_EQUAL_TO_TIME: f64 = 0.3;
const MIN_DISTINCT_TIMES: usize = 20;
/// A field is also a second time if [`time_correlation`] reaches this, among all rows or among the events.
const MIN_TIME_CORRELATION: f64 = 0.995;
/// The correlation is computed only from this many rows, and either this many values that repeat or this many distinct
/// values. With fewer, a field can follow the time by chance.
const MIN_CORRELATION_ROWS: f64 = 30.0;
const MIN_REPEATED_VALUES: usize = 5;
const MIN_DISTINCT_VALUES: usize = 20;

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

/// How a field gives the outcome away, if it does.
pub fn find(cohort: &Cohort, field: &Field, column: &Column) -> Option<&'static str> {
    let (mut by_value, mut gaps) = (vec![StatusCounts::default(); column.values.len()], StatusCounts::default());
    for (&rank, outcome) in column.ranks.iter().zip(&cohort.outcomes) {
        let counts = by_value.get_mut(rank as usize).unwrap_or(&mut gaps);
        counts.events += usize::from(outcome.is_event());
        counts.censored += usize::from(!outcome.is_event());
    }
    let total = by_value.iter().fold(gaps, StatusCounts::plus);
    if total.censored.min(total.events) >= MIN_ROWS_PER_STATUS
        && log_binomial(cohort.rows(), total.events) >= MIN_LOG_ODDS
    {
        if missingness_reveals_event(gaps, total) {
            return Some("whether it is missing tells whether the event happened");
        }
        if value_reveals_event(field, &by_value, total) {
            return Some("its value tells whether the event happened");
        }
    }
    (!field.splits_by_set() && follows_time(cohort, column, &by_value)).then_some("it follows the time column")
}

/// The logarithm of the number of ways to choose `some` from `all`.
fn log_binomial(all: usize, some: usize) -> f64 {
    let log_factorial = |count: usize| libm::lgamma(count as f64 + 1.0);
    log_factorial(all) - log_factorial(some) - log_factorial(all - some)
}

fn missingness_reveals_event(gaps: StatusCounts, total: StatusCounts) -> bool {
    let only_in_events = gaps.censored == total.censored && gaps.share_of_events(total) <= 1.0 - MIN_SHARE_OF_EVENTS;
    // These are the log odds against all the rows that have a value being events by chance.
    let present = total.events - gaps.events;
    let log_odds = log_binomial(total.censored + total.events, present) - log_binomial(total.events, present);
    gaps.separates(total) || (only_in_events && log_odds >= MIN_LOG_ODDS)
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

fn follows_time(cohort: &Cohort, column: &Column, by_value: &[StatusCounts]) -> bool {
    let equal_rows = (0..cohort.rows()).filter(|&row| column.value(row) == cohort.outcomes[row].time).count();
    let repeats_time = column.values.len() >= MIN_DISTINCT_TIMES
        && equal_rows as f64 >= MIN_SHARE_EQUAL_TO_TIME * cohort.rows() as f64;
    let correlates =
        |events_only| time_correlation(cohort, column, by_value, events_only).abs() >= MIN_TIME_CORRELATION;
    repeats_time || correlates(false) || correlates(true)
}

/// A rank correlation of the field with the time, scaled so that ties in the field do not lower it. So it is 1 or -1
/// even for the time rounded to whole years. It is 0 if there are too few rows or values to tell.
fn time_correlation(cohort: &Cohort, column: &Column, by_value: &[StatusCounts], events_only: bool) -> f64 {
    let sizes = by_value.iter().map(|counts| counts.events + if events_only { 0 } else { counts.censored });
    let rows = sizes.clone().sum::<usize>() as f64;
    let repeated_values = sizes.clone().filter(|&size| size > 1).count();
    if rows < MIN_CORRELATION_ROWS || (repeated_values < MIN_REPEATED_VALUES && by_value.len() < MIN_DISTINCT_VALUES) {
        return 0.0;
    }
    let mut below = -rows / 2.0;
    let centred_rank = |size: usize| {
        below += size as f64;
        below - size as f64 / 2.0
    };
    let field_ranks: Vec<f64> = sizes.map(centred_rank).collect();
    // The cohort is sorted by falling time, so a row's position gives the rank of its time.
    let (mut later, mut product, mut spread) = (-rows / 2.0, 0.0, 0.0);
    for TiedRows { censored, events, .. } in risk_set_sweep(&cohort.outcomes) {
        let counted = if events_only { events } else { censored.start..events.end };
        let tied = column.ranks[counted].iter().filter_map(|&rank| field_ranks.get(rank as usize));
        let [size, sum, squares] =
            tied.fold([0.0; 3], |[size, sum, squares], rank| [size + 1.0, sum + rank, squares + rank * rank]);
        (product, spread) = (product + (later + size / 2.0) * sum, spread + squares);
        later += size;
    }
    product / spread.max(1.0)
}
