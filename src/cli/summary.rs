//! A model and its figures, in words.

use riskforest::model::Card;
use riskforest::report::{figure, figure_with_interval, percent};
use riskforest::schema::{number, text};
use riskforest::survival::Validation;

use super::console;

pub fn line(label: &str, value: impl Into<String>) -> [String; 2] {
    [label.to_owned(), value.into()]
}

/// The cohort, the fields and the settings.
pub fn training(card: &Card) -> Vec<[String; 2]> {
    let (cohort, coding) = (&card.cohort, &card.cohort.coding);
    let time = |time: f64| card.about.time(number::significant(time, 4));
    let held_out =
        if cohort.held_out_rows > 0 { format!(", and {} held out", cohort.held_out_rows) } else { String::new() };
    let status = |values: &[String]| match values {
        [] => String::new(),
        values => format!(" ({} = {})", coding.event_column, text::listed(values)),
    };
    let median = cohort.median_follow_up.map(|median| format!("median {}, ", time(median))).unwrap_or_default();
    let names = text::listed(card.fields.iter().map(|field| &field.name));
    let mut lines = vec![
        line("Rows", format!("{}{held_out}", cohort.rows)),
        line("Events", format!("{}{}", cohort.events, status(&coding.event_values))),
        line("Censored", format!("{}{}", cohort.rows.saturating_sub(cohort.events), status(&coding.censored_values))),
        line("Follow-up", format!("{median}longest {}", time(cohort.follow_up_end))),
        line("Fields used", format!("{}: {names}", card.fields.len())),
    ];
    if !cohort.left_out.is_empty() {
        lines.push(line("Left out", text::listed(cohort.left_out.iter().map(ToString::to_string))));
    }
    lines.push(line("Forest", card.settings.to_string()));
    lines.push(line(
        "Calibrated",
        match (&card.calibration, card.settings.calibrate) {
            (Some(_), _) => "yes",
            (None, true) => "no: too few events were out of bag",
            (None, false) => "no",
        },
    ));
    lines
}

pub fn validation(figures: &Validation) -> Vec<[String; 2]> {
    let mut lines = vec![line(
        "Validation",
        format!("{}: {} rows, {} events", figures.sample.describe(), figures.rows, figures.events),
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
    if figures.horizons.is_empty() {
        return String::new();
    }
    let header = ["Horizon", "AUC", "Brier", "Without covariates", "Observed risk", "Predicted risk"].map(String::from);
    console::table([header].into_iter().chain(figures.horizons.iter().map(|at| {
        let (brier, reference) = (figure(Some(at.brier), 4), figure(Some(at.brier_no_covariates), 4));
        [at.label.clone(), figure(at.auc, 3), brier, reference, percent(at.observed_risk), percent(at.expected_risk)]
    })))
}
