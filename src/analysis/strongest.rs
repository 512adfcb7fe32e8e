//! The fields that a model leans on most, found without scoring anyone again.

use foldhash::HashMap;

use crate::cohort::Cohort;
use crate::model::Model;

/// The positions of the model's fields, the strongest first: by the variance of their additive effects in the cohort, or for
/// an uncalibrated model by the rows that they split.
pub fn strongest_first(model: &Model, cohort: &Cohort) -> Vec<usize> {
    let (card, rows_split) = (&model.card, model.rows_split_by_field());
    let columns: HashMap<&String, _> = cohort.fields.iter().map(|field| &field.name).zip(&cohort.columns).collect();
    let squares = |field: usize| {
        let effect = card.calibration.as_ref()?.effects.get(field).filter(|own| !own.thresholds.is_empty())?;
        let counted = columns.get(&card.fields[field].name)?.counted_values();
        Some(counted.iter().map(|&(value, rows)| f64::from(rows) * effect.at(value).powi(2)).sum())
    };
    let squares: Vec<f64> = (0..card.fields.len()).map(|field| squares(field).unwrap_or(0.0)).collect();
    let mut fields = Vec::from_iter(0..card.fields.len());
    fields.sort_by(|&a, &b| squares[b].total_cmp(&squares[a]).then(rows_split[b].cmp(&rows_split[a])));
    fields
}

/// The names of the first `most` of those.
pub fn strongest_fields<'m>(model: &'m Model, cohort: &Cohort, most: usize) -> Vec<&'m str> {
    strongest_first(model, cohort).into_iter().take(most).map(|field| model.card.fields[field].name.as_str()).collect()
}
