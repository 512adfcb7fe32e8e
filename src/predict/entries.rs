//! Leaves as the ensemble sums them: flat, and in fixed point.

use super::timeline::Timeline;
use crate::model::Tree;

/// The fixed-point 1 of a curve and of a relative risk, and that of its logarithm.
pub const ONE: f64 = (1u64 << 31) as f64;
pub const LOG_ONE: f64 = (1u64 << 26) as f64;

/// Jumps are copied this many at a time, whether or not a leaf has so many, which spares most leaves a branch.
pub const RUN: usize = 8;

/// A leaf is a header and then its jumps.
/// - Header: the relative risk's bits, its logarithm, and the number of jumps (or, with none, the tree's number).
/// - Jump: the fall in survival, the rise in cumulative hazard, and the step.
///
/// In a *tabulated* ensemble, the header is followed instead by the fall in each bucket of one timeline.
pub type Entry = [u32; 3];

/// A tabulated leaf's words: one for each bucket and one for what comes after the last, in whole runs.
pub fn table_width(timeline: &Timeline) -> usize {
    (timeline.steps.len() + 1).next_multiple_of(RUN)
}

pub fn table_entries(timeline: &Timeline) -> usize {
    table_width(timeline).div_ceil(3)
}

/// A tree's entries, and the place of each leaf's header at its node's position.
pub fn leaf_entries(tree: &Tree, number: Option<u32>, tabulated: Option<&Timeline>) -> (Vec<Entry>, Vec<u32>) {
    let mut entries: Vec<Entry> = Vec::with_capacity(tree.nodes.len().div_ceil(2) + tree.jumps.len());
    let mut places = vec![0; tree.nodes.len()];
    for (at, risk, jumps) in tree.leaves() {
        let header = entries.len();
        places[at] = header as u32;
        let log_risk = (f64::from(libm::logf(risk)) * LOG_ONE) as i32 as u32;
        entries.push([risk.to_bits(), log_risk, number.unwrap_or(jumps.len() as u32)]);
        entries.resize(header + 1 + tabulated.map_or(0, table_entries), Entry::default());
        let (mut step, mut survival, mut fixed_survival) = (0, 1.0, ONE as u32);
        for jump in jumps {
            survival *= 1.0 - jump.hazard();
            let fall = fixed_survival - (survival * ONE + 0.5) as u32;
            (step, fixed_survival) = (step + jump.steps, fixed_survival - fall);
            match tabulated {
                Some(timeline) => {
                    entries[header + 1..].as_flattened_mut()[usize::from(timeline.first_buckets[step as usize])] += fall
                }
                None => entries.push([fall, (jump.hazard() * ONE + 0.5) as u32, step]),
            }
        }
    }
    (entries, places)
}
