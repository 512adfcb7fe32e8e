//! The one way from patients' encoded values to their risks: fill the gaps, score the forest and the additive model,
//! and calibrate.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::calibrator::Calibrator;
use super::compiled_forest::{BlockGaps, CompiledForest, PatientBlock};
use super::estimate::{Estimate, RiskParts};
use super::leaf_sums::ForestMeans;
use super::mixture::uncalibrated_range;
use super::time_grid::TimeGrid;
use super::tree_graph::TreeGraph;
use crate::error::Result;
use crate::impute::{FilledGap, Imputer};
use crate::model::{AdditiveEffect, DRAWS, Model};

/// A model, prepared for scoring patients.
pub struct Pipeline<'m> {
    model: Cow<'m, Model>,
    forest: CompiledForest,
    /// The cohort's cumulative hazard at each step.
    nelson_aalen: Vec<f64>,
    /// These two are made when they are first needed, since a complete patient's prediction uses neither.
    imputer: OnceLock<Option<PreparedImputer>>,
    graphs: OnceLock<Vec<TreeGraph>>,
}

struct PreparedImputer {
    imputer: Imputer,
    /// By field, the additive effect of each value that can be drawn. Empty for a field without an effect.
    effects: Vec<Vec<f32>>,
}

impl<'m> Pipeline<'m> {
    /// A pipeline for any times.
    pub fn new(model: Cow<'m, Model>) -> Result<Self> {
        let (forest, nelson_aalen) = (CompiledForest::new(&model)?, model.card.life_table.nelson_aalen());
        Ok(Self { model, forest, nelson_aalen, imputer: OnceLock::new(), graphs: OnceLock::new() })
    }

    /// A pipeline for these times only, with their grid. It gives the same survival faster, but an uncalibrated model's
    /// cumulative hazard may be NaN.
    pub fn for_times(model: Cow<'m, Model>, times: &[f64]) -> Result<(Self, TimeGrid)> {
        let nelson_aalen = model.card.life_table.nelson_aalen();
        let grid = TimeGrid::new(&model, &nelson_aalen, times);
        let forest = CompiledForest::for_grid(&model, &grid)?;
        Ok((Self { model, forest, nelson_aalen, imputer: OnceLock::new(), graphs: OnceLock::new() }, grid))
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn grid(&self, times: &[f64]) -> TimeGrid {
        TimeGrid::new(&self.model, &self.nelson_aalen, times)
    }

    pub(super) fn forest(&self) -> &CompiledForest {
        &self.forest
    }

    pub(super) fn graphs(&self) -> &[TreeGraph] {
        let graph = |tree| TreeGraph::new(self.forest.encoding(), tree);
        self.graphs.get_or_init(|| self.model.trees.iter().map(graph).collect())
    }

    fn prepared_imputer(&self) -> Option<&PreparedImputer> {
        let prepare = || {
            let imputer = Imputer::new(self.model.imputation.clone()?);
            let of_values = |(field, effect): (usize, &AdditiveEffect)| match effect.thresholds.is_empty() {
                true => Vec::new(),
                false => imputer.values(field).iter().map(|&value| effect.at(value) as f32).collect(),
            };
            let effects = self.model.card.calibration.iter().flat_map(|calibration| &calibration.effects);
            Some(PreparedImputer { effects: effects.enumerate().map(of_values).collect(), imputer })
        };
        self.imputer.get_or_init(prepare).as_ref()
    }

    /// `None` for a model that leaves gaps to its trees, as the presets and the models of recipe 1 do.
    pub fn imputer(&self) -> Option<&Imputer> {
        self.prepared_imputer().map(|prepared| &prepared.imputer)
    }

    /// Hands each patient's position and estimate to `take`, in order.
    pub fn run(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        grid: &TimeGrid,
        mut take: impl FnMut(usize, &Estimate),
    ) {
        let mut estimate = Estimate::default();
        self.score(block, &self.fill(block), grid, |patient, forest, parts| {
            estimate.set_from(forest, &parts);
            self.finish(&mut estimate, &parts, grid);
            take(patient, &estimate);
        });
    }

    /// The first stage: the draws for the patients' gaps.
    pub fn fill(&self, block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>) -> Vec<FilledGap> {
        let has_gap = |patient| (0..self.model.card.fields.len()).any(|field| (block.value)(patient, field).is_nan());
        let imputer = (0..block.patients).any(has_gap).then(|| self.imputer()).flatten();
        imputer.map_or_else(Vec::new, |imputer| imputer.fill(block.patients, &block.value))
    }

    /// The second stage: hands each patient's position, forest values and parts to `take`, in order.
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        gaps: &[FilledGap],
        grid: &TimeGrid,
        mut take: impl FnMut(usize, &ForestMeans, RiskParts),
    ) {
        let prepared = (!gaps.is_empty()).then(|| self.prepared_imputer()).flatten();
        let reference_hazard = self.model.imputation.as_ref().map_or(1.0, |imputation| imputation.reference_hazard);
        let mut gaps_by_patient = gaps.chunk_by(|a, b| a.patient == b.patient).peekable();
        let block_gaps = prepared.map(|prepared| BlockGaps { imputer: &prepared.imputer, gaps });
        self.forest.score(block, block_gaps, grid, |patient, forest| {
            let mut parts = RiskParts::of_forest(forest, reference_hazard);
            let own_gaps = gaps_by_patient.next_if(|gaps| gaps[0].patient as usize == patient).unwrap_or_default();
            if let Some(calibration) = &self.model.card.calibration {
                let value = |field| (block.value)(patient, field);
                let of_gaps = prepared.map_or([0.0; DRAWS], |prepared| prepared.sum_effects(own_gaps));
                parts.set_additive_scores(calibration.additive_score(value), of_gaps);
                parts.measurement_score = calibration.measurement_score(value);
            }
            take(patient, forest, parts);
        });
    }

    /// The last stage: turns the forest's own estimate into the one that is reported.
    pub fn finish(&self, estimate: &mut Estimate, parts: &RiskParts, grid: &TimeGrid) {
        match (&self.model.card.calibration, &parts.draws) {
            (Some(calibration), _) => Calibrator::of(calibration).calibrate(estimate, parts, &grid.cohort_hazards),
            (None, Some(draws)) => estimate.widest_range = uncalibrated_range(estimate, draws),
            (None, None) => {}
        }
    }

    /// The last stage for the relative risk alone: its logarithm, as it is reported.
    pub fn log_risk(&self, parts: &RiskParts) -> f64 {
        self.model.card.calibration.as_ref().map_or(parts.forest_log_risk, |own| Calibrator::of(own).log_risk(parts))
    }
}

impl PreparedImputer {
    /// For each draw, the sum of the additive effects of one patient's gaps.
    fn sum_effects(&self, gaps: &[FilledGap]) -> [f32; DRAWS] {
        let mut sums = [0.0; DRAWS];
        for gap in gaps {
            let effects = &self.effects[gap.field as usize];
            if !effects.is_empty() {
                sums.iter_mut().zip(gap.choices).for_each(|(sum, choice)| *sum += effects[usize::from(choice)]);
            }
        }
        sums
    }
}
