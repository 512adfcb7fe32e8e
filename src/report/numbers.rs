//! Figures as people read them, in a report and on the console alike.

/// What stands for a figure that the sample is too small to give.
const NONE: &str = "–";

pub fn figure(value: Option<f64>, decimals: usize) -> String {
    value.filter(|value| value.is_finite()).map_or_else(|| NONE.to_owned(), |value| format!("{value:.decimals$}"))
}

pub fn figure_with_interval(value: Option<f64>, interval: Option<[f64; 2]>, decimals: usize) -> String {
    match interval {
        Some([low, high]) => format!("{} ({low:.decimals$} to {high:.decimals$})", figure(value, decimals)),
        None => figure(value, decimals),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") }
}

/// A number at four significant digits.
pub fn short(value: f64) -> String {
    match crate::schema::number::significant(value, 4) {
        value if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) => format!("{value:e}"),
        value => value.to_string(),
    }
}
