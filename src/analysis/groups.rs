//! Divides a cohort by one field.

use crate::cohort::Column;
use crate::schema::Field;

/// The rows whose value lies over `above` and at or under `up_to`.
#[derive(Debug, Clone)]
pub struct Group {
    pub label: String,
    above: f64,
    up_to: f64,
}

impl Group {
    pub fn holds(&self, value: f64) -> bool {
        value > self.above && value <= self.up_to
    }
}

/// A field's commonest levels, at most `max_levels` of them, or for a number `parts` ranges of about equal size.
pub fn groups(field: &Field, column: &Column, parts: u32, max_levels: usize) -> Vec<Group> {
    let unordered = field.splits_by_set();
    if !field.levels.is_empty() && (unordered || column.values.len() <= max_levels) {
        let level = |value: f64| Group { label: field.show(value), above: value.next_down(), up_to: value };
        return column.commonest(max_levels).into_iter().map(level).collect();
    }
    let mut cuts = column.quantiles((1..parts).map(|part| f64::from(part) / f64::from(parts)));
    cuts.dedup();
    cuts.retain(|cut| Some(cut) != column.values.last());
    if cuts.is_empty() {
        cuts.extend(column.values.iter().rev().nth(1));
    }
    let bounds: Vec<f64> = [f64::NEG_INFINITY].into_iter().chain(cuts).chain([f64::INFINITY]).collect();
    let range = |pair: &[f64]| {
        let label = match (pair[0].is_finite(), pair[1].is_finite()) {
            (true, true) => format!("> {}, ≤ {}", field.show(pair[0]), field.show(pair[1])),
            (true, false) => format!("> {}", field.show(pair[0])),
            (false, true) => format!("≤ {}", field.show(pair[1])),
            (false, false) => "all".to_owned(),
        };
        Group { label, above: pair[0], up_to: pair[1] }
    };
    bounds.windows(2).map(range).collect()
}
