//! Smooths a grown forest, by moving each tree's cuts on a number a little, at random.
//!
//! Trees on the same cohort tend to cut a field at the same few values, where chance put some events, so the forest's
//! risk jumps there. Moved cuts spread each jump over the neighbouring values, as a kernel smoother would. All of one
//! tree's cuts on a field move together, which keeps their order.

use rayon::prelude::*;

use super::ranked_cohort::RankedCohort;
use crate::cohort::{Cohort, Column};
use crate::model::{Node, Tree};
use crate::seed::{Purpose, SeededRng};

/// The farthest that a cut moves, in the log odds of the share of rows under it. A typical move is 0.4 of this: from the
/// median to the 62nd percentile. It was chosen by cross-validation on public cohorts.
const MAX_MOVE: f64 = 1.25;
/// With more events than this a real step can be told from chance, so moves shrink, by the cube root of the excess.
const EVENTS_FOR_FULL_MOVE: f64 = 1000.0;
/// A field with fewer possible cuts is a scale or a flag, whose steps are real.
const MIN_CUTS: usize = 8;

/// The trees' cuts still have to be codes.
pub fn smooth(cohort: &Cohort, ranked: &RankedCohort<'_>, trees: &mut [Tree]) {
    let max_move = MAX_MOVE * libm::cbrt((EVENTS_FOR_FULL_MOVE / cohort.events() as f64).min(1.0));
    let of_field = |field: usize| match &ranked.fields[field] {
        own if own.splits_by_set || own.thresholds.len() < MIN_CUTS => Vec::new(),
        own => log_odds_under(&cohort.columns[field], &own.thresholds),
    };
    let positions: Vec<Vec<f32>> = (0..ranked.fields.len()).into_par_iter().map(of_field).collect();
    trees.par_iter_mut().for_each(|tree| {
        let (mut rng, mut moves) =
            (SeededRng::new(tree.seeds.growing, Purpose::Smoothing), vec![None; positions.len()]);
        for node in &mut tree.nodes {
            let Node::Split { field, cut, .. } = node else { continue };
            let positions = &positions[usize::from(*field)];
            let Some(position) = positions.get(*cut as usize) else { continue };
            // The sum of two uniform draws makes small moves the likeliest.
            let own =
                moves[usize::from(*field)].get_or_insert_with(|| ((rng.unit() + rng.unit() - 1.0) * max_move) as f32);
            *cut = nearest(positions, position + *own) as u32;
        }
    });
}

/// For each threshold, the log odds of the share of observed rows under it.
fn log_odds_under(column: &Column, thresholds: &[f64]) -> Vec<f32> {
    let counted = column.counted_values();
    let (observed, mut under) = (counted.iter().map(|&(_, rows)| rows).sum::<u32>(), 0);
    let mut values = counted.iter().peekable();
    let at_threshold = |&threshold: &f64| {
        while let Some((_, rows)) = values.next_if(|&&(value, _)| value <= threshold) {
            under += rows;
        }
        libm::logf((under as f32 + 0.5) / ((observed - under) as f32 + 0.5))
    };
    thresholds.iter().map(at_threshold).collect()
}

fn nearest(rising: &[f32], wanted: f32) -> usize {
    let above = rising.partition_point(|&own| own < wanted).min(rising.len() - 1);
    above - usize::from(above > 0 && wanted - rising[above - 1] < rising[above] - wanted)
}
