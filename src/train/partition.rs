//! Divides a node's samples between its children.

use fearless_simd::prelude::*;

use super::node::{PADDING, SLOTS, Sample, SplitCandidate};
use super::node_codes::NodeCodes;

const CODES_PER_WORD: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Partition {
    /// The number of samples that went left.
    pub left: usize,
    /// The cut halfway between the two sides' nearest codes, by which a new value between them goes to the nearer.
    pub centred_cut: u32,
}

/// Moves the samples that go left to the front of `padded`, keeping the order on both sides.
#[inline(always)]
pub fn partition<S: Simd>(
    simd: S,
    padded: &mut [Sample],
    codes: &NodeCodes,
    SplitCandidate { slot, cut }: SplitCandidate,
    spare: &mut Vec<u64>,
) -> Partition {
    let (samples, count): (&mut [u64], _) = (bytemuck::cast_slice_mut(padded), codes.rows().len());
    spare.resize(spare.len().max(count + PADDING), 0);
    // Whole vectors are stored, which can overwrite the next node's first samples, so those are put back at the end.
    let following = S::u64s::from_slice(simd, &samples[count..][..S::u64s::LEN]);
    // A sample's codes are two words, and the slot is in every other word from its own on.
    let (lanes, slot) = (S::u64s::LEN, usize::from(slot) % SLOTS);
    let (words, shift) = (&codes.words()[slot / CODES_PER_WORD..], 16 * (slot % CODES_PER_WORD) as u32);
    let (mut left, mut right, mut positions) = (0, 0, S::i64s::from_fn(simd, |lane| lane as i64));
    let (none, all) = (S::u64s::splat(simd, 0), S::u64s::splat(simd, u64::MAX));
    let (mut below, mut above): (S::u16s, S::u16s) = (none.bitcast(), all.bitcast());
    for first in (0..count).step_by(lanes) {
        let (low, high) = words[2 * first..][..2 * lanes].split_at(lanes);
        let codes = S::u64s::from_slice(simd, low).unzip_low(S::u64s::from_slice(simd, high)) >> shift & 0xffff;
        let (is_over, inside) = (codes.bitcast::<S::i64s>().simd_gt(i64::from(cut)), positions.simd_lt(count as i64));
        let (goes_left, goes_right) = (inside & !is_over, inside & is_over);
        below = below.max(goes_left.select(codes, none).bitcast::<S::u16s>());
        above = above.min(goes_right.select(codes | !0xffff, all).bitcast::<S::u16s>());
        let vector = S::u64s::from_slice(simd, &samples[first..][..lanes]);
        vector.compress(goes_left).store_slice(&mut samples[left..][..lanes]);
        vector.compress(goes_right).store_slice(&mut spare[right..][..lanes]);
        left += goes_left.to_bitmask().count_ones() as usize;
        right += goes_right.to_bitmask().count_ones() as usize;
        positions += lanes as i64;
    }
    samples[left..count].copy_from_slice(&spare[..right]);
    following.store_slice(&mut samples[count..][..lanes]);
    Partition { left, centred_cut: (u32::from(below.reduce_max()) + u32::from(above.reduce_min()) - 1) / 2 }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::seed::{Purpose, SeededRng};
    use crate::test_support::instruction_sets;
    use crate::train::node::Codes;

    #[test]
    fn it_agrees_with_its_naive_twin_at_every_vector_width_and_leaves_the_next_node_alone() {
        let mut rng = SeededRng::new(3, Purpose::Splitting);
        for (count, level) in (2..100).flat_map(|count| instruction_sets().into_iter().map(move |level| (count, level)))
        {
            let split = SplitCandidate { slot: rng.below(SLOTS) as u8, cut: 30_000 };
            let mut codes: Vec<Codes> = (0..count).map(|_| [(); SLOTS].map(|()| rng.below(65_000) as u16)).collect();
            (codes[0], codes[1]) = ([64_000; SLOTS], [5; SLOTS]);
            let code = |row: &usize| u32::from(codes[*row][usize::from(split.slot)]);
            let (left, right): (Vec<usize>, Vec<usize>) = (0..count).partition(|row| code(row) <= 30_000);
            let middle = (left.iter().map(code).max().unwrap() + right.iter().map(code).min().unwrap() - 1) / 2;
            let mut samples: Vec<Sample> = (0..count + PADDING).map(|row| Sample::new(row, 1, 0)).collect();
            let codes = NodeCodes::from(codes.as_slice());
            let found = dispatch!(level, simd => partition(simd, &mut samples, &codes, split, &mut Vec::new()));
            assert_eq!(found, Partition { left: left.len(), centred_cut: middle });
            let rows: Vec<usize> = samples.iter().map(|sample| sample.row()).collect();
            assert_eq!(rows, [left, right, (count..count + PADDING).collect()].concat());
        }
    }
}
