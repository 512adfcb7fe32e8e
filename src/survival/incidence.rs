//! Aalen and Johansen's estimate of the risk of an event beside a competing one. Without that, it is Kaplan and Meier's.

use super::{LifeTable, Outcome};

/// What became of a group of patients, over time.
#[derive(Debug, Clone)]
pub struct Incidence {
    /// The times of either event. Each curve has one value before the first of them, and one from each on.
    times: Vec<f64>,
    event_free: Vec<f64>,
    competing_risk: Vec<f64>,
}

impl Incidence {
    pub fn of(outcomes: &[Outcome]) -> Self {
        Self::from_tables(&LifeTable::new(outcomes), &LifeTable::of_competing_event(outcomes), None)
    }

    /// With `from`, it is for those who are free of any event then.
    pub fn from_tables(event: &LifeTable, competing: &LifeTable, from: Option<f64>) -> Self {
        let jumps = |table: &LifeTable, is_competing: bool| {
            let steps = from.map_or(0, |from| table.step(from))..table.times.len();
            steps.map(|at| (table.times[at], is_competing, table.events[at] / table.at_risk[at])).collect::<Vec<_>>()
        };
        let mut all = [jumps(event, false), jumps(competing, true)].concat();
        // The sort is stable, so at a tied time the event comes first, as the competing event's table assumes.
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut curves = Self { times: Vec::new(), event_free: vec![1.0], competing_risk: vec![0.0] };
        for (step, (time, is_competing, hazard)) in all.into_iter().enumerate() {
            let (event_free, competing_risk) = (curves.event_free[step], curves.competing_risk[step]);
            curves.times.push(time);
            curves.event_free.push(event_free * (1.0 - hazard));
            curves.competing_risk.push(competing_risk + if is_competing { event_free * hazard } else { 0.0 });
        }
        curves
    }

    fn step(&self, time: f64) -> usize {
        self.times.partition_point(|&event_time| event_time <= time)
    }

    /// The share who have had neither event by a time.
    pub fn event_free(&self, time: f64) -> f64 {
        self.event_free[self.step(time)]
    }

    pub fn competing_risk(&self, time: f64) -> f64 {
        self.competing_risk[self.step(time)]
    }

    /// The share who have not had the event by a time, whether or not they have had the competing one.
    pub fn without_event(&self, time: f64) -> f64 {
        (self.event_free(time) + self.competing_risk(time)).min(1.0)
    }

    pub fn risk(&self, time: f64) -> f64 {
        1.0 - self.without_event(time)
    }
}
