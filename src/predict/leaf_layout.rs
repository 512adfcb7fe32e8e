//! Leaves as the kernel adds them up: flat, and in fixed point.
//!
//! A leaf starts with a *head* of four words: the two halves of its relative risk, that risk's logarithm, and a word
//! with the tree's group in its top byte. The rest of that word depends on the [`LeafLayout`], as does what follows the head.

use super::time_grid::TimeGrid;
use crate::model::{GROUPS, Jump, Leaf, Tree, group_of};

/// What stands for 1 in a curve or a relative risk.
pub const ONE: f64 = (1u64 << 31) as f64;
/// What stands for 1 in the logarithm of a relative risk.
pub const LOG_ONE: f64 = (1u64 << 26) as f64;
/// Added to a logarithm, to make it unsigned.
pub const LOG_ZERO: i64 = 1 << 31;

/// Four words: the unit in which the forest's one array is addressed.
pub type Quad = [u32; 4];
const QUADS_IN_CACHE_LINE: usize = 4;

pub const HEAD_WORDS: usize = 4;
const GROUP_SHIFT: u32 = 24;
/// A table is summed this many words at a time.
pub const TABLE_STRIP: usize = 8;

/// Jumps are kept in *runs* of four. A run is one quad of their steps, and then two quads with each jump's fall in
/// survival and rise in cumulative hazard.
pub const RUN_QUADS: usize = 3;
const JUMPS_IN_RUN: usize = 4;

/// What a leaf holds beside its relative risk.
pub enum LeafLayout {
    /// The head ends with the number of runs. The runs follow, padded to whole cache lines.
    Jumps,
    /// After the head comes the fall in survival in each bucket of this grid.
    Table(TimeGrid),
    /// The head ends with the tree's number. After it comes the relative risk as a float, which scales that tree's
    /// baseline.
    ScaledBaseline,
}

/// Where a leaf was written.
pub struct LeafOffset {
    pub node: usize,
    pub offset: u32,
}

/// One jump, in fixed point.
struct FixedJump {
    step: u32,
    survival_fall: u32,
    hazard_rise: u32,
}

/// The last word of a head, without the group.
#[inline(always)]
pub fn layout_word(head: &Quad) -> usize {
    (head[3] & ((1 << GROUP_SHIFT) - 1)) as usize
}

/// A leaf's relative risk in fixed point, and its tree's group.
#[inline(always)]
pub fn risk_and_group(head: &Quad) -> (u64, usize) {
    (u64::from(head[0]) | u64::from(head[1]) << 32, (head[3] >> GROUP_SHIFT) as usize % GROUPS)
}

/// A table's words, with its head.
pub fn table_words(grid: &TimeGrid) -> usize {
    (HEAD_WORDS + grid.steps.len()).next_multiple_of(TABLE_STRIP)
}

impl LeafLayout {
    /// The room that a tree's leaves take.
    pub fn tree_quads(&self, tree: &Tree) -> usize {
        tree.leaves().map(|leaf| self.quads(leaf.jumps.len())).sum()
    }

    fn quads(&self, jumps: usize) -> usize {
        match self {
            Self::Jumps => (1 + RUN_QUADS * jumps.div_ceil(JUMPS_IN_RUN)).next_multiple_of(QUADS_IN_CACHE_LINE),
            Self::Table(grid) => table_words(grid) / 4,
            Self::ScaledBaseline => 2,
        }
    }

    /// Fills `quads` with the leaves of the tree of this `number`, and `offsets` with where each one is.
    pub fn write(&self, tree: &Tree, number: u32, quads: &mut Vec<Quad>, offsets: &mut Vec<LeafOffset>) {
        quads.clear();
        offsets.clear();
        for Leaf { node, risk, jumps } in tree.leaves() {
            let offset = quads.len();
            offsets.push(LeafOffset { node, offset: offset as u32 });
            quads.resize(offset + self.quads(jumps.len()), Quad::default());
            let (head, body) = quads[offset..].as_flattened_mut().split_at_mut(HEAD_WORDS);
            let fixed = (f64::from(risk) * ONE) as i64;
            let log = (f64::from(libm::logf(risk)) * LOG_ONE) as i64 + LOG_ZERO;
            head.copy_from_slice(&[
                fixed as u32,
                (fixed >> 32) as u32,
                log as u32,
                jumps.len().div_ceil(JUMPS_IN_RUN) as u32,
            ]);
            match self {
                Self::Jumps => {
                    let runs = body.as_chunks_mut::<4>().0.as_chunks_mut::<RUN_QUADS>().0;
                    for (at, jump) in fixed_jumps(jumps).enumerate() {
                        let [steps, values @ ..] = &mut runs[at / JUMPS_IN_RUN];
                        let pairs = values.as_flattened_mut().as_chunks_mut().0;
                        steps[at % JUMPS_IN_RUN] = jump.step;
                        pairs[at % JUMPS_IN_RUN] = [jump.survival_fall, jump.hazard_rise];
                    }
                }
                Self::Table(grid) => {
                    for FixedJump { step, survival_fall, .. } in fixed_jumps(jumps) {
                        let Some(sum) = body.get_mut(usize::from(grid.bucket_of_step[step as usize])) else { break };
                        *sum += survival_fall;
                    }
                }
                Self::ScaledBaseline => (head[3], body[0]) = (number, risk.to_bits()),
            }
            head[3] |= (group_of(number as usize) as u32) << GROUP_SHIFT;
        }
    }
}

fn fixed_jumps(jumps: &[Jump]) -> impl Iterator<Item = FixedJump> {
    let (mut step, mut survival, mut fixed_survival) = (0, 1.0, ONE as u32);
    jumps.iter().map(move |jump| {
        survival *= 1.0 - jump.hazard();
        let fall = fixed_survival - (survival * ONE + 0.5) as u32;
        (step, fixed_survival) = (step + jump.steps, fixed_survival - fall);
        FixedJump { step, survival_fall: fall, hazard_rise: (jump.hazard() * ONE + 0.5) as u32 }
    })
}
