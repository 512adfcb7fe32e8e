//! A model's predictions for the rows of a cohort.

use rayon::prelude::*;

use super::{Censoring, Incidence, Outcome, Statistic, concordance, count_events, total_weight, twin_groups};

/// Under this many events, no figure is given. A time needs as many patients still followed.
pub const MIN_EVENTS: usize = 5;
/// Curves are held in single precision, in which a smaller chance is rounding error.
const MIN_EVENT_FREE: f64 = 1e-30;

/// Predictions for some rows of a cohort, in the cohort's order.
#[derive(Debug, Clone, Default)]
pub struct Scores {
    /// The rows that were scored, as positions in the cohort.
    pub rows: Vec<u32>,
    pub outcomes: Vec<Outcome>,
    /// The logarithm of the relative risk.
    pub log_risks: Vec<f64>,
    /// Rising, from the start of follow-up.
    pub times: Vec<f64>,
    /// Row after row, at each of the times: the chance of not having had the event, whatever else has happened.
    pub survival: Vec<f32>,
    /// Likewise, the risk of the competing event. It is empty for a model without one.
    pub competing_risk: Vec<f32>,
    /// For scores from resampling, a number that rows share if they have the same values. It is empty if there are no such
    /// *twins*, or if one model scored every row.
    ///
    /// A model gives twins one risk. Resampling does not: what leaves out a row with an event has one event fewer, and so
    /// scores it lower. Ranking twins by that would put them in exactly the wrong order, so figures count them as tied.
    pub twins: Vec<u32>,
}

/// The Brier score at one time, beside that of giving everyone the sample's own observed risk.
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

    pub fn risks_at(&self, time: f64) -> Vec<f64> {
        self.survival_at(time).map(|survival| 1.0 - survival).collect()
    }

    /// The same at only some of the times.
    pub fn at_times(&self, times: &[f64]) -> Self {
        let columns: Vec<usize> =
            times.iter().map(|&time| self.times.partition_point(|&earlier| earlier < time)).collect();
        let narrowed =
            |all: &[f32]| all.chunks(self.times.len()).flat_map(|curve| columns.iter().map(|&at| curve[at])).collect();
        Self {
            times: times.to_vec(),
            survival: narrowed(&self.survival),
            competing_risk: narrowed(&self.competing_risk),
            ..self.clone()
        }
    }

    pub fn curve(&self, position: usize) -> &[f32] {
        &self.survival[position * self.times.len()..][..self.times.len()]
    }

    pub fn competing_curve(&self, position: usize) -> &[f32] {
        self.competing_risk.get(position * self.times.len()..(position + 1) * self.times.len()).unwrap_or_default()
    }

    /// The risk by one of the times that the predictions lead one to expect in these rows. It is their mean.
    ///
    /// A row that enters late is a survivor, so the mean from the start would not match what is observed. There the
    /// predictions are followed through the same risk sets as the observed curve is.
    pub fn expected_risk(&self, time: f64) -> Statistic {
        let mean = Statistic::mean(&self.outcomes, self.survival_at(time).map(|survival| 1.0 - survival));
        if !self.outcomes.iter().any(Outcome::is_delayed) {
            return mean;
        }
        let count = self.times.partition_point(|&earlier| earlier <= time);
        Statistic { value: self.risks_in_risk_sets().take(count).last().unwrap_or(0.0), ..mean }
    }

    /// The same at each of the times, without errors.
    pub fn expected_risks(&self) -> Vec<f64> {
        match self.outcomes.iter().any(Outcome::is_delayed) {
            true => self.risks_in_risk_sets().take(self.times.len()).collect(),
            false => self.times.iter().map(|&time| self.expected_risk(time).value).collect(),
        }
    }

    fn risks_in_risk_sets(&self) -> impl Iterator<Item = f64> {
        let (mut risk, mut event_free) = (0.0, 1.0);
        std::iter::once(0.0).chain((1..self.times.len()).map(move |end| {
            let [event, competing] = self.mean_hazards(end);
            let fall = -event_free * libm::expm1(-event - competing);
            risk += fall * event / (event + competing).max(f64::MIN_POSITIVE);
            event_free -= fall;
            risk
        }))
    }

    /// The predicted hazards of the two events over the interval up to time number `end`, averaged over the time at risk.
    fn mean_hazards(&self, end: usize) -> [f64; 2] {
        let (from, to, mut sums, mut exposure) = (self.times[end - 1], self.times[end], [0.0; 2], 0.0);
        let (mut first_entry, mut last_exit) = (to, from);
        for (at, outcome) in self.outcomes.iter().enumerate() {
            let (entry, exit) = (outcome.entry.max(from), outcome.time.min(to));
            let competing = |time: usize| self.competing_curve(at).get(time).map_or(0.0, |&risk| f64::from(risk));
            let event_free = |time: usize| (f64::from(self.curve(at)[time]) - competing(time)).max(MIN_EVENT_FREE);
            if exit > entry {
                let hazard = libm::log(event_free(end - 1) / event_free(end));
                let fall = (event_free(end - 1) - event_free(end)).max(MIN_EVENT_FREE);
                let competing_share = ((competing(end) - competing(end - 1)) / fall).clamp(0.0, 1.0);
                let weight = outcome.weight * (exit - entry);
                sums =
                    [sums[0] + weight * hazard * (1.0 - competing_share), sums[1] + weight * hazard * competing_share];
                (exposure, first_entry, last_exit) = (exposure + weight, first_entry.min(entry), last_exit.max(exit));
            }
        }
        // No event can be observed while nobody is at risk.
        let observed_share = (last_exit - first_entry).max(0.0) / (to - from);
        sums.map(|sum| observed_share * sum / exposure.max(f64::MIN_POSITIVE))
    }

    /// The scores at the positions for which `keep` holds.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        self.pick((0..self.rows.len()).filter(|&at| keep(at)))
    }

    /// The scores at some positions.
    pub fn pick(&self, positions: impl Iterator<Item = usize>) -> Self {
        Self::gather(&self.times, positions.map(|at| (self, at)))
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
            scores.competing_risk.extend(from.competing_curve(at));
            scores.twins.extend(from.twins.get(at));
        }
        scores
    }

    /// The 1st to 99th percentiles of the relative risk.
    pub fn risk_percentiles(&self) -> Vec<f64> {
        let mut rows: Vec<(f64, f64)> =
            self.log_risks.iter().zip(&self.outcomes).map(|(&risk, row)| (risk, row.weight)).collect();
        rows.par_sort_by(|a, b| a.0.total_cmp(&b.0));
        let (total, mut at, mut below) = (total_weight(&self.outcomes), 0, 0.0);
        let percentile = |percent: u8| {
            while at + 1 < rows.len() && 100.0 * (below + rows[at].1) <= total * f64::from(percent) {
                (below, at) = (below + rows[at].1, at + 1);
            }
            libm::exp(rows[at].0)
        };
        (1..100).map(percentile).collect()
    }

    /// Harrell's concordance of the relative risk.
    pub fn harrell(&self) -> Option<Statistic> {
        concordance::weighted(&self.outcomes, &self.log_risks, &self.twins, &|_| 1.0)
    }

    /// Uno's concordance: pairs are weighted for censoring, and only events up to `end` count.
    pub fn uno(&self, censoring: &Censoring<'_>, end: f64) -> Option<Statistic> {
        let weight = |time| if time <= end { censoring.event_weight(time).powi(2) } else { 0.0 };
        concordance::weighted(&self.outcomes, &self.log_risks, &self.twins, &weight)
    }

    /// The chance that a patient with the event by `time` was given a higher risk than one without.
    pub fn auc(&self, censoring: &Censoring<'_>, time: f64) -> Option<Statistic> {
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
        self.outcomes.iter().filter(|outcome| outcome.is_followed_beyond(time)).nth(MIN_EVENTS - 1).is_some()
    }

    pub fn has_enough_events(&self) -> bool {
        count_events(&self.outcomes) >= MIN_EVENTS
    }

    /// The mean height of the Brier curve.
    pub fn crps(&self, censoring: &Censoring<'_>) -> Option<Statistic> {
        let times: Vec<f64> = self.times.iter().copied().filter(|&time| self.supports(time)).collect();
        let add = |sum: Statistic, (&time, weight): (&f64, f64)| {
            let brier = censoring.brier(time, self.survival_at(time));
            sum.combined(&brier, sum.value + weight * brier.value, [1.0, weight])
        };
        let zero = Statistic { value: 0.0, influence: vec![0.0; self.rows.len()] };
        Some(times.iter().zip(trapezoid_weights(&times)?).fold(zero, add))
    }

    /// The Brier score at each supported time.
    pub fn brier_curve(&self, censoring: &Censoring<'_>) -> Vec<BrierPoint> {
        let observed = Incidence::of(&self.outcomes);
        let point = |&time: &f64| BrierPoint {
            time,
            brier: censoring.errors(time, self.survival_at(time)).sum(),
            brier_no_covariates: observed.risk(time) * observed.without_event(time),
        };
        self.times.par_iter().filter(|&&time| self.supports(time)).map(point).collect()
    }
}

/// The trapezoid rule's weights for the mean of a curve that is known at these rising times. `None` without two of them.
pub fn trapezoid_weights(times: &[f64]) -> Option<Vec<f64>> {
    let &[start, .., end] = times else { return None };
    let weight = |at: usize| (times.get(at + 1).unwrap_or(&end) - times[at.saturating_sub(1)]) / (2.0 * (end - start));
    Some((0..times.len()).map(weight).collect())
}
