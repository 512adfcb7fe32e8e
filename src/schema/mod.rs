//! A model's fields, and the one encoder that decides what a patient's value gets.

mod columns;
mod encoder;
mod field;
#[cfg(any(feature = "files", feature = "service"))]
pub mod json;
pub mod levels;
pub mod number;
mod patient;
mod problem;
mod recoder;
pub mod text;
mod unit;
pub mod wording;
#[cfg(feature = "service")]
pub mod written;

pub use columns::{LeftOut, OutcomeCoding, Reason, RowChoice, TimeSource};
pub use encoder::{Encoder, Input, gap_value, was_measured};
pub use field::{Field, Kind, Level, Range, Recoding};
pub use patient::{Detail, PatientBuilder};
pub use problem::Problem;
pub use recoder::Recoder;
