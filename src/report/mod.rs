//! Self-contained, printable HTML reports, with their plots as inline SVG.

mod baseline;
mod card;
mod comparison;
mod cox;
mod distillation;
mod dot_chart;
mod fields;
mod findings;
mod heat_maps;
mod labels;
mod model;
mod numbers;
mod page;
mod performance;
mod plot;
#[cfg(feature = "cli")]
mod review;
pub mod tables;
mod terms;
mod threshold;

pub use card::training_facts;
pub use findings::{Findings, FindingsTable, Subject};
pub use model::model_report;
pub use numbers::{figure, figure_with_interval, p_value, percent, rows_and_events, short};
