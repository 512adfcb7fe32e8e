//! The JSON bodies that the service sends and the audit log stores.
//!
//! These types are the public contract and the source of the OpenAPI schemas, in which their comments appear. They are
//! built from the core's types, so that the core can change without changing a body. The order of a struct's fields is
//! the order of the members in the JSON.

mod about;
mod cohort;
mod description;
mod explanation;
mod field;
mod patient_writer;
mod prediction;
mod problem;
mod settings;
mod validation;

pub use about::{About, ModelId};
pub use description::Description;
pub use explanation::{Explanation, ExplanationAnswer};
pub use field::{FieldShare, fields_by_share};
pub use patient_writer::PatientWriter;
pub use prediction::{PredictionAnswer, TimesJson};
pub use problem::ProblemSchema;
pub use settings::Settings;
