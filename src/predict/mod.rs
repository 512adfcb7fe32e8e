//! The compact inference form of a model, and what it answers.

mod ensemble;
mod explain;
pub(crate) mod exponential;
mod forks;
mod ladder;
mod leaves;
mod predictor;
mod probes;
mod shapley;
mod sums;
mod swaps;
mod timeline;
mod vertices;

pub use ensemble::{Chosen, Ensemble};
pub use explain::{Contribution, Explanation, Uncertainty};
pub use predictor::{Patient, Prediction, Predictor, completeness};
pub use sums::RawPrediction;
pub use swaps::Swaps;
pub use timeline::Timeline;
