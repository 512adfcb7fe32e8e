//! The report's table of baseline characteristics.

use foldhash::HashMap;
use maud::Markup;

use super::card::title_with_unit;
use super::page::{section, table};
use super::{percent, short};
use crate::analysis::{BaselineRow, Study};
use crate::model::Card;
use crate::survival::Sample;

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
    let rows: HashMap<&String, &BaselineRow> = study.baseline.iter().map(|row| (&row.field, row)).collect();
    let by_importance = study.importance.iter().filter_map(|ranked| rows.get(&ranked.field).copied());
    let count = study.baseline.first().map_or(0, |row| row.missing + row.observed[0]);
    let is_held_out = study.validation.sample == Sample::HeldOut && card.cohort.held_out_rows > 0;
    let (all, which) = match is_held_out {
        true => (
            format!("Held out ({count})"),
            format!(
                " They are the held-out rows alone, without the {} that the model was trained on.",
                card.cohort.rows
            ),
        ),
        false => (format!("All ({count})"), String::new()),
    };
    let others = if card.has_competing_event() { "Without it" } else { "Censored" };
    let incomplete = study.baseline.iter().filter(|row| row.missing > 0).count();
    let method = format!(
        "The table describes the rows that were scored.{which} It gives the median (quartiles), or rows (share of those with a value), the most important field first. Fields with gaps: {incomplete} of {}.",
        study.baseline.len()
    );
    let table = table(&["Field", &all, "With the event", others, "Missing"], by_importance.flat_map(lines));
    section("Baseline characteristics and missing values", &method, &table)
}
