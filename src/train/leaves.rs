//! Fills in a grown tree's leaves: their curves, and their relative risks by the Breslow iteration.

use std::ops::Range;

use super::node::{NodeCounts, Sample};
use super::row_design::Weighing;
use crate::model::{CurveKind, Jump, LeafCurves, Node};
use crate::survival::Breslow;

/// The iteration stops when ln(theta) moves by no more than this, on average over the rows.
const TOLERANCE: f64 = 0.05;
const MAX_ITERATIONS: usize = 100;

/// Fits the leaves of one tree at a time, reusing its buffers.
pub struct LeafFitter<'a> {
    weighing: Weighing<'a>,
    /// The baseline hazard of the tree's bootstrap sample.
    baseline: Breslow<1>,
    /// One leaf's events, latest first. Here `steps` counts from time 0.
    leaf_events: Vec<Jump>,
    curve_share: f64,
}

impl<'a> LeafFitter<'a> {
    pub fn new(weighing: Weighing<'a>, curve_share: f64) -> Self {
        Self { weighing, baseline: Breslow::default(), leaf_events: Vec::new(), curve_share }
    }

    /// Starts on a bootstrap sample of a cohort with so many event times, and returns the sample's Nelson-Aalen curve.
    pub fn start(&mut self, samples: &[Sample], event_times: usize) -> &[f64] {
        self.baseline.reset(event_times);
        let Breslow { events: events_by_step, leaving_risk: rows_by_step, .. } = &mut self.baseline;
        // Running totals are stored and then differenced. Adding to each step directly would be slower, because the
        // samples of one step are adjacent, and each addition would wait for the one before.
        let (mut rows, mut events, weighing) = (0u32, 0u32, self.weighing);
        for &sample in samples {
            rows += weighing.weight(sample);
            events += weighing.weight(sample) * sample.event();
            (rows_by_step[sample.step()], events_by_step[sample.step()]) = ([rows.into()], [events.into()]);
        }
        for totals in [rows_by_step, events_by_step] {
            let mut later = 0.0;
            for [total] in totals.iter_mut().rev() {
                let through = if *total > later { *total } else { later };
                (*total, later) = (through - later, through);
            }
        }
        self.remove_before_entry(samples, 1.0);
        self.baseline.estimate();
        self.baseline.cumulative_hazard.as_flattened()
    }

    /// Takes some samples with one relative risk out of the risk sets from before they entered.
    fn remove_before_entry(&mut self, samples: &[Sample], risk: f64) {
        let weighing = self.weighing;
        for &sample in if weighing.has_delayed_entry() { samples } else { &[] } {
            self.baseline.leaving_risk[weighing.entry_step(sample)][0] -= f64::from(weighing.weight(sample)) * risk;
        }
    }

    /// Writes each leaf's relative risk into its node, and returns the curves. `leaves` are their ranges of samples.
    pub fn finish(
        &mut self,
        nodes: &mut [Node],
        kind: CurveKind,
        samples: &[Sample],
        leaves: &[Range<usize>],
    ) -> LeafCurves {
        let (risks, mut all_jumps) = (self.relative_risks(samples, leaves), Vec::new());
        let (mut owed, mut thinned) = ([0.5; 2], Vec::new());
        let leaf_nodes = nodes.iter_mut().filter(|node| matches!(node, Node::Leaf { .. }));
        for ((node, leaf), &theta) in leaf_nodes.zip(leaves).zip(&risks) {
            let Node::Leaf { rows, risk, jumps } = node else { continue };
            *risk = theta as f32;
            if let Some(design) = self.weighing.0 {
                let weight: u32 = samples[leaf.clone()].iter().map(|&sample| self.weighing.weight(sample)).sum();
                *rows = ((f64::from(weight) / design.row_weight).round() as u32).max(1);
            }
            if kind == CurveKind::KaplanMeier {
                let mut samples = &samples[leaf.clone()];
                if self.curve_share < 1.0 {
                    thin(samples, self.curve_share, &mut owed, &mut thinned);
                    samples = &thinned;
                }
                *jumps = self.add_jumps(samples, &mut all_jumps);
            }
        }
        match kind {
            CurveKind::KaplanMeier => {
                all_jumps.shrink_to_fit();
                LeafCurves::KaplanMeier(all_jumps)
            }
            CurveKind::ScaledBaseline => {
                self.refit_baseline(samples, leaves, &risks);
                LeafCurves::ScaledBaseline(
                    self.baseline.cumulative_hazard.iter().map(|&[hazard]| hazard as f32).collect(),
                )
            }
        }
    }

    /// Estimates the leaves' risks and the baseline in turn. A risk is (observed + 1) / (expected + 1), which keeps that
    /// of a leaf without events above 0, and the risks are then scaled so that the average patient has 1.
    fn relative_risks(&mut self, samples: &[Sample], leaves: &[Range<usize>]) -> Vec<f64> {
        let sizes: Vec<NodeCounts> =
            leaves.iter().map(|leaf| NodeCounts::of(&samples[leaf.clone()], self.weighing)).collect();
        let rows: f64 = sizes.iter().map(|size| f64::from(size.rows)).sum();
        let events: f64 = sizes.iter().map(|size| f64::from(size.events)).sum();
        if events == 0.0 {
            return vec![1.0; leaves.len()];
        }
        let (nelson_aalen, one) = (self.exposures(samples, leaves), f64::from(self.weighing.event_weight()));
        let estimate = |exposures: &[f64]| {
            let shrunk = |(size, exposure): (&NodeCounts, &f64)| (f64::from(size.events) + one) / (exposure + one);
            let mut risks: Vec<f64> = sizes.iter().zip(exposures).map(shrunk).collect();
            let scale = events / risks.iter().zip(&nelson_aalen).map(|(risk, exposure)| risk * exposure).sum::<f64>();
            risks.iter_mut().for_each(|risk| *risk *= scale);
            risks
        };
        let mut risks = estimate(&nelson_aalen);
        for _ in 2..=MAX_ITERATIONS {
            self.refit_baseline(samples, leaves, &risks);
            let previous = std::mem::replace(&mut risks, estimate(&self.exposures(samples, leaves)));
            let moved =
                |((size, new), old): ((&NodeCounts, &f64), f64)| f64::from(size.rows) * libm::log(new / old).abs();
            if sizes.iter().zip(&risks).zip(previous).map(moved).sum::<f64>() / rows <= TOLERANCE {
                break;
            }
        }
        risks
    }

    fn refit_baseline(&mut self, samples: &[Sample], leaves: &[Range<usize>], risks: &[f64]) {
        let weighing = self.weighing;
        for (leaf, &risk) in leaves.iter().zip(risks) {
            for &sample in &samples[leaf.clone()] {
                self.baseline.leaving_risk[sample.step()][0] += f64::from(weighing.weight(sample)) * risk;
            }
            self.remove_before_entry(&samples[leaf.clone()], risk);
        }
        self.baseline.estimate();
    }

    /// Each leaf's total exposure under the present baseline.
    fn exposures(&self, samples: &[Sample], leaves: &[Range<usize>]) -> Vec<f64> {
        let (weighing, hazard) = (self.weighing, |step: usize| self.baseline.cumulative_hazard[step][0]);
        let exposure = |&sample: &Sample| {
            f64::from(weighing.weight(sample)) * (hazard(sample.step()) - hazard(weighing.entry_step(sample)))
        };
        leaves.iter().map(|leaf| samples[leaf.clone()].iter().map(exposure).sum()).collect()
    }

    /// Appends a leaf's jumps in rising order of time, and returns their number.
    fn add_jumps(&mut self, leaf: &[Sample], jumps: &mut Vec<Jump>) -> u32 {
        if self.leaf_events.len() < leaf.len() {
            self.leaf_events.resize(leaf.len(), Jump { steps: 0, events: 0, at_risk: 0 });
        }
        let (mut count, mut at_risk, weighing) = (0, 0, self.weighing);
        for &sample in leaf {
            at_risk += weighing.weight(sample);
            self.leaf_events[count] = Jump { steps: sample.step() as u32, events: weighing.weight(sample), at_risk };
            count += sample.event() as usize;
        }
        let (first, mut previous_step) = (jumps.len(), 0);
        for event in self.leaf_events[..count].iter().rev() {
            match jumps.last_mut() {
                Some(tied) if event.steps == previous_step => tied.events += event.events,
                _ => jumps.push(Jump { steps: event.steps - previous_step, ..*event }),
            }
            previous_step = event.steps;
        }
        (jumps.len() - first) as u32
    }
}

/// Keeps a share of a leaf's samples, at even steps in order of time, so that its curve has fewer jumps and the same shape.
/// The censored and the events are counted apart. `owed` is what is left over of each from the leaf before, which staggers
/// the steps between leaves.
fn thin(leaf: &[Sample], share: f64, owed: &mut [f64; 2], kept: &mut Vec<Sample>) {
    let is_kept = |sample: &&Sample| {
        let owed = &mut owed[sample.event() as usize];
        *owed = owed.fract() + share;
        *owed >= 1.0
    };
    kept.clear();
    kept.extend(leaf.iter().filter(is_kept));
}
