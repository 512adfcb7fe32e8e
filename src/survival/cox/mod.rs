//! Fitting a Cox model, with Efron's handling of ties.

mod risk_sets;
mod schoenfeld;

use nalgebra::{DMatrix, DVector};

pub use self::risk_sets::{RiskSets, weighted_product};
pub use self::schoenfeld::{Test, proportional_hazards};
use super::{Estimate, Outcome, Statistic, StudyDesign};

const MAX_ITERATIONS: usize = 40;
const MAX_STEP_HALVINGS: usize = 30;
/// The fit has converged when a Newton step would gain less than about this much log-likelihood.
const CONVERGED_GAIN: f64 = 1e-13;
/// A column is collinear with those before it if they leave less than this share of its variance.
const MIN_OWN_VARIANCE: f64 = 1e-11;
/// A coefficient that still moves by this many of its column's standard deviations at convergence is unbounded.
const SEPARATION_STEP: f64 = 1e-3;
/// A fit with a prior stops after a step under this, which leaves an error of about its square.
const LAST_STEP_WITH_PRIOR: f64 = 0.05;

/// Independent normal priors on the coefficients.
#[derive(Debug, Clone, Copy)]
pub struct Prior<'a> {
    pub means: &'a [f64],
    /// One over each variance.
    pub precisions: &'a [f64],
}

/// Why a fit has no numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The information matrix is singular.
    Collinear,
    /// The likelihood keeps rising as this column's coefficient grows without bound.
    Separation(usize),
    NoConvergence,
}

#[derive(Debug, Clone)]
pub struct Fit {
    pub coefficients: DVector<f64>,
    pub covariance: DMatrix<f64>,
    /// Less the penalty, if there is a prior.
    pub log_likelihood: f64,
}

impl Fit {
    pub fn estimate(&self, column: usize) -> Estimate {
        Estimate::normal(self.coefficients[column], self.covariance[(column, column)].sqrt())
    }

    /// Every coefficient of a fit to `x`. With weights or clusters, the errors are those of the sandwich estimate.
    pub fn estimates(&self, outcomes: &[Outcome], x: &DMatrix<f64>) -> Vec<Estimate> {
        let columns = 0..x.ncols();
        if StudyDesign::of(outcomes).has_true_likelihood() {
            return columns.map(|column| self.estimate(column)).collect();
        }
        // The influence on a coefficient is the score residual of the columns' mix in its row of the covariance.
        let (sets, mixes) = (RiskSets::new(outcomes, (x * &self.coefficients).as_slice()), x * &self.covariance);
        let estimate = |column: usize| {
            let influence = sets.score_residuals(mixes.column(column).as_slice());
            Statistic { value: self.coefficients[column], influence }.estimate(outcomes)
        };
        columns.map(estimate).collect()
    }
}

/// Maximises the partial likelihood by Newton's method, from `start`.
pub fn fit(outcomes: &[Outcome], x: &DMatrix<f64>, start: &[f64], prior: Option<Prior<'_>>) -> Result<Fit, Failure> {
    let flat = vec![0.0; start.len()];
    let Prior { means, precisions } = prior.unwrap_or(Prior { means: &flat, precisions: &flat });
    let (mean, precision) = (DVector::from_column_slice(means), DVector::from_column_slice(precisions));
    let evaluate = |coefficients: &DVector<f64>| {
        let sets = RiskSets::new(outcomes, (x * coefficients).as_slice());
        let shift = coefficients - &mean;
        let objective = sets.log_likelihood - shift.dot(&precision.component_mul(&shift)) / 2.0;
        (sets, objective)
    };
    let mut coefficients = DVector::from_column_slice(start);
    let (mut sets, mut objective) = evaluate(&coefficients);
    let mut first_scale: Option<DVector<f64>> = None;
    for _ in 0..MAX_ITERATIONS {
        let information = sets.information(x, x, |_| 1.0) + DMatrix::from_diagonal(&precision);
        let score = sets.score(x, |_| 1.0) - precision.component_mul(&(&coefficients - &mean));
        let is_first = first_scale.is_none();
        // A column's spread within the risk sets, by which its coefficient is judged large or small.
        let scale = first_scale
            .get_or_insert_with(|| (information.diagonal() / sets.events.len().max(1) as f64).map(f64::sqrt));
        let largest = |values: &DVector<f64>| values.component_mul(scale).abs().argmax();
        let sound = |factor: &nalgebra::Cholesky<f64, nalgebra::Dyn>| {
            factor
                .l_dirty()
                .diagonal()
                .iter()
                .zip(&information.diagonal())
                .all(|(pivot, own)| pivot * pivot > MIN_OWN_VARIANCE * own)
        };
        let Some(factor) = information.clone().cholesky().filter(sound) else {
            return Err(if is_first { Failure::Collinear } else { Failure::Separation(largest(&coefficients).0) });
        };
        let mut step = factor.solve(&score);
        // With a prior there is no separation to wait for, so the fit can stop sooner.
        if prior.is_some() && step.dot(&score) < 1.0 && step.amax() < LAST_STEP_WITH_PRIOR {
            return Ok(Fit {
                coefficients: coefficients + step,
                covariance: factor.inverse(),
                log_likelihood: objective,
            });
        }
        if step.dot(&score) < CONVERGED_GAIN {
            // Under separation the gain dies away while the steps do not.
            return match (!step.is_empty()).then(|| largest(&step)) {
                Some((column, moved)) if moved > SEPARATION_STEP => Err(Failure::Separation(column)),
                _ => Ok(Fit {
                    coefficients: coefficients + step,
                    covariance: factor.inverse(),
                    log_likelihood: objective,
                }),
            };
        }
        for halvings in 1.. {
            let (next_sets, next) = evaluate(&(&coefficients + &step));
            if next.is_finite() && next >= objective - 1e-10 * objective.abs() {
                coefficients += step;
                (sets, objective) = (next_sets, next);
                break;
            }
            if halvings == MAX_STEP_HALVINGS {
                return Err(Failure::NoConvergence);
            }
            step /= 2.0;
        }
    }
    Err(Failure::NoConvergence)
}

/// The fit of one covariate alone.
pub fn slope(outcomes: &[Outcome], values: &[f64]) -> Option<Estimate> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let x = DMatrix::from_iterator(values.len(), 1, values.iter().map(|value| value - mean));
    let varies = values.iter().any(|&value| value != values[0]);
    varies.then(|| fit(outcomes, &x, &[1.0], None).ok()).flatten().map(|fit| fit.estimates(outcomes, &x)[0])
}

/// How many times as much the number of events varies, given these log risks, as it would without weights and clusters.
pub fn design_effect(outcomes: &[Outcome], log_risks: &[f64]) -> f64 {
    if StudyDesign::of(outcomes).has_true_likelihood() {
        return 1.0;
    }
    let residuals = Statistic { value: 0.0, influence: RiskSets::new(outcomes, log_risks).residuals(|_| 1.0) };
    (residuals.estimate(outcomes).error.powi(2) / outcomes.iter().map(Outcome::event_weight).sum::<f64>().max(1.0))
        .max(1.0)
}
