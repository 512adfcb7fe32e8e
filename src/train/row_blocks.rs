//! Hands out a cohort's rows in blocks, each with the trees that are to score it.

use std::ops::Range;

use rayon::prelude::*;

use super::bags::Bags;
use crate::cohort::Cohort;
use crate::model::{Model, Tree};
use crate::predict::{PatientBlock, PatientSet};

/// The most (tree, row) pairs whose out-of-bag bits are held at once: 64 MB. A larger cohort is scored in slabs.
const MAX_OUT_OF_BAG_BITS: usize = 1 << 29;

/// Which trees score a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trees {
    All,
    /// The cohort has to be the model's training rows.
    OutOfBag,
}

/// Consecutive rows of a cohort that are scored together.
pub struct RowBlock<'a> {
    pub rows: Range<usize>,
    /// See [`PatientBlock::scored_by`].
    pub scored_by: Option<&'a dyn Fn(usize) -> PatientSet>,
}

impl<'a> RowBlock<'a> {
    pub fn patients(&self, cohort: &'a Cohort) -> PatientBlock<'a, impl Fn(usize, usize) -> f64 + use<'a>> {
        let first = self.rows.start;
        let value = move |row: usize, field: usize| cohort.columns[field].value(first + row);
        PatientBlock { patients: self.rows.len(), value, scored_by: self.scored_by }
    }
}

/// Calls `work` in parallel for each block of the cohort's rows, and returns the results in order.
pub fn in_blocks<R: Send>(
    model: &Model,
    cohort: &Cohort,
    trees: Trees,
    work: impl Fn(&RowBlock<'_>) -> R + Sync,
) -> Vec<R> {
    let slab_rows = (MAX_OUT_OF_BAG_BITS / model.trees.len()).next_multiple_of(PatientSet::CAPACITY);
    let mut results = Vec::new();
    for slab in (0..cohort.rows()).step_by(slab_rows).map(|first| first..cohort.rows().min(first + slab_rows)) {
        let left_out = (trees == Trees::OutOfBag).then(|| out_of_bag(model, cohort, slab.clone()));
        let starts = slab.clone().into_par_iter().step_by(PatientSet::CAPACITY);
        results.par_extend(starts.enumerate().map(|(block, start)| {
            let scored_by = left_out.as_ref().map(|left_out| move |tree: usize| left_out[tree][block]);
            let scored_by = scored_by.as_ref().map(|scored_by| scored_by as _);
            work(&RowBlock { rows: start..slab.end.min(start + PatientSet::CAPACITY), scored_by })
        }));
    }
    results
}

/// By tree and block, those of some rows that the tree's sample left out.
fn out_of_bag(model: &Model, cohort: &Cohort, rows: Range<usize>) -> Vec<Vec<PatientSet>> {
    let bags = Bags::new(cohort, &model.card.settings, model.card.recipe);
    let of_tree = |(number, tree): (usize, &Tree)| {
        let copies = bags.copies(number, tree.seeds);
        copies[rows.clone()]
            .chunks(PatientSet::CAPACITY)
            .map(|block| PatientSet::matching(block, |&own| own == 0))
            .collect()
    };
    model.trees.par_iter().enumerate().map(of_tree).collect()
}
