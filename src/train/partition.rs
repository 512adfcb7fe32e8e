//! Divides a node's samples between its children.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u16x32, u64x8};

use super::node::{Codes, SLOTS, Sample, Trial};

/// Moves the samples that go left to the front, keeping the order on both sides, and returns their number.
#[inline(always)]
pub fn partition<S: Simd>(
    simd: S,
    samples: &mut [Sample],
    codes: &[Codes],
    trial: Trial,
    spare: &mut Vec<u64>,
) -> usize {
    let samples: &mut [u64] = bytemuck::cast_slice_mut(samples);
    if spare.len() < samples.len() + 8 {
        spare.resize(samples.len() + 8, 0);
    }
    let (slot, (eights, rest)) = (usize::from(trial.slot) % SLOTS, codes.as_chunks::<8>());
    let (mut left, mut right) = (0, 0);
    // Each row's code, as the low half of one of eight 64-bit lanes.
    let pick = |lane: usize| if lane % 8 < 2 { (lane / 8 * 16 + 2 * slot + lane % 8) as u8 } else { 0 };
    let picks = u8x64::from_fn(simd, pick);
    for codes in eights {
        let (low, high) = codes.as_flattened().split_at(32);
        let own = u16x32::from_slice(simd, low).concat_swizzle_dyn(u16x32::from_slice(simd, high), picks);
        let goes_left = (own.bitcast::<u64x8<S>>() & 0xffff).simd_le(u64::from(trial.cut));
        let eight = u64x8::from_slice(simd, &samples[left + right..][..8]);
        eight.compress(goes_left).store_slice(&mut samples[left..][..8]);
        eight.compress(!goes_left).store_slice(&mut spare[right..][..8]);
        let count = goes_left.to_bitmask().count_ones() as usize;
        (left, right) = (left + count, right + 8 - count);
    }
    for codes in rest {
        let sample = samples[left + right];
        (samples[left], spare[right]) = (sample, sample);
        let count = usize::from(codes[slot] <= trial.cut);
        (left, right) = (left + count, right + 1 - count);
    }
    samples[left..].copy_from_slice(&spare[..right]);
    left
}

/// The cut halfway between the two sides' nearest codes, so that a value between them goes to the nearer.
#[inline(always)]
pub fn centred_cut<S: Simd>(simd: S, codes: &[Codes], Trial { slot, cut }: Trial) -> u32 {
    // On the wrong side of the cut, a distance wraps round to something larger than any on the right side.
    let (mut below, mut above) = (u16x32::splat(simd, u16::MAX), u16x32::splat(simd, u16::MAX));
    let (fours, rest) = codes.as_chunks::<4>();
    let last: [Codes; 4] = std::array::from_fn(|row| *rest.get(row).unwrap_or(&codes[0]));
    for four in fours.iter().chain([&last]) {
        let codes = u16x32::from_slice(simd, four.as_flattened());
        (below, above) = (below.min(u16x32::splat(simd, cut) - codes), above.min(codes - (cut + 1)));
    }
    let least = |distances: u16x32<S>| {
        (0..4).map(|row| distances[row * SLOTS + usize::from(slot) % SLOTS]).fold(u16::MAX, u16::min)
    };
    (u32::from(cut - least(below)) + u32::from(cut + least(above))) / 2
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::seed::{Draws, Purpose};

    #[test]
    fn both_agree_with_their_naive_twins_at_every_vector_width() {
        let mut draws = Draws::new(3, Purpose::Splitting);
        for (count, level) in
            (2..60).flat_map(|count| crate::train::tests::levels().into_iter().map(move |level| (count, level)))
        {
            let trial = Trial { slot: draws.below(SLOTS) as u8, cut: 30_000 };
            let mut codes: Vec<Codes> = (0..count).map(|_| [(); SLOTS].map(|()| draws.below(65_000) as u16)).collect();
            (codes[0], codes[1]) = ([64_000; SLOTS], [5; SLOTS]);
            let code = |row: &u32| u32::from(codes[*row as usize][usize::from(trial.slot)]);
            let (left, right): (Vec<u32>, Vec<u32>) = (0..count).partition(|row| code(row) <= 30_000);
            let middle = (left.iter().map(code).max().unwrap() + right.iter().map(code).min().unwrap() - 1) / 2;
            let mut samples: Vec<Sample> = (0..count).map(|row| Sample { row, ..Sample::default() }).collect();
            let found = dispatch!(level, simd => (partition(simd, &mut samples, &codes, trial, &mut Vec::new()), centred_cut(simd, &codes, trial)));
            assert_eq!(found, (left.len(), middle));
            assert_eq!(samples.iter().map(|sample| sample.row).collect::<Vec<_>>(), [left, right].concat());
        }
    }
}
