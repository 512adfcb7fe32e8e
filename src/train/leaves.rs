//! Fills in a grown tree's leaves: their curves, and their relative risks by the Breslow iteration.

use std::ops::Range;

use super::node::{Sample, Size};
use crate::memory::in_fours;
use crate::model::{ForestKind, Jump, Node, Tree};

/// The iteration stops when ln(theta) moves by no more than this, on average over the rows.
const TOLERANCE: f64 = 0.05;
const MAX_ITERATIONS: usize = 100;

/// Buffers for one tree at a time. Those indexed by step have one entry for each step of the cohort's life table.
#[derive(Default)]
pub struct Leaves {
    events: Vec<f64>,
    /// By step, the weight times the risk of the samples whose follow-up ends there.
    leaving: Vec<f64>,
    /// By step, the cumulative baseline hazard.
    hazard: Vec<f64>,
    /// The steps and numbers at risk of one leaf's events, latest first.
    leaf_events: Vec<Jump>,
}

impl Leaves {
    /// Starts on a bootstrap sample, and returns its Nelson-Aalen curve.
    pub fn start(&mut self, samples: &[Sample], last_step: usize) -> &[f64] {
        for buffer in [&mut self.events, &mut self.leaving, &mut self.hazard] {
            buffer.clear();
            buffer.resize(last_step + 1, 0.0);
        }
        // Stores rather than adds: the samples of one step are adjacent, and an add would wait for the one before.
        let (mut rows, mut events) = (0u32, 0u32);
        in_fours!(samples, |sample| *sample, |_, sample| {
            rows += sample.weight();
            events += sample.weight() * sample.event();
            let step = sample.step();
            (self.leaving[step], self.events[step]) = (rows.into(), events.into());
        });
        for totals in [&mut self.leaving, &mut self.events] {
            let mut later = 0.0;
            for total in totals.iter_mut().rev() {
                let through = if *total > later { *total } else { later };
                (*total, later) = (through - later, through);
            }
        }
        self.update_baseline();
        &self.hazard
    }

    /// Breslow's estimate from `leaving`, which it resets.
    fn update_baseline(&mut self) {
        let mut at_risk = f64::MIN_POSITIVE;
        for ((hazard, leaving), events) in self.hazard.iter_mut().zip(&mut self.leaving).zip(&self.events).rev() {
            at_risk += std::mem::take(leaving);
            *hazard = events / at_risk;
        }
        let mut cumulative = 0.0;
        for hazard in &mut self.hazard {
            cumulative += *hazard;
            *hazard = cumulative;
        }
    }

    pub fn finish(&mut self, tree: &mut Tree, forest: ForestKind, samples: &[Sample], leaves: &[Range<usize>]) {
        let risks = self.relative_risks(samples, leaves);
        let leaf_nodes = tree.nodes.iter_mut().filter(|node| matches!(node, Node::Leaf { .. }));
        for ((node, leaf), &theta) in leaf_nodes.zip(leaves).zip(&risks) {
            let Node::Leaf { risk, jumps, .. } = node else { continue };
            *risk = theta as f32;
            if forest == ForestKind::Survival {
                *jumps = self.add_jumps(&samples[leaf.clone()], &mut tree.jumps);
            }
        }
        tree.jumps.shrink_to_fit();
        if forest == ForestKind::RelativeRisk {
            self.refit_baseline(samples, leaves, &risks);
            tree.baseline = self.hazard.iter().map(|&hazard| hazard as f32).collect();
        }
    }

    fn relative_risks(&mut self, samples: &[Sample], leaves: &[Range<usize>]) -> Vec<f64> {
        let sizes: Vec<Size> = leaves.iter().map(|leaf| Size::of(&samples[leaf.clone()])).collect();
        let rows: f64 = sizes.iter().map(|size| f64::from(size.rows)).sum();
        let events: f64 = sizes.iter().map(|size| f64::from(size.events)).sum();
        if events == 0.0 {
            return vec![1.0; leaves.len()];
        }
        let nelson_aalen = self.exposures(samples, leaves);
        let estimate = |exposures: &[f64]| {
            let shrunk = |(size, exposure): (&Size, &f64)| (f64::from(size.events) + 1.0) / (exposure + 1.0);
            let mut risks: Vec<f64> = sizes.iter().zip(exposures).map(shrunk).collect();
            let scale = events / risks.iter().zip(&nelson_aalen).map(|(risk, exposure)| risk * exposure).sum::<f64>();
            risks.iter_mut().for_each(|risk| *risk *= scale);
            risks
        };
        let mut risks = estimate(&nelson_aalen);
        for _ in 2..=MAX_ITERATIONS {
            self.refit_baseline(samples, leaves, &risks);
            let previous = std::mem::replace(&mut risks, estimate(&self.exposures(samples, leaves)));
            let moved = |((size, new), old): ((&Size, &f64), f64)| f64::from(size.rows) * libm::log(new / old).abs();
            if sizes.iter().zip(&risks).zip(previous).map(moved).sum::<f64>() / rows <= TOLERANCE {
                break;
            }
        }
        risks
    }

    fn refit_baseline(&mut self, samples: &[Sample], leaves: &[Range<usize>], risks: &[f64]) {
        for (leaf, risk) in leaves.iter().zip(risks) {
            in_fours!(samples[leaf.clone()], |sample| *sample, |_, sample| {
                self.leaving[sample.step()] += f64::from(sample.weight()) * risk;
            });
        }
        self.update_baseline();
    }

    /// Each leaf's total exposure under the present baseline.
    fn exposures(&self, samples: &[Sample], leaves: &[Range<usize>]) -> Vec<f64> {
        let exposure = |sample: &Sample| f64::from(sample.weight()) * self.hazard[sample.step()];
        leaves.iter().map(|leaf| samples[leaf.clone()].iter().map(exposure).sum()).collect()
    }

    /// Appends a leaf's jumps in rising order of time, and returns their number.
    fn add_jumps(&mut self, leaf: &[Sample], jumps: &mut Vec<Jump>) -> u32 {
        if self.leaf_events.len() < leaf.len() {
            self.leaf_events.resize(leaf.len(), Jump { steps: 0, events: 0, at_risk: 0 });
        }
        let (mut count, mut at_risk) = (0, 0);
        in_fours!(leaf, |sample| *sample, |_, sample| {
            at_risk += sample.weight();
            self.leaf_events[count] = Jump { steps: sample.step() as u32, events: sample.weight(), at_risk };
            count += sample.event() as usize;
        });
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
