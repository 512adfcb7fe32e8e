//! The report on a model.

use maud::{Markup, html};

use super::page::{facts, notes, page, section, table};
use super::plot::Plot;
use super::{fields, percent, performance, short};
use crate::analysis::{BaselineRow, Study};
use crate::model::Card;
use crate::schema::{Field, text};
use crate::survival::Sample;

/// With more fields, the baseline table shows the most important and folds the rest away.
const BASELINE_FIELDS: usize = 40;

fn field_of<'a>(card: &'a Card, name: &str) -> Option<&'a Field> {
    card.fields.iter().find(|field| field.name == name)
}

pub fn title_of<'a>(card: &'a Card, name: &'a str) -> &'a str {
    field_of(card, name).map_or(name, Field::title)
}

/// A field's unit, with its title too if it is `named`.
pub fn axis_of(card: &Card, name: &str, named: bool) -> String {
    match (field_of(card, name).and_then(|field| field.unit.as_deref()), named) {
        (Some(unit), true) => format!("{}, {unit}", title_of(card, name)),
        (None, true) => title_of(card, name).to_owned(),
        (unit, false) => unit.unwrap_or_default().to_owned(),
    }
}

/// A plot over the model's follow-up.
pub fn time_plot(card: &Card, title: &str, columns: usize, y: &str) -> Plot {
    let ticks = card.cohort.at_risk.iter().map(|tick| (tick.time, tick.label.clone()));
    let plot = Plot::new(title, columns, "Time", y).cover(0, [0.0, card.cohort.reliable_end]);
    if card.about.time_unit.is_some() { plot.x_ticks(ticks) } else { plot }
}

/// The cohort, the fields and the settings, in words.
pub fn training_facts(card: &Card) -> Vec<[String; 2]> {
    let (cohort, coding) = (&card.cohort, &card.cohort.coding);
    let time = |time: f64| card.about.time(crate::schema::number::significant(time, 4));
    let held_out =
        if cohort.held_out_rows > 0 { format!(", and {} held out", cohort.held_out_rows) } else { String::new() };
    let status = |values: &[String]| match values {
        [] => String::new(),
        values => format!(" ({} = {})", coding.event_column, text::listed(values)),
    };
    let median = cohort.median_follow_up.map(|median| format!("median {}, ", time(median))).unwrap_or_default();
    let calibrated = match (&card.calibration, card.settings.calibrate) {
        (Some(it), _) => {
            format!("yes; weights {:.2} on the forest and {:.2} on the trend", it.weights.forest, it.weights.trend)
        }
        (None, true) => "no: too few events were out of bag".to_owned(),
        (None, false) => "no".to_owned(),
    };
    let lines = [
        ("Title", card.about.title.clone()),
        ("Version", card.about.version.clone()),
        ("Outcome", card.about.outcome.clone()),
        ("Time origin", card.about.time_origin.clone()),
        ("Population", card.about.population.clone()),
        ("Rows", Some(format!("{}{held_out}", cohort.rows))),
        ("Events", Some(format!("{}{}", cohort.events, status(&coding.event_values)))),
        ("Censored", Some(format!("{}{}", cohort.rows.saturating_sub(cohort.events), status(&coding.censored_values)))),
        ("Follow-up", Some(format!("{median}longest {}", time(cohort.follow_up_end)))),
        (
            "Fields used",
            Some(format!("{}: {}", card.fields.len(), text::listed(card.fields.iter().map(|field| &field.name)))),
        ),
        (
            "Left out",
            (!cohort.left_out.is_empty()).then(|| text::listed(cohort.left_out.iter().map(ToString::to_string))),
        ),
        ("Forest", Some(card.settings.to_string())),
        ("Calibrated", Some(calibrated)),
    ];
    lines.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])).collect()
}

/// The model's name, its digest and what it was trained on.
pub fn provenance(name: &str, digest: &str, card: &Card, data_digest: &str) -> Markup {
    let digests = [
        ("Model", name),
        ("Model digest", digest),
        ("Training data digest", &card.cohort.digest),
        ("This data's digest", data_digest),
    ];
    let lines =
        training_facts(card).into_iter().chain(digests.map(|(label, value)| [label.to_owned(), value.to_owned()]));
    section("The model and its training cohort", "", &facts(lines))
}

pub fn model_report(name: &str, digest: &str, card: &Card, study: &Study) -> String {
    let figures = &study.validation;
    let kind = match figures.sample {
        Sample::OutOfBag => {
            "Internal validation, out of bag: each patient is scored only by trees and fits that did not see them."
        }
        Sample::HeldOut => "Internal validation, on rows that were held out of training.",
        Sample::Unverified => {
            "Unverified sample: this is not the training file, but it may share patients with it, which would flatter the model."
        }
        Sample::External => "External validation, as stated by the user.",
    };
    let body = html! {
        (performance::headline(study))
        (notes(&figures.notes))
        (provenance(name, digest, card, &study.data_digest))
        @if let Some(selection) = &study.selection { (fields::selection(card, selection)) }
        (performance::sections(card, study))
        (fields::sections(card, study))
        (baseline(card, study))
    };
    page(
        card.about.title.as_deref().unwrap_or(name),
        &format!("{kind} {} patients, {} events.", figures.rows, figures.events),
        &body,
    )
}

fn baseline(card: &Card, study: &Study) -> Markup {
    let lines = |row: &BaselineRow| {
        let all = f64::from(row.missing + row.observed[0]);
        let missing = if row.missing == 0 {
            "0".to_owned()
        } else {
            format!("{} ({})", row.missing, percent(f64::from(row.missing) / all))
        };
        let spread = |quartiles: &Vec<f64>| match quartiles[..] {
            [low, median, high] => format!("{} ({} to {})", short(median), short(low), short(high)),
            _ => String::new(),
        };
        let [all, events, censored] =
            row.quartiles.as_ref().map(|groups| groups.each_ref().map(spread)).unwrap_or_default();
        let mut lines = vec![[axis_of(card, &row.field, true), all, events, censored, missing]];
        lines.extend(row.levels.iter().map(|(level, rows)| {
            let cell = |group: usize| {
                format!("{} ({})", rows[group], percent(f64::from(rows[group]) / f64::from(row.observed[group].max(1))))
            };
            [format!("\u{2003}{level}"), cell(0), cell(1), cell(2), String::new()]
        }));
        lines
    };
    let by_importance: Vec<&BaselineRow> = study
        .importance
        .iter()
        .filter_map(|ranked| study.baseline.iter().find(|row| row.field == ranked.field))
        .collect();
    let (leading, rest) = by_importance.split_at(by_importance.len().min(BASELINE_FIELDS));
    let show = |rows: &[&BaselineRow]| {
        table(&["Field", "All", "With the event", "Censored", "Missing"], rows.iter().flat_map(|row| lines(row)))
    };
    let incomplete = study.baseline.iter().filter(|row| row.missing > 0).count();
    let method = format!(
        "Median (quartiles), or rows (share of those with a value), the most important first. {incomplete} of the {} fields have gaps.",
        study.baseline.len()
    );
    section(
        "Baseline characteristics and missing values",
        &method,
        &html! {
            (show(leading))
            @if !rest.is_empty() { details { summary { "The other " (rest.len()) " fields" } (show(rest)) } }
        },
    )
}
