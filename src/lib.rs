//! Survival forests: train on a cohort, and give a patient's relative risk and survival curve.
//!
//! A [`Cohort`] is trained into a [`Model`], which is saved as one file. A [`Predictor`] opens that file and answers
//! for a [`Patient`] at the times of a [`Timeline`].
//!
//! ```
//! use riskforest::{About, Cohort, Predictor, Problem, TrainOptions};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Two hundred made-up patients, of whom the older have their events sooner.
//! let ages: Vec<f64> = (0..200).map(|row| f64::from(40 + row % 45)).collect();
//! let times: Vec<f64> = (0..200).map(|row| f64::from(100 - 2 * (row % 45) + row % 17)).collect();
//! let events: Vec<bool> = (0..200).map(|row| row % 4 != 0).collect();
//! let cohort = Cohort::builder(&times, &events)?
//!     .numbers("age", &ages)?
//!     .categories("sex", (0..200).map(|row| if row % 3 == 0 { "m" } else { "f" }))?
//!     .build()?;
//! let model = riskforest::train(&cohort, &TrainOptions::default(), &About::default(), &|| {})?;
//!
//! // With a file: `model.save(path)`, and later `Predictor::open(path)`.
//! let predictor = Predictor::from_bytes(&model.to_bytes()?)?;
//! let patient = predictor.patient([("age", 80.0.into())]).map_err(|problems| Problem::summary(&problems))?;
//! let timeline = predictor.timeline(&[50.0])?;
//!
//! let prediction = predictor.predict(&patient, &timeline);
//! assert!(prediction.relative_risk > 1.0 && prediction.imputed == ["sex"]);
//! assert_eq!(predictor.explain(&patient, &timeline).risk, 1.0 - prediction.survival[0]);
//! # Ok(())
//! # }
//! ```
//!
//! All of that builds with `default-features = false`. The feature `files` adds `read_cohort`, which reads a cohort from
//! a text, Excel, Parquet, Stata, SPSS or SAS file.
//!
//! The items listed here are the library's interface. The hidden modules serve the `riskforest` program, and change
//! without notice.

#[cfg(feature = "analysis")]
#[doc(hidden)]
pub mod analysis;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod api;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod cohort;
#[cfg(feature = "files")]
#[doc(hidden)]
pub mod data;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod ehr;
mod error;
#[doc(hidden)]
pub mod format;
mod headroom;
#[doc(hidden)]
pub mod impute;
pub mod limits;
mod memory;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod predict;
#[cfg(feature = "analysis")]
#[doc(hidden)]
pub mod regression;
#[cfg(feature = "analysis")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod review;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod seed;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod survival;
#[cfg(test)]
mod test_support;
#[doc(hidden)]
pub mod train;
mod vector_math;
mod vectors;

#[cfg(feature = "files")]
#[doc(inline)]
pub use data::{DateOrder, FieldOptions, OutcomeOptions, ReadOptions, Source, read_cohort};
#[doc(inline)]
pub use {
    cohort::{Cohort, CohortBuilder},
    error::{Error, Place, Result},
    model::{
        About, Adjustment, Card, CohortSummary, DelayedEntry, ForestKind, Horizon, Model, Preset, Recalibration,
        Recipe, Settings, TimeUnit,
    },
    predict::{
        Contribution, Explanation, Interval, MeasurementContribution, Patient, Prediction, Predictor, Timeline,
        TimelineOptions, Uncertainty,
    },
    schema::{Field, Input, Kind, Level, Problem, Range, Recoding, RowChoice, number::Notation},
    survival::{HorizonFigures, Sample, Validation},
    train::{TrainOptions, recalibrate, train},
};
