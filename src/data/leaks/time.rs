//! Fields that tell the time of the event.

use rayon::prelude::*;

use crate::cohort::{Cohort, Column};
use crate::seed::{Purpose, SeededRng};
use crate::survival::{TiedRows, risk_set_sweep};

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

/// The checks below look at no more than this many evenly spaced rows.
const SAMPLED_ROWS: usize = 400;
/// A field is the time in another unit if its ratio to the time is the same, to within this much, in this share of the rows.
const SAME_RATIO: f64 = 1.03;
const MIN_SHARE_IN_RATIO: f64 = 0.25;
/// Any finding has to rest on this many rows, and be this many times what other patients' times would give.
const MIN_ROWS: usize = 15;
const TIMES_CHANCE: usize = 3;
/// What a field may be multiplied by to be in the time's unit: the same one, or days, weeks, months or years.
const UNIT_FACTORS: [f64; 9] = [1.0, 7.0, 12.0, 30.0, 365.0, 1.0 / 7.0, 1.0 / 12.0, 1.0 / 30.5, 1.0 / 365.25];
/// Pairs of fields are compared in this many rows, and only among this many fields.
const DIFFERENCE_ROWS: usize = 20;
const MAX_PAIRED_FIELDS: usize = 2000;

#[derive(Clone, Copy)]
pub enum TimeLeak {
    Follows,
    /// In many rows it is this multiple of the time.
    OftenEquals(f64),
    NeverPasses,
}

impl TimeLeak {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Follows => "it follows the time column",
            Self::OftenEquals(_) => "it often equals the follow-up time, as the time of a second endpoint does",
            Self::NeverPasses => {
                "it never passes the follow-up time, as something that happens during follow-up does not"
            }
        }
    }
}

pub fn find(cohort: &Cohort, column: &Column) -> Option<TimeLeak> {
    // Among the rows with one status, a field that falls as the time rises is a date of entry into a study that closed.
    if time_correlation(cohort, column, false).abs() >= MIN_TIME_CORRELATION
        || time_correlation(cohort, column, true) >= MIN_TIME_CORRELATION
    {
        return Some(TimeLeak::Follows);
    }
    if column.values.len() < MIN_DISTINCT_TIMES {
        return None;
    }
    let equal_rows = (0..cohort.rows()).filter(|&row| column.value(row) == cohort.outcomes[row].time).count();
    if equal_rows as f64 >= MIN_SHARE_EQUAL_TO_TIME * cohort.rows() as f64 {
        return Some(TimeLeak::OftenEquals(1.0));
    }
    let rows = (0..cohort.rows()).step_by(cohort.rows().div_ceil(SAMPLED_ROWS));
    let points = rows
        .map(|row| (column.value(row), cohort.outcomes[row].time))
        .filter(|&(value, time)| value > 0.0 && time > 0.0);
    let (values, times): (Vec<f64>, Vec<f64>) = points.unzip();
    if values.len() < MIN_ROWS {
        return None;
    }
    // Shuffled, the times are those of unrelated patients.
    let mut strangers = times.clone();
    SeededRng::new(1, Purpose::Permutation).shuffle(&mut strangers);
    let (ratio, rows) = commonest_ratio(&values, &times);
    if rows >= MIN_ROWS
        && rows as f64 >= MIN_SHARE_IN_RATIO * values.len() as f64
        && rows > TIMES_CHANCE * commonest_ratio(&values, &strangers).1
    {
        return Some(TimeLeak::OftenEquals(ratio));
    }
    let passing = |times: &[f64], factor: f64| {
        values.iter().zip(times).filter(|&(value, time)| value * factor > time * SAME_RATIO).count()
    };
    // With age as the time scale, the age at entry never passes the time either.
    let never_passes = |factor| passing(&times, factor) == 0 && passing(&strangers, factor) >= MIN_ROWS;
    (UNIT_FACTORS.into_iter().any(never_passes) && !cohort.design().delayed_entry).then_some(TimeLeak::NeverPasses)
}

/// The ratio of value to time that the most rows share, and their number.
fn commonest_ratio(values: &[f64], times: &[f64]) -> (f64, usize) {
    let mut ratios: Vec<f64> = values.iter().zip(times).map(|(value, time)| value / time).collect();
    ratios.sort_unstable_by(f64::total_cmp);
    let mut end = 0;
    let sharing = |first: usize| {
        end += ratios[end..].iter().take_while(|&&own| own <= ratios[first] * SAME_RATIO).count();
        (ratios[first.midpoint(end)], end - first)
    };
    (0..ratios.len()).map(sharing).max_by_key(|&(_, rows)| rows).unwrap_or_default()
}

/// Each field that, less another, is the time in some unit, with that other. Dates that were saved as numbers are so.
pub fn differences(cohort: &Cohort) -> Vec<(usize, usize)> {
    let is_candidate = |&field: &usize| {
        cohort.fields[field].range.is_some() && cohort.columns[field].values.len() >= MIN_DISTINCT_TIMES
    };
    let candidates = (0..cohort.fields.len()).filter(is_candidate).take(MAX_PAIRED_FIELDS);
    let rows: Vec<usize> = (0..DIFFERENCE_ROWS).map(|at| at * cohort.rows() / DIFFERENCE_ROWS).collect();
    let times: Vec<f64> = rows.iter().map(|&row| cohort.outcomes[row].time).collect();
    let sampled: Vec<(usize, Vec<f64>)> =
        candidates.map(|field| (field, rows.iter().map(|&row| cohort.columns[field].value(row)).collect())).collect();
    let gives_time = |ends: &[f64], starts: &[f64]| {
        let mut known = ends
            .iter()
            .zip(starts)
            .zip(&times)
            .map(|((end, start), &time)| (end - start, time))
            .filter(|own| !own.0.is_nan());
        let Some((longest, its_time)) = known.next().filter(|&(span, time)| span > 0.0 && time > 0.0) else {
            return false;
        };
        // Whole numbers were rounded, by up to 1 between them.
        let slack = if longest.fract() == 0.0 { 1.5_f64.min(longest / 8.0) } else { 0.0 }.max(longest / 200.0);
        let fits = |&(span, time): &(f64, f64)| (span - time * longest / its_time).abs() <= slack;
        known.clone().all(|own| fits(&own))
            && known.clone().count() >= MIN_ROWS
            && known.any(|(span, _)| span < longest / 2.0)
    };
    let with_start =
        |(end, ends): &(usize, Vec<f64>)| Some((*end, sampled.iter().find(|(_, starts)| gives_time(ends, starts))?.0));
    if cohort.rows() < DIFFERENCE_ROWS { Vec::new() } else { sampled.par_iter().filter_map(with_start).collect() }
}

/// A rank correlation of the field with the time, scaled so that ties in the field do not lower it. So it is 1 or -1
/// even for the time rounded to whole years. It is 0 if there are too few rows or values to tell.
fn time_correlation(cohort: &Cohort, column: &Column, events_only: bool) -> f64 {
    let mut by_value = vec![0; column.values.len()];
    for (&rank, outcome) in column.ranks.iter().zip(&cohort.outcomes).filter(|(rank, _)| **rank != Column::GAP) {
        by_value[rank as usize] += usize::from(outcome.is_event() || !events_only);
    }
    let sizes = by_value.iter().copied();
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
        (product, spread) = (product - (later + size / 2.0) * sum, spread + squares);
        later += size;
    }
    product / spread.max(1.0)
}
