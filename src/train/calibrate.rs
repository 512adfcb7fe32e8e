//! Fits one cause's calibration to predictions for rows that the model had not seen.
//!
//! The relative risk comes from a Cox fit, and the curve from [`super::curve_fit`]. Both have a prior at values
//! that suit most cohorts, which is what small ones mostly get. With delayed entry, where a curve from time 0 is hardly
//! known, the curve is the relative risk times Breslow's baseline instead.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::curve_fit::{self, COHORT_POWER, CurveData, LEVEL, RISK_POWER, RowRisks, SHAPE};
use super::measurement::{self, EventCounts, GapPattern};
use super::scoring::{self, CauseScores};
use crate::cohort::Cohort;
use crate::model::{
    AdditiveEffect, Calibration, CalibrationBounds, CalibrationCoefficients, Card, MeasurementEffect, Replicates,
};
use crate::predict::{Calibrator, CohortHazard, Estimate, RiskParts, Window};
use crate::survival::{Breslow, Outcome, cox};
use crate::vector_math::exp;

/// The cohort's share was chosen by cross-validation on public cohorts. The rest only keep the arithmetic finite.
const BOUNDS: CalibrationBounds =
    CalibrationBounds { cohort_share: 0.02, min_forest_survival: 1e-6, max_log_hazard: 6.0, max_log_risk: 50.0 };
/// With delayed entry the hazard is only ever taken between two times, and needs no low bound.
const DELAYED_ENTRY_BOUNDS: CalibrationBounds = CalibrationBounds { max_log_hazard: 50.0, ..BOUNDS };
/// Averaging trees pulls risks toward the mean, so a raw forest's calibration slope is about this.
const RAW_FOREST_SLOPE: f64 = 1.2;
/// The prior's means and precisions for the blend's overall slope, for its lean toward the additive model, and for the
/// scale of the measurement effects. They were chosen by cross-validation on public cohorts.
const BLEND_PRIOR: [f64; 3] = [1.1, 0.2, 1.0];
const BLEND_PRECISIONS: [f64; 3] = [40.0, 15.0, 4.0];
/// A prior this loose leaves the slope to the data, and only keeps it finite.
const LOOSE_SLOPE_PRECISION: f64 = 1.0;
/// The prior on the slope holds while the data put the slope within this many standard errors of it.
const TOLERATED_ERRORS: f64 = 2.0;
/// The blend's overall slope stays within these, so that it neither vanishes nor counts backwards.
const SLOPE_BOUNDS: [f64; 2] = [0.05, 5.0];

/// The rows that a calibration is fitted to.
pub struct CalibrationData<'a> {
    card: &'a Card,
    unseen: &'a CauseScores,
    /// By row, its steps in the life table at entry and exit, and its weight times the cohort's hazard between them.
    steps: Vec<[u32; 2]>,
    exposures: Vec<f64>,
    /// `None` with delayed entry.
    curve: Option<CurveData>,
    gap_patterns: Vec<GapPattern>,
    is_from_selection: bool,
}

/// A calibration without its additive effects.
pub struct FittedCalibration {
    coefficients: CalibrationCoefficients,
    bounds: CalibrationBounds,
    baseline: Option<Vec<f64>>,
    measurement_effects: Vec<MeasurementEffect>,
    /// By row, under those effects.
    measurement_scores: Vec<f64>,
    /// The blend and the curve as they were fitted, from which a fit to nearly the same rows can start.
    blend: [f64; 2],
    curve: curve_fit::Coefficients,
}

impl FittedCalibration {
    /// C(t) at a window's scored times.
    pub fn cohort_hazards(&self, card: &Card, window: &Window) -> Vec<CohortHazard> {
        let curve = self.baseline.clone().unwrap_or_else(|| card.life_table.nelson_aalen());
        CohortHazard::at_times(card, &curve, &window.scored, window.from)
    }

    /// Calibrates the forest's estimate for the row at one position.
    pub fn apply(&self, at: usize, parts: &RiskParts, estimate: &mut Estimate, cohort: &[CohortHazard]) {
        let parts = RiskParts { measurement_score: self.measurement_scores[at], ..parts.clone() };
        Calibrator { coefficients: &self.coefficients, bounds: &self.bounds }.calibrate(estimate, &parts, cohort);
    }

    pub fn with_effects(self, effects: Vec<AdditiveEffect>, replicates: Option<Replicates>) -> Calibration {
        Calibration {
            coefficients: self.coefficients,
            bounds: self.bounds,
            baseline: self.baseline,
            replicates,
            effects,
            measurement_effects: self.measurement_effects,
        }
    }
}

impl<'a> CalibrationData<'a> {
    /// `unseen` holds rows of `cohort`, at times that include [`scoring::calibration_times`].
    ///
    /// How much luck is in a model whose fields were selected differs too much between cohorts for a prior to know. So if
    /// `unseen` is from the folds of a selection, the slope is left to the data.
    pub fn new(card: &'a Card, cohort: &Cohort, unseen: &'a CauseScores, is_from_selection: bool) -> Self {
        let (table, nelson_aalen, forest) = (&card.life_table, card.life_table.nelson_aalen(), &unseen.forest);
        let steps = table.steps_of(&forest.outcomes);
        let exposure = |(outcome, &[entry, exit]): (&Outcome, &[u32; 2])| {
            outcome.weight * (nelson_aalen[exit as usize] - nelson_aalen[entry as usize])
        };
        let curve = || CurveData::new(forest, &unseen.parts, table, &scoring::calibration_times(card), &BOUNDS);
        Self {
            card,
            unseen,
            exposures: forest.outcomes.iter().zip(&steps).map(exposure).collect(),
            steps,
            curve: card.cohort.entry.is_none().then(curve),
            gap_patterns: measurement::candidates(cohort, &forest.rows),
            is_from_selection,
        }
    }

    pub fn fit_all(&self) -> FittedCalibration {
        self.fit(&|_| true, [BLEND_PRIOR[0], BLEND_PRIOR[1]], curve_fit::PRIOR.into())
    }

    /// The fit to the rows at some positions, which starts from the fit to the `whole`.
    pub fn fit_part(&self, whole: &FittedCalibration, is_used: &(dyn Fn(usize) -> bool + Sync)) -> FittedCalibration {
        self.fit(is_used, whole.blend, whole.curve)
    }

    fn parts(&self, at: usize, measurement_scores: &[f64]) -> RiskParts {
        RiskParts { measurement_score: measurement_scores[at], ..self.unseen.parts[at].clone() }
    }

    fn fit(
        &self,
        is_used: &(dyn Fn(usize) -> bool + Sync),
        blend: [f64; 2],
        curve: curve_fit::Coefficients,
    ) -> FittedCalibration {
        let rows = self.exposures.len();
        let used: Vec<usize> = (0..rows).filter(|&at| is_used(at)).collect();
        let mut fitted = FittedCalibration {
            coefficients: CalibrationCoefficients::default(),
            bounds: BOUNDS,
            baseline: None,
            measurement_effects: Vec::new(),
            measurement_scores: vec![0.0; rows],
            blend,
            curve,
        };
        self.fit_blend(&used, &mut fitted);
        if !self.gap_patterns.is_empty() {
            self.fit_measurement_effects(&used, &mut fitted);
        }

        // The intercept makes the expected events, under the cohort's own hazard, equal those of everyone having a risk of 1.
        let calibrator = Calibrator { coefficients: &fitted.coefficients, bounds: &BOUNDS };
        let log_risk = |at: usize| calibrator.log_risk(&self.parts(at, &fitted.measurement_scores));
        let mut log_risks: Vec<f64> = (0..rows).into_par_iter().with_min_len(1024).map(log_risk).collect();
        let exposure: f64 = used.iter().map(|&at| self.exposures[at]).sum();
        let expected: f64 = used.iter().map(|&at| self.exposures[at] * exp(log_risks[at])).sum();
        let risk_intercept = if exposure > 0.0 { libm::log(exposure / expected) } else { 0.0 };
        log_risks.iter_mut().for_each(|log_risk| *log_risk += risk_intercept);

        fitted.coefficients.risk_intercept = risk_intercept;

        let Some(data) = &self.curve else {
            (fitted.coefficients.curve_power, fitted.coefficients.cohort_power) = (1.0, 1.0);
            return FittedCalibration {
                bounds: DELAYED_ENTRY_BOUNDS,
                baseline: Some(self.baseline(&used, &log_risks)),
                ..fitted
            };
        };
        let weight = |at: usize| if is_used(at) { self.unseen.forest.outcomes[at].weight } else { 0.0 };
        let curve = data.fit(&RowRisks::new(&log_risks, weight), curve);
        fitted.coefficients = CalibrationCoefficients {
            curve_intercept: curve[LEVEL] + (1.0 - curve[SHAPE] - curve[COHORT_POWER]) * data.pivot,
            curve_power: curve[RISK_POWER],
            shape: curve[SHAPE],
            cohort_power: curve[COHORT_POWER],
            ..fitted.coefficients
        };
        FittedCalibration { curve, ..fitted }
    }

    /// Breslow's cumulative hazard of a relative risk of 1, at each step of the card's life table.
    fn baseline(&self, used: &[usize], log_risks: &[f64]) -> Vec<f64> {
        let mut breslow = Breslow::<1>::default();
        breslow.reset(self.card.life_table.times.len());
        for &at in used {
            let (outcome, [entry, exit]) = (&self.unseen.forest.outcomes[at], self.steps[at].map(|step| step as usize));
            let risk = outcome.weight * exp(log_risks[at]);
            breslow.events[exit][0] += outcome.event_weight();
            breslow.leaving_risk[exit][0] += risk;
            breslow.leaving_risk[entry][0] -= risk;
        }
        breslow.estimate();
        breslow.cumulative_hazard.into_flattened()
    }

    /// Fits the weights of the forest and the additive model, and rescales the measurement effects if there are any.
    ///
    /// The two parts are nearly collinear, so the fit is of their mean, which the data settle, and of half their
    /// difference, which in a small cohort they do not.
    fn fit_blend(&self, used: &[usize], fitted: &mut FittedCalibration) {
        let outcomes: Vec<Outcome> = used.iter().map(|&at| self.unseen.forest.outcomes[at]).collect();
        let columns = if fitted.measurement_effects.is_empty() { 2 } else { 3 };
        let x = DMatrix::from_fn(used.len(), columns, |row, column| {
            let RiskParts { forest_log_risk, additive_score, .. } = self.unseen.parts[used[row]];
            match column {
                0 => (additive_score + RAW_FOREST_SLOPE * forest_log_risk) / 2.0,
                1 => (additive_score - RAW_FOREST_SLOPE * forest_log_risk) / 2.0,
                _ => fitted.measurement_scores[used[row]],
            }
        });
        let fit_with = |slope_precision: f64, start: [f64; 2]| {
            let precisions = [slope_precision, BLEND_PRECISIONS[1], BLEND_PRECISIONS[2]];
            let prior = cox::Prior { means: &BLEND_PRIOR[..columns], precisions: &precisions[..columns] };
            cox::fit(&outcomes, &x, &[start[0], start[1], BLEND_PRIOR[2]][..columns], Some(prior))
        };
        // The prior on the slope is firm, but gives way where the data clearly disagree, as in a cohort without signal.
        // Selected fields are not trusted at all until their slope is clearly above 0, and fully one error beyond that.
        let mut trust = 1.0;
        let fit = fit_with(LOOSE_SLOPE_PRECISION, fitted.blend).and_then(|loose| {
            let slope = loose.estimates(&outcomes, &x)[0];
            let disagreement = (slope.value - BLEND_PRIOR[0]).powi(2) - (TOLERATED_ERRORS * slope.error).powi(2);
            let firm = if self.is_from_selection { LOOSE_SLOPE_PRECISION } else { BLEND_PRECISIONS[0] };
            if self.is_from_selection {
                trust = (slope.value / slope.error - TOLERATED_ERRORS).clamp(0.0, 1.0);
            }
            fit_with(firm.min(1.0 / disagreement.max(f64::EPSILON)), [slope.value, loose.coefficients[1]])
        });
        let found = |column: usize| {
            fit.as_ref().ok().and_then(|fit| fit.coefficients.get(column).copied()).unwrap_or(BLEND_PRIOR[column])
        };
        // Neither part may count backwards.
        let mean = (trust * found(0)).clamp(SLOPE_BOUNDS[0], SLOPE_BOUNDS[1]);
        let difference = found(1).clamp(-mean, mean);
        fitted.blend = [mean, difference];
        fitted.coefficients.forest = RAW_FOREST_SLOPE * (mean - difference) / 2.0;
        fitted.coefficients.additive = (mean + difference) / 2.0;
        let scale = found(2).clamp(SLOPE_BOUNDS[0], SLOPE_BOUNDS[1]);
        fitted.measurement_scores.iter_mut().for_each(|score| *score *= scale);
        for effect in &mut fitted.measurement_effects {
            (effect.measured, effect.unmeasured) = (scale * effect.measured, scale * effect.unmeasured);
        }
    }

    /// Looks for an effect of being measured in what the blend leaves unexplained, and fits the blend again beside it.
    fn fit_measurement_effects(&self, used: &[usize], fitted: &mut FittedCalibration) {
        let calibrator = Calibrator { coefficients: &fitted.coefficients, bounds: &BOUNDS };
        let outcomes: Vec<Outcome> = used.iter().map(|&at| self.unseen.forest.outcomes[at]).collect();
        // The rows' own parts may hold the effects of an earlier calibration, which would hide what is looked for.
        let log_risks: Vec<f64> =
            used.iter().map(|&at| calibrator.log_risk(&self.parts(at, &fitted.measurement_scores))).collect();
        let (rows, sets) = (self.exposures.len(), cox::RiskSets::new(&outcomes, &log_risks));
        let design_effect = cox::design_effect(&outcomes, &log_risks);
        let weights = self.unseen.forest.outcomes.iter().map(|outcome| outcome.weight).collect();
        let mut counts = EventCounts { observed: vec![0.0; rows], expected: vec![0.0; rows], weights, design_effect };
        for ((&at, outcome), expected) in used.iter().zip(&outcomes).zip(sets.expected(|_| 1.0)) {
            (counts.observed[at], counts.expected[at]) = (outcome.event_weight(), expected);
        }
        for (pattern, effect) in measurement::fit(&self.gap_patterns, counts) {
            fitted.measurement_scores.iter_mut().for_each(|score| *score += effect.measured);
            for &at in &pattern.unmeasured {
                fitted.measurement_scores[at as usize] += effect.unmeasured - effect.measured;
            }
            pattern.unknown.iter().for_each(|&at| fitted.measurement_scores[at as usize] -= effect.measured);
            fitted.measurement_effects.push(effect);
        }
        if !fitted.measurement_effects.is_empty() {
            self.fit_blend(used, fitted);
        }
    }
}
