//! Cox's partial likelihood, with Efron's handling of ties.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::{Estimate, LifeTable, Outcome, chi_squared_tail, ties};

const MAX_ITERATIONS: usize = 40;

/// The risk sets at given linear predictors. Events are numbered in row order.
pub struct RiskSets<'a> {
    outcomes: &'a [Outcome],
    risks: Vec<f64>,
    /// By event: one over its risk set's total, and the share of its tied events that has left the set.
    events: Vec<(f64, f64)>,
    /// What was taken off the linear predictors to keep the risks finite.
    top: f64,
    pub log_likelihood: f64,
}

impl<'a> RiskSets<'a> {
    pub fn new(outcomes: &'a [Outcome], linear: &[f64]) -> Self {
        let top = linear.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let risks: Vec<f64> = linear.iter().map(|value| libm::exp(value - top)).collect();
        let (mut events, mut log_likelihood, mut total) = (Vec::new(), 0.0, 0.0);
        for [censored, tied] in ties(outcomes) {
            let tied_risk: f64 = risks[tied.clone()].iter().sum();
            total += risks[censored].iter().sum::<f64>() + tied_risk;
            for (gone, row) in tied.clone().enumerate() {
                let share = gone as f64 / tied.len() as f64;
                let remaining = total - share * tied_risk;
                log_likelihood += linear[row] - top - libm::log(remaining);
                events.push((1.0 / remaining, share));
            }
        }
        Self { outcomes, risks, events, top, log_likelihood }
    }

    /// The cumulative hazard of a linear predictor of 0, at each step of the life table.
    pub fn baseline(&self) -> Vec<f64> {
        let (mut events, mut hazard) = (self.events.iter().rev(), 0.0);
        let step = |[_, tied]: [std::ops::Range<usize>; 2]| {
            hazard += events.by_ref().take(tied.len()).map(|(inverse, _)| inverse).sum::<f64>();
            (!tied.is_empty()).then(|| hazard * libm::exp(-self.top))
        };
        [0.0].into_iter().chain(ties(self.outcomes).rev().filter_map(step)).collect()
    }

    /// Each row's expected events, every event counted with its `weight`.
    pub fn expected(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut expected = self.risks.clone();
        let (mut event, mut hazard) = (self.events.len(), 0.0);
        for [censored, tied] in ties(self.outcomes).rev() {
            let mut spared = 0.0;
            for _ in tied.clone() {
                event -= 1;
                let (inverse, share) = self.events[event];
                hazard += weight(event) * inverse;
                spared += weight(event) * inverse * share;
            }
            expected[censored].iter_mut().for_each(|row| *row *= hazard);
            expected[tied].iter_mut().for_each(|row| *row *= hazard - spared);
        }
        expected
    }

    /// For each event, the risk-weighted mean of each column over its risk set.
    pub fn means(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        let groups: Vec<_> = ties(self.outcomes).map(|[_, tied]| tied).filter(|tied| !tied.is_empty()).collect();
        let mut means = Vec::with_capacity(self.events.len() * x.ncols());
        for column in x.as_slice().chunks(x.nrows().max(1)) {
            let sum = |rows: std::ops::Range<usize>| {
                column[rows.clone()].iter().zip(&self.risks[rows]).map(|(x, risk)| x * risk).sum::<f64>()
            };
            let (mut events, mut total, mut next) = (self.events.iter(), 0.0, 0);
            for tied in &groups {
                let tied_sum = sum(tied.clone());
                total += sum(next..tied.start) + tied_sum;
                next = tied.end;
                means.extend(
                    events.by_ref().take(tied.len()).map(|(inverse, share)| (total - share * tied_sum) * inverse),
                );
            }
        }
        DMatrix::from_vec(self.events.len(), x.ncols(), means)
    }

    /// The score of each column, every event counted with its `weight`.
    pub fn score(&self, x: &DMatrix<f64>, weight: impl Fn(usize) -> f64) -> DVector<f64> {
        x.tr_mul(&DVector::from_vec(self.residuals(weight)))
    }

    /// Each row's observed less expected events.
    pub fn residuals(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut events = (0..).map(&weight);
        let observed =
            self.outcomes.iter().map(|outcome| if outcome.event { events.next().unwrap_or(0.0) } else { 0.0 });
        observed.zip(self.expected(&weight)).map(|(observed, expected)| observed - expected).collect()
    }

    /// The covariance of the columns of `a` with those of `b` within each risk set, summed with each event's `weight`.
    pub fn information(&self, a: &DMatrix<f64>, b: &DMatrix<f64>, weight: impl Fn(usize) -> f64) -> DMatrix<f64> {
        let means = self.means(a);
        let other_means = if std::ptr::eq(a, b) { means.clone() } else { self.means(b) };
        let weights: Vec<f64> = (0..self.events.len()).map(&weight).collect();
        weighted_product(a, &self.expected(weight), b) - weighted_product(&means, &weights, &other_means)
    }
}

/// The transpose of `a`, times the weights, times `b`.
pub fn weighted_product(a: &DMatrix<f64>, weights: &[f64], b: &DMatrix<f64>) -> DMatrix<f64> {
    // Narrow products are summed in row order, because a calibration that is stored must not depend on the processor.
    if a.ncols().min(b.ncols()) <= 4 {
        let column = |of: &DMatrix<f64>, at: usize| at * of.nrows()..(at + 1) * of.nrows();
        return DMatrix::from_fn(a.ncols(), b.ncols(), |i, j| {
            let pairs = a.as_slice()[column(a, i)].iter().zip(&b.as_slice()[column(b, j)]);
            pairs.zip(weights).map(|((a, b), weight)| a * weight * b).sum()
        });
    }
    let starts: Vec<usize> = (0..a.nrows()).step_by(a.nrows().div_ceil(8).max(512)).chain([a.nrows()]).collect();
    let part = |bounds: &[usize]| {
        let mut sum = DMatrix::zeros(a.ncols(), b.ncols());
        for start in (bounds[0]..bounds[1]).step_by(512) {
            let rows = (bounds[1] - start).min(512);
            let mut scaled = a.rows(start, rows).transpose();
            scaled.column_iter_mut().zip(&weights[start..]).for_each(|(mut row, &weight)| row *= weight);
            sum.gemm(1.0, &scaled, &b.rows(start, rows), 1.0);
        }
        sum
    };
    let parts: Vec<DMatrix<f64>> = starts.par_windows(2).map(part).collect();
    parts.into_iter().fold(DMatrix::zeros(a.ncols(), b.ncols()), |sum, part| sum + part)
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
        Estimate { value: self.coefficients[column], error: self.covariance[(column, column)].sqrt() }
    }
}

/// Maximises the partial likelihood by Newton's method, from `start`.
///
/// A `prior` is normal, with a mean and a precision for each column.
pub fn fit(outcomes: &[Outcome], x: &DMatrix<f64>, start: &[f64], prior: Option<[&[f64]; 2]>) -> Result<Fit, Failure> {
    let [mean, precision] = [0, 1]
        .map(|part| prior.map_or_else(|| DVector::zeros(start.len()), |prior| DVector::from_column_slice(prior[part])));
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
                .all(|(pivot, own)| pivot * pivot > 1e-11 * own)
        };
        let Some(factor) = information.clone().cholesky().filter(sound) else {
            return Err(if is_first { Failure::Collinear } else { Failure::Separation(largest(&coefficients).0) });
        };
        let mut step = factor.solve(&score);
        // With a prior there is no separation to wait for, and the last step leaves an error of about its square.
        if prior.is_some() && step.dot(&score) < 1.0 && step.amax() < 0.05 {
            return Ok(Fit {
                coefficients: coefficients + step,
                covariance: factor.inverse(),
                log_likelihood: objective,
            });
        }
        if step.dot(&score) < 1e-13 {
            // Under separation the gain dies away while the steps do not.
            return match (!step.is_empty()).then(|| largest(&step)) {
                Some((column, moved)) if moved > 1e-3 => Err(Failure::Separation(column)),
                _ => Ok(Fit {
                    coefficients: coefficients + step,
                    covariance: factor.inverse(),
                    log_likelihood: objective,
                }),
            };
        }
        for _ in 0..30 {
            let (next_sets, next) = evaluate(&(&coefficients + &step));
            if next.is_finite() && next >= objective - 1e-10 * objective.abs() {
                coefficients += step;
                (sets, objective) = (next_sets, next);
                break;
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
    varies.then(|| fit(outcomes, &x, &[1.0], None).ok()).flatten().map(|fit| fit.estimate(0))
}

/// A chi-squared test.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Test {
    pub chi_squared: f64,
    pub degrees_of_freedom: usize,
    pub p_value: f64,
}

/// Grambsch and Therneau's score test of Schoenfeld residuals against time on the Kaplan-Meier scale, for each group
/// of columns. A small p-value says that the group's hazard ratio changes with time.
pub fn proportional_hazards(
    outcomes: &[Outcome],
    x: &DMatrix<f64>,
    coefficients: &DVector<f64>,
    groups: &[Vec<usize>],
) -> Vec<Option<Test>> {
    let table = LifeTable::new(outcomes);
    let survival = table.kaplan_meier();
    let times: Vec<f64> =
        outcomes.iter().filter(|o| o.event).map(|o| 1.0 - survival[table.step_before(o.time)]).collect();
    let mean = times.iter().sum::<f64>() / times.len() as f64;
    let time = |event: usize| times[event] - mean;
    let sets = RiskSets::new(outcomes, (x * coefficients).as_slice());
    let (score, mixed) = (sets.score(x, time), sets.information(x, x, time));
    let adjusted = sets
        .information(x, x, |_| 1.0)
        .cholesky()
        .map(|plain| sets.information(x, x, |event| time(event).powi(2)) - &mixed * plain.solve(&mixed));
    let test = |group: &Vec<usize>| {
        let score = score.select_rows(group);
        let variance = adjusted.as_ref()?.select_rows(group).select_columns(group).cholesky()?;
        let chi_squared = Some(score.dot(&variance.solve(&score))).filter(|value| value.is_finite())?;
        Some(Test { chi_squared, degrees_of_freedom: group.len(), p_value: chi_squared_tail(chi_squared, group.len()) })
    };
    groups.iter().map(test).collect()
}
