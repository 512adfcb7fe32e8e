//! Partial dependence: the mean prediction over a sample of patients, with one field set to each value in turn.

use std::sync::Arc;

use serde::Serialize;

use crate::cohort::{Cohort, Column};
use crate::error::Result;
use crate::model::Model;
use crate::train::scoring::CohortScorer;

/// Every sampled row is scored at every value, so the sample is limited to save time.
const SAMPLE_ROWS: usize = 400;
/// A number is set to this many evenly spaced quantiles, and a category to this many of its commonest levels.
const GRID_POINTS: u32 = 20;
const MAX_LEVELS: usize = 12;

#[derive(Debug, Clone, Serialize)]
pub struct Dependence {
    pub field: String,
    /// Numbers, or positions of levels.
    pub values: Vec<f64>,
    /// For a field with levels, the name of each value.
    pub levels: Vec<String>,
    pub log_relative_risk: Vec<f64>,
    /// For each horizon, at each value: the chance of not having had the event.
    pub survival: Vec<Vec<f64>>,
}

/// `times` have to be rising.
pub fn partial_dependence(model: &Model, cohort: &Cohort, fields: &[usize], times: &[f64]) -> Result<Vec<Dependence>> {
    let scorer = CohortScorer::new(model, &cohort.outcomes, times)?;
    Ok(fields.iter().map(|&field| on_field(&scorer, cohort, field)).collect())
}

fn on_field(scorer: &CohortScorer<'_>, cohort: &Cohort, field: usize) -> Dependence {
    let (known, column) = (&cohort.fields[field], &cohort.columns[field]);
    let mut values = match known.levels.is_empty() {
        true => column.quantiles((0..GRID_POINTS).map(|point| (f64::from(point) + 0.5) / f64::from(GRID_POINTS))),
        false => column.commonest(MAX_LEVELS),
    };
    values.dedup();
    // Rows are in order of time, so an even stride samples every length of follow-up.
    let sample: Vec<u32> = match cohort.design().weights {
        true => cohort.representative_rows(SAMPLE_ROWS),
        false => (0..cohort.rows() as u32).step_by(cohort.rows().div_ceil(SAMPLE_ROWS)).collect(),
    };
    let mut copies = cohort.subset(&sample.repeat(values.len()));
    let ranks = (0..values.len() as u32).flat_map(|rank| std::iter::repeat_n(rank, sample.len())).collect();
    copies.columns[field] = Arc::new(Column { values: values.clone(), ranks, ..Column::default() });
    let scores = scorer.scores(&copies);
    let means =
        |all: &[f64]| all.chunks(sample.len()).map(|part| part.iter().sum::<f64>() / part.len() as f64).collect();
    Dependence {
        field: known.name.clone(),
        levels: values.iter().filter(|_| !known.levels.is_empty()).map(|&value| known.show(value)).collect(),
        log_relative_risk: means(&scores.log_risks),
        survival: scores.times.iter().map(|&time| means(&scores.survival_at(time).collect::<Vec<_>>())).collect(),
        values,
    }
}
