//! Divides a cohort by one field.

use crate::cohort::{Column, OtherColumn};
use crate::limits::MAX_LEVELS;
use crate::schema::levels::{Spelling, levels_of};
use crate::schema::{Encoder, Field, Input, Kind, number, text};

/// A column of numbers with more distinct values than this is a measurement, unless its name has one of these words
/// and it could be a category.
const MAX_CODES: usize = 20;
const CODE_WORDS: &[&str] =
    &["centre", "center", "site", "hospital", "clinic", "practice", "region", "inst", "id", "code"];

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

/// A column that is not a field of the model, with its rows in the cohort's order. Whole numbers that look like codes are
/// levels, as are words.
pub fn grouping_of(other: &OtherColumn, given_order: &[u32]) -> (Field, Column) {
    let numbers: Vec<f64> =
        other.texts.iter().map(|cell| number::parse(cell, other.notation).unwrap_or(f64::NAN)).collect();
    let cells = || other.texts.iter().zip(&numbers).filter(|(cell, _)| !text::is_gap(cell));
    let is_named_as_code = text::words(&other.name).iter().any(|word| CODE_WORDS.contains(&word.as_str()));
    let holds_numbers = cells().all(|(cell, number)| !number.is_nan() || text::is_gap_among_numbers(cell));
    let is_measurement = holds_numbers && cells().count() > if is_named_as_code { MAX_LEVELS } else { MAX_CODES };
    let codes = given_order.iter().map(|&row| other.codes[row as usize]).collect();
    if is_measurement {
        return (Field::new(&other.name, Kind::Numeric), Column::from_dictionary(&numbers, codes));
    }
    let spellings =
        cells().map(|(cell, &own)| Spelling { text: cell, number: Some(own).filter(|own| !own.is_nan()), rows: 1 });
    let field = Field { levels: levels_of(&spellings.collect::<Vec<_>>()), ..Field::new(&other.name, Kind::Unordered) };
    let encoder = Encoder::new(vec![field.clone()]);
    let encode = |cell: &String| encoder.encode(0, Input::Text(cell, other.notation)).unwrap_or(f64::NAN);
    (field, Column::from_dictionary(&other.texts.iter().map(encode).collect::<Vec<_>>(), codes))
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
