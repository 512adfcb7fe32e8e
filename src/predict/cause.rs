//! The second and third stages of the pipeline, for one cause: score the forest and the additive model, and calibrate.

use std::sync::OnceLock;

use super::calibrator::{self, Calibrator};
use super::compiled_forest::{BlockGaps, CompiledForest, PatientBlock, ScoredBlock};
use super::estimate::{Estimate, RiskParts};
use super::leaf_sums::ForestMeans;
use super::time_grid::TimeGrid;
use super::tree_graph::TreeGraph;
use super::window::Window;
use crate::error::Result;
use crate::impute::{FilledGap, Imputer};
use crate::model::{AdditiveEffect, DRAWS, Model};

/// What is prepared once from the model of one cause.
pub struct PreparedCause {
    forest: CompiledForest,
    reference_hazards: Vec<f64>,
    /// These two are made when they are first needed, since a complete patient's prediction uses neither.
    /// By field, the additive effect of each value that can be drawn. Empty for a field without an effect.
    drawn_effects: OnceLock<Vec<Vec<f32>>>,
    graphs: OnceLock<Vec<TreeGraph>>,
}

impl PreparedCause {
    /// With a `window`, it serves only that one, and faster.
    pub fn new(model: &Model, window: Option<&Window>) -> Result<Self> {
        let reference_hazards = model.card.reference_hazards();
        let forest = match window {
            Some(window) => CompiledForest::for_grid(model, &TimeGrid::new(model, &reference_hazards, window))?,
            None => CompiledForest::new(model)?,
        };
        Ok(Self { forest, reference_hazards, drawn_effects: OnceLock::new(), graphs: OnceLock::new() })
    }
}

/// The event, or the competing event.
#[derive(Clone, Copy)]
pub struct Cause<'p> {
    pub model: &'p Model,
    pub prepared: &'p PreparedCause,
}

impl<'p> Cause<'p> {
    pub fn grid(self, window: &Window) -> TimeGrid {
        TimeGrid::new(self.model, &self.prepared.reference_hazards, window)
    }

    pub fn forest(self) -> &'p CompiledForest {
        &self.prepared.forest
    }

    pub fn graphs(self) -> &'p [TreeGraph] {
        let graph = |tree| TreeGraph::new(self.forest().encoding(), tree);
        self.prepared.graphs.get_or_init(|| self.model.trees.iter().map(graph).collect())
    }

    /// One patient's forest values, and the parts of their relative risk.
    pub fn parts<'s>(
        self,
        scored: &'s mut ScoredBlock<'_>,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        gaps: Option<BlockGaps<'_>>,
        patient: usize,
        grid: &TimeGrid,
    ) -> (&'s ForestMeans, RiskParts) {
        let forest = scored.means(patient, grid);
        let reference_hazard = self.model.imputation.as_ref().map_or(1.0, |imputation| imputation.reference_hazard);
        let mut parts = RiskParts::of_forest(forest, reference_hazard);
        if let Some(calibration) = &self.model.card.calibration {
            let value = |field| (block.value)(patient, field);
            let of_gaps = gaps.map_or([0.0; DRAWS], |gaps| self.sum_effects(gaps.imputer, gaps.of(patient)));
            parts.set_additive_scores(calibration.additive_score(value), of_gaps);
            parts.measurement_score = calibration.measurement_score(value);
        }
        (forest, parts)
    }

    /// For each draw, the sum of the additive effects of one patient's gaps.
    fn sum_effects(self, imputer: &Imputer, gaps: &[FilledGap]) -> [f32; DRAWS] {
        let of_values = |(field, effect): (usize, &AdditiveEffect)| match effect.thresholds.is_empty() {
            true => Vec::new(),
            false => imputer.values(field).iter().map(|&value| effect.at(value) as f32).collect(),
        };
        let effects = self.model.card.calibration.iter().flat_map(|calibration| &calibration.effects);
        let (drawn_effects, mut sums) =
            (self.prepared.drawn_effects.get_or_init(|| effects.enumerate().map(of_values).collect()), [0.0; DRAWS]);
        for gap in gaps {
            let effects = &drawn_effects[gap.field as usize];
            if !effects.is_empty() {
                sums.iter_mut().zip(gap.choices).for_each(|(sum, choice)| *sum += effects[usize::from(choice)]);
            }
        }
        sums
    }

    fn calibrator(self) -> Option<Calibrator<'p>> {
        self.model.card.calibration.as_ref().map(Calibrator::of)
    }

    /// Turns the forest's own estimate into the calibrated one.
    pub fn finish(self, estimate: &mut Estimate, parts: &RiskParts, grid: &TimeGrid) {
        calibrator::finish(self.calibrator(), estimate, parts, &grid.cohort_hazards);
    }

    /// The same for the relative risk alone: its logarithm, as it is reported.
    pub fn log_risk(self, parts: &RiskParts) -> f64 {
        self.calibrator().map_or(parts.forest_log_risk, |calibrator| calibrator.log_risk(parts))
    }
}
