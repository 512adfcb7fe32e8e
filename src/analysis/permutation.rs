//! Permutation importance: what happens to the relative risk when one field's values are shuffled among the rows.

use rayon::prelude::*;

use crate::data::Cohort;
use crate::model::{Model, Node, Span, Tree};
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

/// A tree that is walked one patient at a time.
struct Walkable<'a> {
    model: &'a Model,
    tree: &'a Tree,
    spans: Vec<Span>,
    gaps_go_left: Vec<bool>,
}

impl Walkable<'_> {
    /// The relative risk of the leaf under node `at`. `value` takes a split's position and its field.
    fn risk(&self, mut at: usize, mut value: impl FnMut(usize, usize) -> f64) -> f64 {
        loop {
            match self.tree.nodes[at] {
                Node::Leaf { risk, .. } => return risk.into(),
                Node::Split { field, cut, .. } => {
                    let value = value(at, field.into());
                    let left = if value.is_nan() {
                        self.gaps_go_left[at]
                    } else {
                        self.model.goes_left(self.tree, field, cut, value)
                    };
                    at = if left { at + 1 } else { self.spans[at + 1].end as usize };
                }
            }
        }
    }
}

/// Out of bag, `cross_fitted` gives the trend of models that have not seen each row.
pub fn shuffle(model: &Model, cohort: &Cohort, trees: Trees, cross_fitted: Option<&FittedTrend>) -> Shuffled {
    let mut donors: Vec<usize> = (0..cohort.rows()).collect();
    Draws::new(model.card.settings.seed, Purpose::Permutation).shuffle(&mut donors);
    let walkable = |tree| Walkable { model, tree, spans: Tree::spans(tree), gaps_go_left: Tree::gaps_go_left(tree) };
    let forest: Vec<Walkable<'_>> = model.trees.par_iter().map(walkable).collect();
    let (fields, stride) = (cohort.fields.len(), cohort.rows().div_ceil(MOST_ROWS));
    let trend = |row: usize, field: usize, of: usize| match (cross_fitted, &model.card.calibration) {
        (Some(fitted), _) => fitted.effect_without(row, field, cohort.columns[field].ranks[of]),
        (None, Some(calibration)) => calibration.trends[field].at(cohort.columns[field].value(of)),
        (None, None) => 0.0,
    };
    let [forest_weight, trend_weight] =
        model.card.calibration.as_ref().map_or([1.0, 0.0], |c| [c.weights.forest, c.weights.trend]);

    let blocks = in_blocks(model, cohort.rows(), trees, &mut vec![(); cohort.rows()], |rows, chosen, _| {
        let marks: Option<Vec<_>> = chosen.map(|chosen| (0..forest.len()).map(chosen).collect());
        let (mut scored, mut changes, mut path) = (Vec::new(), Vec::new(), Vec::new());
        for (place, row) in rows.enumerate().filter(|(_, row)| row % stride == 0) {
            let (own, donated) = (cohort.row(row), cohort.row(donors[row]));
            let (mut total, mut count, mut moved) = (0.0, 0.0, vec![0.0; fields]);
            let scores_row =
                |tree: usize| marks.as_ref().is_none_or(|marks| marks[tree][place / 64] >> (place % 64) & 1 == 1);
            for (_, tree) in forest.iter().enumerate().filter(|(tree, _)| scores_row(*tree)) {
                // Only a field on the row's own path can change its leaf, and only from its first split there.
                let risk = tree.risk(0, |at, field| {
                    if path.iter().all(|&(_, earlier)| earlier != field) {
                        path.push((at, field));
                    }
                    own[field]
                });
                for (at, shuffled) in path.drain(..).filter(|&(_, field)| own[field] != donated[field]) {
                    moved[shuffled] +=
                        tree.risk(at, |_, field| if field == shuffled { donated[field] } else { own[field] }) - risk;
                }
                (total, count) = (total + risk, count + 1.0);
            }
            if count > 0.0 {
                let own_trend: f64 = (0..fields).map(|field| trend(row, field, row)).sum();
                scored
                    .push((cohort.outcomes[row], forest_weight * libm::log(total / count) + trend_weight * own_trend));
                changes.extend(moved.iter().enumerate().map(|(field, moved)| {
                    let by_trend = trend(row, field, donors[row]) - trend(row, field, row);
                    (forest_weight * libm::log1p(moved / total) + trend_weight * by_trend) as f32
                }));
            }
        }
        (scored, changes)
    });
    let (outcomes, log_risks) = blocks.iter().flat_map(|(scored, _)| scored.iter().copied()).unzip();
    Shuffled { outcomes, log_risks, changes: blocks.into_iter().flat_map(|(_, changes)| changes).collect(), fields }
}
