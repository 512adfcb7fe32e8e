//! The exact two-sample log-rank statistic, for 32 splits at once. It is (observed - expected events on the left)² over
//! its variance, and is larger the more the two sides' survival differs.
//!
//! Each split has one vector lane. A sweep down the samples adds each weight to the lanes in which that sample goes
//! left, which gives the left side's number at risk after every sample. A second, shorter loop over the event times
//! turns those into expected events and variance. Neither loop branches on the data. Each lane does the same
//! operations in the same order, with no fused multiply-add, so the vector width does not change a result.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16, mask16x32, u8x64, u16x8, u16x32, u32x16};

use super::event_times::{CHUNK, EventTime, EventTimes};
use super::node::{BestSplit, Codes, NodeCounts, NodeSamples, SplitCandidate};

const LANES: usize = 32;

/// A way to add up the log-rank statistic over the node that it was prepared for.
pub trait Sweep {
    /// The sums of up to [`LANES`] splits, in two halves.
    fn sweep<S: Simd>(&mut self, simd: S, codes: &[Codes], splits: &[SplitCandidate]) -> [LeftSums<S>; 2];

    /// The first split with the largest statistic, among those that leave `min_leaf` on both sides.
    #[inline(always)]
    fn best<S: Simd>(
        &mut self,
        simd: S,
        codes: &[Codes],
        splits: &[SplitCandidate],
        node: NodeCounts,
        min_leaf: NodeCounts,
    ) -> BestSplit {
        let mut best = BestSplit::default();
        for splits in splits.chunks(LANES) {
            best_of_lanes(self.sweep(simd, codes, splits), splits, node, min_leaf, &mut best);
        }
        best
    }
}

/// Entry i holds, for each split, the weight that it sends left among a chunk's first i samples.
#[repr(align(64))]
struct LeftWeights([[u16; LANES]; CHUNK + 1]);

/// Finds the best split by the log-rank statistic. It keeps its buffers from one node to the next.
pub struct LogRankSplitter {
    event_times: EventTimes,
    left_weights: Box<LeftWeights>,
}

impl LogRankSplitter {
    pub fn new() -> Self {
        Self { event_times: EventTimes::default(), left_weights: Box::new(LeftWeights([[0; LANES]; CHUNK + 1])) }
    }

    /// Starts on a node, once for all its splits.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, node: NodeSamples<'_>) {
        self.event_times.list(simd, node);
    }
}

impl Sweep for LogRankSplitter {
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, codes: &[Codes], splits: &[SplitCandidate]) -> [LeftSums<S>; 2] {
        let lanes = Lanes::of(simd, splits);
        let (none, zero) = (u16x32::splat(simd, 0), f32x16::splat(simd, 0.0));
        let mut sums = [RunningSums { rows: zero, events: zero, expected: zero, variance: zero }; 2];
        let counts = &mut self.left_weights.0;
        for (chunk, codes) in codes.chunks(CHUNK).enumerate() {
            let mut left = none;
            for ((&weights, codes), count) in
                self.event_times.doubled_weights(chunk).iter().zip(codes).zip(&mut counts[1..])
            {
                left += lanes.goes_right(codes).select(none, u32x16::splat(simd, weights).bitcast());
                left.store_array(count);
            }
            let mut left_events = none;
            for time in self.event_times.of_chunk(chunk) {
                let through = u16x32::load_array_ref(simd, &counts[usize::from(time.end)]);
                left_events += through - u16x32::load_array_ref(simd, &counts[usize::from(time.start)]);
                let [low, high] = to_floats(through);
                sums[0].add_event_time(low, &time);
                sums[1].add_event_time(high, &time);
            }
            let (rows, events) = (to_floats(left), to_floats(left_events));
            for half in 0..2 {
                sums[half].rows += rows[half];
                sums[half].events += events[half];
            }
        }
        [sums[0].finished(), sums[1].finished()]
    }
}

/// A split in each lane. A lane without one sends everything left, which is never allowed.
pub struct Lanes<S: Simd> {
    /// A lane picks its candidate's 16-bit code by the numbers of its two bytes, 2·slot and 2·slot + 1.
    slot_bytes: u8x64<S>,
    signed_cuts: i16x32<S>,
}

impl<S: Simd> Lanes<S> {
    /// Flipping this bit keeps the order of codes as signed numbers, which AVX2 compares in one step and not two.
    const SIGN: u16 = 1 << 15;

    #[inline(always)]
    pub fn of(simd: S, splits: &[SplitCandidate]) -> Self {
        let (mut slot_bytes, mut cuts) = ([0x0100u16; LANES], [u16::MAX; LANES]);
        for ((bytes, cut), split) in slot_bytes.iter_mut().zip(&mut cuts).zip(splits) {
            *bytes += 0x0202 * u16::from(split.slot);
            *cut = split.cut;
        }
        Self {
            slot_bytes: u16x32::load_array(simd, slot_bytes).bitcast(),
            signed_cuts: (u16x32::load_array(simd, cuts) ^ Self::SIGN).bitcast(),
        }
    }

    /// The splits that send a sample with these codes right.
    #[inline(always)]
    pub fn goes_right(&self, codes: &Codes) -> mask16x32<S> {
        let signed = u16x32::block_splat(u16x8::load_array_ref(self.slot_bytes.token(), codes)) ^ Self::SIGN;
        signed.swizzle_dyn_within_blocks(self.slot_bytes).bitcast::<i16x32<S>>().simd_gt(self.signed_cuts)
    }
}

/// Replaces `best` by the first of the lanes' splits with a larger statistic that leaves `min_leaf` on both sides.
#[inline(always)]
fn best_of_lanes<S: Simd>(
    sums: [LeftSums<S>; 2],
    splits: &[SplitCandidate],
    node: NodeCounts,
    min_leaf: NodeCounts,
    best: &mut BestSplit,
) {
    for (half, LeftSums { rows, events, expected, variance }) in sums.into_iter().enumerate() {
        let (signed_rows, signed_events): (i32x16<S>, i32x16<S>) = (rows.bitcast(), events.bitcast());
        let allowed = signed_rows.simd_ge(min_leaf.rows as i32)
            & signed_rows.simd_le((node.rows - min_leaf.rows) as i32)
            & signed_events.simd_ge(min_leaf.events as i32)
            & signed_events.simd_le((node.events - min_leaf.events) as i32)
            & variance.simd_gt(0.0);
        let excess = signed_events.to_float::<f32x16<S>>() - expected;
        let scores = allowed.select(excess * excess / variance, f32x16::splat(expected.token(), 0.0));
        let score = scores.reduce_max();
        if f64::from(score) > best.score {
            let lane = scores.simd_eq(score).to_bitmask().trailing_zeros() as usize;
            let left = NodeCounts { rows: rows[lane], events: events[lane] };
            *best = BestSplit { split: splits[half * 16 + lane], score: score.into(), left };
        }
    }
}

/// Sixteen splits' sums for the left side.
pub struct LeftSums<S: Simd> {
    pub rows: u32x16<S>,
    pub events: u32x16<S>,
    pub expected: f32x16<S>,
    pub variance: f32x16<S>,
}

/// The same while they are being added up. Counts are exact: a cohort has fewer than 2^24 rows.
#[derive(Clone, Copy)]
struct RunningSums<S: Simd> {
    rows: f32x16<S>,
    events: f32x16<S>,
    expected: f32x16<S>,
    variance: f32x16<S>,
}

impl<S: Simd> RunningSums<S> {
    #[inline(always)]
    fn finished(self) -> LeftSums<S> {
        let (rows, events): (i32x16<S>, i32x16<S>) = (self.rows.to_int(), self.events.to_int());
        LeftSums { rows: rows.bitcast(), events: events.bitcast(), expected: self.expected, variance: self.variance }
    }

    #[inline(always)]
    fn add_event_time(&mut self, in_chunk: f32x16<S>, time: &EventTime) {
        let left = self.rows + in_chunk;
        self.expected += left * time.hazard;
        self.variance += left * time.variance_factor * (f32x16::splat(left.token(), time.at_risk) - left);
    }
}

#[inline(always)]
fn to_floats<S: Simd>(counts: u16x32<S>) -> [f32x16<S>; 2] {
    let (low, high) = counts.widen();
    [low.bitcast::<i32x16<S>>().to_float(), high.bitcast::<i32x16<S>>().to_float()]
}
