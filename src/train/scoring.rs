//! Runs a model over a cohort: with every tree, or out of bag, with only the trees that did not see a row.

use std::ops::Range;

use rayon::prelude::*;

use crate::data::Cohort;
use crate::error::Result;
use crate::model::{Card, CohortHazard, Model, Tree, Weights};
use crate::predict::{Chosen, Ensemble, Timeline};
use crate::survival::Scores;

/// The most bits of out-of-bag marks held at once. A larger cohort is scored in slabs.
const MAX_MARKS: usize = 1 << 29;
const EVEN_TIMES: u32 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trees {
    All,
    /// The cohort has to be the model's training rows.
    OutOfBag,
}

/// The distinct times by which a tenth, two tenths and so on of the training events had happened.
pub fn event_deciles(card: &Card) -> Vec<f64> {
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
    let even = (0..=EVEN_TIMES).map(|step| end * f64::from(step) / f64::from(EVEN_TIMES));
    let horizons = card.cohort.horizons.iter().map(|horizon| horizon.time);
    let mut times: Vec<f64> = even.chain(event_deciles(card)).chain(horizons).chain(more.iter().copied()).collect();
    times.sort_unstable_by(f64::total_cmp);
    times.dedup();
    times
}

/// What the model would answer for every row.
pub fn scores(model: &Model, cohort: &Cohort, times: &[f64]) -> Result<Scores> {
    let mut scores = raw_scores(model, cohort, Trees::All, times)?;
    if let Some(calibration) = &model.card.calibration {
        calibrate(&model.card, &mut scores, |row| {
            (&calibration.weights, calibration.trend(|field| cohort.columns[field].value(row)))
        });
    }
    Ok(scores)
}

/// The forest's own values. A row that no tree scores is left out.
pub fn raw_scores(model: &Model, cohort: &Cohort, trees: Trees, times: &[f64]) -> Result<Scores> {
    let timeline = Timeline::new(model, times);
    let ensemble = Ensemble::for_timeline(model, &timeline)?;
    let mut survival = vec![0.0; cohort.rows() * times.len()];
    let log_risks = in_blocks(model, cohort.rows(), trees, &mut survival, |rows, chosen, survival| {
        let mut log_risks = Vec::with_capacity(rows.len());
        let value = |row: usize, field: usize| cohort.columns[field].value(rows.start + row);
        ensemble.score(rows.len(), value, chosen, &timeline, |row, raw| {
            log_risks.push(libm::log(raw.risk));
            survival[row * times.len()..].iter_mut().zip(&raw.survival).for_each(|(own, &raw)| *own = raw as f32);
        });
        log_risks
    });
    let rows = (0..cohort.rows() as u32).collect();
    let all = Scores {
        rows,
        outcomes: cohort.outcomes.clone(),
        log_risks: log_risks.concat(),
        times: times.to_vec(),
        survival,
    };
    Ok(if all.log_risks.iter().any(|risk| risk.is_nan()) {
        all.filter(|row| !all.log_risks[row].is_nan())
    } else {
        all
    })
}

/// Each row's ensemble log relative risk: the mean over the trees of ln(theta).
pub fn ensemble_log_risks(model: &Model, cohort: &Cohort) -> Result<Vec<f64>> {
    let timeline = Timeline::new(model, &[]);
    let ensemble = Ensemble::for_timeline(model, &timeline)?;
    let mut log_risks = vec![0.0; cohort.rows()];
    in_blocks(model, cohort.rows(), Trees::All, &mut log_risks, |rows, _, log_risks| {
        let value = |row: usize, field: usize| cohort.columns[field].value(rows.start + row);
        ensemble.score(rows.len(), value, None, &timeline, |row, raw| log_risks[row] = raw.log_risk);
    });
    Ok(log_risks)
}

/// Turns raw scores into calibrated ones. `of_row` gives each position's weights and trend.
pub(super) fn calibrate<'a>(card: &Card, scores: &mut Scores, of_row: impl Fn(usize) -> (&'a Weights, f64) + Sync) {
    let hazard = card.life_table.nelson_aalen();
    let cohort: Vec<_> =
        scores.times.iter().map(|&time| CohortHazard::new(hazard[card.life_table.step(time)])).collect();
    let rows = scores.survival.par_chunks_mut(cohort.len()).zip(&mut scores.log_risks).enumerate();
    let buffers = || [(); 2].map(|()| vec![0.0; cohort.len()]);
    rows.with_min_len(64).for_each_init(buffers, |[survival, hazards], (at, (curve, log_risk))| {
        let (weights, trend) = of_row(at);
        let risk = weights.log_risk(*log_risk, trend);
        *log_risk = risk.reported;
        survival.iter_mut().zip(&*curve).for_each(|(wide, &raw)| *wide = raw.into());
        weights.curve(risk, &cohort, survival, hazards);
        curve.iter_mut().zip(&*survival).for_each(|(own, &wide)| *own = wide as f32);
    });
}

/// Calls `work` in parallel for each block of rows, with the trees that are to score them and their part of `values`,
/// which holds the same number for each row. Returns the results in order.
pub fn in_blocks<T: Send, R: Send>(
    model: &Model,
    rows: usize,
    trees: Trees,
    values: &mut [T],
    work: impl Fn(Range<usize>, Option<&dyn Fn(usize) -> Chosen>, &mut [T]) -> R + Sync,
) -> Vec<R> {
    let width = (values.len() / rows.max(1)).max(1);
    let slab_rows = (MAX_MARKS / model.trees.len()).next_multiple_of(Ensemble::BLOCK);
    let mut results = Vec::new();
    for (first, slab) in (0..).step_by(slab_rows).zip(values.chunks_mut(slab_rows * width)) {
        let marks = (trees == Trees::OutOfBag).then(|| out_of_bag(model, rows, first..first + slab.len() / width));
        results.par_extend(slab.par_chunks_mut(Ensemble::BLOCK * width).enumerate().map(|(block, values)| {
            let start = first + block * Ensemble::BLOCK;
            let chosen = marks.as_ref().map(|marks| move |tree: usize| marks[tree][block]);
            work(start..start + values.len() / width, chosen.as_ref().map(|chosen| chosen as _), values)
        }));
    }
    results
}

/// For each tree and block of the slab, the rows that its bootstrap sample left out.
fn out_of_bag(model: &Model, rows: usize, slab: Range<usize>) -> Vec<Vec<Chosen>> {
    let word =
        |copies: &[u8]| copies.iter().enumerate().fold(0, |word, (bit, &count)| word | u64::from(count == 0) << bit);
    let block = |copies: &[u8]| {
        let mut words = copies.chunks(64).map(word);
        std::array::from_fn(|_| words.next().unwrap_or(0))
    };
    let marks = |tree: &Tree| tree.link.bootstrap(rows)[slab.clone()].chunks(Ensemble::BLOCK).map(block).collect();
    model.trees.par_iter().map(marks).collect()
}
