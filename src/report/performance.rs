//! The report's sections on how well a model does.

use maud::{Markup, html};

use super::card::{estimator, survival_title, time_plot, title_with_unit};
use super::page::{grid, notes, section, table};
use super::plot::{Axis, COLOURS, GREY, Mark, Plot};
use super::{figure, p_value, percent, tables};
use crate::analysis::{HorizonCalibration, RivalComparison, Study};
use crate::model::Card;
use crate::schema::wording::counted;

pub fn headline(study: &Study) -> Markup {
    let figures = &study.validation;
    let interval =
        |ends: Option<[f64; 2]>| ends.map_or("no estimate".to_owned(), |[low, high]| format!("{low:.3} to {high:.3}"));
    let skill = figures.brier_skill().map_or("no estimate".to_owned(), |skill| {
        format!("{} without covariates; skill {}", figure(figures.crps_no_covariates, 4), percent(skill))
    });
    let tiles = [
        ("Harrell's concordance", figure(figures.concordance, 3), interval(figures.concordance_interval)),
        ("Uno's concordance", figure(figures.uno_concordance, 3), interval(figures.uno_concordance_interval)),
        ("Calibration slope", figure(figures.calibration_slope, 2), interval(figures.calibration_slope_interval)),
        ("CRPS", figure(figures.crps, 4), skill),
    ];
    html! { div.tiles { @for (label, value, detail) in tiles { div { (label) b { (value) } span { (detail) } } } } }
}

pub fn sections(card: &Card, study: &Study) -> Markup {
    html! {
        @if !study.validation.horizons.is_empty() { (accuracy(card, study)) }
        @if !study.performance.calibration.is_empty() { (calibration(card, study)) }
        @if let Some(found) = &study.against { (against(found)) }
        @if !study.performance.risk_groups.is_empty() { (risk_groups(card, study)) }
        @if !study.performance.subgroups.is_empty() { (subgroups(card, study)) }
    }
}

fn accuracy(card: &Card, study: &Study) -> Markup {
    let curve = &study.performance.brier_curve;
    let brier = time_plot(card, "Prediction error", 2, "Brier score")
        .add(Mark::Line, COLOURS[0], "Model", curve.iter().map(|at| [at.time, at.brier]))
        .add(Mark::Dashes, GREY, "No covariates", curve.iter().map(|at| [at.time, at.no_covariates]));
    let auc = time_plot(card, "Discrimination", 2, "AUC")
        .add(
            Mark::Line,
            COLOURS[0],
            "Those with the event by each time, against those without",
            curve.iter().filter_map(|at| Some([at.time, at.auc?])),
        )
        .rule(Axis::Y, 0.5)
        .cover(Axis::Y, [1.0]);
    let method =
        "The Brier score and the AUC are weighted for censoring. The CRPS is the mean height of the Brier curve.";
    section(
        "Accuracy over time",
        method,
        &html! { @if !curve.is_empty() { (grid(2, [brier.draw(), auc.draw()])) } (tables::horizons(&study.validation).markup()) },
    )
}

fn calibration(card: &Card, study: &Study) -> Markup {
    let horizons = &study.performance.calibration;
    let agreement = |at: &HorizonCalibration| {
        let top = at.groups.iter().fold(0.001f64, |top, group| top.max(group.expected).max(group.observed_interval[1]));
        Plot::new(&format!("At {}", at.label), 3, "Predicted risk", "Observed risk")
            .add(Mark::Dashes, GREY, "", [[0.0, 0.0], [top, top]])
            .add(Mark::Line, COLOURS[1], "", at.smooth.iter().flat_map(|smooth| smooth.curve.iter().copied()))
            .intervals(at.groups.iter().map(|group| (group.expected, group.observed_interval)))
            .add(Mark::Points, COLOURS[0], "", at.groups.iter().map(|group| [group.expected, group.observed]))
            .draw()
    };
    let benefit = |at: &HorizonCalibration| {
        let top = at.net_benefit.iter().fold(0.001f64, |top, point| top.max(point.model).max(point.treat_all));
        Plot::new(&format!("At {}", at.label), 3, "Risk threshold", "Net benefit")
            .fix(Axis::Y, [-0.1 * top, top])
            .rule(Axis::Y, 0.0)
            .add(Mark::Line, COLOURS[0], "Model", at.net_benefit.iter().map(|point| [point.threshold, point.model]))
            .add(
                Mark::Dashes,
                COLOURS[1],
                "Treat all",
                at.net_benefit.iter().map(|point| [point.threshold, point.treat_all]),
            )
            .draw()
    };
    let method = format!(
        "Patients are grouped by predicted risk, and each group's {} risk is shown with its interval. The solid line is \
         the smooth calibration curve, and the errors in the table are its distances from the dashed line, on which the two agree.",
        estimator(card)
    );
    let use_of_it = "The gain from acting on patients whose risk is over a threshold, in true positives for each patient. Acting on no one gains 0.";
    html! {
        (section("Calibration", &method, &html! { (grid(3, horizons.iter().map(agreement))) (tables::calibration(study).markup()) }))
        (section("Net benefit", use_of_it, &html! { (grid(3, horizons.iter().map(benefit))) (tables::thresholds(study).markup()) }))
    }
}

fn against(found: &RivalComparison) -> Markup {
    let method = format!(
        "Both are judged on the same {}, and each difference is this model's figure less the other's.",
        counted(found.rows, "patient")
    );
    let body = html! { @for table in tables::against(found) { (table.markup()) } (notes(&found.notes)) };
    section(&format!("Compared with {}", found.name), &method, &body)
}

fn risk_groups(card: &Card, study: &Study) -> Markup {
    let groups = &study.performance.risk_groups;
    let colours = [COLOURS[0], COLOURS[2], COLOURS[4], COLOURS[1]];
    let plot = groups.iter().zip(colours).fold(
        time_plot(card, "Outcome by predicted risk", 1, survival_title(card)),
        |plot, (group, colour)| {
            plot.add(Mark::Steps, colour, group.label, group.observed.iter().copied()).add(
                Mark::Dashes,
                colour,
                "",
                group.predicted.iter().copied(),
            )
        },
    );
    let header: Vec<&str> =
        ["At risk", "Events"].into_iter().chain(card.cohort.at_risk.iter().map(|tick| tick.label.as_str())).collect();
    let rows = groups.iter().map(|group| {
        [group.label.to_owned(), group.events.to_string()]
            .into_iter()
            .chain(group.at_risk.iter().map(usize::to_string))
            .collect::<Vec<_>>()
    });
    let body = html! {
        (plot.draw()) (table(&header, rows))
        h3 { "Proportional hazards" }
        @match study.performance.proportional_hazards {
            Some(test) => p {
                "Schoenfeld test of ln(relative risk) against time: χ² = " (figure(Some(test.chi_squared), 2)) ", p " (if test.p_value < 0.001 { "" } else { "= " }) (p_value(test.p_value)) ". "
                @if test.p_value < 0.05 { "The hazard ratio changes with time, so read the relative risk as an average over follow-up, and use the survival curve for any one horizon." }
                @else { "There is no clear sign that the hazard ratio changes with time." }
            },
            None => p { "There is no test: the sample is too small, the relative risk too uniform, or the rows have weights or clusters." },
        }
    };
    section(
        "Risk groups",
        &format!("Solid lines are {} curves, and dashed lines are the mean predictions.", estimator(card)),
        &body,
    )
}

fn subgroups(card: &Card, study: &Study) -> Markup {
    let method = format!(
        "Risks are at {}. Concordance is usually lower within a subgroup, whose patients are more alike.",
        study.performance.subgroup_horizon
    );
    section("Subgroups", &method, &tables::subgroups(study, |name| title_with_unit(card, name)).markup())
}
