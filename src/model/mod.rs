//! A trained model in memory. How it is laid out in a file is the business of [`crate::format`].

mod additive;
mod calibration;
mod card;
mod check;
mod competing;
mod forest_kind;
mod imputation;
mod recalibration;
mod replicates;
mod selection;
mod settings;
mod tree;

use rayon::prelude::*;

pub use additive::AdditiveEffect;
pub use calibration::{Calibration, CalibrationBounds, CalibrationCoefficients, MeasurementEffect};
pub use card::{About, Card, CohortSummary, DelayedEntry, Horizon, Recipe, TimeUnit};
pub use competing::{CompetingEvent, CompetingParts};
pub use forest_kind::{CandidateDraw, CurveKind, ForestDesign, ForestKind, SplitStatistic};
pub use imputation::{
    DRAWS, Imputation, MAX_DRAWN_LEVELS, MAX_FACTORS, Marginal, QUANTILE_STEP, QUANTILES, ScoreColumn,
};
pub use recalibration::{Adjustment, Recalibration, Replaced};
pub use replicates::{EffectDeviations, GROUPS, Replicates, group_of};
pub use selection::SelectionInputs;
pub use settings::{Preset, Settings};
pub use tree::{Jump, Leaf, LeafCurves, LeafValues, Node, Span, Tree};

use crate::schema::Field;

/// A trained forest with everything needed to use it. It holds no patient rows.
///
/// A model comes from [`train`](crate::train()) or from a file that has been checked, and cannot be changed afterwards.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(crate) card: Card,
    /// For each field, the rising thresholds that its splits point to.
    pub(crate) thresholds: Vec<Vec<f64>>,
    pub(crate) trees: Vec<Tree>,
    /// Without it, each tree sends a gap down a random side, as in the 2011 paper.
    pub(crate) imputation: Option<Imputation>,
    /// Only for a model whose fields were selected.
    pub(crate) selection: Option<SelectionInputs>,
    pub(crate) competing: Option<Box<CompetingEvent>>,
}

impl Model {
    /// The model's fields, settings, training cohort and validation figures.
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// The fields that training read: the model's own or, if they were selected, every candidate.
    #[doc(hidden)]
    pub fn training_fields(&self) -> &[Field] {
        self.selection.as_ref().map_or(&self.card.fields, |selection| &selection.candidates)
    }

    /// For each field, the in-bag rows that pass through its splits, summed over the forest of each cause.
    pub(crate) fn rows_split_by_field(&self) -> Vec<u64> {
        let none = || vec![0; self.card.fields.len()];
        let add_tree = |mut rows_split: Vec<u64>, tree: &Tree| {
            for (node, span) in tree.nodes.iter().zip(tree.spans()) {
                if let Node::Split { field, .. } = node {
                    rows_split[usize::from(*field)] += u64::from(span.rows);
                }
            }
            rows_split
        };
        let add = |some: Vec<u64>, others: Vec<u64>| some.iter().zip(others).map(|(a, b)| a + b).collect();
        self.causes().map(|cause| cause.trees.par_iter().fold(none, add_tree).reduce(none, add)).fold(none(), add)
    }
}
