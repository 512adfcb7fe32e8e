//! The fields that a model leans on most, found without scoring anyone again.

use crate::cohort::Cohort;
use crate::model::Model;

/// The names of up to `most` fields, the strongest first: by the variance of their additive effects in the training
/// cohort, or for an uncalibrated model by the rows that they split.
pub fn strongest_fields<'m>(model: &'m Model, cohort: &Cohort, most: usize) -> Vec<&'m str> {
    let (card, rows_split) = (&model.card, model.rows_split_by_field());
    let strength = |field: usize| {
        let column =
            cohort.fields.iter().position(|own| own.name == card.fields[field].name).map(|at| &cohort.columns[at]);
        let effect =
            card.calibration.as_ref().and_then(|own| own.effects.get(field)).filter(|own| !own.thresholds.is_empty());
        let squares =
            |(effect, column): (&crate::model::AdditiveEffect, &std::sync::Arc<crate::cohort::Column>)| -> f64 {
                column.counted_values().iter().map(|&(value, rows)| f64::from(rows) * effect.at(value).powi(2)).sum()
            };
        (effect.zip(column).map_or(0.0, squares), rows_split[field], card.fields[field].name.as_str())
    };
    let mut fields: Vec<_> = (0..card.fields.len()).map(strength).collect();
    fields.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    fields.iter().take(most).map(|own| own.2).collect()
}
