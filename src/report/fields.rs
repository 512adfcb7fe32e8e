//! The report's sections on which fields matter, and how.

use maud::{Markup, html};

use super::card::{field_of, survival_title, title_of, title_with_unit, unit_of};
use super::dot_chart::{DotChart, DotRow};
use super::figure;
use super::heat_maps::{interaction_map, risk_map};
use super::page::{grid, section, table};
use super::plot::{Axis, COLOURS, Mark, Plot};
use crate::analysis::{Convergence, Dependence, FieldImportance, RiskPanels, Selection, Study, SurvivalPanels};
use crate::model::Card;
use crate::schema::wording::counted;

/// The importance charts show this many fields. The table under them has all.
const SHOWN_FIELDS: usize = 25;

pub fn sections(card: &Card, study: &Study) -> Markup {
    let titles: Vec<String> = study.interactions.fields.iter().map(|field| title_of(card, field).to_owned()).collect();
    html! {
        (importance(card, study))
        @if titles.len() > 1 {
            (section("Interactions", &format!("A cell shows how soon the column's field splits under the row's; a deeper colour is sooner. The diagonal is each field's own minimal depth. Fields with like rows cluster.{}", shown_of(card, titles.len(), "with the least minimal depth")), &interaction_map(&study.interactions, &titles)))
        }
        (dependence(card, study))
        @if let Some((risk, survival)) = study.risk_panels.as_ref().zip(study.survival_panels.as_ref()) { (panels(card, study, risk, survival)) }
        @if let Some(found) = &study.convergence { (convergence(found)) }
    }
}

/// A sentence on which fields are drawn, unless all are.
fn shown_of(card: &Card, shown: usize, which: &str) -> String {
    let all = card.fields.len();
    if shown < all { format!(" Drawn here: {shown} of the {all} fields, {which}.") } else { String::new() }
}

fn importance(card: &Card, study: &Study) -> Markup {
    let chart = |sign: f64, value: &dyn Fn(&FieldImportance) -> Option<f64>| {
        let dot = |field: &FieldImportance| Some(DotRow::new(title_of(card, &field.field), value(field)?, None));
        let mut dots: Vec<DotRow> = study.importance.iter().filter_map(dot).collect();
        dots.sort_by(|a, b| (sign * a.values[0]).total_cmp(&(sign * b.values[0])));
        dots.truncate(SHOWN_FIELDS);
        dots
    };
    let threshold = study.minimal_depth_threshold;
    let under = study.importance.iter().filter(|field| field.minimal_depth < threshold).count();
    let method = format!(
        "A field that splits near the root has a small minimal depth. The line is the mean for a field unrelated to the \
         outcome, {threshold:.2}; {under} of the {} fields are under it. Permutation importance is the concordance that \
         is lost when a field's values are shuffled.{}",
        study.importance.len(),
        shown_of(card, SHOWN_FIELDS, "those that lead in each chart; the table has all")
    );
    let rows = study.importance.iter().map(|field| {
        [
            title_of(card, &field.field).to_owned(),
            figure(Some(field.effect), 3),
            figure(Some(field.minimal_depth), 2),
            figure(field.permutation, 4),
        ]
    });
    let body = html! {
        (grid(2, [
            DotChart { title: "Minimal depth", axis: "Mean depth of the first split", rows: chart(1.0, &|field| Some(field.minimal_depth)), rule: Some(threshold), ..DotChart::default() }.draw(),
            DotChart { title: "Permutation importance", axis: "Fall in concordance", rows: chart(-1.0, &|field| field.permutation), rule: Some(0.0), ..DotChart::default() }.draw(),
        ]))
        (table(&["Field", "Effect on ln(relative risk), SD", "Minimal depth", "Permutation importance"], rows))
    };
    section("Which fields matter", &method, &body)
}

/// Some curves of one field's partial dependence, each with its name.
type Curves<'a> = Vec<(&'a str, &'a Vec<f64>)>;

/// A plot for each number, and then a chart for each category. All of them share one scale.
fn dependence_plots<'a>(
    card: &Card,
    all: &'a [Dependence],
    y: &str,
    curves: impl Fn(&'a Dependence) -> Curves<'a>,
) -> Markup {
    let shared: Vec<f64> = all.iter().flat_map(&curves).flat_map(|(_, values)| values.iter().copied()).collect();
    let of_number = |found: &'a Dependence| {
        let plot = Plot::new(title_of(card, &found.field), 3, &unit_of(card, &found.field).unwrap_or_default(), y);
        let add = |plot: Plot, ((label, values), colour): ((&str, &Vec<f64>), _)| {
            plot.add(Mark::Line, colour, label, found.values.iter().zip(values).map(|(&x, &y)| [x, y]))
        };
        curves(found).into_iter().zip(COLOURS).fold(plot, add).cover(Axis::Y, shared.iter().copied()).draw()
    };
    let of_category = |found: &'a Dependence| {
        let (series, values): (Vec<&str>, Vec<&Vec<f64>>) = curves(found).into_iter().unzip();
        let row = |(at, level): (usize, &String)| DotRow {
            label: level.clone(),
            values: values.iter().map(|own| own[at]).collect(),
            interval: None,
        };
        let levels = field_of(card, &found.field).map_or(0, |field| field.levels.len());
        let mut title = title_of(card, &found.field).to_owned();
        if levels > found.levels.len() {
            title += &format!(": the commonest {} of {levels} levels", found.levels.len());
        }
        let rows = found.levels.iter().enumerate().map(row).collect();
        DotChart { title: &title, axis: y, rows, series, covers: shared.clone(), ..DotChart::default() }.draw()
    };
    let (numbers, categories): (Vec<_>, Vec<_>) = all.iter().partition(|found| found.levels.is_empty());
    html! { (grid(3, numbers.into_iter().map(of_number))) (grid(2, categories.into_iter().map(of_category))) }
}

fn dependence(card: &Card, study: &Study) -> Markup {
    let (all, horizons) = (&study.partial_dependence, study.times.iter().map(|(_, label)| label.as_str()));
    let method = format!(
        "The mean prediction over a sample of patients, with one field set to each value in turn. It shows association, not the effect of changing the field.{}",
        shown_of(card, all.len(), "the most important ones or those named with --plot")
    );
    let body = html! {
        h3 { "Relative risk" }
        (dependence_plots(card, all, "ln(relative risk)", |found| vec![("", &found.log_relative_risk)]))
        h3 { (survival_title(card)) }
        (dependence_plots(card, all, survival_title(card), |found| horizons.clone().zip(&found.survival).collect()))
    };
    section("Partial dependence", &method, &body)
}

fn panels(card: &Card, study: &Study, risk: &RiskPanels, survival: &SurvivalPanels) -> Markup {
    let heading = |conditions: &[[String; 2]]| match conditions {
        [] => "All patients".to_owned(),
        some => some
            .iter()
            .map(|[field, group]| format!("{}: {group}", title_with_unit(card, field)))
            .collect::<Vec<_>>()
            .join("; "),
    };
    let deepest = risk
        .panels
        .iter()
        .flat_map(|panel| panel.cells.iter().flatten().flatten())
        .fold(0.1f64, |most, cell| most.max(cell.abs()));
    let axes = [&risk.across, &risk.up].map(|axis| title_with_unit(card, &axis.field));
    let filled: Vec<_> = risk.panels.iter().filter(|panel| panel.has_cells()).collect();
    let maps = filled.iter().map(|panel| {
        risk_map(
            &heading(&panel.conditions),
            [&axes[0], &axes[1]],
            [&risk.across.groups, &risk.up.groups],
            &panel.cells,
            deepest,
        )
    });
    let points = || survival.panels.iter().flat_map(|panel| panel.cells.iter().flatten().flatten());
    let horizon = study.times.iter().find(|(time, _)| *time == survival.time).map_or("", |(_, label)| label);
    let lines: Vec<Markup> = survival
        .panels
        .iter()
        .filter(|panel| panel.has_cells())
        .map(|panel| {
            let plot = Plot::new(&heading(&panel.conditions), 2, &axes[0], survival_title(card))
                .cover(Axis::X, points().map(|at| at[0]))
                .cover(Axis::Y, points().map(|at| at[1]));
            let series = panel.cells.iter().zip(&survival.lines.groups).zip(COLOURS);
            let name = title_with_unit(card, &survival.lines.field);
            series
                .fold(plot, |plot, ((line, group), colour)| {
                    plot.add(Mark::LineAndPoints, colour, &format!("{name}: {group}"), line.iter().flatten().copied())
                })
                .draw()
        })
        .collect();
    let empty = risk.panels.len() + survival.panels.len() - filled.len() - lines.len();
    let mut method = "Patients' own predictions, averaged in cells of the leading fields. A category shows only its commonest levels, and a cell of fewer than three patients is blank.".to_owned();
    if empty > 0 {
        method += &format!(" Not drawn, because every cell is blank: {}.", counted(empty, "panel"));
    }
    let body = html! {
        @if !filled.is_empty() { h3 { "Relative risk (geometric mean)" } (grid(2, maps)) }
        @if !lines.is_empty() { h3 { (survival_title(card)) " at " (horizon) } (grid(2, lines)) }
    };
    section("Conditional panels", &method, &body)
}

fn convergence(found: &Convergence) -> Markup {
    let halves = |value: &dyn Fn(usize) -> Option<f64>| -> Vec<[f64; 2]> {
        (0..found.split_half.len())
            .filter_map(|at| Some([f64::from(found.split_half[at].random_fields), value(at)?]))
            .collect()
    };
    let agreement = Plot::new("Split-half agreement", 2, "Random fields in a tree, F", "R²")
        .add(Mark::LineAndPoints, COLOURS[0], "All patients", halves(&|at| found.split_half[at].r_squared))
        .add(
            Mark::LineAndPoints,
            COLOURS[1],
            "Patients with the event",
            halves(&|at| found.split_half[at].r_squared_among_events),
        );
    let settling =
        Plot::new("Settling as trees are added", 2, "Trees", "Mean absolute difference").cover(Axis::Y, [0.0]).add(
            Mark::LineAndPoints,
            COLOURS[0],
            "Against the whole forest",
            found.settling.iter().map(|at| [at.trees as f64, at.mean_absolute_difference]),
        );
    let method = "Both compare ensemble log relative risks. For each F, 35 trees are grown on each half of the cohort.";
    section("Choice of F and number of trees", method, &grid(2, [agreement.draw(), settling.draw()]))
}

pub fn selection(card: &Card, found: &Selection) -> Markup {
    // Sizes grow geometrically, so they are spaced by rank.
    let plot = |title: &str, value: &dyn Fn(usize) -> Option<f64>| {
        let chosen = found.nested.iter().position(|nested| nested.fields == found.selected.len()).unwrap_or(0);
        Plot::new(title, 2, "Fields", title)
            .x_ticks(found.nested.iter().zip(0..).map(|(nested, at)| (f64::from(at), nested.fields.to_string())))
            .rule(Axis::X, chosen as f64)
            .add(
                Mark::LineAndPoints,
                COLOURS[0],
                "",
                (0..found.nested.len()).filter_map(|at| Some([at as f64, value(at)?])),
            )
            .draw()
    };
    let kept: Vec<&str> = found.selected.iter().map(|field| title_of(card, field)).collect();
    let body = html! {
        p { b { (kept.len()) " of " (found.ranking.len()) " fields kept: " } (kept.join(", ")) "." }
        p { (found.reason) }
        (grid(2, [plot("Concordance", &|at| found.nested[at].concordance), plot("CRPS", &|at| found.nested[at].crps)]))
    };
    let method = "Fields are ranked by the size of their effect, and nested models are cross-validated with the ranking repeated in each fold. The dotted line is the size chosen.";
    section("Selection", method, &body)
}
