//! Fits the calibrated curve's coefficients, by binomial regression of each row's status at several times, with the
//! complementary log-log link.
//!
//! A row that was censored before a time has no status there. Weighting the other rows up to stand for it would be
//! right only if follow-up were unrelated to the fields, and a new treatment, for one, has short follow-up. So the row
//! counts for the intervals in which it was followed, and for the rest it is given the model's own chance of an event,
//! as in the method of Buckley and James. That is unbiased however follow-up depends on the fields.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::dispatch;
use nalgebra::{Matrix4, Vector4};
use rayon::prelude::*;

use crate::model::CalibrationBounds;
use crate::predict::{Calibrator, CohortHazard, RiskParts};
use crate::survival::{LifeTable, Scores};
use crate::vector_math::exp;
use crate::vectors;

/// The terms of ln H(t), in order. Logarithms of hazards are measured from the pivot.
pub const LEVEL: usize = 0;
pub const RISK_POWER: usize = 1;
pub const SHAPE: usize = 2;
pub const COHORT_POWER: usize = 3;
const TERMS: usize = 4;
pub type Coefficients = Vector4<f64>;

/// The prior's means and precisions, which were chosen by cross-validation on public cohorts. The relative risk has been
/// calibrated already, so its power is held near 1.
pub const PRIOR: [f64; TERMS] = [0.0, 1.0, 0.6, 0.45];
pub const PRIOR_PRECISIONS: [f64; TERMS] = [0.1, 30.0, 2.0, 2.0];
/// Every power stays from 0 to this, so that a survival curve cannot rise.
const MAX_POWER: f64 = 5.0;
const MAX_ITERATIONS: usize = 20;
/// Steps shrink about quadratically, so what is left after one under this is negligible.
const LAST_STEP: f64 = 0.03;
/// ln H is kept within these bounds while fitting, so that no single row can dominate.
const LOG_HAZARD_BOUNDS: [f64; 2] = [-12.0, 3.0];
/// Rows are summed in blocks of this many lanes, so that the loop vectorises, and gives the same bits at any width.
const LANES: usize = 8;
/// The blocks that one thread sums at a time. The parts are added in order, so the threads do not change the result.
const BLOCKS_IN_PART: usize = 256;
/// The exposure of a row that has had its event.
const HAD_EVENT: f32 = -1.0;

/// The stretch of time up to one of the times of the fit, from the one before.
struct Interval {
    /// ln C at its end, less the pivot.
    log_cohort_hazard: f64,
    /// By row, ln (F / R) at its end, less the pivot.
    shapes: Vec<f32>,
    /// By row, the share of the interval's cohort hazard for which the row was followed, or [`HAD_EVENT`].
    exposures: Vec<f32>,
}

/// What all the fits to one set of rows share.
pub struct CurveData {
    intervals: Vec<Interval>,
    /// ln C at the end of the middle interval.
    pub pivot: f64,
}

/// What differs between those fits.
pub struct RowRisks {
    log_risks: Vec<f32>,
    /// The sampling weight of a row that is used, and otherwise 0.
    included: Vec<f32>,
}

/// The gradient of the log-likelihood, and the expected information.
#[derive(Default)]
struct Derivatives {
    score: Coefficients,
    information: Matrix4<f64>,
}

/// One value for each row, and zeros to fill the last block.
fn padded(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<f32> = values.collect();
    values.resize(values.len().next_multiple_of(LANES), 0.0);
    values
}

impl RowRisks {
    pub fn new(log_risks: &[f64], weight: impl Fn(usize) -> f64) -> Self {
        Self {
            log_risks: padded(log_risks.iter().map(|&risk| risk as f32)),
            included: padded((0..log_risks.len()).map(|at| weight(at) as f32)),
        }
    }
}

impl CurveData {
    /// The intervals end at `times`, at which `forest` has the forest's own survival. `table` is the cohort's.
    pub fn new(
        forest: &Scores,
        parts: &[RiskParts],
        table: &LifeTable,
        times: &[f64],
        bounds: &CalibrationBounds,
    ) -> Self {
        let nelson_aalen = table.nelson_aalen();
        let hazard_at = |time: f64| nelson_aalen[table.step(time)];
        let ends: Vec<f64> = times.iter().copied().filter(|&time| forest.supports(time)).collect();
        let pivot = ends.get(ends.len() / 2).map_or(0.0, |&time| libm::log(hazard_at(time)));
        let interval = |at: usize| {
            let (start, end) = (at.checked_sub(1).map_or(f64::NEG_INFINITY, |before| ends[before]), ends[at]);
            let (cohort, hazard_before) = (CohortHazard::new(hazard_at(end)), hazard_at(start));
            let shape = |(survival, parts): (f64, &RiskParts)| {
                (libm::log(Calibrator::forest_hazard(bounds, parts, survival, cohort)) - parts.forest_log_risk - pivot)
                    as f32
            };
            let exposures = forest.outcomes.iter().map(|outcome| match outcome.is_event() {
                _ if outcome.time > end => 1.0,
                true => HAD_EVENT,
                false if outcome.time <= start => 0.0,
                false => ((hazard_at(outcome.time) - hazard_before) / (cohort.value - hazard_before)) as f32,
            });
            Interval {
                log_cohort_hazard: cohort.log - pivot,
                shapes: padded(forest.survival_at(end).zip(parts).map(shape)),
                exposures: padded(exposures),
            }
        };
        Self { intervals: (0..ends.len()).into_par_iter().map(interval).collect(), pivot }
    }

    /// Fisher scoring with the prior, from `start`.
    pub fn fit(&self, rows: &RowRisks, start: Coefficients) -> Coefficients {
        let (mut coefficients, precision) = (start, Matrix4::from_diagonal(&PRIOR_PRECISIONS.into()));
        let blocks = rows.log_risks.len() / LANES;
        for _ in 0..MAX_ITERATIONS {
            let part = |first: usize| dispatch!(vectors::level(), _ => self.derivatives(rows, &coefficients, first..blocks.min(first + BLOCKS_IN_PART)));
            let (mut score, mut information) = (precision * (Coefficients::from(PRIOR) - coefficients), precision);
            for part in (0..blocks).into_par_iter().step_by(BLOCKS_IN_PART).map(part).collect::<Vec<_>>() {
                score += part.score;
                information += part.information;
            }
            // A power that is pressing against 0 stays there.
            for power in RISK_POWER..TERMS {
                if coefficients[power] <= 0.0
                    && information.cholesky().is_some_and(|factor| factor.solve(&score)[power] < 0.0)
                {
                    (score[power], information[(power, power)]) = (0.0, 1e30);
                }
            }
            let Some(step) = information.cholesky().map(|factor| factor.solve(&score)) else { break };
            coefficients += step / step.amax().max(1.0);
            coefficients.iter_mut().skip(RISK_POWER).for_each(|power| *power = power.clamp(0.0, MAX_POWER));
            if step.amax() < LAST_STEP {
                break;
            }
        }
        coefficients
    }

    /// The sums over some blocks of rows. A row's statuses say much the same thing, so they are averaged and not added.
    #[inline(always)]
    fn derivatives(&self, rows: &RowRisks, c: &Coefficients, blocks: Range<usize>) -> Derivatives {
        type Lanes = [f64; LANES];
        let (mut score, mut information) = ([[0.0; LANES]; TERMS], [[[0.0; LANES]; TERMS]; TERMS]);
        for block in blocks {
            let lanes = |values: &[f32]| -> Lanes {
                let own = &values.as_chunks::<LANES>().0[block];
                from_fn(|lane| f64::from(own[lane]))
            };
            let (log_risks, included) = (lanes(&rows.log_risks), lanes(&rows.included));
            // H at the end of the interval before, and at the end of the row's follow-up so far.
            let (mut before, mut followed) = ([0.0; LANES], [0.0; LANES]);
            for interval in &self.intervals {
                let (shapes, exposures) = (lanes(&interval.shapes), lanes(&interval.exposures));
                let terms: [Lanes; TERMS] = [[1.0; LANES], log_risks, shapes, [interval.log_cohort_hazard; LANES]];
                let level = self.pivot + c[LEVEL] + c[COHORT_POWER] * interval.log_cohort_hazard;
                let (mut residuals, mut weights) = ([0.0; LANES], [0.0; LANES]);
                for lane in 0..LANES {
                    let log_hazard = level + c[RISK_POWER] * log_risks[lane] + c[SHAPE] * shapes[lane];
                    let hazard = exp(log_hazard.clamp(LOG_HAZARD_BOUNDS[0], LOG_HAZARD_BOUNDS[1]));
                    followed[lane] += exposures[lane].abs() * (hazard - before[lane]);
                    before[lane] = hazard;
                    let survival = exp(-hazard);
                    // The risk by now, less the chance of an event after the row was censored.
                    let seen_risk = exp((followed[lane] - hazard).min(0.0)) - survival;
                    let per_risk = 1.0 / (1.0 - survival);
                    let slope = included[lane] * hazard * per_risk;
                    residuals[lane] = slope * if exposures[lane] < 0.0 { survival } else { -seen_risk };
                    weights[lane] = slope * hazard * survival * seen_risk * per_risk;
                }
                for term in 0..TERMS {
                    for lane in 0..LANES {
                        score[term][lane] += residuals[lane] * terms[term][lane];
                    }
                    for other in 0..=term {
                        for lane in 0..LANES {
                            information[term][other][lane] += weights[lane] * terms[term][lane] * terms[other][lane];
                        }
                    }
                }
            }
        }
        let mean = |lanes: Lanes| lanes.iter().sum::<f64>() / self.intervals.len().max(1) as f64;
        Derivatives {
            score: score.map(mean).into(),
            information: Matrix4::from_fn(|a, b| mean(information[a.max(b)][a.min(b)])),
        }
    }
}
