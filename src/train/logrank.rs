//! The exact two-sample log-rank statistic, for 32 trials at once.
//!
//! Each trial has one vector lane. A sweep down the samples adds each weight to the lanes in which that sample goes
//! left, which gives the left side's number at risk after every sample. A second, shorter loop over the event times
//! turns those into expected events and variance. Neither loop branches on the data. Each lane does the same
//! operations in the same order, with no fused multiply-add, so the vector width does not change a result.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x64, u16x8, u16x32, u32x16};

use super::node::{Best, Codes, Members, Size, Trial};
use super::ties::{CHUNK, Tie, Ties};

const LANES: usize = 32;

#[repr(align(64))]
struct Counts([[u16; LANES]; 256]);

pub struct LogRank {
    ties: Ties,
    /// `counts[i]` is the weight on the left among the chunk's first i samples.
    counts: Box<Counts>,
}

impl LogRank {
    pub fn new() -> Self {
        Self { ties: Ties::default(), counts: Box::new(Counts([[0; LANES]; 256])) }
    }

    /// Starts on a node, once for all its trials.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, node: Members<'_>) {
        self.ties.list(simd, node);
    }

    /// The first trial with the largest statistic, among those that leave `least` on both sides.
    #[inline(always)]
    pub fn best<S: Simd>(&mut self, simd: S, codes: &[Codes], trials: &[Trial], (size, least): (Size, Size)) -> Best {
        let mut best = Best::default();
        for trials in trials.chunks(LANES) {
            for (half, sums) in self.sweep(simd, codes, trials).into_iter().enumerate() {
                let (rows, events) = (sums.rows, sums.events);
                let allowed = rows.simd_ge(least.rows as f32)
                    & rows.simd_le((size.rows - least.rows) as f32)
                    & events.simd_ge(least.events as f32)
                    & events.simd_le((size.events - least.events) as f32)
                    & sums.variance.simd_gt(0.0);
                let excess = events - sums.expected;
                let scores = allowed.select(excess * excess / sums.variance, f32x16::splat(simd, 0.0));
                let score = scores.reduce_max();
                if f64::from(score) > best.score {
                    let lane = scores.simd_eq(score).to_bitmask().trailing_zeros() as usize;
                    let left = Size { rows: rows[lane] as u32, events: events[lane] as u32 };
                    best = Best { trial: trials[half * 16 + lane], score: score.into(), left };
                }
            }
        }
        best
    }

    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, codes: &[Codes], trials: &[Trial]) -> [Sums<S>; 2] {
        // A lane without a trial sends everything left, which is never allowed.
        let (mut slot_bytes, mut cuts) = ([0x0100u16; LANES], [u16::MAX; LANES]);
        for ((bytes, cut), trial) in slot_bytes.iter_mut().zip(&mut cuts).zip(trials) {
            *bytes += 0x0202 * u16::from(trial.slot);
            *cut = trial.cut;
        }
        let slot_bytes: u8x64<S> = u16x32::load_array(simd, slot_bytes).bitcast();
        let cuts = u16x32::load_array(simd, cuts);
        let (none, zero) = (u16x32::splat(simd, 0), f32x16::splat(simd, 0.0));
        let mut sums = [Sums { rows: zero, events: zero, expected: zero, variance: zero }; 2];
        let counts = &mut self.counts.0;
        for (chunk, codes) in codes.chunks(CHUNK).enumerate() {
            let mut left = none;
            for ((&weights, codes), count) in self.ties.doubled_weights(chunk).iter().zip(codes).zip(&mut counts[1..]) {
                let codes =
                    u16x32::block_splat(u16x8::load_array_ref(simd, codes)).swizzle_dyn_within_blocks(slot_bytes);
                left += codes.simd_le(cuts).select(u32x16::splat(simd, weights).bitcast(), none);
                left.store_array(count);
            }
            let mut left_events = none;
            for tie in self.ties.of_chunk(chunk) {
                let through = u16x32::load_array_ref(simd, &counts[usize::from(tie.end)]);
                left_events += through - u16x32::load_array_ref(simd, &counts[usize::from(tie.start)]);
                let [low, high] = to_floats(through);
                sums[0].add_tie(low, &tie);
                sums[1].add_tie(high, &tie);
            }
            let (rows, events) = (to_floats(left), to_floats(left_events));
            for half in 0..2 {
                sums[half].rows += rows[half];
                sums[half].events += events[half];
            }
        }
        sums
    }
}

/// Sixteen trials' sums for the left side. Counts are exact: a cohort has fewer than 2^24 rows.
#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    rows: f32x16<S>,
    events: f32x16<S>,
    expected: f32x16<S>,
    variance: f32x16<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn add_tie(&mut self, in_chunk: f32x16<S>, tie: &Tie) {
        let left = self.rows + in_chunk;
        self.expected += left * tie.hazard;
        self.variance += left * tie.spread * (f32x16::splat(left.token(), tie.at_risk) - left);
    }
}

#[inline(always)]
fn to_floats<S: Simd>(counts: u16x32<S>) -> [f32x16<S>; 2] {
    let (low, high) = counts.widen();
    [low.bitcast::<i32x16<S>>().to_float(), high.bitcast::<i32x16<S>>().to_float()]
}
