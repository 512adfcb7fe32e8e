//! What the split searches share.
//!
//! Glossary:
//! - *sample*: an in-bag row, weighted by its bootstrap copies. A node is a range of samples, by falling time.
//! - *code*: the rank of a value within its field.
//! - *candidate*: a field tried at a node. Candidates are gathered eight at a time, each into one *slot* of a row.
//! - *trial*: a slot and a cut. Codes at or under the cut go left.

pub const SLOTS: usize = 8;

/// One sample's codes for up to eight candidates.
pub type Codes = [u16; SLOTS];

/// Kernels take up to this many samples at a time, and so read as far past a node's end.
pub const PADDING: usize = 32;

/// How a row's follow-up ends: twice its step in the life table, and 1 more for an event.
pub type Ending = u32;

#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(8))]
pub struct Sample {
    /// The weight is the low byte.
    row_and_weight: u32,
    pub ending: Ending,
}

const _: () = assert!(crate::limits::MAX_ROWS < 1 << 24);

impl Sample {
    pub fn new(row: usize, weight: u8, ending: Ending) -> Self {
        Self { row_and_weight: (row as u32) << 8 | u32::from(weight), ending }
    }

    pub fn row(self) -> usize {
        (self.row_and_weight >> 8) as usize
    }

    pub fn weight(self) -> u32 {
        self.row_and_weight & 0xff
    }

    /// 1 for an event, 0 for a censored row.
    pub fn event(self) -> u32 {
        self.ending & 1
    }

    pub fn step(self) -> usize {
        (self.ending >> 1) as usize
    }
}

/// The samples of a node.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    /// They are followed by at least [`PADDING`] others.
    pub padded: &'a [Sample],
    pub count: usize,
    pub size: Size,
}

impl<'a> Members<'a> {
    pub fn samples(self) -> &'a [Sample] {
        &self.padded[..self.count]
    }
}

/// Rows and events, bootstrap copies counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    pub rows: u32,
    pub events: u32,
}

impl Size {
    pub fn of(samples: &[Sample]) -> Self {
        samples.iter().fold(Self::default(), |size, sample| Self {
            rows: size.rows + sample.weight(),
            events: size.events + sample.weight() * sample.event(),
        })
    }

    pub fn less(self, part: Self) -> Self {
        Self { rows: self.rows - part.rows, events: self.events - part.events }
    }

    pub fn holds(self, least: Self) -> bool {
        self.rows >= least.rows && self.events >= least.events
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Trial {
    pub slot: u8,
    pub cut: u16,
}

/// The best trial of a search.
#[derive(Debug, Clone, Copy, Default)]
pub struct Best {
    pub trial: Trial,
    /// The log-rank statistic or the gain in deviance. Zero means that no trial was allowed.
    pub score: f64,
    pub left: Size,
}

/// The first `count` of `lanes` bits, or all of them.
#[inline(always)]
pub fn first_bits(count: usize, lanes: usize) -> u64 {
    (1 << count.min(lanes)) - 1
}
