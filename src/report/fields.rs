//! The report's sections on which fields matter, and how.

use maud::{Markup, html};

use super::card::{survival_title, title_of, title_with_unit, unit_of};
use super::charts::{Dot, dot_chart, interaction_map, risk_map};
use super::figure;
use super::page::{grid, section, table};
use super::plot::{Axis, COLOURS, Mark, Plot};
use crate::analysis::{Convergence, Dependence, FieldImportance, RiskPanels, Selection, Study, SurvivalPanels};
use crate::model::Card;

/// The importance charts show this many fields. The table under them has all.
const SHOWN_FIELDS: usize = 25;

pub fn sections(card: &Card, study: &Study) -> Markup {
    let titles: Vec<String> = study.interactions.fields.iter().map(|field| title_of(card, field).to_owned()).collect();
    html! {
        (importance(card, study))
        @if titles.len() > 1 {
            (section("Interactions", "A cell shows how soon the column's field splits under the row's; a deeper colour is sooner. The diagonal is each field's own minimal depth. Fields with like rows cluster.", &interaction_map(&study.interactions, &titles)))
        }
        (dependence(card, study))
        @if let Some((risk, survival)) = study.risk_panels.as_ref().zip(study.survival_panels.as_ref()) { (panels(card, study, risk, survival)) }
        @if let Some(found) = &study.convergence { (convergence(found)) }
    }
}

fn importance(card: &Card, study: &Study) -> Markup {
    let chart = |sign: f64, value: &dyn Fn(&FieldImportance) -> Option<f64>| {
        let dot = |field: &FieldImportance| {
            Some(Dot { label: title_of(card, &field.field).to_owned(), value: value(field)?, interval: None })
        };
        let mut dots: Vec<Dot> = study.importance.iter().filter_map(dot).collect();
        dots.sort_by(|a, b| (sign * a.value).total_cmp(&(sign * b.value)));
        dots.truncate(SHOWN_FIELDS);
        dots
    };
    let threshold = study.minimal_depth_threshold;
    let under = study.importance.iter().filter(|field| field.minimal_depth < threshold).count();
    let method = format!(
        "A field that splits near the root has a small minimal depth. The line is the mean for a field unrelated to the \
         outcome, {threshold:.2}; {under} of the {} fields are under it. Permutation importance is the concordance that \
         is lost when a field's values are shuffled.",
        study.importance.len()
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
            dot_chart("Minimal depth", "Mean depth of the first split", &chart(1.0, &|field| Some(field.minimal_depth)), threshold),
            dot_chart("Permutation importance", "Fall in concordance", &chart(-1.0, &|field| field.permutation), 0.0),
        ]))
        details { summary { "All fields" } (table(&["Field", "Effect on ln(relative risk), SD", "Minimal depth", "Permutation importance"], rows)) }
    };
    section("Which fields matter", &method, &body)
}

fn dependence(card: &Card, study: &Study) -> Markup {
    let all = &study.partial_dependence;
    let plot = |found: &Dependence, y: &str, series: &[(&str, &Vec<f64>)]| {
        let by_level = !found.levels.is_empty();
        let x = |at: usize| if by_level { at as f64 } else { found.values[at] };
        let mut plot = Plot::new(title_of(card, &found.field), 3, unit_of(card, &found.field).unwrap_or_default(), y);
        if by_level {
            plot = plot
                .x_ticks((0..).map(f64::from).zip(found.levels.iter().cloned()))
                .cover(Axis::X, [-0.4, found.levels.len() as f64 - 0.6]);
        }
        series.iter().zip(COLOURS.iter().cycle()).fold(plot, |plot, ((label, values), colour)| {
            plot.add(
                if by_level { Mark::Points } else { Mark::Line },
                colour,
                label,
                values.iter().enumerate().map(|(at, &y)| [x(at), y]),
            )
        })
    };
    let risk = |found: &Dependence| {
        let shared = all.iter().flat_map(|other| other.log_relative_risk.iter().copied());
        plot(found, "ln(relative risk)", &[("", &found.log_relative_risk)]).cover(Axis::Y, shared).draw()
    };
    let survival = |found: &Dependence| {
        let series: Vec<_> = study.times.iter().map(|(_, label)| label.as_str()).zip(&found.survival).collect();
        plot(found, survival_title(card), &series)
            .cover(Axis::Y, all.iter().flat_map(|other| other.survival.iter().flatten().copied()))
            .draw()
    };
    let method = "The mean prediction over a sample of patients, with one field set to each value in turn. It shows association, not the effect of changing the field.";
    let body = html! { h3 { "Relative risk" } (grid(3, all.iter().map(risk))) h3 { (survival_title(card)) } (grid(3, all.iter().map(survival))) };
    section("Partial dependence", method, &body)
}

fn panels(card: &Card, study: &Study, risk: &RiskPanels, survival: &SurvivalPanels) -> Markup {
    let heading = |conditions: &[[String; 2]]| match conditions {
        [] => "All patients".to_owned(),
        some => some
            .iter()
            .map(|[field, group]| format!("{}: {group}", title_of(card, field)))
            .collect::<Vec<_>>()
            .join("; "),
    };
    let deepest = risk
        .panels
        .iter()
        .flat_map(|panel| panel.cells.iter().flatten().flatten())
        .fold(0.1f64, |most, cell| most.max(cell.abs()));
    let axes = [&risk.across, &risk.up].map(|axis| title_with_unit(card, &axis.field));
    let maps = risk.panels.iter().map(|panel| {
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
    let lines = survival.panels.iter().map(|panel| {
        let plot = Plot::new(&heading(&panel.conditions), 2, &axes[0], survival_title(card))
            .cover(Axis::X, points().map(|at| at[0]))
            .cover(Axis::Y, points().map(|at| at[1]));
        let series = panel.cells.iter().zip(&survival.lines.groups).zip(COLOURS);
        let name = title_of(card, &survival.lines.field);
        series
            .fold(plot, |plot, ((line, group), colour)| {
                plot.add(Mark::LineAndPoints, colour, &format!("{name}: {group}"), line.iter().flatten().copied())
            })
            .draw()
    });
    let body = html! { h3 { "Relative risk (geometric mean)" } (grid(2, maps)) h3 { (survival_title(card)) " at " (horizon) } (grid(2, lines)) };
    section(
        "Conditional panels",
        "Patients' own predictions, averaged in cells of the leading fields. A cell of fewer than three patients is blank.",
        &body,
    )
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
        p { b { (kept.len()) " of " (found.ranking.len()) " fields were kept: " } (kept.join(", ")) "." }
        (grid(2, [plot("Concordance", &|at| found.nested[at].concordance), plot("CRPS", &|at| found.nested[at].crps)]))
    };
    let method = "Fields are ranked by the size of their effect, and nested models are cross-validated with the ranking repeated in each fold. The dotted line is the size chosen.";
    section("Selection", method, &body)
}
