//! How much of what a model needs a patient has given.

use rayon::prelude::*;

use crate::cohort::Cohort;
use crate::model::{Card, Model};
use crate::schema::Problem;

/// A refusal for too little input names at most this many fields.
const MOST_HELPFUL: usize = 10;

/// The share of the forest's splitting that falls on the fields for which `given` holds.
pub fn completeness(rows_split_by_field: &[u64], given: impl Fn(usize) -> bool) -> f64 {
    let by_field = rows_split_by_field.iter().enumerate();
    let on_given: u64 = by_field.map(|(field, &rows)| if given(field) { rows } else { 0 }).sum();
    match rows_split_by_field.iter().sum::<u64>() {
        0 => 1.0,
        all => on_given as f64 / all as f64,
    }
}

/// A patient's completeness or, if it is under the model's floor, a refusal that names the fields that would help most.
pub fn require_enough(card: &Card, rows_split_by_field: &[u64], values: &[f64]) -> Result<f64, Vec<Problem>> {
    let completeness = completeness(rows_split_by_field, |field| !values[field].is_nan());
    let floor = card.completeness_floor;
    if completeness >= floor && completeness > 0.0 && values.iter().any(|value| !value.is_nan()) {
        return Ok(completeness);
    }
    let mut missing: Vec<usize> = (0..values.len()).filter(|&field| values[field].is_nan()).collect();
    missing.sort_by_key(|&field| std::cmp::Reverse(rows_split_by_field[field]));
    let names: Vec<&str> = missing.iter().take(MOST_HELPFUL).map(|&field| card.fields[field].name.as_str()).collect();
    let message = format!(
        "too little is given: completeness is {:.2} and has to be {:.2} or more. These would help most: {}",
        (completeness * 100.0).floor() / 100.0,
        floor.max(0.01),
        names.join(", ")
    );
    let helpful = names.iter().map(|name| Problem::new("would_help", Some(name), "this field would help"));
    Err(std::iter::once(Problem::new("too_incomplete", None, message)).chain(helpful).collect())
}

/// For each row of a cohort with the model's fields, why the model would not answer for its gaps, if it would not.
pub fn refusals_for_gaps(model: &Model, cohort: &Cohort) -> Vec<Option<Problem>> {
    let (card, rows_split) = (&model.card, model.rows_split_by_field());
    let of_row = |row: usize| {
        let values = cohort.row(row);
        let absent = card.fields.iter().zip(&values).find(|(field, value)| field.required && value.is_nan());
        absent
            .map(|(field, _)| Problem::required(&field.name))
            .or_else(|| require_enough(card, &rows_split, &values).err()?.into_iter().next())
    };
    if cohort.has_gaps() { (0..cohort.rows()).into_par_iter().map(of_row).collect() } else { vec![None; cohort.rows()] }
}
