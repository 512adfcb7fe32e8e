//! Survival forests: train on a cohort, and give a patient's relative risk and survival curve.
//!
//! ```
//! use riskforest::{About, Predictor, ReadOptions, Source, TrainOptions};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let source = Source::open("examples/pbc/pbc.csv".as_ref())?;
//! let cohort = riskforest::read_cohort(source, &ReadOptions::new("time", "status"))?;
//! let model = riskforest::train(&cohort, &TrainOptions::default(), &About::default(), &|| {})?;
//!
//! // With a file: `model.save(path)`, and later `Predictor::open(path)`.
//! let predictor = Predictor::from_bytes(&model.to_bytes()?)?;
//! let values = [("age", 58.0), ("bili", 3.2), ("albumin", 3.1), ("protime", 11.2), ("copper", 90.0), ("edema", 0.0)];
//! let values = values.map(|(name, value)| (name, value.into())).into_iter().chain([("sex", "f".into())]);
//! let patient = predictor.patient(values).map_err(|problems| riskforest::Problem::summary(&problems))?;
//! let five_years = predictor.timeline(&[1826.0])?;
//!
//! let prediction = predictor.predict(&patient, &five_years);
//! assert!(prediction.relative_risk > 1.0 && prediction.imputed.contains(&"chol"));
//! assert_eq!(predictor.explain(&patient, &five_years).risk, 1.0 - prediction.survival[0]);
//! # Ok(())
//! # }
//! ```
//!
//! The items listed here are the library's interface. The hidden modules serve the `riskforest` binary, and change
//! without notice.

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod ehr;
mod error;
pub mod limits;
mod memory;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod predict;
#[doc(hidden)]
pub mod regression;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod seed;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod survival;
#[doc(hidden)]
pub mod train;

#[doc(inline)]
pub use {
    data::{Cohort, DateOrder, FieldOptions, OutcomeOptions, ReadOptions, Source, read_cohort},
    error::{Error, Place, Result},
    model::{About, Card, ForestKind, Model, Preset, TimeUnit},
    predict::{Contribution, Explanation, Patient, Prediction, Predictor, Timeline, Uncertainty},
    schema::{Field, Input, Problem},
    train::{TrainOptions, train},
};
