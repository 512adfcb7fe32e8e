//! Divides a node's samples between its children.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, mask64x8, u16x32, u64x8};

use super::codes::{NodeCodes, column};
use super::node::{PADDING, SLOTS, Sample, Trial};

/// Moves the samples that go left to the front of `padded`, keeping the order on both sides.
///
/// Returns their number, and the cut halfway between the two sides' nearest codes, by which a value between them goes
/// to the nearer.
#[inline(always)]
pub fn partition<S: Simd>(
    simd: S,
    padded: &mut [Sample],
    codes: &NodeCodes,
    Trial { slot, cut }: Trial,
    spare: &mut Vec<u64>,
) -> (usize, u32) {
    let (samples, count): (&mut [u64], _) = (bytemuck::cast_slice_mut(padded), codes.rows().len());
    spare.resize(spare.len().max(count + PADDING), 0);
    let following = u64x8::from_slice(simd, &samples[count..count + 8]);
    let (mut left, mut right) = (0, 0);
    let (mut below, mut above) = (u16x32::splat(simd, 0), u16x32::splat(simd, u16::MAX));
    for (group, inside) in codes.thirty_twos() {
        let codes = column(simd, group, usize::from(slot) % SLOTS);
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
    (left, (u32::from(below.reduce_max()) + u32::from(above.reduce_min()) - 1) / 2)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::seed::{Draws, Purpose};
    use crate::train::node::Codes;
    use crate::train::tests::levels;

    #[test]
    fn it_agrees_with_its_naive_twin_at_every_vector_width_and_leaves_the_next_node_alone() {
        let mut draws = Draws::new(3, Purpose::Splitting);
        for (count, level) in (2..100).flat_map(|count| levels().into_iter().map(move |level| (count, level))) {
            let trial = Trial { slot: draws.below(SLOTS) as u8, cut: 30_000 };
            let mut codes: Vec<Codes> = (0..count).map(|_| [(); SLOTS].map(|()| draws.below(65_000) as u16)).collect();
            (codes[0], codes[1]) = ([64_000; SLOTS], [5; SLOTS]);
            let code = |row: &usize| u32::from(codes[*row][usize::from(trial.slot)]);
            let (left, right): (Vec<usize>, Vec<usize>) = (0..count).partition(|row| code(row) <= 30_000);
            let middle = (left.iter().map(code).max().unwrap() + right.iter().map(code).min().unwrap() - 1) / 2;
            let mut samples: Vec<Sample> = (0..count + PADDING).map(|row| Sample::new(row, 1, 0)).collect();
            let codes = NodeCodes::from(codes.as_slice());
            let found = dispatch!(level, simd => partition(simd, &mut samples, &codes, trial, &mut Vec::new()));
            assert_eq!(found, (left.len(), middle));
            let rows: Vec<usize> = samples.iter().map(|sample| sample.row()).collect();
            assert_eq!(rows, [left, right, (count..count + PADDING).collect()].concat());
        }
    }
}
