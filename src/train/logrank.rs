//! The exact two-sample log-rank statistic, for 32 trials at once.
//!
//! Each trial has one vector lane. A sweep down the samples adds each weight to the lanes in which that sample goes
//! left, which gives the left side's number at risk after every sample. A second, shorter loop over the event times
//! turns those into expected events and variance. Neither loop branches on the data. Each lane does the same
//! operations in the same order, with no fused multiply-add, so the vector width does not change a result.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x64, u16x8, u16x32};

use super::node::{Best, Codes, Sample, Size, Trial};

const LANES: usize = 32;
/// Samples in one sweep. Their weights fit 16 bits, and their counts the first-level cache.
const CHUNK: usize = 255;

/// The samples of one event time, or the part of them that lies in one chunk.
#[derive(Clone, Copy, Default)]
struct Tie {
    /// Offsets in the chunk.
    start: u8,
    end: u8,
    at_risk: f32,
    /// d / Y, and d (Y - d) / (Y^2 (Y - 1)). Both are zero in a part that the next chunk continues.
    hazard: f32,
    spread: f32,
}

#[repr(align(64))]
struct Counts([[u16; LANES]; CHUNK + 1]);

pub struct LogRank {
    ties: Vec<Tie>,
    /// For each chunk, where its ties end.
    tie_ends: Vec<u32>,
    /// `counts[i]` is the weight on the left among the chunk's first i samples.
    counts: Box<Counts>,
    /// The weight up to and with each sample of a chunk.
    at_risk: Box<[u32; CHUNK + 1]>,
}

impl LogRank {
    pub fn new() -> Self {
        Self {
            ties: Vec::new(),
            tie_ends: Vec::new(),
            at_risk: Box::new([0; CHUNK + 1]),
            counts: Box::new(Counts([[0; LANES]; CHUNK + 1])),
        }
    }

    /// Lists a node's event times, once for all its trials. `steps` tells which rows' times are tied.
    #[inline(always)]
    pub fn prepare(&mut self, samples: &[Sample], steps: &[u32]) {
        self.ties.clear();
        self.tie_ends.clear();
        let (mut at_risk, mut tied_events) = (0u32, 0u32);
        for (first, chunk) in (0..).step_by(CHUNK).zip(samples.chunks(CHUNK)) {
            let (mut passed, mut events) = (0u32, [0u64; 4]);
            for ((samples, through), word) in chunk.chunks(64).zip(self.at_risk.chunks_mut(64)).zip(&mut events) {
                let mut bits = 0;
                for (sample, through) in samples.iter().zip(through) {
                    passed += u32::from(sample.weight);
                    *through = passed;
                    bits = bits << 1 | u64::from(sample.event);
                }
                *word = bits << (64 - samples.len());
            }
            let (earlier, mut start, mut word) = (at_risk, None, 0);
            at_risk += passed;
            while word < chunk.len().div_ceil(64) {
                if events[word] == 0 {
                    word += 1;
                    continue;
                }
                let offset = (64 * word) as u8 + events[word].leading_zeros() as u8;
                events[word] ^= 1 << (63 - offset % 64);
                let at_risk = earlier + self.at_risk[usize::from(offset)];
                let sample = chunk[usize::from(offset)];
                tied_events += u32::from(sample.weight);
                // Censored rows come before the events of their time, so a tie's events are adjacent.
                let next = samples.get(first + usize::from(offset) + 1).copied().unwrap_or_default();
                let continues = (next.event == 1) & (steps[next.row as usize] == steps[sample.row as usize]);
                let mut tie = Tie { start: start.take().unwrap_or(offset), end: offset + 1, ..Tie::default() };
                if !continues {
                    let (events, at_risk) = (std::mem::take(&mut tied_events) as f32, at_risk as f32);
                    tie.at_risk = at_risk;
                    tie.hazard = events / at_risk;
                    tie.spread = events * (at_risk - events) / (at_risk * at_risk * (at_risk - 1.0).max(1.0));
                } else if usize::from(tie.end) < CHUNK {
                    start = Some(tie.start);
                    continue;
                }
                self.ties.push(tie);
            }
            self.tie_ends.push(self.ties.len() as u32);
        }
    }

    /// The first trial with the largest statistic, among those that leave `least` on both sides.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        (samples, codes): (&[Sample], &[Codes]),
        trials: &[Trial],
        (size, least): (Size, Size),
    ) -> Best {
        let mut best = Best::default();
        for trials in trials.chunks(LANES) {
            for (half, sums) in self.sweep(simd, samples, codes, trials).into_iter().enumerate() {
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
    fn sweep<S: Simd>(&mut self, simd: S, samples: &[Sample], codes: &[Codes], trials: &[Trial]) -> [Sums<S>; 2] {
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
        let mut first_tie = 0;
        for ((samples, codes), &tie_end) in samples.chunks(CHUNK).zip(codes.chunks(CHUNK)).zip(&self.tie_ends) {
            let mut left = none;
            for ((sample, codes), count) in samples.iter().zip(codes).zip(&mut counts[1..]) {
                let codes =
                    u16x32::block_splat(u16x8::load_array_ref(simd, codes)).swizzle_dyn_within_blocks(slot_bytes);
                left += codes.simd_le(cuts).select(u16x32::splat(simd, sample.weight), none);
                left.store_array(count);
            }
            let mut left_events = none;
            for tie in &self.ties[first_tie..tie_end as usize] {
                let through = u16x32::load_array_ref(simd, &counts[usize::from(tie.end)]);
                left_events += through - u16x32::load_array_ref(simd, &counts[usize::from(tie.start)]);
                let [low, high] = to_floats(through);
                sums[0].add_tie(low, tie);
                sums[1].add_tie(high, tie);
            }
            first_tie = tie_end as usize;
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
