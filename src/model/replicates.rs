//! What a model stores in order to say how far a patient's figures would move with another cohort of the same size.
//!
//! The trees are dealt into [`GROUPS`] groups. Each group has its own *half* of the cohort, which its trees draw from more
//! often than from the other half, and its own fit of the additive model with the same weights. The groups' answers then
//! differ as those from different cohorts would, scaled by the *tilt*, and by the noise of having few trees.

use super::DRAWS;

pub const GROUPS: usize = 16;

/// A tree's group. Every group has the same share of each draw's trees, so that gaps do not set the groups apart.
pub fn group_of(tree: usize) -> usize {
    (tree + tree / DRAWS) % GROUPS
}

#[derive(Debug, Clone, PartialEq)]
pub struct Replicates {
    /// A group gives the rows of its half the weight 1 + `tilt`, and the others 1 - `tilt`.
    pub tilt: f64,
    pub deviations: Vec<EffectDeviations>,
    /// How many times as much the cohort's hazard varies as the life table implies, because of weights and clusters.
    pub design_effect: f64,
    /// The variance that a recalibration adds to ln H, and what it adds for each unit of squared ln(relative risk).
    pub level_variance: f64,
    pub slope_variance: f64,
    /// The standard deviations that an interval reaches to each side.
    pub reach: f64,
}

/// How one field's additive effect differs in each group's fit.
#[derive(Debug, Clone, PartialEq)]
pub struct EffectDeviations {
    pub field: u32,
    /// As in [`AdditiveEffect`](super::AdditiveEffect).
    pub thresholds: Vec<f64>,
    /// For each stretch between the thresholds, one for each group, in units of `scale`.
    pub steps: Vec<[i8; GROUPS]>,
    pub scale: f32,
}

impl EffectDeviations {
    /// Adds `weight` times the deviations at a value to `sums`.
    pub fn add(&self, value: f64, weight: f32, sums: &mut [f32; GROUPS]) {
        let steps = &self.steps[self.thresholds.partition_point(|&threshold| threshold < value)];
        sums.iter_mut().zip(steps).for_each(|(sum, &step)| *sum += weight * self.scale * f32::from(step));
    }
}
