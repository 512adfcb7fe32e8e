//! The types and terms that the parts of the tree grower share.
//!
//! - A *sample* is an in-bag row, with its number of bootstrap copies. A node is a range of samples, by falling time.
//! - A *code* is the rank of a value within its field. Splits compare codes, which are smaller and faster than values.
//! - A *candidate* is a field that is tried at a node. Candidates are gathered eight at a time, so that a sample's codes
//!   fill one vector, and a *slot* is a candidate's position among those eight.

use super::row_design::Weighing;

pub const SLOTS: usize = 8;

/// One sample's codes for up to eight candidates.
pub type Codes = [u16; SLOTS];

/// Kernels take up to this many samples at a time, and so read as far past a node's end.
pub const PADDING: usize = 32;

/// What stands for an exposure of 1. Exposures are summed in fixed point, so that the two sides of a cut add up exactly.
pub const EXPOSURE_UNIT: f64 = (1u64 << 32) as f64;

/// How a row's follow-up ends: twice its step in the life table, and 1 more for an event.
pub type PackedOutcome = u32;

/// One in-bag row, in eight bytes.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(8))]
pub struct Sample {
    /// The copies are the low byte.
    row_and_copies: u32,
    pub outcome: PackedOutcome,
}

const _: () = assert!(crate::limits::MAX_ROWS < 1 << 24);

impl Sample {
    pub fn new(row: usize, copies: u8, outcome: PackedOutcome) -> Self {
        Self { row_and_copies: (row as u32) << 8 | u32::from(copies), outcome }
    }

    pub fn row(self) -> usize {
        (self.row_and_copies >> 8) as usize
    }

    pub fn copies(self) -> u32 {
        self.row_and_copies & 0xff
    }

    /// 1 for an event, 0 for a censored row.
    pub fn event(self) -> u32 {
        self.outcome & 1
    }

    pub fn step(self) -> usize {
        (self.outcome >> 1) as usize
    }
}

/// The samples of a node.
#[derive(Clone, Copy)]
pub struct NodeSamples<'a> {
    /// They are followed by at least [`PADDING`] others.
    pub padded: &'a [Sample],
    pub len: usize,
    pub counts: NodeCounts,
    /// By step, the events expected of an average patient who is followed until then: the Nelson-Aalen curve of the
    /// tree's whole sample, in units of [`EXPOSURE_UNIT`].
    pub exposures: &'a [u64],
    pub weighing: Weighing<'a>,
}

impl<'a> NodeSamples<'a> {
    pub fn samples(self) -> &'a [Sample] {
        &self.padded[..self.len]
    }
}

/// Rows and events, bootstrap copies counted. With sampling weights, the events count by those too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub rows: u32,
    pub events: u32,
}

impl NodeCounts {
    pub fn of(samples: &[Sample], weighing: Weighing<'_>) -> Self {
        samples.iter().fold(Self::default(), |counts, sample| Self {
            rows: counts.rows + sample.copies(),
            events: counts.events + weighing.weight(*sample) * sample.event(),
        })
    }

    pub fn less(self, part: Self) -> Self {
        Self { rows: self.rows - part.rows, events: self.events - part.events }
    }

    /// Whether there are at least so many rows and events.
    pub fn holds(self, least: Self) -> bool {
        self.rows >= least.rows && self.events >= least.events
    }
}

/// One way to split a node: the samples whose code in `slot` is at or under `cut` go left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SplitCandidate {
    pub slot: u8,
    pub cut: u16,
}

/// The best split of a search.
#[derive(Debug, Clone, Copy, Default)]
pub struct BestSplit {
    pub split: SplitCandidate,
    /// The log-rank statistic or the gain in deviance. Zero means that no split was allowed.
    pub score: f64,
    /// What the split sends left.
    pub left: NodeCounts,
}

/// The bits of the first `count` of a vector's `lanes`, or of all of them.
#[inline(always)]
pub fn lane_mask(count: usize, lanes: usize) -> u64 {
    (1 << count.min(lanes)) - 1
}
