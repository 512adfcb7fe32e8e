//! From a model and a patient's values to a risk.
//!
//! - [`Predictor`] is the way in: it checks patients and times, and words the answer.
//! - [`Pipeline`] turns encoded values into risks. Validation, explanation and importance all go through it.
//! - `compiled_forest` is the kernel that takes many patients down many trees. `subtrees`, `encoding`,
//!   `threshold_index`, `leaf_layout` and `leaf_sums` are its parts.
//! - `tree_graph` walks one tree at a time, for `shapley` and `permutation`, which need more than the leaf.

mod calibrator;
mod compiled_forest;
mod completeness;
mod encoding;
mod estimate;
mod explain;
mod leaf_layout;
mod leaf_sums;
mod mixture;
mod patient_set;
mod permutation;
mod pipeline;
mod predictor;
mod shapley;
mod subtrees;
#[cfg(test)]
mod tests;
mod threshold_index;
mod time_grid;
mod tree_graph;
mod warnings;
mod what_if;

pub use calibrator::{Calibrator, CohortHazard};
pub use compiled_forest::PatientBlock;
pub use completeness::completeness;
pub use estimate::{Estimate, RiskParts};
pub use explain::{Contribution, Explanation, MeasurementContribution};
pub use leaf_sums::ForestMeans;
pub use patient_set::PatientSet;
pub use permutation::{PermutationScorer, PermutedSums};
pub use pipeline::Pipeline;
pub use predictor::{Patient, Prediction, Predictor, Timeline};
pub use time_grid::TimeGrid;
pub use warnings::retraining_advice;
pub use what_if::Uncertainty;
