//! Finds a field that gives the outcome away, such as a cause of death or a second follow-up time.

use super::{Cohort, Column};
use crate::schema::Field;
use crate::survival::ties;

/// A match with the outcome is ignored unless the odds against it by chance are at least e to this power.
const LOG_ODDS: f64 = 20.0;
/// A field that is there for no censored row is a leak if it is there for this share of the events.
const EVENTS_ONLY: f64 = 0.5;
/// A field is a second time if it equals the time in this share of the rows.
const SAME_AS_TIME: f64 = 0.3;
/// A field is a leak if it gets this share of the events right, and this share of the censored rows too.
const AGREEMENT: f64 = 0.98;
/// Or if its rank correlation with the time, among all rows or among events, is this share of what its ties allow.
const TIME_CORRELATION: f64 = 0.995;

/// How a field gives the outcome away, if it does.
pub fn find(cohort: &Cohort, field: &Field, column: &Column) -> Option<&'static str> {
    // Censored rows and events at each value, with the gaps last.
    let mut counts = vec![[0usize; 2]; column.values.len() + 1];
    for (&rank, outcome) in column.ranks.iter().zip(&cohort.outcomes) {
        counts[(rank as usize).min(column.values.len())][usize::from(outcome.event)] += 1;
    }
    let total = counts.iter().fold([0, 0], add);
    let log_factorial = |count: usize| libm::lgamma(count as f64 + 1.0);
    let log_choices = |all: usize, some: usize| log_factorial(all) - log_factorial(some) - log_factorial(all - some);
    if total[0].min(total[1]) >= 5 && log_choices(cohort.rows(), total[1]) >= LOG_ODDS {
        let share = |part: [usize; 2], of: usize| part[of] as f64 / total[of] as f64;
        let separates = |part: [usize; 2]| {
            [0, 1].into_iter().any(|of| share(part, of) >= AGREEMENT && share(part, 1 - of) <= 1.0 - AGREEMENT)
        };
        let (observed, gaps) = counts.split_at(column.values.len());
        let present = total[1] - gaps[0][1];
        let events_only = gaps[0][0] == total[0] && share(gaps[0], 1) <= 1.0 - EVENTS_ONLY;
        let beyond_chance = log_choices(cohort.rows(), present) - log_choices(total[1], present) >= LOG_ODDS;
        if separates(gaps[0]) || (events_only && beyond_chance) {
            return Some("whether it is missing tells whether the event happened");
        }
        let by_value = if field.splits_by_set() {
            // Levels of a few rows each are pure by chance.
            let mostly_events = observed.iter().filter(|level| share(**level, 1) > share(**level, 0));
            observed.len() * 5 <= cohort.rows() && separates(mostly_events.fold([0, 0], add))
        } else {
            let mut below = [0, 0];
            observed.iter().any(|value| {
                below = add(below, value);
                separates(below)
            })
        };
        if by_value {
            return Some("its value tells whether the event happened");
        }
    }
    let follows_time = |events_only| time_correlation(cohort, column, &counts, events_only).abs() >= TIME_CORRELATION;
    let same = (0..cohort.rows()).filter(|&row| column.value(row) == cohort.outcomes[row].time).count();
    let repeats_time = column.values.len() >= 20 && same as f64 >= SAME_AS_TIME * cohort.rows() as f64;
    (!field.splits_by_set() && (repeats_time || follows_time(false) || follows_time(true)))
        .then_some("it follows the time column")
}

fn add(sum: [usize; 2], counts: &[usize; 2]) -> [usize; 2] {
    [sum[0] + counts[0], sum[1] + counts[1]]
}

/// 1 or -1 for a field that rises or falls with the time throughout, less for one that does not, and 0 with too few rows or values to tell.
fn time_correlation(cohort: &Cohort, column: &Column, counts: &[[usize; 2]], events_only: bool) -> f64 {
    let sizes =
        counts[..column.values.len()].iter().map(|[censored, events]| events + censored * usize::from(!events_only));
    let rows = sizes.clone().sum::<usize>() as f64;
    if rows < 30.0 || sizes.clone().filter(|&size| size > 1).count().max(column.values.len() / 4) < 5 {
        return 0.0;
    }
    let mut below = -rows / 2.0;
    let centred_rank = |size: usize| {
        below += size as f64;
        below - size as f64 / 2.0
    };
    let field_ranks: Vec<f64> = sizes.map(centred_rank).collect();
    // The rows are in order of time already.
    let (mut later, mut product, mut spread) = (-rows / 2.0, 0.0, 0.0);
    for [censored, events] in ties(&cohort.outcomes) {
        let counted = if events_only { events } else { censored.start..events.end };
        let tied = column.ranks[counted].iter().filter_map(|&rank| field_ranks.get(rank as usize));
        let [size, sum, squares] =
            tied.fold([0.0; 3], |[size, sum, squares], rank| [size + 1.0, sum + rank, squares + rank * rank]);
        (product, spread) = (product + (later + size / 2.0) * sum, spread + squares);
        later += size;
    }
    product / spread.max(1.0)
}
