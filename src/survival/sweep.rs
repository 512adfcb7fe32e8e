//! The one pass over the risk sets that every estimator is built on.
//!
//! Rows are kept by falling time, so the patients at risk at a time are the rows up to the last with that time,
//! less any [`LateEntrants`].

use std::cmp::Ordering;
use std::ops::Range;

use super::Outcome;

/// The rows whose follow-up ends at one time. Those followed at least until then are the rows `0..events.end`.
#[derive(Debug, Clone, PartialEq)]
pub struct TiedRows {
    pub time: f64,
    /// Rows with a competing event are among them.
    pub censored: Range<usize>,
    /// They follow the censored rows directly.
    pub events: Range<usize>,
}

impl TiedRows {
    /// The censored rows and the events together.
    pub fn rows(&self) -> Range<usize> {
        self.censored.start..self.events.end
    }
}

/// The order that the sweep needs: by falling time, and at one time the censored rows before the events.
pub fn cohort_order(a: &Outcome, b: &Outcome) -> Ordering {
    b.time.total_cmp(&a.time).then(a.status.cmp(&b.status))
}

/// Each distinct time, the latest first, so that the risk set only grows. Reversed, it follows time forwards.
pub fn risk_set_sweep(outcomes: &[Outcome]) -> impl DoubleEndedIterator<Item = TiedRows> {
    outcomes.chunk_by(|a, b| a.time == b.time).map(move |tied| {
        let start = outcomes.element_offset(&tied[0]).unwrap_or_default();
        let first_event = start + tied.partition_point(|outcome| !outcome.is_event());
        TiedRows { time: tied[0].time, censored: start..first_event, events: first_event..start + tied.len() }
    })
}

/// The rows with delayed entry. As a sweep goes back in time, they drop out of the risk set again.
pub struct LateEntrants {
    /// Entry times with their rows, the latest last.
    rows: Vec<(f64, usize)>,
}

impl LateEntrants {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let delayed = outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_delayed());
        let mut rows: Vec<(f64, usize)> = delayed.map(|(row, outcome)| (outcome.entry, row)).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        Self { rows }
    }

    /// Takes out the rows that had not yet entered at `time`, and gives them.
    pub fn not_yet_entered(&mut self, time: f64) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.rows.pop_if(|(entry, _)| *entry >= time).map(|(_, row)| row))
    }

    /// The rows with their entry times, the earliest first.
    pub fn in_order_of_entry(self) -> impl Iterator<Item = (f64, usize)> {
        self.rows.into_iter()
    }
}
