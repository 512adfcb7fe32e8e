//! Divides a node's samples between its children.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, mask64x8, u16x32, u64x8};

use super::node::{PADDING, SLOTS, Sample, SplitCandidate};
use super::node_codes::{NodeCodes, slot_codes};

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
    let following = u64x8::from_slice(simd, &samples[count..count + 8]);
    let (mut left, mut right) = (0, 0);
    let (mut below, mut above) = (u16x32::splat(simd, 0), u16x32::splat(simd, u16::MAX));
    for (group, inside) in codes.groups_of_32() {
        let codes = slot_codes(simd, group, usize::from(slot) % SLOTS);
        let goes_left = codes.simd_le(cut).to_bitmask() & inside;
        let goes_right = inside ^ goes_left;
        below = mask16x32::from_bitmask(simd, goes_left).select(below.max(codes), below);
        above = mask16x32::from_bitmask(simd, goes_right).select(above.min(codes), above);
        let [a, b, c, d] = samples[left + right..][..32].as_chunks::<8>().0 else { unreachable!() };
        let eights = [a, b, c, d].map(
            #[inline(always)]
            |eight| u64x8::load_array_ref(simd, eight),
        );
        for (quarter, eight) in eights.into_iter().enumerate() {
            let [to_left, to_right] = [goes_left >> (8 * quarter) & 0xff, goes_right >> (8 * quarter) & 0xff];
            eight.compress(mask64x8::from_bitmask(simd, to_left)).store_slice(&mut samples[left..][..8]);
            eight.compress(mask64x8::from_bitmask(simd, to_right)).store_slice(&mut spare[right..][..8]);
            (left, right) = (left + to_left.count_ones() as usize, right + to_right.count_ones() as usize);
        }
    }
    samples[left..count].copy_from_slice(&spare[..right]);
    following.store_slice(&mut samples[count..count + 8]);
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
