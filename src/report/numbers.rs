//! Figures as people read them, in a report and on the console alike.

use std::fmt::Display;

use crate::schema::wording::counted;

/// What stands for a figure that the sample is too small to give.
const NONE: &str = "–";

pub fn figure(value: Option<f64>, decimals: usize) -> String {
    value.filter(|value| value.is_finite()).map_or_else(|| NONE.to_owned(), |value| fixed(value, decimals))
}

/// A value that rounds to zero loses its sign.
fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if text.parse() == Ok(0.0) { text.replace('-', "") } else { text }
}

pub fn figure_with_interval(value: Option<f64>, interval: Option<[f64; 2]>, decimals: usize) -> String {
    match interval {
        Some([low, high]) => {
            format!("{} ({} to {})", figure(value, decimals), fixed(low, decimals), fixed(high, decimals))
        }
        None => figure(value, decimals),
    }
}

pub fn percent(share: f64) -> String {
    fixed(100.0 * share, 1) + "%"
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") }
}

/// A number at four significant digits.
pub fn short(value: f64) -> String {
    exact(crate::schema::number::significant(value, 4))
}

/// A number with all its digits, and an exponent in place of a long run of zeros.
pub fn exact(value: f64) -> String {
    match value {
        value if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) => format!("{value:e}"),
        value => value.to_string(),
    }
}

/// A ratio and its interval, with enough decimals to tell the three apart, and to tell a ratio without one from 1.
pub fn ratio(value: f64, interval: Option<[f64; 2]>) -> String {
    let spread = interval.map_or((value - 1.0).abs(), |[low, high]| high - low).min(value);
    let decimals = (1.0 - spread.log10().floor()).max(2.0);
    let show = |value: f64| match value {
        _ if !value.is_normal() => NONE.to_owned(),
        _ if !(1e-4..1e4).contains(&value) || decimals > 12.0 => short(value),
        _ => fixed(value, decimals as usize),
    };
    interval.map_or_else(|| show(value), |[low, high]| format!("{} ({} to {})", show(value), show(low), show(high)))
}

pub fn rows_and_events(rows: impl Display, events: impl Display) -> String {
    format!("{}, {}", counted(rows, "row"), counted(events, "event"))
}
