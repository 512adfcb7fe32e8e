//! Kaplan-Meier and Nelson-Aalen estimates.

use serde::{Deserialize, Serialize};

use super::Outcome;

/// The events and the number at risk at each distinct event time, in rising order of time.
///
/// A *step* is a count of event times: step 0 is before the first event, and step k lasts from the k-th event time
/// up to the next. Curves are indexed by step, so they have one more value than there are times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LifeTable {
    pub times: Vec<f64>,
    pub events: Vec<u32>,
    pub at_risk: Vec<u32>,
}

impl LifeTable {
    /// A patient censored at an event time is still at risk of that event.
    pub fn new(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, |events, _, at_risk| (events, at_risk))
    }

    /// The table of censoring, for censoring weights and follow-up. At a tied time, the events have left first.
    pub fn of_censoring(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, |events, censored, at_risk| (censored, at_risk - events))
    }

    fn tabulate(outcomes: &[Outcome], counted: impl Fn(u32, u32, u32) -> (u32, u32)) -> Self {
        let mut sorted = outcomes.to_vec();
        sorted.sort_unstable_by(|a, b| a.time.total_cmp(&b.time));
        let mut table = Self::default();
        let mut remaining = sorted.len() as u32;
        for tied in sorted.chunk_by(|a, b| a.time == b.time) {
            let events = super::count_events(tied) as u32;
            let (count, at_risk) = counted(events, tied.len() as u32 - events, remaining);
            if count > 0 {
                table.times.push(tied[0].time);
                table.events.push(count);
                table.at_risk.push(at_risk);
            }
            remaining -= tied.len() as u32;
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
