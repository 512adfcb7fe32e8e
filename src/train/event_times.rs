//! A node's event times, as the log-rank statistic needs them. They are found a vector of samples at a time.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::node::{NodeSamples, PADDING};

/// A node is swept in *chunks* of this many samples. Their weights fit 16 bits, their offsets 8, and their counts the first-level cache.
pub const CHUNK: usize = 255;

/// The events of one time, or the part of them that lies in one chunk.
pub struct EventTime {
    /// The range of these events' samples, counted from the start of the chunk.
    pub start: u8,
    pub end: u8,
    /// Y: the weight of the samples at risk.
    pub at_risk: f32,
    /// d / Y, where d is the weight of the events. It is zero in a part that the next chunk continues.
    pub hazard: f32,
    /// d (Y - d) / (Y^2 (Y - 1)), from the hypergeometric variance. It is zero where `hazard` is.
    pub variance_factor: f32,
}

/// A node's event times. Each member of [`EventTime`] has a list of its own, so that they can be filled by vectors.
#[derive(Default)]
pub struct EventTimes {
    /// By sample, its weight in both halves of a word, because loading a word into every lane is cheaper than a half.
    weights: Vec<u32>,
    /// By chunk, the position of its first event time; and then their number.
    firsts: Vec<usize>,
    starts: Vec<u32>,
    ends: Vec<u32>,
    at_risk: Vec<f32>,
    /// Until the node's last chunk is listed, the events so far.
    hazards: Vec<f32>,
    variance_factors: Vec<f32>,
}

impl EventTimes {
    #[inline(always)]
    pub fn doubled_weights(&self, chunk: usize) -> &[u32] {
        &self.weights[chunk * CHUNK..]
    }

    #[inline(always)]
    pub fn of_chunk(&self, chunk: usize) -> impl Iterator<Item = EventTime> {
        let range = self.firsts[chunk]..self.firsts[chunk + 1];
        let (starts, ends, at_risk) =
            (&self.starts[range.clone()], &self.ends[range.clone()], &self.at_risk[range.clone()]);
        let (hazards, variance_factors) = (&self.hazards[range.clone()], &self.variance_factors[range]);
        (0..starts.len()).map(move |at| EventTime {
            start: starts[at] as u8,
            end: ends[at] as u8,
            at_risk: at_risk[at],
            hazard: hazards[at],
            variance_factor: variance_factors[at],
        })
    }

    /// Lists the event times of a new node.
    #[inline(always)]
    pub fn list<S: Simd>(&mut self, simd: S, node: NodeSamples<'_>) {
        let room = node.len + PADDING;
        if self.weights.len() < room {
            [self.weights, self.starts, self.ends] = [(); 3].map(|()| vec![0; room]);
            [self.at_risk, self.hazards, self.variance_factors] = [(); 3].map(|()| vec![0.0; room]);
        }
        self.firsts.clear();
        self.firsts.push(0);
        let (mut count, mut earlier) = (0, [0.0; 2]);
        for first in (0..node.len).step_by(CHUNK) {
            let end = node.len.min(first + CHUNK);
            (count, earlier) = self.list_chunk(simd, node, first..end, count, earlier);
            let (last, next) = (node.padded[end - 1], node.padded[end]);
            // Events that go on into the next chunk are all counted there.
            if end < node.len && last.event() == 1 && last.outcome == next.outcome {
                self.hazards[count - 1] = if count > 1 { self.hazards[count - 2] } else { 0.0 };
            }
            self.firsts.push(count);
        }
        let mut before = f32x16::splat(simd, 0.0);
        let sixteens = self.hazards.as_chunks_mut().0.iter_mut().zip(self.variance_factors.as_chunks_mut().0);
        for ((hazards, variance_factors), at_risk) in sixteens.zip(self.at_risk.as_chunks().0).take(count.div_ceil(16))
        {
            let (so_far, at_risk) = (f32x16::load_array_ref(simd, hazards), f32x16::load_array_ref(simd, at_risk));
            let events = so_far - std::mem::replace(&mut before, so_far).slide::<15>(so_far);
            (events / at_risk).store_array(hazards);
            (events * (at_risk - events) / (at_risk * at_risk * (at_risk - 1.0).max(1.0)))
                .store_array(variance_factors);
        }
    }

    /// Lists event times from position `count` on. Returns their new number, and the rows and events up to the chunk's end.
    ///
    /// Censored rows come before the events of their time, so the events of one time start and end where the
    /// samples' outcome changes.
    #[inline(always)]
    fn list_chunk<S: Simd>(
        &mut self,
        simd: S,
        node: NodeSamples<'_>,
        chunk: std::ops::Range<usize>,
        count: usize,
        [earlier_rows, earlier_events]: [f32; 2],
    ) -> (usize, [f32; 2]) {
        let (mut starts, mut ends) = (count, count);
        let (lanes, zero, mut offsets) =
            (S::u32s::LEN, S::u32s::splat(simd, 0), S::u32s::from_fn(simd, |lane| lane as u32));
        // Rows in the low half, and events in the high.
        let (mut passed, mut last_outcome) = (0, 0);
        let words: &[u32] = bytemuck::cast_slice(&node.padded[chunk.start..][..lanes * (chunk.len() / lanes + 1)]);
        for (words, doubled) in words.chunks_exact(2 * lanes).zip(self.weights[chunk.start..].chunks_exact_mut(lanes)) {
            let (weights, outcomes) =
                S::u32s::from_slice(simd, &words[..lanes]).deinterleave(S::u32s::from_slice(simd, &words[lanes..]));
            let inside = offsets.bitcast::<S::i32s>().simd_lt(chunk.len() as i32);
            let (weights, outcomes) = (inside.select(weights & 0xff, zero), inside.select(outcomes, zero));
            let previous =
                outcomes.shift_elements_right::<1>(std::mem::replace(&mut last_outcome, words[2 * lanes - 1]));
            let (is_event, changes) = ((outcomes & 1).simd_eq(1), !outcomes.simd_eq(previous));
            let (starting, ending) = (changes & is_event, changes & (previous & 1).simd_eq(1));
            (weights | weights << 16).store_slice(doubled);
            let own = is_event.select(weights | weights << 16, weights);
            let through = running_sums::<S>(own);
            let before = (through - own + passed).compress(ending);
            passed += through[lanes - 1];
            offsets.compress(starting).store_slice(&mut self.starts[starts..][..lanes]);
            offsets.compress(ending).store_slice(&mut self.ends[ends..][..lanes]);
            (to_floats::<S>(before & 0xffff) + earlier_rows).store_slice(&mut self.at_risk[ends..][..lanes]);
            (to_floats::<S>(before >> 16) + earlier_events).store_slice(&mut self.hazards[ends..][..lanes]);
            starts += starting.to_bitmask().count_ones() as usize;
            ends += ending.to_bitmask().count_ones() as usize;
            offsets += lanes as u32;
        }
        (ends, [earlier_rows + (passed & 0xffff) as f32, earlier_events + (passed >> 16) as f32])
    }
}

#[inline(always)]
fn running_sums<S: Simd>(mut values: S::u32s) -> S::u32s {
    // A shift by a vector's whole length, or more, gives zeros.
    values += values.shift_elements_right::<1>(0);
    values += values.shift_elements_right::<2>(0);
    values += values.shift_elements_right::<4>(0);
    values + values.shift_elements_right::<8>(0)
}

#[inline(always)]
fn to_floats<S: Simd>(counts: S::u32s) -> S::f32s {
    counts.bitcast::<S::i32s>().to_float()
}
