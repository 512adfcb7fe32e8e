//! The last stage of the pipeline: turns each cause's own curve into the risks that are reported, from the start of
//! follow-up or from a later time.

use super::competing::{CauseHazard, Risks, cumulative_incidences};
use super::estimate::{Estimate, RiskCurves, RiskRange};
use super::mixture::{draw_range, draw_risks};
use crate::model::{DRAWS, Model};

/// A time before any event, at which every hazard is 0.
const BEFORE_START: f64 = -1.0;
/// Under this, being event-free at `from` is so unlikely that the hazards have met their bounds, and say no more.
const MIN_EVENT_FREE: f64 = 1e-100;

/// The times at which risks are wanted, and those at which the causes have to be scored in order to give them.
#[derive(Debug, Clone, Default)]
pub struct Window {
    /// The patient is free of any event at this time.
    pub from: Option<f64>,
    pub times: Vec<f64>,
    /// Rising, and distinct.
    pub scored: Vec<f64>,
    /// The rest are positions in `scored`.
    of_times: Vec<usize>,
    of_from: Option<usize>,
    /// Only with a competing event: its knots, from the last one before the window to the first one after.
    of_knots: Vec<usize>,
}

impl Window {
    pub fn new(model: &Model, times: &[f64], from: Option<f64>) -> Self {
        Self::also_scoring(model, times, from, &[])
    }

    /// The causes are scored at the times in `more` too.
    pub fn also_scoring(model: &Model, times: &[f64], from: Option<f64>, more: &[f64]) -> Self {
        let mut knots = Vec::new();
        if let Some(competing) = &model.competing {
            knots = [&[BEFORE_START], &competing.knots[..], &[f64::MAX]].concat();
            let latest = times.iter().chain(&from).copied().fold(0.0, f64::max);
            knots.truncate(knots.partition_point(|&knot| knot < latest) + 1);
            knots.drain(..knots.partition_point(|&knot| knot < from.unwrap_or(0.0)) - 1);
        }
        let mut scored: Vec<f64> = times.iter().chain(&from).chain(&knots).chain(more).copied().collect();
        scored.sort_unstable_by(f64::total_cmp);
        scored.dedup();
        let position = |time: &f64| scored.partition_point(|earlier| earlier < time);
        let (of_times, of_knots) = (times.iter().map(position).collect(), knots.iter().map(position).collect());
        Self { from, times: times.to_vec(), of_times, of_from: from.as_ref().map(position), of_knots, scored }
    }

    pub fn has_competing_event(&self) -> bool {
        !self.of_knots.is_empty()
    }

    /// The position in `scored` of one of the `times`.
    pub fn position(&self, time: usize) -> usize {
        self.of_times[time]
    }

    pub fn position_of_from(&self) -> Option<usize> {
        self.of_from
    }

    /// `causes` has the estimate of the event and, if there is one, of the competing event, at the scored times.
    pub fn combine(&self, causes: &mut [Estimate], curves: &mut RiskCurves) {
        let event = &causes[0];
        (curves.relative_risk, curves.log_risk) = (event.relative_risk, event.log_risk);
        let hazard_at = |at: usize| event.cumulative_hazard.get(at).copied().unwrap_or(f64::NAN);
        let hazard_before = self.of_from.map_or(0.0, hazard_at);
        refill(&mut curves.cumulative_hazard, self.of_times.iter().map(|&at| hazard_at(at) - hazard_before));
        match causes {
            [event, competing] => self.combine_two(event, competing, curves),
            _ => self.condition(&causes[0], curves),
        }
    }

    fn condition(&self, event: &Estimate, curves: &mut RiskCurves) {
        curves.event_free_at_from = self.of_from.map_or(1.0, |from| event.survival[from]);
        let survival = |&at: &usize| match self.of_from {
            None => event.survival[at],
            Some(from) if at <= from => 1.0,
            Some(_) if curves.event_free_at_from < MIN_EVENT_FREE => 0.0,
            Some(_) => (event.survival[at] / curves.event_free_at_from).min(1.0),
        };
        refill(&mut curves.survival, self.of_times.iter().map(survival));
        refill(&mut curves.risk, curves.survival.iter().map(|survival| 1.0 - survival));
        curves.competing_risk.clear();
        curves.gap_ranges.clear();
        if let Some(ratios) = event.draw_ratios {
            let (before, [low, high]) = (self.of_from.map_or(0.0, |from| event.hazard[from]), draw_range(ratios));
            let range = |&at: &usize| draw_risks(event.hazard[at] - before, [low, high]);
            curves.gap_ranges.extend(self.of_times.iter().map(range).map(|[low, high]| RiskRange { low, high }));
        }
    }

    fn combine_two(&self, event: &mut Estimate, competing: &mut Estimate, curves: &mut RiskCurves) {
        event.ensure_hazard();
        competing.ensure_hazard();
        curves.event_free_at_from = self.of_from.map_or(1.0, |from| event.survival[from] * competing.survival[from]);
        let [of_event, of_competing] = [&event.hazard, &competing.hazard];
        match event.draw_ratios.zip(competing.draw_ratios) {
            None => self
                .write_incidences([of_event, of_competing].map(|hazard| CauseHazard { hazard, ratios: [1.0] }), curves),
            Some((own, other)) => self.write_incidences::<DRAWS>(
                [CauseHazard { hazard: of_event, ratios: own }, CauseHazard { hazard: of_competing, ratios: other }],
                curves,
            ),
        }
    }

    /// The causes are combined within each draw, since a missing field can raise both of them at once.
    fn write_incidences<const COUNT: usize>(&self, causes: [CauseHazard<'_, COUNT>; 2], curves: &mut RiskCurves) {
        let (event_free, by_position) = cumulative_incidences(&causes, &self.of_knots);
        let before: Risks<COUNT> = self.of_from.map_or([[0.0; COUNT]; 2], |from| by_position[from]);
        let at_from: [f64; COUNT] = std::array::from_fn(|draw| event_free[draw] - before[0][draw] - before[1][draw]);
        let all = at_from.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let gained =
            |at: usize, cause: usize, draw: usize| (by_position[at][cause][draw] - before[cause][draw]).max(0.0);
        let risk = |at: usize, cause: usize| (0..COUNT).map(|draw| gained(at, cause, draw)).sum::<f64>() / all;
        refill(&mut curves.risk, self.of_times.iter().map(|&at| risk(at, 0).min(1.0)));
        refill(&mut curves.competing_risk, self.of_times.iter().map(|&at| risk(at, 1).min(1.0)));
        let event_free = |(risk, competing): (&f64, &f64)| (1.0 - risk - competing).max(0.0);
        refill(&mut curves.survival, curves.risk.iter().zip(&curves.competing_risk).map(event_free));
        let range = |&at: &usize| {
            let [low, high] = draw_range::<COUNT>(std::array::from_fn(|draw| {
                gained(at, 0, draw) / at_from[draw].max(MIN_EVENT_FREE)
            }));
            RiskRange { low, high }
        };
        refill(&mut curves.gap_ranges, self.of_times.iter().filter(|_| COUNT > 1).map(range));
    }
}

fn refill<T>(buffer: &mut Vec<T>, values: impl Iterator<Item = T>) {
    buffer.clear();
    buffer.extend(values);
}
