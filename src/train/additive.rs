//! The additive model: a penalised Cox model that the calibration blends with the forest.
//!
//! Trees approximate a smooth, steady effect by steps, and noisily; an additive model gets it almost free. A number
//! enters by its normal score, so that outliers and units do not matter, and a category by its levels.
//!
//! Eight models are fitted at once, one in each vector lane: seven leave out a fold each, and give every row a score
//! that has not seen it; the eighth has all the rows and is the one stored.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use rayon::prelude::*;

use crate::cohort::{Cohort, Column};
use crate::model::AdditiveEffect;
use crate::schema::Field;
use crate::survival::{Breslow, Outcome, risk_set_sweep};
use crate::vector_math::exp;

const FOLDS: usize = 7;
type Lanes = [f32; FOLDS + 1];

const MAX_SWEEPS: usize = 25;
/// The fit stops when no coefficient moves by more than this in a sweep.
const TOLERANCE: f32 = 2e-3;
const MAX_STEP: f32 = 0.5;
/// The value of a level's indicator, which sets its penalty against a normal score's.
const INDICATOR: f32 = 1.5;
/// Normal scores are rounded to this.
const SCORE_STEP: f64 = 0.05;
/// And cut off here, so that the few most extreme values do not steer the fit.
const MAX_SCORE: f64 = 3.0;

pub struct AdditiveFit {
    pub effects: Vec<AdditiveEffect>,
    /// Each row's score, by the model that left it out.
    pub cross_fitted: Vec<f64>,
    coefficients: Vec<Term>,
}

/// One field.
struct Term {
    /// By rank, and 0 for a gap at the end. Empty for a category.
    scores: Vec<f32>,
    /// One, or for a category one for each rank and a last, always 0, for a gap.
    coefficients: Vec<Lanes>,
}

impl Term {
    fn effect(&self, rank: u32, lane: usize) -> f64 {
        let at = |count: usize| (rank as usize).min(count - 1);
        f64::from(match self.scores.len() {
            0 => INDICATOR * self.coefficients[at(self.coefficients.len())][lane],
            count => self.scores[at(count)] * self.coefficients[0][lane],
        })
    }
}

impl AdditiveFit {
    /// The effect of one field's value, given by its rank, under the model that left out `row`.
    pub fn effect_without(&self, row: usize, field: usize, rank: u32) -> f64 {
        self.coefficients[field].effect(rank, row % FOLDS)
    }
}

/// One row's state in each model.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Row {
    /// Observed less expected events, and expected events; both 0 in the model that leaves the row out.
    residual: Lanes,
    expected: Lanes,
    linear: Lanes,
}

#[derive(Clone, Copy)]
struct Penalty {
    ridge: f32,
    /// A coefficient stays at 0 while its score test is under this.
    least_z: f32,
}

/// Fields that were `selected_from` more are penalised as if the others were still there, or their luck would count.
pub fn fit(cohort: &Cohort, selected_from: Option<u32>) -> AdditiveFit {
    let mut terms: Vec<Term> =
        cohort.fields.par_iter().zip(&cohort.columns).map(|(field, column)| term(field, column)).collect();
    let count = terms.iter().map(|term| (term.coefficients.len() - 1).max(1)).sum::<usize>() as f64;
    let count = count.max(selected_from.unwrap_or(0).into());
    // With many fields most are noise, and the lasso part takes over from the ridge.
    let least_z = 0.7 * (2.0 * libm::log(count / 40.0)).max(0.0).sqrt();
    let penalty = Penalty { ridge: 25.0 + 1.5 * count.min(60.0) as f32, least_z: least_z as f32 };
    let mut rows = vec![Row::default(); cohort.rows()];
    dispatch!(Level::new(), simd => descend(simd, cohort, &mut terms, &mut rows, penalty));
    let (effects, means): (Vec<AdditiveEffect>, Vec<f64>) =
        terms.par_iter().zip(&cohort.columns).map(|(term, column)| stored(term, column)).unzip();
    let mean: f64 = means.iter().sum();
    let cross_fitted = rows.iter().enumerate().map(|(at, row)| f64::from(row.linear[at % FOLDS]) - mean).collect();
    AdditiveFit { effects, cross_fitted, coefficients: terms }
}

fn term(field: &Field, column: &Column) -> Term {
    if field.splits_by_set() {
        return Term { scores: Vec::new(), coefficients: vec![Lanes::default(); column.values.len() + 1] };
    }
    let counts = column.counts();
    let observed = f64::from(counts.iter().sum::<u32>());
    let normal_share = |score: f64| libm::erfc(-score / std::f64::consts::SQRT_2) / 2.0;
    let (mut below, mut score) = (0.0, -MAX_SCORE);
    let mut next_share = normal_share(score + SCORE_STEP / 2.0);
    let normal_score = |&count: &u32| {
        let share = (below + f64::from(count) / 2.0 + 0.5) / (observed + 1.0);
        below += f64::from(count);
        while share > next_share && score + SCORE_STEP / 2.0 < MAX_SCORE {
            score += SCORE_STEP;
            next_share = normal_share(score + SCORE_STEP / 2.0);
        }
        score
    };
    let scores: Vec<f64> = counts.iter().map(normal_score).collect();
    let mean = mean_over_rows(&scores, &counts);
    Term {
        scores: scores.iter().map(|score| (score - mean) as f32).chain([0.0]).collect(),
        coefficients: vec![Lanes::default()],
    }
}

fn mean_over_rows(by_rank: &[f64], counts: &[u32]) -> f64 {
    by_rank.iter().zip(counts).map(|(value, &count)| value * f64::from(count)).sum::<f64>()
        / f64::from(counts.iter().sum::<u32>().max(1))
}

/// The whole-cohort model's effects, centred, and the mean that was taken off them.
fn stored(term: &Term, column: &Column) -> (AdditiveEffect, f64) {
    let by_rank: Vec<f64> = (0..column.values.len() as u32).map(|rank| term.effect(rank, FOLDS)).collect();
    let mean = mean_over_rows(&by_rank, &column.counts());
    let changes = || (1..by_rank.len()).filter(|&rank| by_rank[rank] != by_rank[rank - 1]);
    let thresholds = changes().map(|rank| column.values[rank - 1].midpoint(column.values[rank])).collect();
    (
        AdditiveEffect {
            thresholds,
            effects: [0].into_iter().chain(changes()).map(|rank| (by_rank[rank] - mean) as f32).collect(),
        },
        mean,
    )
}

/// Coordinate descent on the Poisson form of the likelihood, with the baseline refitted before each sweep.
#[inline(always)]
fn descend<S: Simd>(simd: S, cohort: &Cohort, terms: &mut [Term], rows: &mut [Row], penalty: Penalty) {
    let mut baseline = Breslow::default();
    for sweep in 0..MAX_SWEEPS {
        refit_baseline(&cohort.outcomes, rows, &mut baseline);
        let mut moved = 0.0f32;
        for (term, column) in terms.iter_mut().zip(&cohort.columns) {
            let resting = term.coefficients.iter().flatten().all(|&coefficient| coefficient == 0.0);
            if !resting || sweep % 4 == 0 {
                moved = moved.max(update(simd, term, &column.ranks, rows, penalty));
            }
        }
        if moved < TOLERANCE {
            break;
        }
    }
}

#[inline(always)]
fn refit_baseline(outcomes: &[Outcome], rows: &mut [Row], baseline: &mut Breslow<{ FOLDS + 1 }>) {
    let event_times = risk_set_sweep(outcomes).filter(|tied| !tied.events.is_empty()).count();
    let with_steps = || {
        risk_set_sweep(outcomes).scan(event_times, |step, tied| {
            Some((std::mem::replace(step, *step - usize::from(!tied.events.is_empty())), tied))
        })
    };
    baseline.reset(event_times);
    for (step, tied) in with_steps() {
        for (row, at) in rows[tied.rows()].iter_mut().zip(tied.rows()) {
            for lane in 0..=FOLDS {
                row.expected[lane] = exp(f64::from(row.linear[lane].min(20.0))) as f32;
            }
            row.residual = [f32::from(u8::from(at >= tied.events.start)); FOLDS + 1];
            (row.expected[at % FOLDS], row.residual[at % FOLDS]) = (0.0, 0.0);
            baseline.leaving_risk[step] =
                from_fn(|lane| baseline.leaving_risk[step][lane] + f64::from(row.expected[lane]));
            baseline.events[step] = from_fn(|lane| baseline.events[step][lane] + f64::from(row.residual[lane]));
        }
    }
    baseline.estimate();
    for (step, tied) in with_steps() {
        for row in &mut rows[tied.rows()] {
            row.expected = from_fn(|lane| row.expected[lane] * baseline.cumulative_hazard[step][lane] as f32);
            row.residual = from_fn(|lane| row.residual[lane] - row.expected[lane]);
        }
    }
}

/// One Newton step for one field's coefficients. Returns the largest move.
#[inline(always)]
fn update<S: Simd>(simd: S, term: &mut Term, ranks: &[u32], rows: &mut [Row], penalty: Penalty) -> f32 {
    let load = |lanes: &Lanes| f32x8::load_array_ref(simd, lanes);
    let zero = f32x8::splat(simd, 0.0);
    let last = term.scores.len().max(term.coefficients.len()) - 1;
    let at = |rank: u32| (rank as usize).min(last);
    // For each coefficient, the score and the information.
    let mut sums = vec![(zero, zero); term.coefficients.len()];
    if term.scores.is_empty() {
        for (row, &rank) in rows.iter().zip(ranks) {
            let sum = &mut sums[at(rank)];
            *sum = (sum.0 + load(&row.residual) * INDICATOR, sum.1 + load(&row.expected) * (INDICATOR * INDICATOR));
        }
        sums.pop();
    } else {
        let (mut score, mut information) = (zero, zero);
        for (row, &rank) in rows.iter().zip(ranks) {
            let x = term.scores[at(rank)];
            score += load(&row.residual) * x;
            information += load(&row.expected) * (x * x);
        }
        sums[0] = (score, information);
    }
    let mut steps = vec![zero; term.coefficients.len()];
    for ((step, coefficients), (score, information)) in steps.iter_mut().zip(&mut term.coefficients).zip(sums) {
        let now = load(coefficients);
        let pull = score + information * now;
        let shrunk = (pull.abs() - information.sqrt() * penalty.least_z).max(0.0).copysign(pull);
        *step = (shrunk / (information + penalty.ridge) - now).max(-MAX_STEP).min(MAX_STEP);
        (now + *step).store_array(coefficients);
    }
    let moved = steps.iter().fold(0.0f32, |moved, step| moved.max(step.abs().reduce_max()));
    if moved > 0.0 {
        let shift = |row: &mut Row, change: f32x8<S>| {
            (load(&row.linear) + change).store_array(&mut row.linear);
            (load(&row.residual) - load(&row.expected) * change).store_array(&mut row.residual);
        };
        for (row, &rank) in rows.iter_mut().zip(ranks) {
            shift(
                row,
                if term.scores.is_empty() { steps[at(rank)] * INDICATOR } else { steps[0] * term.scores[at(rank)] },
            );
        }
    }
    moved
}
