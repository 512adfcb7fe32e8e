//! Self-contained HTML reports.

mod numbers;

pub use numbers::{figure, figure_with_interval, p_value, percent};
