//! The one way from patients' encoded values to their risks: score the forest and the additive model, then calibrate.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::calibrator::{Calibrator, Estimate};
use super::compiled_forest::{CompiledForest, PatientBlock};
use super::time_grid::TimeGrid;
use super::tree_graph::TreeGraph;
use crate::error::Result;
use crate::model::Model;

/// A model, prepared for scoring patients.
pub struct Pipeline<'m> {
    model: Cow<'m, Model>,
    forest: CompiledForest,
    /// The cohort's cumulative hazard at each step.
    nelson_aalen: Vec<f64>,
    /// Made when they are first needed, since a prediction alone does not use them.
    graphs: OnceLock<Vec<TreeGraph>>,
}

impl<'m> Pipeline<'m> {
    /// A pipeline for any times.
    pub fn new(model: Cow<'m, Model>) -> Result<Self> {
        let (forest, nelson_aalen) = (CompiledForest::new(&model)?, model.card.life_table.nelson_aalen());
        Ok(Self { model, forest, nelson_aalen, graphs: OnceLock::new() })
    }

    /// A pipeline for these times only, with their grid. It gives the same survival faster, but an uncalibrated model's
    /// cumulative hazard may be NaN.
    pub fn for_times(model: Cow<'m, Model>, times: &[f64]) -> Result<(Self, TimeGrid)> {
        let nelson_aalen = model.card.life_table.nelson_aalen();
        let grid = TimeGrid::new(&model, &nelson_aalen, times);
        let forest = CompiledForest::for_grid(&model, &grid)?;
        Ok((Self { model, forest, nelson_aalen, graphs: OnceLock::new() }, grid))
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn grid(&self, times: &[f64]) -> TimeGrid {
        TimeGrid::new(&self.model, &self.nelson_aalen, times)
    }

    /// The first stage alone.
    pub fn forest(&self) -> &CompiledForest {
        &self.forest
    }

    /// The last stage alone, unless the model is uncalibrated.
    pub fn calibrator(&self) -> Option<Calibrator<'_>> {
        self.model.card.calibration.as_ref().map(Calibrator::of)
    }

    /// The logarithm of the reported relative risk, from the forest's own and the additive score.
    pub fn log_risk(&self, forest_risk: f64, additive_score: f64) -> f64 {
        let forest = libm::log(forest_risk);
        self.calibrator().map_or(forest, |calibrator| calibrator.log_risk(forest, additive_score))
    }

    pub(super) fn graphs(&self) -> &[TreeGraph] {
        let graph = |tree| TreeGraph::new(self.forest.encoding(), tree);
        self.graphs.get_or_init(|| self.model.trees.iter().map(graph).collect())
    }

    /// Hands each patient's position and estimate to `take`, in order.
    pub fn run(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        grid: &TimeGrid,
        mut take: impl FnMut(usize, &Estimate),
    ) {
        let mut estimate = Estimate::default();
        self.forest.score(block, grid, |patient, forest| {
            estimate.set_from(forest);
            if let Some(calibration) = &self.model.card.calibration {
                let additive_score = calibration.additive_score(|field| (block.value)(patient, field));
                Calibrator::of(calibration).calibrate(&mut estimate, additive_score, &grid.cohort_hazards);
            }
            take(patient, &estimate);
        });
    }
}
