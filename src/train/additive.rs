//! The additive model: a penalised Cox model that the calibration blends with the forest.
//!
//! Trees approximate a smooth effect by steps, and noisily; an additive model gets it almost free. A number enters by
//! smooth functions of its normal score, so that outliers and units do not matter, and a category by its levels.
//!
//! Eight models are fitted at once, one in each vector lane: seven leave out a fold each, and give every row a score
//! that has not seen it; the eighth has all the rows and is the one stored.

use std::array::from_fn;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use rayon::prelude::*;

use super::additive_terms::{BinnedField, SHAPES};
use crate::cohort::Cohort;
use crate::impute::CohortDraws;
use crate::model::{AdditiveEffect, DRAWS, EffectDeviations};
use crate::predict::RiskParts;
use crate::survival::{Breslow, LifeTable};
use crate::vector_math::exp;
use crate::vectors;

const FOLDS: usize = 7;
const MODELS: usize = FOLDS + 1;
/// One number for each model. The last is that of the model of all rows.
type Lanes = [f32; MODELS];

const MAX_SWEEPS: usize = 25;
/// A field whose coefficients are all 0 seldom wakes, so it is tried only once in this many sweeps.
const SWEEPS_BETWEEN_RETRIES: usize = 4;
/// The fit stops when no coefficient moves by more than this in a sweep.
const TOLERANCE: f32 = 2e-3;
/// The same for the groups' fits, of which only the spread matters.
const GROUP_TOLERANCE: f32 = 2e-2;
/// Newton's steps are cut to this, since the quadratic approximation holds only nearby.
const MAX_STEP: f32 = 0.5;
/// A score counts as no more than this, which keeps the sum of its exponentials within single precision.
const MAX_SCORE: f32 = 20.0;
/// The value of a level's indicator, which sets its penalty against that of a normal score.
pub const INDICATOR: f32 = 1.5;

// The penalty's constants were chosen by cross-validation on public cohorts, with one rule for all of them.
/// The ridge on a line grows with the fields, since each of many explains less, up to `MAX_RIDGE_FIELDS` of them.
const BASE_RIDGE: f32 = 25.0;
const RIDGE_PER_FIELD: f32 = 1.5;
const MAX_RIDGE_FIELDS: usize = 60;
/// Each shape's ridge, as a multiple of the line's. An effect is curved only where the cohort insists.
const SHAPE_RIDGES: [f32; SHAPES] = [1.0, 10.0, 30.0];
/// The ridge eases as a coefficient grows, as under a Student's t prior, so that a strong effect is hardly shrunk.
pub const TAIL_WEIGHT: f32 = 0.15;
/// With more fields than this most are noise, and a lasso joins the ridge, at `LASSO_SHARE` of the level of that noise.
const FIELDS_WITHOUT_LASSO: f64 = 20.0;
const LASSO_SHARE: f64 = 0.6;

/// Several additive models that were fitted side by side, one in each vector lane: one for each fold, and one of all rows.
pub struct AdditiveFit {
    terms: Vec<Term>,
    /// By row, the score under the model that left it out.
    cross_fitted: Vec<f32>,
    /// By row, the lane of that model.
    folds: Vec<u8>,
    /// By row, the uncentred score under the model of all rows.
    whole_scores: Vec<f32>,
    penalty: Penalty,
}

/// One field in every model.
#[derive(Clone)]
struct Term {
    field: Arc<BinnedField>,
    /// One for each shape or, for a category, for each level.
    coefficients: Vec<Lanes>,
    /// By bin, the effect that the coefficients give. It is empty until one of them has moved.
    effects: Vec<Lanes>,
    /// The mean effect over the observed rows.
    mean: Lanes,
}

/// One row's state in each model, or the sums of those of a bin's rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Residuals {
    /// Observed less expected events, and expected events. Both are 0 in the model that leaves the row out.
    residual: Lanes,
    expected: Lanes,
}

/// The state of the descent.
struct Descent {
    events: Vec<Residuals>,
    scores: Vec<Lanes>,
    /// By row, a bit for each model, which picks one of the two `weights`.
    bits: Vec<u8>,
    weights: [f32; 2],
}

#[derive(Clone, Copy)]
pub struct Penalty {
    /// The precision of a normal prior on each shape's coefficient. A level has that of the line.
    pub ridges: [f32; SHAPES],
    /// The lasso part: a coefficient stays at 0 while its score test is under this.
    pub least_z: f32,
}

impl Penalty {
    fn for_fields(fields: usize) -> Self {
        let ridge = BASE_RIDGE + RIDGE_PER_FIELD * fields.min(MAX_RIDGE_FIELDS) as f32;
        // The largest score test among many fields of noise grows like this.
        let noise_z = (2.0 * libm::log(fields as f64 / FIELDS_WITHOUT_LASSO)).max(0.0).sqrt();
        Self { ridges: SHAPE_RIDGES.map(|times| times * ridge), least_z: (LASSO_SHARE * noise_z) as f32 }
    }
}

/// Fields that were `selected_from` more are penalised as if the others were still there, or their luck would count.
pub fn fit(cohort: &Cohort, draws: Option<&CohortDraws>, selected_from: Option<u32>) -> AdditiveFit {
    let weighted = cohort.design().weights.then_some(cohort.outcomes());
    let bin = |field: usize| {
        BinnedField::new(&cohort.fields[field], &cohort.columns[field], weighted, draws.map(|draws| (draws, field)))
    };
    let fields: Vec<BinnedField> = (0..cohort.fields.len()).into_par_iter().map(bin).collect();
    fit_binned(cohort, fields, Penalty::for_fields(cohort.fields.len().max(selected_from.unwrap_or(0) as usize)))
}

pub fn fit_binned(cohort: &Cohort, fields: Vec<BinnedField>, penalty: Penalty) -> AdditiveFit {
    let mut terms: Vec<Term> = fields.into_iter().map(Term::new).collect();
    let folds: Vec<u8> =
        cohort.outcomes.iter().enumerate().map(|(row, outcome)| outcome.fold(row, FOLDS) as u8).collect();
    let mut rows = Descent::new(
        vec![Lanes::default(); cohort.rows()],
        folds.iter().map(|fold| !(1 << fold)).collect(),
        [0.0, 1.0],
    );
    run_descent(cohort, &mut terms, &mut rows, penalty, TOLERANCE);
    let means: Lanes = from_fn(|lane| terms.iter().map(|term| term.mean[lane]).sum());
    let whole_scores = rows.scores.iter().map(|scores| scores[FOLDS]).collect();
    let left_out = |(scores, &fold): (&Lanes, &u8)| scores[usize::from(fold)] - means[usize::from(fold)];
    AdditiveFit {
        terms,
        cross_fitted: rows.scores.iter().zip(&folds).map(left_out).collect(),
        folds,
        whole_scores,
        penalty,
    }
}

impl AdditiveFit {
    /// Each field's centred effect in the model of all rows.
    pub fn effects(&self) -> Vec<AdditiveEffect> {
        self.terms.iter().map(Term::stored).collect()
    }

    /// Fits the model again for each group, with the rows weighted by its half, and gives the changes in the effects.
    /// `halves` has a bit for each group in each row.
    pub fn deviations(&self, cohort: &Cohort, halves: &[u16], tilt: f64) -> Vec<EffectDeviations> {
        let active: Vec<(usize, &Term)> = self.terms.iter().enumerate().filter(|(_, term)| term.has_effect()).collect();
        let refit = |first_group: usize| {
            let mut terms: Vec<Term> = active.iter().map(|(_, term)| term.whole_in_every_lane()).collect();
            let scores = self.whole_scores.iter().map(|&score| [score; MODELS]).collect();
            let bits = halves.iter().map(|groups| (groups >> first_group) as u8).collect();
            let mut rows = Descent::new(scores, bits, [1.0 - tilt as f32, 1.0 + tilt as f32]);
            run_descent(cohort, &mut terms, &mut rows, self.penalty, GROUP_TOLERANCE);
            terms
        };
        let (first, second) = rayon::join(|| refit(0), || refit(MODELS));
        let events: Vec<(usize, f32)> = cohort
            .outcomes
            .iter()
            .map(|row| row.event_weight() as f32)
            .enumerate()
            .filter(|(_, weight)| *weight > 0.0)
            .collect();
        let of_term = |(at, &(field, whole)): (usize, &(usize, &Term))| {
            let change = |bin: usize| {
                from_fn(|group| {
                    [&first, &second][group / MODELS][at].effects[bin][group % MODELS] - whole.effects[bin][FOLDS]
                })
            };
            whole.field.deviations(field, (0..whole.field.bin_count()).map(change).collect(), &events)
        };
        active.par_iter().enumerate().map(of_term).collect()
    }

    /// The centred effect of the value that `source_row` has in a field, under the model that left out `row`.
    pub fn effect_without(&self, row: usize, field: usize, source_row: usize) -> f64 {
        let term = &self.terms[field];
        if term.effects.is_empty() {
            0.0
        } else {
            term.centred(term.field.bins[source_row].into(), self.folds[row].into()).into()
        }
    }

    /// Gives some training rows the additive scores of the models that left them out. `parts` has one for each of `rows`.
    pub fn cross_fit(&self, rows: &[u32], draws: Option<&CohortDraws>, parts: &mut [RiskParts]) {
        let with_gaps = |(field, term): (usize, _)| {
            let (term, draws): (&Term, _) = (term, draws.filter(|draws| draws.field(field).has_gaps())?);
            let bins: Vec<usize> =
                draws.imputer().values(field).iter().map(|&value| term.field.bin_of(value)).collect();
            (!term.is_resting()).then_some((term, draws.field(field), bins))
        };
        let with_gaps: Vec<_> = self.terms.iter().enumerate().filter_map(with_gaps).collect();
        parts.par_iter_mut().zip(rows).with_min_len(256).for_each(|(parts, &row)| {
            let (row, lane) = (row as usize, usize::from(self.folds[row as usize]));
            let (mut of_given, mut of_gaps) = (self.cross_fitted[row], [0.0; DRAWS]);
            for (term, draws, bin_of_choice) in &with_gaps {
                let Some(choices) = draws.choices(row) else { continue };
                of_given -= term.centred(term.field.bins[row].into(), lane);
                for (sum, &choice) in of_gaps.iter_mut().zip(choices) {
                    *sum += term.centred(bin_of_choice[usize::from(choice)], lane);
                }
            }
            parts.set_additive_scores(of_given.into(), of_gaps);
        });
    }
}

/// It is not generic, so that the descent is compiled once for each instruction set.
fn run_descent(cohort: &Cohort, terms: &mut [Term], rows: &mut Descent, penalty: Penalty, tolerance: f32) {
    dispatch!(vectors::level(), simd => descend(simd, cohort, terms, rows, penalty, tolerance));
}

/// Coordinate descent on the Poisson form of the likelihood, with the baseline refitted before each sweep.
#[inline(always)]
fn descend<S: Simd>(
    simd: S,
    cohort: &Cohort,
    terms: &mut [Term],
    rows: &mut Descent,
    penalty: Penalty,
    tolerance: f32,
) {
    let table = LifeTable::new(&cohort.outcomes);
    let steps = table.steps_of(&cohort.outcomes);
    let (mut baseline, mut sums, mut changes) = (Breslow::default(), Vec::new(), Vec::new());
    for sweep in 0..MAX_SWEEPS {
        baseline.reset(table.times.len());
        rows.refit_baseline(cohort, &steps, &mut baseline);
        let mut moved = 0.0f32;
        for term in terms.iter_mut().filter(|term| !term.is_resting() || sweep % SWEEPS_BETWEEN_RETRIES == 0) {
            rows.sum_by_bin(simd, &term.field, &mut sums);
            let own = term.step(simd, &mut sums, &mut changes, penalty);
            if own > 0.0 {
                rows.shift(simd, &term.field, &changes);
            }
            moved = moved.max(own);
        }
        if moved < tolerance {
            break;
        }
    }
}

impl Descent {
    fn new(scores: Vec<Lanes>, bits: Vec<u8>, weights: [f32; 2]) -> Self {
        Self { events: vec![Residuals::default(); scores.len()], scores, bits, weights }
    }

    /// Works out every row's expected events afresh, from its score and Breslow's baseline.
    #[inline(always)]
    fn refit_baseline(&mut self, cohort: &Cohort, steps: &[[u32; 2]], baseline: &mut Breslow<MODELS>) {
        for (row, (own, scores)) in self.events.iter_mut().zip(&self.scores).enumerate() {
            let (outcome, [entry, exit]) = (&cohort.outcomes[row], steps[row].map(|step| step as usize));
            let weights: Lanes =
                from_fn(|lane| outcome.weight as f32 * self.weights[usize::from(self.bits[row] >> lane & 1)]);
            let event = f32::from(u8::from(outcome.is_event()));
            for lane in 0..MODELS {
                own.expected[lane] = weights[lane] * exp(f64::from(scores[lane].min(MAX_SCORE))) as f32;
                own.residual[lane] = weights[lane] * event;
            }
            let Breslow { leaving_risk, events, .. } = baseline;
            leaving_risk[exit] = from_fn(|lane| leaving_risk[exit][lane] + f64::from(own.expected[lane]));
            events[exit] = from_fn(|lane| events[exit][lane] + f64::from(own.residual[lane]));
            if entry > 0 {
                leaving_risk[entry] = from_fn(|lane| leaving_risk[entry][lane] - f64::from(own.expected[lane]));
            }
        }
        baseline.estimate();
        for (own, &[entry, exit]) in self.events.iter_mut().zip(steps) {
            let [before, until] =
                [&baseline.cumulative_hazard[entry as usize], &baseline.cumulative_hazard[exit as usize]];
            own.expected = from_fn(|lane| own.expected[lane] * (until[lane] - before[lane]) as f32);
            own.residual = from_fn(|lane| own.residual[lane] - own.expected[lane]);
        }
    }

    #[inline(always)]
    fn sum_by_bin<S: Simd>(&self, simd: S, field: &BinnedField, sums: &mut Vec<Residuals>) {
        let load = |lanes: &Lanes| f32x8::load_array_ref(simd, lanes);
        sums.clear();
        sums.resize(field.bin_count(), Residuals::default());
        let sums = sums.as_mut_slice();
        for (own, &bin) in self.events.iter().zip(&field.bins) {
            let sum = &mut sums[usize::from(bin)];
            (load(&sum.residual) + load(&own.residual)).store_array(&mut sum.residual);
            (load(&sum.expected) + load(&own.expected)).store_array(&mut sum.expected);
        }
    }

    /// Adds each bin's change to its rows' scores, and updates their residuals to first order.
    #[inline(always)]
    fn shift<S: Simd>(&mut self, simd: S, field: &BinnedField, changes: &[Lanes]) {
        let load = |lanes: &Lanes| f32x8::load_array_ref(simd, lanes);
        for ((own, scores), &bin) in self.events.iter_mut().zip(&mut self.scores).zip(&field.bins) {
            let change = load(&changes[usize::from(bin)]);
            (load(scores) + change).store_array(scores);
            (load(&own.residual) - load(&own.expected) * change).store_array(&mut own.residual);
        }
    }
}

impl Term {
    fn new(field: BinnedField) -> Self {
        let coefficients = if field.shapes.is_empty() { field.rows.len() } else { field.shapes.len() };
        Self {
            coefficients: vec![Lanes::default(); coefficients],
            effects: Vec::new(),
            mean: Lanes::default(),
            field: field.into(),
        }
    }

    /// Whether the field has no effect in any model.
    fn is_resting(&self) -> bool {
        self.coefficients.iter().flatten().all(|&coefficient| coefficient == 0.0)
    }

    /// Whether it has one in the model of all rows.
    fn has_effect(&self) -> bool {
        self.coefficients.iter().any(|lanes| lanes[FOLDS] != 0.0)
    }

    fn whole_in_every_lane(&self) -> Self {
        let spread = |all: &[Lanes]| all.iter().map(|lanes| [lanes[FOLDS]; MODELS]).collect();
        Self { coefficients: spread(&self.coefficients), effects: spread(&self.effects), ..self.clone() }
    }

    fn centred(&self, bin: usize, lane: usize) -> f32 {
        self.effects[bin][lane] - self.mean[lane]
    }

    /// One Newton step for each coefficient, from the bins' `sums`. Gives each bin's change, and returns the largest step.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, sums: &mut [Residuals], changes: &mut Vec<Lanes>, penalty: Penalty) -> f32 {
        let (load, zero) = (|lanes: &Lanes| f32x8::load_array_ref(simd, lanes), f32x8::splat(simd, 0.0));
        changes.clear();
        changes.resize(sums.len(), Lanes::default());
        let mut largest = zero;
        if self.field.shapes.is_empty() {
            for ((coefficient, sum), change) in self.coefficients.iter_mut().zip(&*sums).zip(&mut *changes) {
                let (score, information) =
                    (load(&sum.residual) * INDICATOR, load(&sum.expected) * (INDICATOR * INDICATOR));
                let step = newton_step(load(coefficient), score, information, penalty.ridges[0], penalty.least_z);
                (load(coefficient) + step).store_array(coefficient);
                (step * INDICATOR).store_array(change);
                largest = largest.max(step.abs());
            }
        }
        for (at, shape) in self.field.shapes.iter().enumerate() {
            // Among many fields, one has to earn a line before it is given a curve.
            let allowed = if at == 0 { zero.simd_eq(0.0) } else { load(&self.coefficients[0]).simd_ne(0.0) };
            if at > 0 && self.is_resting() {
                break;
            }
            let (mut score, mut information) = (zero, zero);
            for (sum, &x) in sums.iter().zip(shape) {
                score += load(&sum.residual) * x;
                information += load(&sum.expected) * (x * x);
            }
            let now = load(&self.coefficients[at]);
            let step =
                allowed.select(newton_step(now, score, information, penalty.ridges[at], penalty.least_z), zero - now);
            (now + step).store_array(&mut self.coefficients[at]);
            for ((sum, change), &x) in sums.iter_mut().zip(&mut *changes).zip(shape) {
                (load(&sum.residual) - load(&sum.expected) * step * x).store_array(&mut sum.residual);
                (load(change) + step * x).store_array(change);
            }
            largest = largest.max(step.abs());
        }
        let largest = largest.reduce_max();
        if largest > 0.0 {
            self.apply(changes);
        }
        largest
    }

    /// Adds the changes to the effects, and moves the gaps' bin with their mean.
    #[inline(always)]
    fn apply(&mut self, changes: &mut [Lanes]) {
        let observed = (self.field.rows.iter().sum::<f64>() as f32).max(f32::MIN_POSITIVE);
        let mut mean_change = Lanes::default();
        for (change, &rows) in changes.iter().zip(&self.field.rows) {
            mean_change = from_fn(|lane| mean_change[lane] + change[lane] * (rows as f32 / observed));
        }
        changes[self.field.bin_count() - 1] = mean_change;
        self.effects.resize(changes.len(), Lanes::default());
        for (effect, change) in self.effects.iter_mut().zip(&*changes) {
            *effect = from_fn(|lane| effect[lane] + change[lane]);
        }
        self.mean = self.effects[self.field.bin_count() - 1];
    }

    /// The effect in the model of all rows, with equal neighbouring bins joined.
    fn stored(&self) -> AdditiveEffect {
        if !self.has_effect() {
            return AdditiveEffect::default();
        }
        let changes =
            || (1..self.field.rows.len()).filter(|&bin| self.effects[bin][FOLDS] != self.effects[bin - 1][FOLDS]);
        AdditiveEffect {
            thresholds: changes().map(|bin| self.field.thresholds[bin - 1]).collect(),
            effects: [0].into_iter().chain(changes()).map(|bin| self.centred(bin, FOLDS)).collect(),
        }
    }
}

/// The step to the penalised optimum of one coefficient, given its score and information.
#[inline(always)]
fn newton_step<S: Simd>(now: f32x8<S>, score: f32x8<S>, information: f32x8<S>, ridge: f32, least_z: f32) -> f32x8<S> {
    let pull = score + information * now;
    let shrunk = (pull.abs() - information.sqrt() * least_z).max(0.0).copysign(pull);
    let ridge = f32x8::splat(now.token(), ridge) / (now * now * (ridge * TAIL_WEIGHT) + 1.0);
    (shrunk / (information + ridge) - now).max(-MAX_STEP).min(MAX_STEP)
}
