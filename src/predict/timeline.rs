//! The times that a prediction is asked for, checked against a model's follow-up.

use super::pipeline::Schedule;
use super::predictor::{Owner, Predictor};
use super::window::Window;
use crate::limits::MAX_TIMES;
use crate::model::Card;
use crate::schema::{Problem, number};

/// The points of a curve for which no times were asked.
const DISPLAY_POINTS: u32 = 100;

/// Times that one model supports. [`Predictor::timeline`] makes one, and only that model will use it.
#[derive(Debug, Clone)]
pub struct Timeline {
    pub(super) owner: Owner,
    times: Vec<f64>,
    pub(super) schedule: Schedule,
    pub(super) wants_interval: bool,
}

/// What to ask for beside the times.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TimelineOptions {
    /// Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
    pub from: Option<f64>,
    /// Gives 95% intervals, if the model has them, and otherwise a warning.
    pub interval: bool,
    /// Leaves the median time out, which is faster.
    pub skip_median: bool,
}

impl Timeline {
    /// The times, as they were asked for.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The time at which the patient is known to be free of any event, if one was given.
    pub fn from(&self) -> Option<f64> {
        self.schedule.window.from
    }
}

impl Predictor {
    /// Prepares the times at which risks are wanted. They have to lie within the cohort's follow-up.
    pub fn timeline(&self, times: &[f64]) -> Result<Timeline, Problem> {
        self.timeline_with(times, TimelineOptions::default())
    }

    /// The same, with options. The times count from the start of follow-up, even with `from`.
    pub fn timeline_with(&self, times: &[f64], options: TimelineOptions) -> Result<Timeline, Problem> {
        let (mut scored, from) = checked_times(self.card(), times, options.from)?;
        let finds_median = !options.skip_median;
        scored.extend(finds_median.then_some(self.card().cohort.follow_up_end));
        let mut schedule = self.pipeline().schedule(Window::new(self.model(), &scored, from));
        schedule.finds_median = finds_median;
        if options.interval && self.card().lacks_intervals().is_none() {
            self.pipeline().add_intervals(&mut schedule);
        }
        Ok(Timeline { owner: self.owner(), times: times.to_vec(), schedule, wants_interval: options.interval })
    }
}

/// The times and `from` in canonical form, or why the model refuses them.
pub(super) fn checked_times(card: &Card, times: &[f64], from: Option<f64>) -> Result<(Vec<f64>, Option<f64>), Problem> {
    let (cohort, end) = (&card.cohort, card.cohort.follow_up_end);
    let within = |name: &str, time: f64, start: f64, remark: &str| {
        number::canonical(time).filter(|time| (start..=end).contains(time)).ok_or_else(|| {
            let message = format!("{time} is outside the supported range, {start} to {}{remark}", card.about.time(end));
            Problem::new("time_out_of_range", Some(name), message)
        })
    };
    let earliest = cohort.entry.as_ref().map_or(0.0, |entry| entry.first);
    if from.is_none() && cohort.entry.is_some() {
        let message = format!(
            "this model's patients came under observation at different times, so say when this one is known to be free \
             of any event, from {earliest} to {}",
            card.about.time(end)
        );
        return Err(Problem::new("from_required", Some("from"), message));
    }
    let from = from.map(|from| within("from", from, earliest, "")).transpose()?;
    if !(1..=MAX_TIMES).contains(&times.len()) {
        return Err(Problem::new("number_of_times", Some("times"), format!("give from 1 to {MAX_TIMES} times")));
    }
    let remark = if from.is_some() { "; times are on the same scale as from, and do not count from it" } else { "" };
    let times = times.iter().map(|&time| within("times", time, from.unwrap_or(0.0), remark));
    Ok((times.collect::<Result<_, _>>()?, from))
}

impl Card {
    /// The last time to give a risk for, when none is asked for.
    fn last_default_time(&self, from: f64) -> f64 {
        if from < self.cohort.reliable_end { self.cohort.reliable_end } else { self.cohort.follow_up_end }
    }

    /// At most 100 evenly spaced times, from 0 or `from` to the last with ten patients at risk.
    pub fn curve_times(&self, from: Option<f64>) -> Vec<f64> {
        let (start, end) = from.map_or((0.0, self.cohort.reliable_end), |from| (from, self.last_default_time(from)));
        let time = |point: u32| {
            let exact = start + (end - start) * f64::from(point) / f64::from(DISPLAY_POINTS - 1);
            number::significant(exact, 4).max(start).min(end)
        };
        let mut times: Vec<f64> = [start].into_iter().chain((1..DISPLAY_POINTS - 1).map(time)).chain([end]).collect();
        times.dedup();
        times
    }

    /// The times of the model's horizons, or of those after `from`. There is always one.
    pub fn horizon_times(&self, from: Option<f64>) -> Vec<f64> {
        let times = self.cohort.horizons.iter().map(|horizon| horizon.time);
        let later: Vec<f64> = times.filter(|&time| from.is_none_or(|from| time > from)).collect();
        if later.is_empty() { vec![self.last_default_time(from.unwrap_or(0.0))] } else { later }
    }

    /// The time to explain when none is asked for: the middle one of those horizons.
    pub fn main_horizon(&self, from: Option<f64>) -> f64 {
        let times = self.horizon_times(from);
        times[times.len() / 2]
    }
}
