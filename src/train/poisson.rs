//! The split with the largest gain in Poisson deviance, from one histogram for each candidate.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8, mask16x32, mask64x8, u8x64, u16x32, u64x2, u64x8};

use super::codes::NodeCodes;
use super::node::{Best, Codes, SLOTS, Sample, Size, Trial, first_bits};
use crate::memory::in_fours;

/// Exposures are summed in fixed point, so that the two sides of a cut add up exactly.
pub const EXPOSURE_UNIT: f64 = (1u64 << 32) as f64;

/// Room for any code, and a little more, so that the slots' first bins do not compete for the same cache sets.
const ROOM: usize = (1 << 16) + 320;

/// With more codes than this for each sample, sorting finds those that occur sooner than a scan does.
const SORTED_UNDER: usize = 128;

/// The exposure, and the rows with the events in their upper half.
pub type Bin = [u64; 2];

/// `exposures` is by step.
#[inline(always)]
pub fn bin_of(sample: Sample, exposures: &[u64]) -> Bin {
    let weight = u64::from(sample.weight());
    [weight * exposures[sample.step()], weight | (weight * u64::from(sample.event())) << 32]
}

#[inline(always)]
pub fn add(sum: &mut Bin, bin: Bin) {
    *sum = [sum[0] + bin[0], sum[1] + bin[1]];
}

pub fn size(counts: u64) -> Size {
    Size { rows: counts as u32, events: (counts >> 32) as u32 }
}

#[derive(Default)]
pub struct Poisson {
    /// Every slot's histogram, and whether each bin was used. All zero between searches.
    bins: Vec<Bin>,
    used: Vec<u8>,
    /// The codes that occur, slot after slot, and for each the sum of the bins up to it and a bound on its gain.
    cuts: Vec<u16>,
    lefts: Vec<Bin>,
    bounds: Vec<f64>,
}

impl Poisson {
    /// The first trial with the largest gain, among those that leave `least` on both sides.
    ///
    /// `distinct` is each slot's number of codes, and `exposures` is by step. With no `trials`, every cut is tried.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        (samples, codes): (&[Sample], &NodeCodes),
        distinct: &[u16],
        exposures: &[u64],
        trials: Option<&[Trial]>,
        least: Size,
    ) -> Best {
        if self.bins.is_empty() {
            (self.bins, self.used) = (vec![Bin::default(); SLOTS * ROOM], vec![0; SLOTS * ROOM]);
        }
        let (bins, used, node) = (&mut self.bins, &mut self.used, (samples, codes.rows()));
        let count = [
            count::<S, 1>,
            count::<S, 2>,
            count::<S, 3>,
            count::<S, 4>,
            count::<S, 5>,
            count::<S, 6>,
            count::<S, 7>,
            count::<S, 8>,
        ];
        count[distinct.len() - 1](simd, bins, used, node, exposures);
        let room = distinct.iter().map(|&distinct| samples.len().min(distinct.into())).sum::<usize>() + 32;
        if self.cuts.len() < room {
            (self.cuts, self.lefts, self.bounds) = (vec![0; room], vec![Bin::default(); room], vec![0.0; room]);
        }
        let (mut ends, mut end) = ([usize::MAX; SLOTS], 0);
        for (slot, &distinct) in distinct.iter().enumerate() {
            let first = end;
            end = self.list_used(simd, codes, slot, distinct, first);
            self.take_bins(slot, first..end);
            ends[slot] = end;
        }
        let trial = |at: usize| Trial { slot: ends.iter().filter(|&&end| end <= at).count() as u8, cut: self.cuts[at] };
        let total = self.lefts[end - 1];
        if let Some(trials) = trials {
            // A cut that sends everything left is never allowed.
            (0..end).filter(|&at| !trials.contains(&trial(at))).for_each(|at| self.lefts[at] = total);
        }
        let (at, score) = largest_gain(simd, (&self.lefts, end), total, least, &mut self.bounds);
        Best { trial: trial(at), score, left: size(self.lefts[at][1]) }
    }

    /// Lists a slot's codes in `cuts`, from position `first` on, and returns where they end.
    #[inline(always)]
    fn list_used<S: Simd>(&mut self, simd: S, node: &NodeCodes, slot: usize, distinct: u16, first: usize) -> usize {
        if usize::from(distinct) > SORTED_UNDER * node.rows().len() {
            let codes = node.distinct(slot);
            codes.iter().for_each(|&code| self.used[slot * ROOM + usize::from(code)] = 0);
            self.cuts[first..][..codes.len()].copy_from_slice(&codes);
            return first + codes.len();
        }
        let (mut end, mut codes) = (first, u16x32::from_fn(simd, |lane| lane as u16));
        for flags in self.used[slot * ROOM..][..usize::from(distinct).next_multiple_of(64)].as_chunks_mut().0 {
            let used = u8x64::load_array_ref(simd, flags).simd_ne(0).to_bitmask();
            *flags = [0; 64];
            for half in [used & 0xffff_ffff, used >> 32] {
                codes.compress(mask16x32::from_bitmask(simd, half)).store_slice(&mut self.cuts[end..][..32]);
                (end, codes) = (end + half.count_ones() as usize, codes + 32);
            }
        }
        end
    }

    /// Sums the bins of some of `cuts` into `lefts`, and empties them.
    #[inline(always)]
    fn take_bins(&mut self, slot: usize, cuts: std::ops::Range<usize>) {
        let (bins, mut left) = (&mut self.bins[slot * ROOM..][..ROOM], Bin::default());
        let mut lefts = self.lefts[cuts.clone()].iter_mut();
        in_fours!(self.cuts[cuts], |&code| usize::from(code), |_, code| {
            add(&mut left, std::mem::take(&mut bins[code]));
            let Some(own) = lefts.next() else { unreachable!() };
            *own = left;
        });
    }
}

fn count<S: Simd, const COUNT: usize>(
    simd: S,
    bins: &mut [Bin],
    used: &mut [u8],
    node: (&[Sample], &[Codes]),
    exposures: &[u64],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (bins, used) = (&mut bins[..SLOTS * ROOM], &mut used[..SLOTS * ROOM]);
            for (&sample, &codes) in node.0.iter().zip(node.1) {
                let bin = u64x2::load_array(simd, bin_of(sample, exposures));
                for (slot, &code) in codes[..COUNT].iter().enumerate() {
                    let sum = &mut bins[slot * ROOM + usize::from(code)];
                    (u64x2::load_array_ref(simd, sum) + bin).store_array(sum);
                    used[slot * ROOM + usize::from(code)] = 1;
                }
            }
        },
    )
}

/// The position and gain of the best of the first `count` left sides; the gain is zero if none is allowed.
///
/// Logarithms are dear, so they are taken only where an upper bound on the gain says that a cut could win.
#[inline(always)]
fn largest_gain<S: Simd>(
    simd: S,
    (lefts, count): (&[Bin], usize),
    total: Bin,
    least: Size,
    bounds: &mut [f64],
) -> (usize, f64) {
    let (whole, bounds) = (size(total[1]), &mut bounds[..count.next_multiple_of(8)]);
    let events = f64::from(whole.events);
    let rate = events / total[0].max(1) as f64;
    let mut highest = f64x8::splat(simd, 0.0);
    for (at, (bounds, lefts)) in bounds.as_chunks_mut().0.iter_mut().zip(lefts.as_chunks::<8>().0).enumerate() {
        let (low, high) = lefts.as_flattened().split_at(8);
        let (exposure, counts) = u64x8::from_slice(simd, low).deinterleave(u64x8::from_slice(simd, high));
        let (rows, observed) = (counts & 0xffff_ffff, counts >> 32);
        let allowed = mask64x8::from_bitmask(simd, first_bits(count - 8 * at, 8))
            & rows.simd_ge(u64::from(least.rows))
            & (rows + u64::from(least.rows)).simd_le(u64::from(whole.rows))
            & observed.simd_ge(u64::from(least.events))
            & (observed + u64::from(least.events)).simd_le(u64::from(whole.events));
        let left = side_bound(to_floats(observed), to_floats(exposure) * rate);
        let rest = to_floats(u64x8::splat(simd, total[0]) - exposure);
        let right = side_bound(f64x8::splat(simd, events) - to_floats(observed), rest * rate);
        let bound = allowed.select((left + right) * 2.0, f64x8::splat(simd, 0.0));
        bound.store_array(bounds);
        highest = highest.max(bound);
    }
    let side_gain =
        |o: f64, exposure: u64| if o > 0.0 { o * libm::log(o / (exposure as i64 as f64 * rate)) } else { 0.0 };
    let gain = |at: usize| {
        let observed = f64::from(size(lefts[at][1]).events);
        (side_gain(observed, lefts[at][0]) + side_gain(events - observed, total[0] - lefts[at][0])) * 2.0
    };
    let (highest, mut best) = (highest.reduce_max(), (0, 0.0));
    if highest < 1e-9 {
        return best;
    }
    let likeliest = next_at_least(simd, bounds, 0, highest).unwrap_or(0);
    let (floor, mut from) = ((gain(likeliest) * (1.0 - 1e-9)).max(1e-9), 0);
    while let Some(at) = next_at_least(simd, bounds, from, floor) {
        let score = gain(at);
        (best, from) = (if score > best.1 { (at, score) } else { best }, at + 1);
    }
    best
}

/// O ln(O/E) - O + E is at most (O - E)^2 / (E + min(O, E)).
#[inline(always)]
fn side_bound<S: Simd>(observed: f64x8<S>, expected: f64x8<S>) -> f64x8<S> {
    (observed - expected) * (observed - expected) / (expected + observed.min(expected) + 1e-300)
}

#[inline(always)]
fn to_floats<S: Simd>(values: u64x8<S>) -> f64x8<S> {
    values.bitcast::<i64x8<S>>().to_float()
}

#[inline(always)]
fn next_at_least<S: Simd>(simd: S, values: &[f64], from: usize, floor: f64) -> Option<usize> {
    let mut skipped = from % 8;
    for (at, eight) in values.as_chunks().0.iter().enumerate().skip(from / 8) {
        let found = f64x8::load_array_ref(simd, eight).simd_ge(floor).to_bitmask() >> skipped << skipped;
        if found != 0 {
            return Some(8 * at + found.trailing_zeros() as usize);
        }
        skipped = 0;
    }
    None
}
