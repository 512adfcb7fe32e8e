//! Permutation importance: what happens to the relative risk when one field's values are shuffled among the rows.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::Model;
use crate::predict::{PatientBlock, PatientSet, PermutationScorer, Pipeline, RiskParts, Window};
use crate::seed::{Purpose, SeededRng};
use crate::survival::{Outcome, harrell_value, total_weight};
use crate::train::{AdditiveFit, Trees, in_blocks};

/// A larger cohort is thinned evenly to about this many rows, which is plenty to rank fields by.
const MOST_ROWS: usize = 30_000;

/// The rows that were scored, with and without each field shuffled.
#[derive(Default)]
pub struct Shuffled {
    outcomes: Vec<Outcome>,
    log_risks: Vec<f64>,
    /// Row after row, the change in ln(relative risk) for each field.
    changes: Vec<f32>,
    fields: usize,
}

impl Shuffled {
    fn changes(&self, field: usize) -> impl Iterator<Item = f64> {
        self.changes.iter().skip(field).step_by(self.fields).map(|&change| f64::from(change))
    }

    /// By field: the spread of its effect on ln(relative risk), as a standard deviation. It needs no outcomes.
    pub fn effects(&self) -> Vec<f64> {
        // A change is the difference of two patients' effects, so it has twice their variance.
        let weight = total_weight(&self.outcomes).max(f64::MIN_POSITIVE);
        let effect = |field: usize| {
            let squares = self.changes(field).zip(&self.outcomes).map(|(change, row)| row.weight * change * change);
            (squares.sum::<f64>() / (2.0 * weight)).sqrt()
        };
        (0..self.fields).into_par_iter().map(effect).collect()
    }

    /// By field: the fall in concordance.
    pub fn importances(&self) -> Vec<Option<f64>> {
        let concordance = |risks: &[f64]| harrell_value(&self.outcomes, risks);
        let whole = concordance(&self.log_risks);
        let fall = |field: usize| {
            let risks: Vec<f64> =
                self.log_risks.iter().zip(self.changes(field)).map(|(risk, change)| risk + change).collect();
            Some(whole? - concordance(&risks)?)
        };
        (0..self.fields).into_par_iter().map(fall).collect()
    }
}

/// Gives each row, one field at a time, the value of a random other row, its *donor*.
///
/// Out of bag, `cross_fitted` gives the additive effects of models that have not seen each row.
pub fn shuffle(model: &Model, cohort: &Cohort, trees: Trees, cross_fitted: Option<&AdditiveFit>) -> Result<Shuffled> {
    let mut donors: Vec<usize> = (0..cohort.rows()).collect();
    SeededRng::new(model.card.settings.seed, Purpose::Permutation).shuffle(&mut donors);
    let (pipeline, _) = Pipeline::for_window(Cow::Borrowed(model), Window::default())?;
    let scorer = PermutationScorer::new(pipeline.event());
    let (fields, stride) = (cohort.fields.len(), cohort.rows().div_ceil(MOST_ROWS));
    // Each gap takes one of its draws. Shuffling is noisy anyway, and all sixteen would take as many times as long.
    let draws = CohortDraws::new(model.imputation.as_ref(), cohort);
    let value = |row: usize, field: usize| match &draws {
        Some(draws) => draws.completed_value(cohort, row, field),
        None => cohort.columns[field].value(row),
    };
    let effect = |row: usize, field: usize, source_row: usize| match (cross_fitted, &model.card.calibration) {
        (Some(fitted), _) => fitted.effect_without(row, field, source_row),
        (None, Some(calibration)) => calibration.effects[field].at(value(source_row, field)),
        (None, None) => 0.0,
    };
    let mut measurement_effects = vec![None; fields];
    for effect in model.card.calibration.iter().flat_map(|calibration| &calibration.measurement_effects) {
        measurement_effects[effect.field as usize] = Some(effect);
    }
    let measurement_effect = |row: usize, field: usize| {
        measurement_effects[field].map_or(0.0, |effect| effect.at(cohort.columns[field].value(row)))
    };

    let parts = in_blocks(model, cohort, trees, |block| {
        let kept: Vec<usize> = block.rows.clone().filter(|row| row % stride == 0).collect();
        let thinned = |all: PatientSet| match stride {
            1 => all,
            _ => PatientSet::matching(&kept, |row| all.contains(row - block.rows.start)),
        };
        let scored_by = block.scored_by.map(|scored_by| move |tree: usize| thinned(scored_by(tree)));
        let patients = PatientBlock {
            patients: kept.len(),
            value: |at: usize, field: usize| value(kept[at], field),
            scored_by: scored_by.as_ref().map(|scored_by| scored_by as _),
        };
        let donated = |at: usize, field: usize| value(donors[kept[at]], field);
        let mut part = Shuffled::default();
        for (&row, sums) in kept.iter().zip(scorer.score(&patients, donated)).filter(|(_, sums)| sums.trees > 0) {
            let own = RiskParts {
                forest_log_risk: libm::log(sums.risk / f64::from(sums.trees)),
                additive_score: (0..fields).map(|field| effect(row, field, row)).sum(),
                measurement_score: (0..fields).map(|field| measurement_effect(row, field)).sum(),
                draws: None,
            };
            let log_risk = pipeline.event().log_risk(&own);
            part.outcomes.push(cohort.outcomes[row]);
            part.log_risks.push(log_risk);
            part.changes.extend(sums.changes.iter().enumerate().map(|(field, change)| {
                let shuffled = RiskParts {
                    forest_log_risk: own.forest_log_risk + libm::log1p(change / sums.risk),
                    additive_score: own.additive_score + effect(row, field, donors[row]) - effect(row, field, row),
                    measurement_score: own.measurement_score + measurement_effect(donors[row], field)
                        - measurement_effect(row, field),
                    draws: None,
                };
                (pipeline.event().log_risk(&shuffled) - log_risk) as f32
            }));
        }
        part
    });
    let mut all = Shuffled { fields, ..Shuffled::default() };
    for part in parts {
        all.outcomes.extend(part.outcomes);
        all.log_risks.extend(part.log_risks);
        all.changes.extend(part.changes);
    }
    Ok(all)
}
