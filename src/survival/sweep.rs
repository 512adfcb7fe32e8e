//! The one pass over the risk sets that every estimator is built on.
//!
//! Rows are kept by falling time, so the patients at risk at a time are simply the rows up to the last with that time.

use std::cmp::Ordering;
use std::ops::Range;

use super::Outcome;

/// The rows whose follow-up ends at one time. Those at risk then are the rows `0..events.end`.
#[derive(Debug, Clone, PartialEq)]
pub struct TiedRows {
    pub time: f64,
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
    b.time.total_cmp(&a.time).then(a.event.cmp(&b.event))
}

/// Each distinct time, the latest first, so that the risk set only grows. Reversed, it follows time forwards.
pub fn risk_set_sweep(outcomes: &[Outcome]) -> impl DoubleEndedIterator<Item = TiedRows> {
    outcomes.chunk_by(|a, b| a.time == b.time).map(move |tied| {
        let start = outcomes.element_offset(&tied[0]).unwrap_or_default();
        let first_event = start + tied.partition_point(|outcome| !outcome.event);
        TiedRows { time: tied[0].time, censored: start..first_event, events: first_event..start + tied.len() }
    })
}
