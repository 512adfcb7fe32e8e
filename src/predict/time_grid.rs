//! The times at which curves are wanted, prepared once for any number of patients.
//!
//! A curve changes only at the steps of the cohort's life table, so the kernel works with steps and not with times.
//! It adds each of a leaf's jumps to one *bucket*: that of the first wanted step at or after the jump. A running sum
//! over the buckets then gives the curve.

use super::calibrator::CohortHazard;
use crate::model::Model;

#[derive(Debug, Clone)]
pub struct TimeGrid {
    /// The step of each bucket. They are distinct, and rise.
    pub(super) steps: Vec<usize>,
    /// The bucket of each time, in the order in which the times were given.
    pub(super) buckets: Vec<usize>,
    /// For each step of the life table, the bucket that a jump there goes to. After the last time, it is a spare one.
    pub(super) bucket_of_step: Vec<u16>,
    /// Each tree's baseline hazard in each bucket, where the trees have baselines.
    pub(super) baselines: Vec<f64>,
    /// At each time.
    pub cohort_hazards: Vec<CohortHazard>,
}

impl TimeGrid {
    /// `nelson_aalen` is the curve of the model's life table.
    pub(super) fn new(model: &Model, nelson_aalen: &[f64], times: &[f64]) -> Self {
        let table = &model.card.life_table;
        let steps_asked: Vec<usize> = times.iter().map(|&time| table.step(time)).collect();
        let mut steps = steps_asked.clone();
        steps.sort_unstable();
        steps.dedup();
        let mut bucket_of_step = Vec::with_capacity(table.times.len() + 1);
        for (bucket, &step) in steps.iter().chain([&table.times.len()]).enumerate() {
            bucket_of_step.resize(step + 1, bucket as u16);
        }
        let baselines = model.trees.iter().map_while(|tree| tree.curves.baseline());
        Self {
            buckets: steps_asked.iter().map(|step| steps.partition_point(|earlier| earlier < step)).collect(),
            bucket_of_step,
            baselines: baselines.flat_map(|baseline| steps.iter().map(|&step| f64::from(baseline[step]))).collect(),
            cohort_hazards: steps_asked.iter().map(|&step| CohortHazard::new(nelson_aalen[step])).collect(),
            steps,
        }
    }

    /// The life table's step at one of the times.
    pub fn step(&self, time: usize) -> usize {
        self.steps[self.buckets[time]]
    }
}
