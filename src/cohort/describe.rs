//! What a field says about its values in a cohort: their range, and which others it will accept.

use super::column::{Column, quantile};
use crate::schema::{Field, Kind, Level, Range, number};

/// A numeric field is coded if it has at most this many values, each seen at least `MIN_CODE_ROWS` times.
pub const MAX_CODES: usize = 5;
const MIN_CODE_ROWS: u32 = 5;
/// The default limits lie this many training ranges beyond either end: far enough for a real patient, and near enough
/// to catch most wrong units.
const LIMIT_RANGES: f64 = 5.0;

/// Which numbers a numeric field accepts.
#[derive(Debug, Clone, Copy)]
pub enum Accepted {
    /// Only the cohort's own values if there are few, and otherwise any within the default limits.
    FromData,
    /// Only the cohort's own values.
    Codes,
    Within([f64; 2]),
}

/// Gives a numeric field its range, and its levels or limits. `counted` holds its distinct values in rising order, each
/// with its number of rows.
pub fn describe_numbers(field: &mut Field, counted: &[(f64, u32)], accepted: Accepted) {
    field.range = range_of(counted);
    let Some(Range { min, max, .. }) = field.range else { return };
    let few = counted.len() <= MAX_CODES && counted.iter().all(|&(_, rows)| rows >= MIN_CODE_ROWS);
    match accepted {
        Accepted::Within(limits) => field.limits = Some(limits),
        Accepted::FromData if !few => {
            let margin = LIMIT_RANGES * (max - min);
            let low = if min < 0.0 { min - margin } else { (min - margin).max(0.0) };
            field.limits = Some([low, max + margin].map(|limit| number::significant(limit, 15)));
        }
        Accepted::FromData | Accepted::Codes => {
            if matches!(accepted, Accepted::FromData) {
                field.next_on_scale = next_on_scale(&counted.iter().map(|&(value, _)| value).collect::<Vec<_>>());
            }
            let level = |&(value, rows): &(f64, u32)| Level { value: value.to_string(), label: None, rows };
            field.levels = counted.iter().map(level).collect();
        }
    }
}

/// The steps just beyond either end of three or more evenly spaced values, such as ECOG 3 after 0, 1 and 2. One that looks
/// like a code for a missing value is left out: all nines, or negative where the scale is not.
fn next_on_scale(values: &[f64]) -> Vec<f64> {
    let tidy = |value: f64| number::significant(value, 12);
    let &[first, second, .., last] = values else { return Vec::new() };
    let step = tidy(second - first);
    if values.windows(2).any(|pair| tidy(pair[1] - pair[0]) != step) {
        return Vec::new();
    }
    let is_code =
        |value: f64| value.abs().to_string().bytes().all(|digit| digit == b'9') || (value < 0.0 && first >= 0.0);
    [tidy(first - step) + 0.0, tidy(last + step)].into_iter().filter(|&value| !is_code(value)).collect()
}

/// The field with its range and its numbers of rows taken afresh from a column.
pub fn recounted(field: &Field, column: &Column) -> Field {
    let counted = column.counted_values();
    let rows_of = |value: f64| counted.iter().find(|counted| counted.0 == value).map_or(0, |counted| counted.1);
    let recount = |(at, level): (usize, &Level)| Level { rows: rows_of(field.level_number(at)), ..level.clone() };
    Field {
        missing_rows: column.gaps() as u32,
        levels: field.levels.iter().enumerate().map(recount).collect(),
        range: range_of(&counted).filter(|_| field.kind == Kind::Numeric),
        ..field.clone()
    }
}

fn range_of(counted: &[(f64, u32)]) -> Option<Range> {
    Some(Range {
        min: counted.first()?.0,
        usual_low: quantile(counted, 0.05)?,
        median: quantile(counted, 0.5)?,
        usual_high: quantile(counted, 0.95)?,
        max: counted.last()?.0,
    })
}
