//! Runs a model over a whole cohort: with every tree, or out of bag, with only the trees that did not see a row.

use std::borrow::Cow;

use rayon::prelude::*;

use super::row_blocks::{Trees, in_blocks};
use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::{Card, Model, Preset};
use crate::predict::{Estimate, PatientSet, Pipeline, RiskCurves, RiskParts, Schedule, Window};
use crate::survival::{Outcome, Scores, Status};

/// A model is judged at the ends of this many equal intervals of time, among others.
const EVEN_INTERVALS: u32 = 16;

/// The ends of the intervals that the calibration is fitted over: the distinct times by which a tenth, two tenths and so
/// on of the training events had happened.
pub fn calibration_times(card: &Card) -> Vec<f64> {
    let table = &card.life_table;
    let (all, mut so_far) = (table.events.iter().sum::<f64>(), 0.0);
    let mut crosses = |&(_, &events): &(&f64, &f64)| {
        let tenths_before = (so_far * 10.0 / all).floor();
        so_far += events;
        (so_far * 10.0 / all).floor().min(9.0) > tenths_before
    };
    table.times.iter().zip(&table.events).filter(|step| crosses(step)).map(|(&time, _)| time).collect()
}

/// The times at which a model is judged: evenly spaced ones, its events' deciles, its horizons, and `more`.
pub fn validation_times(card: &Card, more: &[f64]) -> Vec<f64> {
    let start = card.cohort.start().unwrap_or(0.0);
    let end = card.cohort.reliable_end.min(card.life_table.times.last().copied().unwrap_or(0.0));
    let even = (0..=EVEN_INTERVALS).map(|step| start + (end - start) * f64::from(step) / f64::from(EVEN_INTERVALS));
    let horizons = card.cohort.horizons.iter().map(|horizon| horizon.time);
    let mut times: Vec<f64> = even.chain(calibration_times(card)).chain(horizons).chain(more.iter().copied()).collect();
    times.retain(|&time| time >= start);
    times.sort_unstable_by(f64::total_cmp);
    times.dedup();
    times
}

/// The window in which a model is judged at `times`.
pub fn window(model: &Model, times: &[f64]) -> Window {
    Window::new(model, times, model.card.cohort.start())
}

/// The same, with every cause also scored at the times that its calibration is fitted to.
pub fn calibration_window(model: &Model, times: &[f64]) -> Window {
    let of_causes: Vec<f64> = model.causes().flat_map(|cause| calibration_times(&cause.card)).collect();
    Window::also_scoring(model, times, model.card.cohort.start(), &of_causes)
}

/// The predictions for some consecutive rows, laid out as in [`Scores`].
#[derive(Default)]
struct BlockScores {
    log_risks: Vec<f64>,
    survival: Vec<f32>,
    competing_risk: Vec<f32>,
}

impl BlockScores {
    fn push(&mut self, curves: &RiskCurves) {
        self.log_risks.push(curves.log_risk);
        let competing = curves.competing_risk.iter().chain(std::iter::repeat(&0.0));
        self.survival.extend(
            curves.survival.iter().zip(competing).map(|(event_free, competing)| (event_free + competing) as f32),
        );
        self.competing_risk.extend(curves.competing_risk.iter().map(|&risk| risk as f32));
    }
}

fn join(blocks: Vec<BlockScores>, rows: Vec<u32>, outcomes: Vec<Outcome>, times: &[f64]) -> Scores {
    let survival = Vec::with_capacity(rows.len() * times.len());
    let mut scores = Scores { rows, outcomes, times: times.to_vec(), survival, ..Scores::default() };
    for block in blocks {
        scores.log_risks.extend(block.log_risks);
        scores.survival.extend(block.survival);
        scores.competing_risk.extend(block.competing_risk);
    }
    scores
}

/// The outcomes by which risks over a window are judged. An event from before the window has no part in that.
fn judged(outcomes: &[Outcome], window: &Window) -> Vec<Outcome> {
    let is_early = |outcome: &Outcome| window.from.is_some_and(|from| outcome.time <= from);
    outcomes.iter().map(|own| if is_early(own) { Outcome { status: Status::Censored, ..*own } } else { *own }).collect()
}

fn every_row(cohort: &Cohort) -> Vec<u32> {
    (0..cohort.rows() as u32).collect()
}

/// The time from which risks are judged: the model's start, or the first entry of some rows if that is later.
pub fn judged_from(card: &Card, outcomes: &[Outcome]) -> Option<f64> {
    let first_entry = outcomes.iter().map(|own| own.entry).fold(card.cohort.follow_up_end, f64::min);
    (first_entry > card.cohort.start().unwrap_or(0.0)).then_some(first_entry).or(card.cohort.start())
}

/// What the model would answer for every row.
pub fn scores(model: &Model, cohort: &Cohort, times: &[f64]) -> Result<Scores> {
    Ok(CohortScorer::new(model, &cohort.outcomes, times)?.scores(cohort))
}

/// A model that is compiled once, to score several cohorts at the same times.
pub struct CohortScorer<'a> {
    pipeline: Pipeline<'a>,
    schedule: Schedule,
    times: &'a [f64],
}

impl<'a> CohortScorer<'a> {
    /// The `outcomes` say from when the risks are judged.
    pub fn new(model: &'a Model, outcomes: &[Outcome], times: &'a [f64]) -> Result<Self> {
        let from = judged_from(&model.card, outcomes);
        let after_from: Vec<f64> = times.iter().map(|time| time.max(from.unwrap_or(0.0))).collect();
        let (pipeline, schedule) = Pipeline::for_window(Cow::Borrowed(model), Window::new(model, &after_from, from))?;
        Ok(Self { pipeline, schedule, times })
    }

    pub fn scores(&self, cohort: &Cohort) -> Scores {
        let blocks = in_blocks(self.pipeline.model(), cohort, Trees::All, |block| {
            let mut scores = BlockScores::default();
            self.pipeline.run(&block.patients(cohort), &self.schedule, |_, curves| scores.push(curves));
            scores
        });
        join(blocks, every_row(cohort), judged(&cohort.outcomes, &self.schedule.window), self.times)
    }
}

/// The scores of some `rows` with these `outcomes`, by the last stage of the pipeline. `estimate` takes a cause's number
/// and a position among the rows, and writes the estimate at the window's scored times.
pub fn scores_of_estimates(
    window: &Window,
    rows: &[u32],
    outcomes: &[Outcome],
    estimate: impl Fn(usize, usize, &mut Estimate) + Sync,
) -> Scores {
    let of_block = |first: usize| {
        let mut estimates = vec![Estimate::default(); 1 + usize::from(window.has_competing_event())];
        let (mut curves, mut scores) = (RiskCurves::default(), BlockScores::default());
        for at in first..rows.len().min(first + PatientSet::CAPACITY) {
            estimates.iter_mut().enumerate().for_each(|(cause, own)| estimate(cause, at, own));
            window.combine(&mut estimates, &mut curves);
            scores.push(&curves);
        }
        scores
    };
    let blocks = (0..rows.len()).into_par_iter().step_by(PatientSet::CAPACITY).map(of_block).collect();
    join(blocks, rows.to_vec(), judged(outcomes, window), &window.times)
}

/// What one cause's calibration starts from, for some rows of a cohort.
#[derive(Debug, Clone, Default)]
pub struct CauseScores {
    /// The forest's own relative risks and curves, with the rows' outcomes as this cause sees them.
    pub forest: Scores,
    /// One for each row of `forest`.
    pub parts: Vec<RiskParts>,
}

/// The same rows' values for every cause, at a window's scored times.
#[derive(Debug, Clone, Default)]
pub struct UncalibratedScores {
    pub window: Window,
    pub causes: Vec<CauseScores>,
}

impl UncalibratedScores {
    /// The values of the event's forest.
    pub fn event(&self) -> &Scores {
        &self.causes[0].forest
    }

    /// The scores after `calibrate`, which takes a cause's number and a row's position and parts, and changes the
    /// forest's estimate.
    pub fn finished(&self, calibrate: impl Fn(usize, usize, &RiskParts, &mut Estimate) + Sync) -> Scores {
        scores_of_estimates(&self.window, &self.event().rows, &self.event().outcomes, |cause, at, estimate| {
            let CauseScores { forest, parts } = &self.causes[cause];
            estimate.restart(forest.log_risks[at], forest.curve(at).iter().copied().map(f64::from));
            calibrate(cause, at, &parts[at], estimate);
        })
    }

    /// Says which rows of a larger cohort these are.
    pub fn set_rows(&mut self, rows: &[u32]) {
        self.causes.iter_mut().for_each(|cause| cause.forest.rows = rows.to_vec());
    }

    /// The scores of disjoint sets of one cohort's rows, in the same window.
    pub fn merge(sets: &[&Self]) -> Self {
        let of_cause = |cause: usize| {
            let sets = || sets.iter().map(|set| &set.causes[cause]);
            let mut parts: Vec<_> = sets().flat_map(|set| set.forest.rows.iter().zip(&set.parts)).collect();
            parts.sort_by_key(|&(row, _)| row);
            CauseScores {
                forest: Scores::merge(&sets().map(|set| &set.forest).collect::<Vec<_>>()),
                parts: parts.into_iter().map(|(_, parts)| parts.clone()).collect(),
            }
        };
        Self { window: sets[0].window.clone(), causes: (0..sets[0].causes.len()).map(of_cause).collect() }
    }
}

/// What the model would answer for every row, and the rows' values before they are calibrated.
pub fn scores_by_stage(model: &Model, cohort: &Cohort, window: Window) -> Result<(Scores, UncalibratedScores)> {
    let (pipeline, schedule) = Pipeline::for_window(Cow::Borrowed(model), window)?;
    let draws = CohortDraws::new(model.imputation.as_ref(), cohort);
    let uncalibrated = uncalibrated(&pipeline, &schedule, cohort, draws.as_ref(), Trees::All);
    let causes: Vec<_> = pipeline.causes().collect();
    let scores = uncalibrated
        .finished(|cause, _, parts, estimate| causes[cause].finish(estimate, parts, &schedule.grids[cause]));
    Ok((scores, uncalibrated))
}

/// The uncalibrated values of a model's training rows, by the trees that did not see them. A row that is in every bag is left out.
pub fn forest_out_of_bag(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    window: Window,
) -> Result<UncalibratedScores> {
    let (pipeline, schedule) = Pipeline::for_window(Cow::Borrowed(model), window)?;
    let mut scores = uncalibrated(&pipeline, &schedule, training, draws, Trees::OutOfBag);
    for CauseScores { forest, parts } in &mut scores.causes {
        parts.retain(|parts| !parts.forest_log_risk.is_nan());
        if parts.len() < training.rows() {
            *forest = forest.filter(|row| !forest.log_risks[row].is_nan());
        }
    }
    Ok(scores)
}

fn uncalibrated(
    pipeline: &Pipeline<'_>,
    schedule: &Schedule,
    cohort: &Cohort,
    draws: Option<&CohortDraws>,
    trees: Trees,
) -> UncalibratedScores {
    let mut blocks = in_blocks(pipeline.model(), cohort, trees, |block| {
        let gaps = draws.map(|draws| draws.of_rows(block.rows.clone())).unwrap_or_default();
        let mut by_cause: [(BlockScores, Vec<RiskParts>); 2] = Default::default();
        pipeline.score(&block.patients(cohort), &gaps, schedule, |cause, _, forest, own| {
            let (scores, parts) = &mut by_cause[cause];
            scores.log_risks.push(own.forest_log_risk);
            scores.survival.extend(forest.survival.iter().map(|&survival| survival as f32));
            parts.push(own);
        });
        by_cause
    });
    let of_cause = |cause: usize| {
        let (scores, parts): (Vec<_>, Vec<_>) =
            blocks.iter_mut().map(|block| std::mem::take(&mut block[cause])).unzip();
        let outcomes = if cause == 0 { cohort.outcomes.clone() } else { cohort.for_competing_event().outcomes };
        let forest = join(scores, every_row(cohort), outcomes, &schedule.window.scored);
        CauseScores { forest, parts: parts.into_iter().flatten().collect() }
    };
    UncalibratedScores { window: schedule.window.clone(), causes: (0..schedule.grids.len()).map(of_cause).collect() }
}

/// Whether [`explained_log_risks`] are what the model answers, and not the 2004 paper's value.
pub fn explains_served_risk(card: &Card) -> bool {
    card.settings.preset != Some(Preset::Paper2004)
}

/// Each row's log relative risk, as a curve or an equation is to follow it.
pub fn explained_log_risks(model: &Model, cohort: &Cohort) -> Result<Vec<f64>> {
    match explains_served_risk(&model.card) {
        true => Ok(scores(model, cohort, &[model.card.cohort.reliable_end])?.log_risks),
        false => ensemble_log_risks(model, cohort),
    }
}

/// Each row's ensemble log relative risk, as the 2004 paper defines it: the mean over the trees of ln(theta).
pub fn ensemble_log_risks(model: &Model, cohort: &Cohort) -> Result<Vec<f64>> {
    let (pipeline, schedule) = Pipeline::for_window(Cow::Borrowed(model), Window::default())?;
    let blocks = in_blocks(model, cohort, Trees::All, |block| {
        let (patients, mut log_risks) = (block.patients(cohort), Vec::new());
        pipeline.score(&patients, &pipeline.fill(&patients), &schedule, |cause, _, forest, _| {
            log_risks.extend((cause == 0).then_some(forest.log_risk));
        });
        log_risks
    });
    Ok(blocks.concat())
}
