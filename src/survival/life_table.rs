//! Kaplan-Meier and Nelson-Aalen estimates.

use super::{Outcome, TiedRows, cohort_order, risk_set_sweep};

/// The events and the number at risk at each distinct event time, in rising order of time.
///
/// A *step* is a count of event times: step 0 is before the first event, and step k lasts from the k-th event time
/// up to the next. Curves are indexed by step, so they have one more value than there are times.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LifeTable {
    pub times: Vec<f64>,
    pub events: Vec<u32>,
    pub at_risk: Vec<u32>,
}

/// One line of a life table.
struct Counted {
    leaving: usize,
    at_risk: usize,
}

impl LifeTable {
    /// A patient censored at an event time is still at risk of that event.
    pub fn new(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, |tied| Counted { leaving: tied.events.len(), at_risk: tied.events.end })
    }

    /// The table of censoring, for censoring weights and follow-up. At a tied time, the events have left first.
    pub fn of_censoring(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, |tied| Counted { leaving: tied.censored.len(), at_risk: tied.censored.end })
    }

    fn tabulate(outcomes: &[Outcome], count: impl Fn(&TiedRows) -> Counted) -> Self {
        let mut sorted = outcomes.to_vec();
        sorted.sort_unstable_by(cohort_order);
        let mut table = Self::default();
        for tied in risk_set_sweep(&sorted).rev() {
            let Counted { leaving, at_risk } = count(&tied);
            if leaving > 0 {
                table.times.push(tied.time);
                table.events.push(leaving as u32);
                table.at_risk.push(at_risk as u32);
            }
        }
        table
    }

    /// The step at `time`, events at exactly that time included.
    pub fn step(&self, time: f64) -> usize {
        self.times.partition_point(|&event_time| event_time <= time)
    }

    /// The step just before `time`.
    pub fn step_before(&self, time: f64) -> usize {
        self.times.partition_point(|&event_time| event_time < time)
    }

    fn accumulate(&self, start: f64, next: impl Fn(f64, f64, f64) -> f64) -> Vec<f64> {
        let mut curve = vec![start];
        for (step, (&events, &at_risk)) in self.events.iter().zip(&self.at_risk).enumerate() {
            curve.push(next(curve[step], f64::from(events), f64::from(at_risk)));
        }
        curve
    }

    pub fn kaplan_meier(&self) -> Vec<f64> {
        self.accumulate(1.0, |survival, events, at_risk| survival * (1.0 - events / at_risk))
    }

    pub fn nelson_aalen(&self) -> Vec<f64> {
        self.accumulate(0.0, |hazard, events, at_risk| hazard + events / at_risk)
    }

    /// Greenwood's variance of the logarithm of the Kaplan-Meier curve.
    pub fn greenwood(&self) -> Vec<f64> {
        self.accumulate(0.0, |variance, events, at_risk| variance + events / (at_risk * (at_risk - events)))
    }

    /// The first time at which the Kaplan-Meier curve is at or under one half.
    pub fn median(&self) -> Option<f64> {
        self.kaplan_meier().iter().position(|&survival| survival <= 0.5).map(|step| self.times[step - 1])
    }
}
