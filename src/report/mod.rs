//! Self-contained, printable HTML reports, with their plots as inline SVG.

mod charts;
mod fields;
mod model;
mod numbers;
mod page;
mod papers;
mod performance;
mod plot;

pub use model::{model_report, training_facts};
pub use numbers::{figure, figure_with_interval, p_value, percent, short};
pub use papers::Findings;
