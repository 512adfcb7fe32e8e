//! Leaves as the ensemble sums them: flat, and in fixed point.
//!
//! A leaf starts with a *head* of four words: the two halves of its relative risk, the risk's logarithm, and a number.
//! What that number is, and what follows, depends on the [`Form`].

use super::timeline::Timeline;
use crate::model::{Jump, Tree};

/// The fixed-point 1 of a curve and of a relative risk, and that of its logarithm.
pub const ONE: f64 = (1u64 << 31) as f64;
pub const LOG_ONE: f64 = (1u64 << 26) as f64;
/// Added to a logarithm, to make it unsigned.
pub const LOG_ZERO: i64 = 1 << 31;

/// The unit in which the forest's one array is addressed.
pub type Quad = [u32; 4];

pub const HEAD_WORDS: usize = 4;
/// A table is summed this many words at a time.
pub const STRIP: usize = 8;

/// Jumps come in *runs* of four: the steps, and then for each the fall in survival and the rise in cumulative hazard.
pub const RUN_QUADS: usize = 3;

pub enum Form {
    /// The number of runs, and then the runs, padded to whole cache lines.
    Jumps,
    /// Nothing, and then the fall in survival in each bucket of this timeline.
    Table(Timeline),
    /// The tree's number, and then the bits of the relative risk, by which the tree's baseline is scaled.
    Risk,
}

/// A table's words, with its head.
pub fn table_words(timeline: &Timeline) -> usize {
    (HEAD_WORDS + timeline.steps.len()).next_multiple_of(STRIP)
}

impl Form {
    pub fn tree_quads(&self, tree: &Tree) -> usize {
        tree.leaves().map(|(_, _, jumps)| self.quads(jumps.len())).sum()
    }

    fn quads(&self, jumps: usize) -> usize {
        match self {
            Self::Jumps => (1 + RUN_QUADS * jumps.div_ceil(4)).next_multiple_of(4),
            Self::Table(timeline) => table_words(timeline) / 4,
            Self::Risk => 2,
        }
    }

    /// Appends a tree's leaves to `quads`, and each one's node and place to `places`.
    pub fn write(&self, tree: &Tree, number: u32, quads: &mut Vec<Quad>, places: &mut Vec<(usize, u32)>) {
        for (node, risk, jumps) in tree.leaves() {
            let place = quads.len();
            places.push((node, place as u32));
            quads.resize(place + self.quads(jumps.len()), Quad::default());
            let (head, body) = quads[place..].as_flattened_mut().split_at_mut(HEAD_WORDS);
            let fixed = (f64::from(risk) * ONE) as i64;
            let log = (f64::from(libm::logf(risk)) * LOG_ONE) as i64 + LOG_ZERO;
            head.copy_from_slice(&[fixed as u32, (fixed >> 32) as u32, log as u32, jumps.len().div_ceil(4) as u32]);
            match self {
                Self::Jumps => {
                    let runs = body.as_chunks_mut::<4>().0.as_chunks_mut::<RUN_QUADS>().0;
                    for (at, [fall, rise, step]) in fixed_jumps(jumps).enumerate() {
                        let [steps, values @ ..] = &mut runs[at / 4];
                        (steps[at % 4], values.as_flattened_mut().as_chunks_mut().0[at % 4]) = (step, [fall, rise]);
                    }
                }
                Self::Table(timeline) => {
                    for [fall, _, step] in fixed_jumps(jumps) {
                        let Some(sum) = body.get_mut(usize::from(timeline.first_buckets[step as usize])) else { break };
                        *sum += fall;
                    }
                }
                Self::Risk => (head[3], body[0]) = (number, risk.to_bits()),
            }
        }
    }
}

fn fixed_jumps(jumps: &[Jump]) -> impl Iterator<Item = [u32; 3]> {
    let (mut step, mut survival, mut fixed_survival) = (0, 1.0, ONE as u32);
    jumps.iter().map(move |jump| {
        survival *= 1.0 - jump.hazard();
        let fall = fixed_survival - (survival * ONE + 0.5) as u32;
        (step, fixed_survival) = (step + jump.steps, fixed_survival - fall);
        [fall, (jump.hazard() * ONE + 0.5) as u32, step]
    })
}
