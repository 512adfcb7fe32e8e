//! The table of baseline characteristics, with each field's missingness.

use rayon::prelude::*;
use serde::Serialize;

use super::groups::groups;
use crate::cohort::{Cohort, Column};
use crate::schema::Field;

/// A field with more levels shows only its commonest, to keep the table short.
const MAX_LEVELS: usize = 12;
/// An ordered field with more than `MAX_LEVELS` levels is shown by its quartiles.
const ORDERED_RANGES: u32 = 4;

#[derive(Debug, Clone, Serialize)]
pub struct BaselineRow {
    pub field: String,
    pub missing: u32,
    /// For a number: its quartiles in all rows, in those with the event, and in the censored.
    pub quartiles: Option<[Vec<f64>; 3]>,
    /// For the commonest levels, and for the others together: their rows in the same three groups.
    pub levels: Vec<(String, [u32; 3])>,
    /// The rows that have a value, in the same three groups.
    pub observed: [u32; 3],
}

pub fn table(cohort: &Cohort) -> Vec<BaselineRow> {
    cohort.fields.par_iter().zip(&cohort.columns).map(|(field, column)| row(cohort, field, column)).collect()
}

fn row(cohort: &Cohort, field: &Field, column: &Column) -> BaselineRow {
    let parts = [None, Some(true), Some(false)].map(|event| {
        let rows = column
            .ranks
            .iter()
            .zip(&cohort.outcomes)
            .filter(|(_, outcome)| event.is_none_or(|event| event == outcome.is_event()));
        Column { values: column.values.clone(), ranks: rows.map(|(&rank, _)| rank).collect(), ..Column::default() }
    });
    let counts = parts.each_ref().map(Column::counts);
    let rows_where = |holds: &dyn Fn(f64) -> bool| {
        counts.each_ref().map(|counts| {
            column.values.iter().zip(counts).filter(|(value, _)| holds(**value)).map(|(_, rows)| rows).sum()
        })
    };
    let observed: [u32; 3] = rows_where(&|_| true);
    let is_number = field.levels.is_empty();
    let levels = if is_number { Vec::new() } else { groups(field, column, ORDERED_RANGES, MAX_LEVELS) };
    let others = rows_where(&|value| !is_number && !levels.iter().any(|group| group.holds(value)));
    BaselineRow {
        field: field.name.clone(),
        missing: cohort.rows() as u32 - observed[0],
        quartiles: is_number.then(|| parts.each_ref().map(|part| part.quantiles([0.25, 0.5, 0.75]))),
        levels: levels
            .iter()
            .map(|group| (group.label.clone(), rows_where(&|value| group.holds(value))))
            .chain((others[0] > 0).then(|| ("other levels".to_owned(), others)))
            .collect(),
        observed,
    }
}
