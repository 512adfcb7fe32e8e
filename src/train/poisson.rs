//! The split with the largest gain in Poisson deviance, from one histogram for each candidate.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8, mask16x32, mask64x8, u8x64, u16x32, u64x2, u64x8};

use super::node::{BestSplit, Codes, NodeCounts, NodeSamples, SLOTS, Sample, SplitCandidate, lane_mask};
use super::node_codes::NodeCodes;

/// A gain, or a relative difference between gains, under this is rounding error.
const NEGLIGIBLE_GAIN: f64 = 1e-9;

/// Room for any code, and a little more, so that the slots' first bins do not compete for the same cache sets.
const BINS_IN_SLOT: usize = (1 << 16) + 320;

/// With more codes than this for each sample, sorting finds those that occur sooner than a scan does.
const MAX_SCANNED_CODES_PER_SAMPLE: usize = 128;

/// The sums of the samples with one code: their exposure, and then their rows in the low half of a word and their events
/// in the high half. It is an array, so that one vector addition adds a sample.
pub type HistogramBin = [u64; 2];

/// One sample's part of a bin.
#[inline(always)]
pub fn bin_of(sample: Sample, NodeSamples { exposures, weighing, .. }: NodeSamples<'_>) -> HistogramBin {
    let weight = u64::from(weighing.weight(sample));
    let before_entry = if weighing.0.is_some() { exposures[weighing.entry_step(sample)] } else { 0 };
    [
        weight * (exposures[sample.step()] - before_entry),
        u64::from(sample.copies()) | (weight * u64::from(sample.event())) << 32,
    ]
}

#[inline(always)]
pub fn add(sum: &mut HistogramBin, bin: HistogramBin) {
    *sum = [sum[0] + bin[0], sum[1] + bin[1]];
}

/// Unpacks a bin's second word.
pub fn bin_counts(counts: u64) -> NodeCounts {
    NodeCounts { rows: counts as u32, events: (counts >> 32) as u32 }
}

/// Finds the best split by Poisson deviance. It keeps its buffers from one node to the next.
#[derive(Default)]
pub struct PoissonSplitter {
    /// Every slot's histogram, and whether each bin was used. All zero between searches.
    bins: Vec<HistogramBin>,
    used: Vec<u8>,
    /// The codes that occur, slot after slot, and for each the sum of the bins up to it and a bound on its gain.
    cuts: Vec<u16>,
    left_sums: Vec<HistogramBin>,
    bounds: Vec<f64>,
}

impl PoissonSplitter {
    /// The first split with the largest gain, among those that leave `min_leaf` on both sides.
    ///
    /// `distinct` is each slot's number of codes. With no `splits`, every cut is tried.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        node: NodeSamples<'_>,
        codes: &NodeCodes,
        distinct: &[u16],
        splits: Option<&[SplitCandidate]>,
        min_leaf: NodeCounts,
    ) -> BestSplit {
        if self.bins.is_empty() {
            (self.bins, self.used) =
                (vec![HistogramBin::default(); SLOTS * BINS_IN_SLOT], vec![0; SLOTS * BINS_IN_SLOT]);
        }
        // One version for each number of slots, so that its inner loop is unrolled.
        let fill = [
            fill_histograms::<S, 1>,
            fill_histograms::<S, 2>,
            fill_histograms::<S, 3>,
            fill_histograms::<S, 4>,
            fill_histograms::<S, 5>,
            fill_histograms::<S, 6>,
            fill_histograms::<S, 7>,
            fill_histograms::<S, 8>,
        ];
        fill[distinct.len() - 1](simd, &mut self.bins, &mut self.used, node, codes.rows());
        let room = distinct.iter().map(|&distinct| node.len.min(distinct.into())).sum::<usize>() + 32;
        if self.cuts.len() < room {
            (self.cuts, self.left_sums, self.bounds) =
                (vec![0; room], vec![HistogramBin::default(); room], vec![0.0; room]);
        }
        let (mut ends, mut end) = ([usize::MAX; SLOTS], 0);
        for (slot, &distinct) in distinct.iter().enumerate() {
            let first = end;
            end = self.list_used(simd, codes, slot, distinct, first);
            self.take_bins(slot, first..end);
            ends[slot] = end;
        }
        let split = |at: usize| SplitCandidate {
            slot: ends.iter().filter(|&&end| end <= at).count() as u8,
            cut: self.cuts[at],
        };
        let total = self.left_sums[end - 1];
        if let Some(splits) = splits {
            // A cut that sends everything left is never allowed.
            (0..end).filter(|&at| !splits.contains(&split(at))).for_each(|at| self.left_sums[at] = total);
        }
        let (at, score) = largest_gain(simd, &self.left_sums, end, total, min_leaf, &mut self.bounds);
        BestSplit { split: split(at), score, left: bin_counts(self.left_sums[at][1]) }
    }

    /// Lists a slot's codes in `cuts`, from position `first` on, and returns where they end.
    #[inline(always)]
    fn list_used<S: Simd>(&mut self, simd: S, node: &NodeCodes, slot: usize, distinct: u16, first: usize) -> usize {
        if usize::from(distinct) > MAX_SCANNED_CODES_PER_SAMPLE * node.rows().len() {
            let codes = node.distinct(slot);
            codes.iter().for_each(|&code| self.used[slot * BINS_IN_SLOT + usize::from(code)] = 0);
            self.cuts[first..][..codes.len()].copy_from_slice(&codes);
            return first + codes.len();
        }
        let (mut end, mut codes) = (first, u16x32::from_fn(simd, |lane| lane as u16));
        for flags in self.used[slot * BINS_IN_SLOT..][..usize::from(distinct).next_multiple_of(64)].as_chunks_mut().0 {
            let used = u8x64::load_array_ref(simd, flags).simd_ne(0).to_bitmask();
            *flags = [0; 64];
            for half in [used & 0xffff_ffff, used >> 32] {
                codes.compress(mask16x32::from_bitmask(simd, half)).store_slice(&mut self.cuts[end..][..32]);
                (end, codes) = (end + half.count_ones() as usize, codes + 32);
            }
        }
        end
    }

    /// Sums the bins of some of `cuts` into `left_sums`, and empties them.
    #[inline(always)]
    fn take_bins(&mut self, slot: usize, cuts: std::ops::Range<usize>) {
        let (bins, mut left) = (&mut self.bins[slot * BINS_IN_SLOT..][..BINS_IN_SLOT], HistogramBin::default());
        for (&code, own) in self.cuts[cuts.clone()].iter().zip(&mut self.left_sums[cuts]) {
            add(&mut left, std::mem::take(&mut bins[usize::from(code)]));
            *own = left;
        }
    }
}

/// Adds each sample to its bin in the histograms of the first `COUNT` slots.
fn fill_histograms<S: Simd, const COUNT: usize>(
    simd: S,
    bins: &mut [HistogramBin],
    used: &mut [u8],
    node: NodeSamples<'_>,
    codes: &[Codes],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (bins, used) = (&mut bins[..SLOTS * BINS_IN_SLOT], &mut used[..SLOTS * BINS_IN_SLOT]);
            for (&sample, &codes) in node.samples().iter().zip(codes) {
                let bin = u64x2::load_array(simd, bin_of(sample, node));
                for (slot, &code) in codes[..COUNT].iter().enumerate() {
                    let sum = &mut bins[slot * BINS_IN_SLOT + usize::from(code)];
                    (u64x2::load_array_ref(simd, sum) + bin).store_array(sum);
                    used[slot * BINS_IN_SLOT + usize::from(code)] = 1;
                }
            }
        },
    )
}

/// The position and gain of the best of the first `count` left sides; the gain is zero if none is allowed.
///
/// Logarithms are slow, so they are taken only where an upper bound on the gain says that a cut could win.
#[inline(always)]
fn largest_gain<S: Simd>(
    simd: S,
    left_sums: &[HistogramBin],
    count: usize,
    total: HistogramBin,
    min_leaf: NodeCounts,
    bounds: &mut [f64],
) -> (usize, f64) {
    let (whole, bounds) = (bin_counts(total[1]), &mut bounds[..count.next_multiple_of(8)]);
    let events = f64::from(whole.events);
    let rate = events / total[0].max(1) as f64;
    let mut highest = f64x8::splat(simd, 0.0);
    for (at, (bounds, left_sums)) in bounds.as_chunks_mut().0.iter_mut().zip(left_sums.as_chunks::<8>().0).enumerate() {
        let (low, high) = left_sums.as_flattened().split_at(8);
        let (exposure, counts) = u64x8::from_slice(simd, low).deinterleave(u64x8::from_slice(simd, high));
        let (rows, observed) = (counts & 0xffff_ffff, counts >> 32);
        let allowed = mask64x8::from_bitmask(simd, lane_mask(count - 8 * at, 8))
            & rows.simd_ge(u64::from(min_leaf.rows))
            & (rows + u64::from(min_leaf.rows)).simd_le(u64::from(whole.rows))
            & observed.simd_ge(u64::from(min_leaf.events))
            & (observed + u64::from(min_leaf.events)).simd_le(u64::from(whole.events));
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
        let observed = f64::from(bin_counts(left_sums[at][1]).events);
        (side_gain(observed, left_sums[at][0]) + side_gain(events - observed, total[0] - left_sums[at][0])) * 2.0
    };
    let (highest, mut best) = (highest.reduce_max(), (0, 0.0));
    if highest < NEGLIGIBLE_GAIN {
        return best;
    }
    let likeliest = next_at_least(simd, bounds, 0, highest).unwrap_or(0);
    let (floor, mut from) = ((gain(likeliest) * (1.0 - NEGLIGIBLE_GAIN)).max(NEGLIGIBLE_GAIN), 0);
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

/// The first position from `from` on whose value is `floor` or more.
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
