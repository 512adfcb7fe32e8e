//! The log-rank statistic with sampling weights and delayed entry, for 32 splits at once.
//!
//! A sweep down the samples adds each one's weight to the lanes in which it goes left, at the node's event time where it
//! joins the risk set, and takes it off at the one where it had not yet entered. A running sum over the event times then
//! gives the left side's weight at risk. The sums are whole numbers, so nothing is lost by taking weights off again.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u16x32, u32x16};

use super::log_rank::{Lanes, LeftSums, Sweep};
use super::node::{Codes, NodeSamples, SplitCandidate};

/// Finds the best split of a cohort that has a [`WeightsAndEntries`](super::row_design::WeightsAndEntries). It keeps its buffers.
#[derive(Default)]
pub struct GeneralLogRankSplitter {
    samples: Vec<SampleAtRisk>,
    /// The node's event times, the latest first, and the step of each.
    times: Vec<EventTime>,
    steps: Vec<u32>,
    /// By event time and lane, the change in the left side's weight at risk. It is all zero between sweeps.
    changes: Vec<[[u32; 16]; 2]>,
}

struct SampleAtRisk {
    weight: u32,
    event_weight: u32,
    copies: u32,
    /// The sample is at risk at the node's event times from the first of these positions, up to the second.
    times: [u32; 2],
}

#[derive(Clone, Copy, Default)]
struct EventTime {
    events: u32,
    /// The change in the weight at risk, from the event time before.
    change: u32,
    /// These three are as in [`super::event_times::EventTime`].
    at_risk: f32,
    hazard: f32,
    variance_factor: f32,
}

impl GeneralLogRankSplitter {
    /// Starts on a node, once for all its splits.
    #[inline(always)]
    pub fn prepare(&mut self, node: NodeSamples<'_>) {
        self.samples.clear();
        self.steps.clear();
        self.steps.resize(node.len + 1, 0);
        // A step is written for every sample and kept only for a new event time, which needs no branch.
        let (mut count, mut last_step) = (0, u32::MAX);
        self.samples.extend(node.samples().iter().map(|&sample| {
            let (weight, step) = (node.weighing.weight(sample), sample.step() as u32);
            let joins = count - u32::from(step == last_step);
            self.steps[count as usize] = step;
            let is_new = (sample.event() == 1) & (step != last_step);
            (count, last_step) = (count + u32::from(is_new), if is_new { step } else { last_step });
            SampleAtRisk { weight, event_weight: weight * sample.event(), copies: sample.copies(), times: [joins, 0] }
        }));
        self.steps.truncate(count as usize);
        self.times.clear();
        self.times.resize(count as usize + 1, EventTime::default());
        let is_delayed = node.weighing.has_delayed_entry();
        for (own, &sample) in self.samples.iter_mut().zip(node.samples()) {
            let entry = node.weighing.entry_step(sample) as u32;
            own.times[1] = if is_delayed { self.steps.partition_point(|&step| step > entry) as u32 } else { count };
        }
        for &SampleAtRisk { weight, event_weight, times: [joins, leaves], .. } in &self.samples {
            let time = &mut self.times[joins as usize];
            (time.events, time.change) = (time.events + event_weight, time.change.wrapping_add(weight));
            self.times[leaves as usize].change = self.times[leaves as usize].change.wrapping_sub(weight);
        }
        let (mut at_risk, unit) = (0u32, node.weighing.event_weight() as f32);
        for time in &mut self.times[..count as usize] {
            at_risk = at_risk.wrapping_add(time.change);
            let (events, all) = (time.events as f32, at_risk as f32);
            (time.at_risk, time.hazard) = (all, events / all);
            time.variance_factor = time.hazard * ((at_risk - time.events) as f32 / (all - unit).max(unit)) / all;
        }
        self.changes.resize(self.changes.len().max(self.times.len()), Default::default());
    }
}

impl Sweep for GeneralLogRankSplitter {
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, codes: &[Codes], splits: &[SplitCandidate]) -> [LeftSums<S>; 2] {
        let lanes = Lanes::of(simd, splits);
        let (zero, ones, none) = (u32x16::splat(simd, 0), u16x32::splat(simd, 1), u16x32::splat(simd, 0));
        let (mut rows, mut events, changes) = ([zero; 2], [zero; 2], self.changes.as_mut_slice());
        let last = self.times.len() - 1;
        for (sample, codes) in self.samples.iter().zip(codes) {
            let (low, high) = lanes.goes_right(codes).select(none, ones).widen();
            let [joins, leaves] = sample.times.map(|time| time as usize);
            for (half, goes_left) in [zero - low, zero - high].into_iter().enumerate() {
                rows[half] += goes_left & sample.copies;
                events[half] += goes_left & sample.event_weight;
                let weight = goes_left & sample.weight;
                (u32x16::load_array_ref(simd, &changes[joins][half]) + weight).store_array(&mut changes[joins][half]);
                if leaves < last {
                    (u32x16::load_array_ref(simd, &changes[leaves][half]) - weight)
                        .store_array(&mut changes[leaves][half]);
                }
            }
        }
        let (mut left, mut expected, mut variance) =
            ([zero; 2], [f32x16::splat(simd, 0.0); 2], [f32x16::splat(simd, 0.0); 2]);
        for (time, changes) in self.times[..last].iter().zip(&mut *changes) {
            for half in 0..2 {
                left[half] += u32x16::load_array(simd, std::mem::take(&mut changes[half]));
                let left: f32x16<S> = left[half].bitcast::<i32x16<S>>().to_float();
                expected[half] += left * time.hazard;
                variance[half] += left * time.variance_factor * (f32x16::splat(simd, time.at_risk) - left);
            }
        }
        changes[last] = Default::default();
        [
            LeftSums { rows: rows[0], events: events[0], expected: expected[0], variance: variance[0] },
            LeftSums { rows: rows[1], events: events[1], expected: expected[1], variance: variance[1] },
        ]
    }
}
