//! The partial likelihood and its derivatives, at given linear predictors.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::survival::{Outcome, TiedRows, count_events, risk_set_sweep, total_weight};

const BLOCK_ROWS: usize = 512;

/// The risk sets at given linear predictors. Events are numbered in row order.
pub struct RiskSets<'a> {
    outcomes: &'a [Outcome],
    /// By row, its weight times its relative risk.
    risks: Vec<f64>,
    /// Each row with delayed entry, and the first event at whose time it had not yet entered.
    late: Vec<(usize, usize)>,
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
    /// The mean sampling weight of the tied events.
    weight: f64,
}

impl<'a> RiskSets<'a> {
    pub fn new(outcomes: &'a [Outcome], linear: &[f64]) -> Self {
        let top = linear.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let risks = linear.iter().zip(outcomes).map(|(value, row)| row.weight * libm::exp(value - top)).collect();
        let mut sets =
            Self { outcomes, risks, late: late_rows(outcomes), events: Vec::new(), top, log_likelihood: 0.0 };
        let (not_entered, mut total) = (sets.sum_not_entered(|_| 1.0), 0.0);
        for TiedRows { censored, events: tied, .. } in risk_set_sweep(outcomes) {
            let tied_risk: f64 = sets.risks[tied.clone()].iter().sum();
            total += sets.risks[censored].iter().sum::<f64>() + tied_risk;
            let at_risk = (total - not_entered.get(sets.events.len()).unwrap_or(&0.0)).max(tied_risk);
            let weight = total_weight(&outcomes[tied.clone()]) / tied.len() as f64;
            for (gone, row) in tied.clone().enumerate() {
                let share = gone as f64 / tied.len() as f64;
                let remaining = at_risk - share * tied_risk;
                sets.log_likelihood += outcomes[row].weight * (linear[row] - top) - weight * libm::log(remaining);
                sets.events.push(EventTerm { inverse: 1.0 / remaining, share, weight });
            }
        }
        sets
    }

    /// By event, the sum of risk times `value` over the rows that had not yet entered. It is empty if none is late.
    fn sum_not_entered(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; if self.late.is_empty() { 0 } else { count_events(self.outcomes) + 1 }];
        self.late.iter().for_each(|&(row, event)| sums[event] += self.risks[row] * value(row));
        (1..sums.len()).for_each(|event| sums[event] += sums[event - 1]);
        sums
    }

    /// The cumulative hazard of a linear predictor of 0, at each step of the life table.
    pub fn baseline(&self) -> Vec<f64> {
        let (mut events, mut hazard) = (self.events.iter().rev(), 0.0);
        let step = |TiedRows { events: tied, .. }| {
            hazard += events.by_ref().take(tied.len()).map(|event| event.weight * event.inverse).sum::<f64>();
            (!tied.is_empty()).then(|| hazard * libm::exp(-self.top))
        };
        [0.0].into_iter().chain(risk_set_sweep(self.outcomes).rev().filter_map(step)).collect()
    }

    /// Each row's expected events, every event counted with its `factor`.
    pub fn expected(&self, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut expected = self.risks.clone();
        // By event, the hazard up to and including it.
        let (mut event, mut hazards) = (self.events.len(), vec![0.0; self.events.len() + 1]);
        for TiedRows { censored, events: tied, .. } in risk_set_sweep(self.outcomes).rev() {
            let mut spared = 0.0;
            for _ in tied.clone() {
                event -= 1;
                let EventTerm { inverse, share, weight } = self.events[event];
                let jump = factor(event) * weight * inverse;
                (hazards[event], spared) = (hazards[event + 1] + jump, spared + jump * share);
            }
            expected[censored].iter_mut().for_each(|row| *row *= hazards[event]);
            expected[tied].iter_mut().for_each(|row| *row *= hazards[event] - spared);
        }
        self.late.iter().for_each(|&(row, event)| expected[row] -= self.risks[row] * hazards[event]);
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
            let (not_entered, mut first_event, mut total, mut next) =
                (self.sum_not_entered(|row| column[row]), 0, 0.0, 0);
            for tied in &groups {
                let tied_sum = sum(tied.clone());
                total += sum(next..tied.start) + tied_sum;
                let at_risk = total - not_entered.get(first_event).unwrap_or(&0.0);
                let events = &self.events[first_event..][..tied.len()];
                means.extend(events.iter().map(|event| (at_risk - event.share * tied_sum) * event.inverse));
                (next, first_event) = (tied.end, first_event + tied.len());
            }
        }
        DMatrix::from_vec(self.events.len(), x.ncols(), means)
    }

    /// Each row is in a bin, numbered from 0 to `count`. For each bin but the last, this sums over the events the squared share of
    /// the risk set's risk that is in that bin or a lower one.
    pub fn squared_shares(&self, bins: &[u16], count: usize) -> Vec<f64> {
        let mut late = self.late.clone();
        late.sort_unstable_by_key(|&(row, event)| (event, row));
        let (mut late, mut events) = (late.into_iter().peekable(), 0);
        let (mut at_risk, mut tied_risk, mut sums) = (vec![0.0; count + 1], vec![0.0; count + 1], vec![0.0; count]);
        for TiedRows { censored, events: tied, .. } in risk_set_sweep(self.outcomes) {
            censored.chain(tied.clone()).for_each(|row| at_risk[usize::from(bins[row])] += self.risks[row]);
            if tied.is_empty() {
                continue;
            }
            while let Some((row, _)) = late.next_if(|&(_, first_missed)| first_missed <= events) {
                at_risk[usize::from(bins[row])] -= self.risks[row];
            }
            tied.clone().for_each(|row| tied_risk[usize::from(bins[row])] += self.risks[row]);
            // Each tied event adds its weight times the square of (all - share × tied) × inverse. These sum the square's three parts.
            let [of_all, of_both, of_tied] = [0, 1, 2].map(|power| {
                self.events[events..][..tied.len()]
                    .iter()
                    .map(|own| own.weight * own.inverse.powi(2) * own.share.powi(power))
                    .sum::<f64>()
            });
            let (mut all, mut leaving) = (0.0, 0.0);
            for ((sum, own), tied) in sums.iter_mut().zip(&at_risk).zip(&mut tied_risk) {
                (all, leaving) = (all + own, leaving + std::mem::take(tied));
                *sum += of_all * all * all - 2.0 * of_both * all * leaving + of_tied * leaving * leaving;
            }
            events += tied.len();
        }
        sums
    }

    /// Each row's part in the score of one column.
    pub fn score_residuals(&self, column: &[f64]) -> Vec<f64> {
        let means = self.means(&DMatrix::from_column_slice(column.len(), 1, column));
        let parts = self.residuals(|_| 1.0).into_iter().zip(column).zip(self.expected(|event| means[event]));
        let mut residuals: Vec<f64> = parts.map(|((residual, x), expected)| x * residual + expected).collect();
        let mut means = means.iter();
        for TiedRows { events: tied, .. } in risk_set_sweep(self.outcomes) {
            let mean = means.by_ref().take(tied.len()).sum::<f64>() / tied.len() as f64;
            tied.for_each(|row| residuals[row] -= self.outcomes[row].weight * mean);
        }
        residuals
    }

    /// The score of each column, every event counted with its `factor`.
    pub fn score(&self, x: &DMatrix<f64>, factor: impl Fn(usize) -> f64) -> DVector<f64> {
        x.tr_mul(&DVector::from_vec(self.residuals(factor)))
    }

    /// Each row's observed less expected events.
    pub fn residuals(&self, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut factors = (0..).map(&factor);
        let observed = |row: &Outcome| if row.is_event() { row.weight * factors.next().unwrap_or(0.0) } else { 0.0 };
        self.outcomes
            .iter()
            .map(observed)
            .zip(self.expected(&factor))
            .map(|(observed, expected)| observed - expected)
            .collect()
    }

    /// The covariance of the columns of `a` with those of `b` within each risk set, summed with each event's `factor`.
    pub fn information(&self, a: &DMatrix<f64>, b: &DMatrix<f64>, factor: impl Fn(usize) -> f64) -> DMatrix<f64> {
        let means = self.means(a);
        let other_means = if std::ptr::eq(a, b) { means.clone() } else { self.means(b) };
        let weights: Vec<f64> = self.events.iter().enumerate().map(|(at, event)| factor(at) * event.weight).collect();
        weighted_product(a, &self.expected(factor), b) - weighted_product(&means, &weights, &other_means)
    }
}

fn late_rows(outcomes: &[Outcome]) -> Vec<(usize, usize)> {
    let mut event_times = None;
    let first_missed = |(row, outcome): (usize, &Outcome)| {
        let times: &mut Vec<f64> = event_times
            .get_or_insert_with(|| outcomes.iter().filter(|row| row.is_event()).map(|row| row.time).collect());
        (row, times.partition_point(|&time| time > outcome.entry))
    };
    outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_delayed()).map(first_missed).collect()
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
