//! The compact inference form of a model, and what it answers.

mod answer;
mod arena;
mod description;
mod ensemble;
mod entries;
mod explain;
pub(crate) mod exponential;
mod predictor;
mod shapley;
mod splits;
mod timeline;

pub use answer::{Answer, ModelId};
pub use description::Description;
pub use ensemble::{Chosen, Ensemble, RawPrediction};
pub use explain::{Contribution, Explanation, ExplanationAnswer, Uncertainty};
pub use predictor::{Patient, Prediction, Predictor, completeness};
pub use timeline::Timeline;
