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

#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(8))]
pub struct Sample {
    pub row: u32,
    /// At most 255.
    pub weight: u16,
    /// 1 for an event, 0 for a censored row.
    pub event: u16,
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
            rows: size.rows + u32::from(sample.weight),
            events: size.events + u32::from(sample.weight * sample.event),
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

/// The distinct codes in one slot, in rising order.
pub fn distinct_codes(codes: &[Codes], slot: usize, distinct: &mut Vec<u16>) {
    distinct.clear();
    distinct.extend(codes.iter().map(|row| row[slot]));
    distinct.sort_unstable();
    distinct.dedup();
}
