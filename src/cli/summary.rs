//! A model's validation figures as console tables, which `train`, `inspect` and `evaluate` share.

use riskforest::report::{figure, figure_with_interval, rows_and_events, tables};
use riskforest::survival::Validation;

use super::console;

pub fn line(label: &str, value: impl Into<String>) -> [String; 2] {
    [label.to_owned(), value.into()]
}

pub fn validation(figures: &Validation) -> Vec<[String; 2]> {
    let mut lines = vec![line(
        "Validation",
        format!("{}: {}", figures.sample.describe(), rows_and_events(figures.rows, figures.events)),
    )];
    let estimates = [
        ("Concordance", figures.concordance, figures.concordance_interval),
        ("Uno's concordance", figures.uno_concordance, figures.uno_concordance_interval),
        ("Calibration slope", figures.calibration_slope, figures.calibration_slope_interval),
    ];
    let known = estimates.into_iter().filter(|(_, value, _)| value.is_some());
    lines.extend(known.map(|(label, value, interval)| line(label, figure_with_interval(value, interval, 3))));
    if figures.crps.is_some() {
        lines.push(line(
            "CRPS",
            format!("{}; {} without covariates", figure(figures.crps, 4), figure(figures.crps_no_covariates, 4)),
        ));
    }
    lines.extend(figures.notes.iter().map(|note| line("Note", note)));
    lines
}

pub fn horizons(figures: &Validation) -> String {
    console::findings(&tables::horizons(figures))
}
