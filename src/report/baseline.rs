//! The report's table of baseline characteristics.

use maud::{Markup, html};

use super::card::title_with_unit;
use super::page::{section, table};
use super::{percent, short};
use crate::analysis::{BaselineRow, Study};
use crate::model::Card;

/// With more fields, the baseline table shows the most important and folds the rest away.
const BASELINE_FIELDS: usize = 40;

pub fn baseline(card: &Card, study: &Study) -> Markup {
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
        let mut lines = vec![[title_with_unit(card, &row.field), all, events, censored, missing]];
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
    let others = if card.has_competing_event() { "Without it" } else { "Censored" };
    let show = |rows: &[&BaselineRow]| {
        table(&["Field", "All", "With the event", others, "Missing"], rows.iter().flat_map(|row| lines(row)))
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
