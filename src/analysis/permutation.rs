//! Permutation importance: what happens to the relative risk when one field's values are shuffled among the rows.

use std::array::from_fn;

use rayon::prelude::*;

use crate::data::Cohort;
use crate::error::Result;
use crate::model::Model;
use crate::predict::Swaps;
use crate::seed::{Draws, Purpose};
use crate::survival::{Outcome, harrell};
use crate::train::FittedTrend;
use crate::train::scoring::{Trees, in_blocks};

/// A larger cohort is thinned evenly to about this many rows.
const MOST_ROWS: usize = 30_000;

/// The rows that were scored, with and without each field shuffled.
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
        let rows = self.outcomes.len().max(1) as f64;
        let effect =
            |field: usize| (self.changes(field).map(|change| change * change).sum::<f64>() / (2.0 * rows)).sqrt();
        (0..self.fields).into_par_iter().map(effect).collect()
    }

    /// By field: the fall in concordance.
    pub fn importances(&self) -> Vec<Option<f64>> {
        let concordance = |risks: &[f64]| harrell(&self.outcomes, risks).map(|concordance| concordance.value);
        let whole = concordance(&self.log_risks);
        let fall = |field: usize| {
            let risks: Vec<f64> =
                self.log_risks.iter().zip(self.changes(field)).map(|(risk, change)| risk + change).collect();
            Some(whole? - concordance(&risks)?)
        };
        (0..self.fields).into_par_iter().map(fall).collect()
    }
}

/// Out of bag, `cross_fitted` gives the trend of models that have not seen each row.
pub fn shuffle(model: &Model, cohort: &Cohort, trees: Trees, cross_fitted: Option<&FittedTrend>) -> Result<Shuffled> {
    let mut donors: Vec<usize> = (0..cohort.rows()).collect();
    Draws::new(model.card.settings.seed, Purpose::Permutation).shuffle(&mut donors);
    let swaps = Swaps::new(model)?;
    let (fields, stride) = (cohort.fields.len(), cohort.rows().div_ceil(MOST_ROWS));
    let trend = |row: usize, field: usize, of: usize| match (cross_fitted, &model.card.calibration) {
        (Some(fitted), _) => fitted.effect_without(row, field, cohort.columns[field].ranks[of]),
        (None, Some(calibration)) => calibration.trends[field].at(cohort.columns[field].value(of)),
        (None, None) => 0.0,
    };
    let [forest_weight, trend_weight] =
        model.card.calibration.as_ref().map_or([1.0, 0.0], |c| [c.weights.forest, c.weights.trend]);

    let blocks = in_blocks(model, cohort.rows(), trees, &mut vec![(); cohort.rows()], |rows, chosen, _| {
        let kept: Vec<usize> = rows.clone().filter(|row| row % stride == 0).collect();
        let chosen = |tree: usize| match chosen.map(|chosen| chosen(tree)) {
            Some(marks) if stride == 1 => marks,
            marks => from_fn(|word| {
                let is_marked = |at: usize| marks.is_none_or(|marks| marks[at / 64] >> (at % 64) & 1 == 1);
                let rows = kept.iter().skip(64 * word).take(64).map(|row| row - rows.start);
                rows.rev().fold(0, |word, at| word << 1 | u64::from(is_marked(at)))
            }),
        };
        let own = |at: usize, field: usize| cohort.columns[field].value(kept[at]);
        let donated = |at: usize, field: usize| cohort.columns[field].value(donors[kept[at]]);
        let (mut scored, mut changes) = (Vec::new(), Vec::new());
        let swapped = swaps.score(kept.len(), own, donated, chosen);
        for (&row, swapped) in kept.iter().zip(swapped).filter(|(_, swapped)| swapped.trees > 0) {
            let own_trend: f64 = (0..fields).map(|field| trend(row, field, row)).sum();
            let forest = libm::log(swapped.risk / f64::from(swapped.trees));
            scored.push((cohort.outcomes[row], forest_weight * forest + trend_weight * own_trend));
            changes.extend(swapped.changes.iter().enumerate().map(|(field, change)| {
                let by_trend = trend(row, field, donors[row]) - trend(row, field, row);
                (forest_weight * libm::log1p(change / swapped.risk) + trend_weight * by_trend) as f32
            }));
        }
        (scored, changes)
    });
    let (outcomes, log_risks) = blocks.iter().flat_map(|(scored, _)| scored.iter().copied()).unzip();
    Ok(Shuffled { outcomes, log_risks, changes: blocks.into_iter().flat_map(|(_, changes)| changes).collect(), fields })
}
