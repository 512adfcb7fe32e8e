//! The report's sections on how well a model does.

use maud::{Markup, html};

use super::card::{time_plot, title_of};
use super::page::{grid, section, table};
use super::plot::{Axis, COLOURS, GREY, Mark, Plot};
use super::{figure, figure_with_interval, p_value, percent};
use crate::analysis::{HorizonCalibration, Study, Subgroup};
use crate::model::Card;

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
        @if !study.performance.calibration.is_empty() { (calibration(&study.performance.calibration)) }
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
            "Events by each time, against survivors",
            curve.iter().filter_map(|at| Some([at.time, at.auc?])),
        )
        .rule(Axis::Y, 0.5)
        .cover(Axis::Y, [1.0]);
    let rows = study.validation.horizons.iter().map(|at| {
        let calibration = study.performance.calibration.iter().find(|own| own.time == at.time);
        [
            at.label.clone(),
            figure(at.auc, 3),
            figure(Some(at.brier), 4),
            figure(Some(at.brier_no_covariates), 4),
            percent(at.observed_risk),
            percent(at.expected_risk),
            figure(Some(at.observed_risk / at.expected_risk), 2),
            figure_with_interval(
                calibration.and_then(|own| own.slope),
                calibration.and_then(|own| own.slope_interval),
                2,
            ),
        ]
    });
    let header =
        ["Horizon", "AUC", "Brier", "No covariates", "Observed risk", "Predicted risk", "O/E", "Calibration slope"];
    let method =
        "The Brier score and the AUC are weighted for censoring. The CRPS is the mean height of the Brier curve.";
    section(
        "Accuracy over time",
        method,
        &html! { @if !curve.is_empty() { (grid(2, [brier.draw(), auc.draw()])) } (table(&header, rows)) },
    )
}

fn calibration(horizons: &[HorizonCalibration]) -> Markup {
    let agreement = |at: &HorizonCalibration| {
        let top = at.groups.iter().fold(0.001f64, |top, group| top.max(group.expected).max(group.observed_interval[1]));
        Plot::new(&format!("At {}", at.label), 3, "Predicted risk", "Observed risk")
            .add(Mark::Dashes, GREY, "", [[0.0, 0.0], [top, top]])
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
    html! {
        (section("Calibration", "Patients are grouped by predicted risk, and each group's Kaplan-Meier risk is shown with its interval. On the dashed line the two agree.", &grid(3, horizons.iter().map(agreement))))
        (section("Net benefit", "The gain from acting on patients whose risk is over a threshold, in true positives for each patient. Acting on no one gains 0.", &grid(3, horizons.iter().map(benefit))))
    }
}

fn risk_groups(card: &Card, study: &Study) -> Markup {
    let groups = &study.performance.risk_groups;
    let colours = [COLOURS[0], COLOURS[2], COLOURS[4], COLOURS[1]];
    let plot = groups.iter().zip(colours).fold(
        time_plot(card, "Survival by predicted risk", 1, "Survival"),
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
            None => p { "The sample is too small, or the relative risk too uniform, for the test." },
        }
    };
    section("Risk groups", "Solid lines are Kaplan-Meier curves, and dashed lines are the mean predictions.", &body)
}

fn subgroups(card: &Card, study: &Study) -> Markup {
    let row = |group: &Subgroup| {
        let observed = group.risk.as_ref().map(|risk| {
            format!(
                "{} ({} to {})",
                percent(risk.observed),
                percent(risk.observed_interval[0]),
                percent(risk.observed_interval[1])
            )
        });
        [
            format!("{}: {}", title_of(card, &group.field), group.group),
            group.rows.to_string(),
            group.events.to_string(),
            group.concordance.map_or("too few events".into(), |value| {
                figure_with_interval(Some(value), group.concordance_interval, 3)
            }),
            observed.unwrap_or("follow-up too short".into()),
            group.risk.as_ref().map_or_else(|| figure(None, 0), |risk| percent(risk.expected)),
        ]
    };
    let header = ["Subgroup", "Rows", "Events", "Concordance", "Observed risk", "Predicted risk"];
    let method = format!(
        "Risks are at {}. Concordance is usually lower within a subgroup, whose patients are more alike.",
        study.performance.subgroup_horizon
    );
    section("Subgroups", &method, &table(&header, study.performance.subgroups.iter().map(row)))
}
