//! The partial likelihood and its derivatives, at given linear predictors.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::survival::{Outcome, TiedRows, risk_set_sweep};

const BLOCK_ROWS: usize = 512;

/// The risk sets at given linear predictors. Events are numbered in row order.
pub struct RiskSets<'a> {
    outcomes: &'a [Outcome],
    risks: Vec<f64>,
    pub(super) events: Vec<EventTerm>,
    /// What was taken off the linear predictors to keep the risks finite.
    top: f64,
    pub log_likelihood: f64,
}

/// One event's term of the likelihood. By Efron's method, tied events leave the risk set a share at a time.
#[derive(Clone, Copy)]
pub(super) struct EventTerm {
    /// One over the total risk of the event's risk set.
    inverse: f64,
    /// The share of the tied events that has already left the set.
    share: f64,
}

impl<'a> RiskSets<'a> {
    pub fn new(outcomes: &'a [Outcome], linear: &[f64]) -> Self {
        let top = linear.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let risks: Vec<f64> = linear.iter().map(|value| libm::exp(value - top)).collect();
        let (mut events, mut log_likelihood, mut total) = (Vec::new(), 0.0, 0.0);
        for TiedRows { censored, events: tied, .. } in risk_set_sweep(outcomes) {
            let tied_risk: f64 = risks[tied.clone()].iter().sum();
            total += risks[censored].iter().sum::<f64>() + tied_risk;
            for (gone, row) in tied.clone().enumerate() {
                let share = gone as f64 / tied.len() as f64;
                let remaining = total - share * tied_risk;
                log_likelihood += linear[row] - top - libm::log(remaining);
                events.push(EventTerm { inverse: 1.0 / remaining, share });
            }
        }
        Self { outcomes, risks, events, top, log_likelihood }
    }

    /// The cumulative hazard of a linear predictor of 0, at each step of the life table.
    pub fn baseline(&self) -> Vec<f64> {
        let (mut events, mut hazard) = (self.events.iter().rev(), 0.0);
        let step = |TiedRows { events: tied, .. }| {
            hazard += events.by_ref().take(tied.len()).map(|event| event.inverse).sum::<f64>();
            (!tied.is_empty()).then(|| hazard * libm::exp(-self.top))
        };
        [0.0].into_iter().chain(risk_set_sweep(self.outcomes).rev().filter_map(step)).collect()
    }

    /// Each row's expected events, every event counted with its `weight`.
    pub fn expected(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut expected = self.risks.clone();
        let (mut event, mut hazard) = (self.events.len(), 0.0);
        for TiedRows { censored, events: tied, .. } in risk_set_sweep(self.outcomes).rev() {
            let mut spared = 0.0;
            for _ in tied.clone() {
                event -= 1;
                let EventTerm { inverse, share } = self.events[event];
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
        let groups: Vec<_> =
            risk_set_sweep(self.outcomes).map(|tied| tied.events).filter(|tied| !tied.is_empty()).collect();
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
                    events.by_ref().take(tied.len()).map(|event| (total - event.share * tied_sum) * event.inverse),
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
    // Wide products are split into at most eight parts, each multiplied in blocks of rows that fit the cache.
    let starts: Vec<usize> = (0..a.nrows()).step_by(a.nrows().div_ceil(8).max(BLOCK_ROWS)).chain([a.nrows()]).collect();
    let part = |bounds: &[usize]| {
        let mut sum = DMatrix::zeros(a.ncols(), b.ncols());
        for start in (bounds[0]..bounds[1]).step_by(BLOCK_ROWS) {
            let rows = (bounds[1] - start).min(BLOCK_ROWS);
            let mut scaled = a.rows(start, rows).transpose();
            scaled.column_iter_mut().zip(&weights[start..]).for_each(|(mut row, &weight)| row *= weight);
            sum.gemm(1.0, &scaled, &b.rows(start, rows), 1.0);
        }
        sum
    };
    let parts: Vec<DMatrix<f64>> = starts.par_windows(2).map(part).collect();
    parts.into_iter().fold(DMatrix::zeros(a.ncols(), b.ncols()), |sum, part| sum + part)
}
