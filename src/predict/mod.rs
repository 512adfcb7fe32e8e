//! From a model and a patient's values to a risk.
//!
//! - [`Predictor`] is the way in: it checks patients and times, and words the answer.
//! - [`Pipeline`] turns encoded values into risks. Validation, explanation and importance all go through it.
//!   `cause` and `calibrator` are its stages for one kind of event, and `window` and `competing` combine those.
//! - A [`Timeline`] has the caller's checked times. It holds a `Schedule`, which is a [`Window`] (all the times that have
//!   to be scored for them) and one `TimeGrid` for each cause (those times as steps of its life table).
//! - `compiled_forest` is the kernel that takes many patients down many trees. `subtrees`, `encoding`,
//!   `threshold_index`, `leaf_layout` and `leaf_sums` are its parts.
//! - `tree_graph` walks one tree at a time, for `shapley` and `permutation`, which need more than the leaf.

mod calibrator;
mod cause;
mod competing;
mod compiled_forest;
mod completeness;
mod encoding;
mod estimate;
mod explain;
mod interval;
mod leaf_layout;
mod leaf_sums;
mod median;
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
mod timeline;
mod tree_graph;
mod warnings;
mod what_if;
mod window;

pub use calibrator::{Calibrator, CohortHazard, finish};
pub use compiled_forest::PatientBlock;
pub use completeness::{completeness, refusals_for_gaps};
pub use estimate::{Estimate, RiskCurves, RiskParts};
pub use explain::{Contribution, Explanation, MeasurementContribution};
pub use interval::Interval;
pub use leaf_sums::ForestMeans;
pub use patient_set::PatientSet;
pub use permutation::{PermutationScorer, PermutedSums};
pub use pipeline::{Pipeline, Schedule};
pub use predictor::{Patient, Prediction, Predictor};
pub use timeline::{Timeline, TimelineOptions};
pub use warnings::retraining_advice;
pub use what_if::Uncertainty;
pub use window::Window;
