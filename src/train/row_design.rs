//! Each row's sampling weight and entry time, as the tree grower reads them. A cohort with neither has none of this, and
//! keeps the faster kernels.

use super::node::Sample;
use crate::survival::{LifeTable, Outcome, StudyDesign, count_events, total_weight};

/// Weights are in fixed point, so that the two sides of a split add up exactly. A cohort's weights add up to no more than
/// the first of these, which leaves room in 31 bits for any bootstrap sample, and the mean is no more than the second.
const MAX_TOTAL_WEIGHT: f64 = (1 << 26) as f64;
const MAX_MEAN_WEIGHT: f64 = 1024.0;

pub struct WeightsAndEntries {
    rows: Vec<WeightAndEntry>,
    /// The weight of an average event, and of an average row.
    pub event_weight: u32,
    pub row_weight: f64,
    pub delayed_entry: bool,
}

#[derive(Clone, Copy)]
struct WeightAndEntry {
    weight: u32,
    entry_step: u32,
}

impl WeightsAndEntries {
    pub fn new(outcomes: &[Outcome], table: &LifeTable) -> Option<Self> {
        let StudyDesign { delayed_entry, weights, .. } = StudyDesign::of(outcomes);
        if !delayed_entry && !weights {
            return None;
        }
        let (count, total) = (outcomes.len() as f64, total_weight(outcomes));
        let scale = if weights { MAX_TOTAL_WEIGHT.min(MAX_MEAN_WEIGHT * count) / total } else { 1.0 };
        let fixed = |weight: f64| ((weight * scale).round() as u32).max(1);
        let of_row =
            |row: &Outcome| WeightAndEntry { weight: fixed(row.weight), entry_step: table.step(row.entry) as u32 };
        let event_weight =
            fixed(outcomes.iter().map(Outcome::event_weight).sum::<f64>() / count_events(outcomes).max(1) as f64);
        Some(Self {
            rows: outcomes.iter().map(of_row).collect(),
            event_weight,
            row_weight: scale * total / count,
            delayed_entry,
        })
    }
}

/// A cohort's design, if it has one.
#[derive(Clone, Copy, Default)]
pub struct Weighing<'a>(pub Option<&'a WeightsAndEntries>);

impl Weighing<'_> {
    /// The sample's bootstrap copies times its row's weight.
    #[inline(always)]
    pub fn weight(self, sample: Sample) -> u32 {
        self.0.map_or(sample.copies(), |design| sample.copies() * design.rows[sample.row()].weight)
    }

    /// The step at which the sample entered. It is at risk of the events of the later steps, up to its own.
    #[inline(always)]
    pub fn entry_step(self, sample: Sample) -> usize {
        self.0.map_or(0, |design| design.rows[sample.row()].entry_step as usize)
    }

    #[inline(always)]
    pub fn event_weight(self) -> u32 {
        self.0.map_or(1, |design| design.event_weight)
    }

    pub fn has_weights_or_delayed_entry(self) -> bool {
        self.0.is_some()
    }

    pub fn has_delayed_entry(self) -> bool {
        self.0.is_some_and(|design| design.delayed_entry)
    }
}
