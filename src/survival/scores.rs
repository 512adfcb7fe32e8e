//! A model's predictions for the rows of a cohort.

use rayon::prelude::*;

use super::concordance::{self, Concordance};
use super::{Censoring, LifeTable, Outcome, count_events, twin_groups};

/// Under this many events, no figure is given. A time needs as many patients still followed.
pub const MIN_EVENTS: usize = 5;

/// Predictions for some rows of a cohort, in the cohort's order.
#[derive(Debug, Clone, Default)]
pub struct Scores {
    /// The rows that were scored, as positions in the cohort.
    pub rows: Vec<u32>,
    pub outcomes: Vec<Outcome>,
    /// The logarithm of the relative risk.
    pub log_risks: Vec<f64>,
    /// Rising, from 0.
    pub times: Vec<f64>,
    /// Row after row, at each of the times.
    pub survival: Vec<f32>,
    /// For scores from resampling, a number that rows share if they have the same values. It is empty if there are no such
    /// *twins*, or if one model scored every row.
    ///
    /// A model gives twins one risk. Resampling does not: what leaves out a row with an event has one event fewer, and so
    /// scores it lower. Ranking twins by that would put them in exactly the wrong order, so figures count them as tied.
    pub twins: Vec<u32>,
}

/// The Brier score at one time, beside that of giving everyone the sample's own Kaplan-Meier curve.
#[derive(Debug, Clone, Copy)]
pub struct BrierPoint {
    pub time: f64,
    pub brier: f64,
    pub brier_no_covariates: f64,
}

impl Scores {
    /// Every row's survival at one of the times.
    pub fn survival_at(&self, time: f64) -> impl Iterator<Item = f64> + Clone {
        let column = self.times.partition_point(|&earlier| earlier < time);
        self.survival.iter().skip(column).step_by(self.times.len()).map(|&survival| f64::from(survival))
    }

    pub fn curve(&self, position: usize) -> &[f32] {
        &self.survival[position * self.times.len()..][..self.times.len()]
    }

    /// The scores at the positions for which `keep` holds.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self::gather(&self.times, (0..self.rows.len()).filter(|&at| keep(at)).map(|at| (self, at)))
    }

    /// The scores of disjoint parts of one cohort, at the same times.
    pub fn merge(parts: &[&Self]) -> Self {
        let mut all: Vec<_> = parts.iter().flat_map(|&part| (0..part.rows.len()).map(move |at| (part, at))).collect();
        all.sort_by_key(|&(part, at)| part.rows[at]);
        Self::gather(parts.first().map_or(&[], |part| &part.times), all.into_iter())
    }

    fn gather<'a>(times: &[f64], picks: impl Iterator<Item = (&'a Self, usize)>) -> Self {
        let mut scores = Self { times: times.to_vec(), ..Self::default() };
        for (from, at) in picks {
            scores.rows.push(from.rows[at]);
            scores.outcomes.push(from.outcomes[at]);
            scores.log_risks.push(from.log_risks[at]);
            scores.survival.extend(from.curve(at));
            scores.twins.extend(from.twins.get(at));
        }
        scores
    }

    /// The 1st to 99th percentiles of the relative risk.
    pub fn risk_percentiles(&self) -> Vec<f64> {
        let mut log_risks = self.log_risks.clone();
        log_risks.par_sort_unstable_by(f64::total_cmp);
        (1..100).map(|percent| libm::exp(log_risks[log_risks.len() * percent / 100])).collect()
    }

    /// Harrell's concordance of the relative risk.
    pub fn harrell(&self) -> Option<Concordance> {
        concordance::weighted(&self.outcomes, &self.log_risks, &self.twins, &|_| 1.0)
    }

    /// Uno's concordance: pairs are weighted for censoring, and only events up to `end` count.
    pub fn uno(&self, censoring: &Censoring<'_>, end: f64) -> Option<Concordance> {
        let weight = |time| if time <= end { censoring.event_weight(time).powi(2) } else { 0.0 };
        concordance::weighted(&self.outcomes, &self.log_risks, &self.twins, &weight)
    }

    /// The chance that a patient with the event by `time` had a lower predicted survival than one without.
    pub fn auc(&self, censoring: &Censoring<'_>, time: f64) -> Option<f64> {
        censoring.auc(time, self.survival_at(time), &self.twins)
    }

    /// The same scores, with each row given the mean of its twins', so that groups made by risk keep twins together.
    pub fn with_twins_pooled(&self) -> Self {
        let mut pooled = self.clone();
        for group in twin_groups(&self.twins) {
            let mean = |of: &dyn Fn(usize) -> f64| group.iter().map(|&at| of(at)).sum::<f64>() / group.len() as f64;
            let log_risk = mean(&|at| self.log_risks[at]);
            let curve: Vec<f32> =
                (0..self.times.len()).map(|time| mean(&|at| self.curve(at)[time].into()) as f32).collect();
            for &at in &group {
                pooled.log_risks[at] = log_risk;
                pooled.survival[at * curve.len()..][..curve.len()].copy_from_slice(&curve);
            }
        }
        pooled
    }

    /// Whether enough patients are followed beyond a time to judge predictions there.
    pub fn supports(&self, time: f64) -> bool {
        self.outcomes.get(MIN_EVENTS - 1).is_some_and(|outcome| outcome.time > time)
    }

    pub fn has_enough_events(&self) -> bool {
        count_events(&self.outcomes) >= MIN_EVENTS
    }

    /// Each row's part in the CRPS, which is their mean.
    pub fn crps_by_row(&self, censoring: &Censoring<'_>) -> Option<Vec<f64>> {
        let times: Vec<f64> = self.times.iter().copied().filter(|&time| self.supports(time)).collect();
        let mut parts = vec![0.0; self.rows.len()];
        for (&time, weight) in times.iter().zip(trapezoid_weights(&times)?) {
            parts
                .iter_mut()
                .zip(censoring.errors(time, self.survival_at(time)))
                .for_each(|(part, error)| *part += weight * error);
        }
        Some(parts)
    }

    /// The Brier score at each supported time.
    pub fn brier_curve(&self, censoring: &Censoring<'_>) -> Vec<BrierPoint> {
        let table = LifeTable::new(&self.outcomes);
        let kaplan_meier = table.kaplan_meier();
        let point = |&time: &f64| {
            let everyone = std::iter::repeat(kaplan_meier[table.step(time)]);
            let brier = censoring.brier(time, self.survival_at(time));
            BrierPoint { time, brier, brier_no_covariates: censoring.brier(time, everyone) }
        };
        self.times.par_iter().filter(|&&time| self.supports(time)).map(point).collect()
    }
}

/// The trapezoid rule's weights for the mean of a curve that is known at these rising times. `None` if the last is 0.
pub fn trapezoid_weights(times: &[f64]) -> Option<Vec<f64>> {
    let end = *times.last().filter(|&&end| end > 0.0)?;
    Some(
        (0..times.len())
            .map(|at| (times.get(at + 1).unwrap_or(&end) - times[at.saturating_sub(1)]) / (2.0 * end))
            .collect(),
    )
}
