//! Self-contained, printable HTML reports, with their plots as inline SVG.

mod baseline;
mod card;
mod charts;
mod comparison;
mod cox;
mod distillation;
mod fields;
mod findings;
mod model;
mod numbers;
mod page;
mod performance;
mod plot;
#[cfg(feature = "cli")]
mod review;
pub mod tables;
mod threshold;

pub use card::training_facts;
pub use findings::{Findings, FindingsTable};
pub use model::model_report;
pub use numbers::{figure, figure_with_interval, p_value, percent, short};
