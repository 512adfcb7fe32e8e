//! The times at which curves are wanted, prepared once for any number of patients.
//!
//! A curve changes only at the steps of the cohort's life table, so the kernel works with steps and not with times.
//! It adds each of a leaf's jumps to one *bucket*: that of the first wanted step at or after the jump. A running sum
//! over the buckets then gives the curve.

use super::calibrator::CohortHazard;
use super::interval::CohortVariance;
use super::window::Window;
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
    /// See `Card::origin_step`.
    pub(super) origin: usize,
    /// At each time.
    pub cohort_hazards: Vec<CohortHazard>,
    /// The same, and empty unless intervals are wanted.
    pub(super) cohort_variances: Vec<CohortVariance>,
}

impl TimeGrid {
    /// The grid of a window's scored times, for the model of one cause and its `reference_hazards`.
    pub(super) fn new(model: &Model, reference_hazards: &[f64], window: &Window) -> Self {
        let (card, table) = (&model.card, &model.card.life_table);
        // With delayed entry the calibration uses only the forest's relative risk, so its curves are not worked out.
        let needs_curves = card.cohort.entry.is_none() || card.calibration.is_none();
        let origin = if needs_curves { card.origin_step(window.from) } else { 0 };
        let step = |&time: &f64| if needs_curves { table.step(time).max(origin) } else { 0 };
        let steps_asked: Vec<usize> = window.scored.iter().map(step).collect();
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
            baselines: baselines
                .flat_map(|own| steps.iter().map(move |&step| f64::from(own[step]) - f64::from(own[origin])))
                .collect(),
            origin,
            cohort_hazards: CohortHazard::at_times(card, reference_hazards, &window.scored, window.from),
            cohort_variances: Vec::new(),
            steps,
        }
    }

    /// The life table's step at one of the times.
    pub fn step(&self, time: usize) -> usize {
        self.steps[self.buckets[time]]
    }
}
