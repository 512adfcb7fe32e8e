//! Finds a field that gives the outcome away, such as a cause of death or a second follow-up time.

use super::cohort::{Cohort, Column};
use crate::schema::Field;

/// With fewer events or censored rows than this, a perfect match can be chance.
const MIN_GROUP: usize = 15;
/// A field is a leak if it gets this share of the events right, and this share of the censored rows too.
const AGREEMENT: f64 = 0.98;
/// A field is a second time if its rank correlation with the time is at least this, among all rows or among events.
const TIME_CORRELATION: f64 = 0.995;

/// How a field gives the outcome away, if it does.
pub fn find(cohort: &Cohort, field: &Field, column: &Column) -> Option<&'static str> {
    // Censored rows and events at each value, with the gaps last.
    let mut counts = vec![[0usize; 2]; column.values.len() + 1];
    for (&rank, outcome) in column.ranks.iter().zip(&cohort.outcomes) {
        counts[(rank as usize).min(column.values.len())][usize::from(outcome.event)] += 1;
    }
    let total = counts.iter().fold([0, 0], add);
    if total.iter().all(|&count| count >= MIN_GROUP) {
        let share = |part: [usize; 2], of: usize| part[of] as f64 / total[of] as f64;
        let separates = |part: [usize; 2]| {
            [0, 1].into_iter().any(|of| share(part, of) >= AGREEMENT && share(part, 1 - of) <= 1.0 - AGREEMENT)
        };
        let (observed, gaps) = counts.split_at(column.values.len());
        if separates(gaps[0]) {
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
    (!field.splits_by_set() && (follows_time(false) || follows_time(true))).then_some("it follows the time column")
}

fn add(sum: [usize; 2], counts: &[usize; 2]) -> [usize; 2] {
    [sum[0] + counts[0], sum[1] + counts[1]]
}

/// Spearman's correlation of a field with the time, or 0 with too few rows or values to tell.
fn time_correlation(cohort: &Cohort, column: &Column, counts: &[[usize; 2]], events_only: bool) -> f64 {
    let sizes =
        counts[..column.values.len()].iter().map(|[censored, events]| events + censored * usize::from(!events_only));
    let rows = sizes.clone().sum::<usize>() as f64;
    if sizes.clone().filter(|&size| size > 0).count() < MIN_GROUP {
        return 0.0;
    }
    let mut below = -rows / 2.0;
    let centred_rank = |size: usize| {
        below += size as f64;
        below - size as f64 / 2.0
    };
    let field_ranks: Vec<f64> = sizes.map(centred_rank).collect();
    // The rows are in order of time already.
    let counted = column
        .ranks
        .iter()
        .zip(&cohort.outcomes)
        .filter(|(rank, outcome)| **rank != Column::GAP && (outcome.event || !events_only));
    let (mut product, mut spread) = (0.0, 0.0);
    for (position, (&rank, _)) in counted.enumerate() {
        let field_rank = field_ranks[rank as usize];
        product += field_rank * (position as f64 + 0.5 - rows / 2.0);
        spread += field_rank * field_rank;
    }
    product / (spread * rows * (rows * rows - 1.0) / 12.0).sqrt()
}
