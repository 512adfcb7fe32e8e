//! Kaplan-Meier and Nelson-Aalen estimates.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::{LateEntrants, Outcome, Status, cohort_order, risk_set_sweep};

/// The events and the number at risk at each distinct event time, in rising order of time. Rows count by their weights.
///
/// A *step* is a count of event times: step 0 is before the first event, and step k lasts from the k-th event time
/// up to the next. Curves are indexed by step, so they have one more value than there are times.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LifeTable {
    pub times: Vec<f64>,
    pub events: Vec<f64>,
    pub at_risk: Vec<f64>,
}

impl LifeTable {
    /// A patient who is censored at an event time, or has a competing event then, is still at risk of that event.
    pub fn new(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, Status::Event..=Status::Event)
    }

    /// The table of the competing event. At a tied time, the rows with the event have left first.
    pub fn of_competing_event(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, Status::Competing..=Status::Competing)
    }

    /// The table of whichever event comes first.
    pub fn of_any_event(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, Status::Competing..=Status::Event)
    }

    /// The table of censoring, for the length of follow-up. At a tied time, the events have left first.
    pub fn of_censoring(outcomes: &[Outcome]) -> Self {
        Self::tabulate(outcomes, Status::Censored..=Status::Censored)
    }

    fn tabulate(outcomes: &[Outcome], counted: RangeInclusive<Status>) -> Self {
        let mut sorted = Cow::Borrowed(outcomes);
        if !sorted.is_sorted_by(|a, b| cohort_order(a, b).is_le()) {
            sorted.to_mut().sort_by(cohort_order);
        }
        let (mut table, mut late, mut followed) = (Self::default(), LateEntrants::of(&sorted), 0.0);
        for tied in risk_set_sweep(&sorted) {
            followed -= late.not_yet_entered(tied.time).map(|row| sorted[row].weight).sum::<f64>();
            let (mut leaving, mut at_risk) = (0.0, 0.0);
            for outcome in &sorted[tied.rows()] {
                followed += outcome.weight;
                if counted.contains(&outcome.status) {
                    (leaving, at_risk) = (leaving + outcome.weight, followed);
                }
            }
            if leaving > 0.0 {
                table.times.push(tied.time);
                table.events.push(leaving);
                // Taking late entrants out again leaves rounding error.
                table.at_risk.push(if at_risk < leaving * (1.0 + 1e-9) { leaving } else { at_risk });
            }
        }
        [&mut table.times, &mut table.events, &mut table.at_risk].into_iter().for_each(|column| column.reverse());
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

    /// For each of some rows in a cohort's order, the steps at its entry and at its exit.
    pub fn steps_of(&self, outcomes: &[Outcome]) -> Vec<[u32; 2]> {
        let mut exit = self.times.len();
        let steps = |outcome: &Outcome| {
            while exit > 0 && self.times[exit - 1] > outcome.time {
                exit -= 1;
            }
            [if outcome.is_delayed() { self.step(outcome.entry) } else { 0 }, exit].map(|step| step as u32)
        };
        outcomes.iter().map(steps).collect()
    }

    fn accumulate(&self, start: f64, next: impl Fn(f64, f64, f64) -> f64) -> Vec<f64> {
        let mut curve = vec![start];
        for (step, (&events, &at_risk)) in self.events.iter().zip(&self.at_risk).enumerate() {
            curve.push(next(curve[step], events, at_risk));
        }
        curve
    }

    pub fn kaplan_meier(&self) -> Vec<f64> {
        self.accumulate(1.0, |survival, events, at_risk| survival * (1.0 - events / at_risk))
    }

    pub fn nelson_aalen(&self) -> Vec<f64> {
        self.accumulate(0.0, |hazard, events, at_risk| hazard + events / at_risk)
    }

    /// The first time at which the Kaplan-Meier curve is at or under one half.
    pub fn median(&self) -> Option<f64> {
        // A product that is exactly a half can be rounded to just over it.
        self.kaplan_meier().iter().position(|&survival| survival <= 0.5 + 1e-12).map(|step| self.times[step - 1])
    }
}
