//! Runs a model over a whole cohort: with every tree, or out of bag, with only the trees that did not see a row.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::{Card, Model, Tree};
use crate::predict::{Estimate, PatientBlock, PatientSet, Pipeline, RiskParts, TimeGrid};
use crate::survival::Scores;

/// The most (tree, row) pairs whose out-of-bag bits are held at once: 64 MB. A larger cohort is scored in slabs.
const MAX_OUT_OF_BAG_BITS: usize = 1 << 29;
/// A model is judged at the ends of this many equal intervals of time, among others.
const EVEN_INTERVALS: u32 = 16;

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

/// The ends of the intervals that the calibration is fitted over: the distinct times by which a tenth, two tenths and so
/// on of the training events had happened.
pub fn calibration_times(card: &Card) -> Vec<f64> {
    let table = &card.life_table;
    let (all, mut so_far) = (u64::from(card.cohort.events).max(1), 0);
    let mut crosses = |&(_, &events): &(&f64, &u32)| {
        let tenths_before = so_far * 10 / all;
        so_far += u64::from(events);
        (so_far * 10 / all).min(9) > tenths_before
    };
    table.times.iter().zip(&table.events).filter(|step| crosses(step)).map(|(&time, _)| time).collect()
}

/// The times at which a model is judged: evenly spaced ones, its events' deciles, its horizons, and `more`.
pub fn validation_times(card: &Card, more: &[f64]) -> Vec<f64> {
    let end = card.cohort.reliable_end.min(card.life_table.times.last().copied().unwrap_or(0.0));
    let even = (0..=EVEN_INTERVALS).map(|step| end * f64::from(step) / f64::from(EVEN_INTERVALS));
    let horizons = card.cohort.horizons.iter().map(|horizon| horizon.time);
    let mut times: Vec<f64> = even.chain(calibration_times(card)).chain(horizons).chain(more.iter().copied()).collect();
    times.sort_unstable_by(f64::total_cmp);
    times.dedup();
    times
}

/// What the model would answer for every row.
pub fn scores(model: &Model, cohort: &Cohort, times: &[f64]) -> Result<Scores> {
    let (pipeline, grid) = Pipeline::for_times(Cow::Borrowed(model), times)?;
    let mut survival = vec![0.0; cohort.rows() * times.len()];
    let log_risks = in_blocks(model, cohort.rows(), Trees::All, &mut survival, |block, survival| {
        let mut log_risks = Vec::new();
        pipeline.run(&block.patients(cohort), &grid, |row, estimate| {
            copy_curve(&estimate.survival, row, survival);
            log_risks.push(estimate.log_risk);
        });
        log_risks
    });
    Ok(of_every_row(cohort, times, log_risks.concat(), survival))
}

/// What the calibration starts from, for some rows of a cohort.
#[derive(Debug, Clone, Default)]
pub struct UncalibratedScores {
    /// The forest's own relative risks and curves.
    pub forest: Scores,
    /// One for each row of `forest`.
    pub parts: Vec<RiskParts>,
}

impl UncalibratedScores {
    /// The scores after a last stage, which takes a row's position and parts, and changes the forest's estimate.
    pub fn finished(&self, last_stage: impl Fn(usize, &RiskParts, &mut Estimate) + Sync) -> Scores {
        let mut scores = self.forest.clone();
        let rows = scores.survival.par_chunks_mut(scores.times.len()).zip(&mut scores.log_risks).enumerate();
        rows.with_min_len(64).for_each_init(Estimate::default, |estimate, (at, (curve, log_risk))| {
            estimate.log_risk = *log_risk;
            estimate.survival.clear();
            estimate.survival.extend(curve.iter().copied().map(f64::from));
            last_stage(at, &self.parts[at], estimate);
            *log_risk = estimate.log_risk;
            copy_curve(&estimate.survival, 0, curve);
        });
        scores
    }

    /// The scores of disjoint sets of one cohort's rows, at the same times.
    pub fn merge(sets: &[&Self]) -> Self {
        let mut parts: Vec<_> = sets.iter().flat_map(|set| set.forest.rows.iter().zip(&set.parts)).collect();
        parts.sort_by_key(|&(row, _)| row);
        Self {
            forest: Scores::merge(&sets.iter().map(|set| &set.forest).collect::<Vec<_>>()),
            parts: parts.into_iter().map(|(_, parts)| parts.clone()).collect(),
        }
    }
}

/// What the model would answer for every row, and the rows' values before the last stage of the pipeline.
pub fn scores_by_stage(model: &Model, cohort: &Cohort, times: &[f64]) -> Result<(Scores, UncalibratedScores)> {
    let (pipeline, grid) = Pipeline::for_times(Cow::Borrowed(model), times)?;
    let draws = CohortDraws::new(model.imputation.as_ref(), cohort);
    let uncalibrated = uncalibrated(&pipeline, &grid, cohort, draws.as_ref(), Trees::All, times);
    Ok((uncalibrated.finished(|_, parts, estimate| pipeline.finish(estimate, parts, &grid)), uncalibrated))
}

/// The uncalibrated values of a model's training rows, by the trees that did not see them. A row that is in every bag is left out.
pub fn forest_out_of_bag(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    times: &[f64],
) -> Result<UncalibratedScores> {
    let (pipeline, grid) = Pipeline::for_times(Cow::Borrowed(model), times)?;
    let UncalibratedScores { mut forest, mut parts } =
        uncalibrated(&pipeline, &grid, training, draws, Trees::OutOfBag, times);
    parts.retain(|parts| !parts.forest_log_risk.is_nan());
    if parts.len() < training.rows() {
        forest = forest.filter(|row| !forest.log_risks[row].is_nan());
    }
    Ok(UncalibratedScores { forest, parts })
}

fn uncalibrated(
    pipeline: &Pipeline<'_>,
    grid: &TimeGrid,
    cohort: &Cohort,
    draws: Option<&CohortDraws>,
    trees: Trees,
    times: &[f64],
) -> UncalibratedScores {
    let mut survival = vec![0.0; cohort.rows() * times.len()];
    let blocks = in_blocks(pipeline.model(), cohort.rows(), trees, &mut survival, |block, survival| {
        let (mut parts, gaps) = (Vec::new(), draws.map(|draws| draws.of_rows(block.rows.clone())).unwrap_or_default());
        pipeline.score(&block.patients(cohort), &gaps, grid, |row, forest, own| {
            copy_curve(&forest.survival, row, survival);
            parts.push(own);
        });
        parts
    });
    let parts: Vec<RiskParts> = blocks.into_iter().flatten().collect();
    let log_risks = parts.iter().map(|parts| parts.forest_log_risk).collect();
    UncalibratedScores { forest: of_every_row(cohort, times, log_risks, survival), parts }
}

fn copy_curve(curve: &[f64], row: usize, curves: &mut [f32]) {
    curves[row * curve.len()..].iter_mut().zip(curve).for_each(|(own, &survival)| *own = survival as f32);
}

fn of_every_row(cohort: &Cohort, times: &[f64], log_risks: Vec<f64>, survival: Vec<f32>) -> Scores {
    let (rows, outcomes) = ((0..cohort.rows() as u32).collect(), cohort.outcomes.clone());
    Scores { rows, outcomes, log_risks, times: times.to_vec(), survival, twins: Vec::new() }
}

/// Each row's ensemble log relative risk, as the 2004 paper defines it: the mean over the trees of ln(theta).
pub fn ensemble_log_risks(model: &Model, cohort: &Cohort) -> Result<Vec<f64>> {
    let (pipeline, grid) = Pipeline::for_times(Cow::Borrowed(model), &[])?;
    let mut log_risks = vec![0.0; cohort.rows()];
    in_blocks(model, cohort.rows(), Trees::All, &mut log_risks, |block, log_risks| {
        let patients = block.patients(cohort);
        pipeline.score(&patients, &pipeline.fill(&patients), &grid, |row, forest, _| log_risks[row] = forest.log_risk);
    });
    Ok(log_risks)
}

/// Calls `work` in parallel for each block of rows, with the block's part of `outputs`, which holds the same number of
/// items for each row. Returns the results in order.
pub fn in_blocks<T: Send, R: Send>(
    model: &Model,
    rows: usize,
    trees: Trees,
    outputs: &mut [T],
    work: impl Fn(&RowBlock<'_>, &mut [T]) -> R + Sync,
) -> Vec<R> {
    let width = (outputs.len() / rows.max(1)).max(1);
    let slab_rows = (MAX_OUT_OF_BAG_BITS / model.trees.len()).next_multiple_of(PatientSet::CAPACITY);
    let mut results = Vec::new();
    for (first, slab) in (0..).step_by(slab_rows).zip(outputs.chunks_mut(slab_rows * width)) {
        let left_out = (trees == Trees::OutOfBag).then(|| out_of_bag(model, rows, first..first + slab.len() / width));
        results.par_extend(slab.par_chunks_mut(PatientSet::CAPACITY * width).enumerate().map(|(block, outputs)| {
            let start = first + block * PatientSet::CAPACITY;
            let scored_by = left_out.as_ref().map(|left_out| move |tree: usize| left_out[tree][block]);
            let scored_by = scored_by.as_ref().map(|scored_by| scored_by as _);
            work(&RowBlock { rows: start..start + outputs.len() / width, scored_by }, outputs)
        }));
    }
    results
}

/// For each tree and block of the slab, the rows that its bootstrap sample left out.
fn out_of_bag(model: &Model, rows: usize, slab: Range<usize>) -> Vec<Vec<PatientSet>> {
    let block = |copies: &[u8]| PatientSet::matching(copies, |&count| count == 0);
    let blocks =
        |tree: &Tree| tree.seeds.bootstrap(rows)[slab.clone()].chunks(PatientSet::CAPACITY).map(block).collect();
    model.trees.par_iter().map(blocks).collect()
}
