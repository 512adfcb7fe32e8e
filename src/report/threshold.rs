//! What `threshold` found.

use super::card::{survival_title, time_plot, title_of, title_with_unit, unit_of};
use super::findings::{Findings, Subject};
use super::numbers::exact;
use super::plot::{Axis, COLOURS, Mark, Plot};
use super::{figure, p_value, percent, short, terms};
use crate::analysis::Threshold;
use crate::model::Card;

impl Findings {
    pub fn of_threshold(found: &Threshold, card: &Card, subject: &Subject<'_>) -> Self {
        let axis = title_with_unit(card, &found.field);
        let unit = unit_of(card, &found.field).map(|unit| format!(" {unit}")).unwrap_or_default();
        let crossings: Vec<String> = found.crossings.iter().copied().map(short).collect();
        let facts = [
            ("Threshold", Some(format!("{} ≤ {}{unit}", found.field, exact(found.threshold)))),
            (
                "Bootstrap interval",
                found.interval.map(|ends| ends.map(exact)).map(|[low, high]| format!("{low} to {high}{unit}")),
            ),
            ("Score statistic", Some(figure(found.scan.iter().map(|point| point[1]).reduce(f64::max), 1))),
            (
                "Log relative risk is 0",
                Some(if crossings.is_empty() {
                    "nowhere".into()
                } else {
                    format!("at {}{unit}", crossings.join(", "))
                }),
            ),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let survival = found.sides.iter().zip(COLOURS).fold(
            time_plot(card, "Observed (solid) and predicted", 2, survival_title(card)),
            |plot, (side, colour)| {
                plot.add(Mark::Steps, colour, &format!("{}{unit}", side.label), side.observed.iter().copied()).add(
                    Mark::Dashes,
                    colour,
                    "",
                    side.predicted.iter().copied(),
                )
            },
        );
        let marked =
            |title: &str, y: &str| Plot::new(title, 2, &axis, y).rule(Axis::X, found.threshold).rule(Axis::Y, 0.0);
        let plots = [
            marked("Adjusted Cox score statistic", "Score statistic").add(
                Mark::LineAndPoints,
                COLOURS[0],
                "",
                found.scan.iter().copied(),
            ),
            marked("The model's log relative risk, by loess", "ln(relative risk)").add(
                Mark::Line,
                COLOURS[0],
                "",
                found.curve.iter().copied(),
            ),
            survival,
        ];
        let sides = found.sides.iter().flat_map(|side| {
            card.cohort.horizons.iter().enumerate().map(|(at, horizon)| {
                let observed = side.observed_at_horizons[at].map_or_else(|| figure(None, 0), percent);
                [
                    format!("{}{unit}", side.label),
                    side.rows.to_string(),
                    side.events.to_string(),
                    horizon.label.clone(),
                    observed,
                    percent(side.predicted_at_horizons[at]),
                ]
            })
        });
        let screen =
            found.screen.iter().map(|other| [other.field.clone(), other.p_value.map_or("no fit".into(), p_value)]);
        let question = format!(
            "At which value does {} best divide the patients by their risk of the outcome, beyond what the other fields say?",
            title_of(card, &found.field)
        );
        Self {
            plots: plots.iter().map(Plot::draw).collect(),
            terms: vec![terms::SCORE_STATISTIC, terms::BOOTSTRAP, terms::RELATIVE_RISK, terms::LOESS],
            ..Self::new(&format!("A threshold for {axis}"), facts, found.notes.clone())
        }
        .opening(question, subject, conclusion(found, card, &unit))
        .with_table(["Side", "Rows", "Events", "At", "Observed without the event", "Predicted"], sides)
        .with_table(["Interaction with", "p"], screen)
    }
}

fn conclusion(found: &Threshold, card: &Card, unit: &str) -> String {
    let interval = found
        .interval
        .map(|ends| ends.map(exact))
        .map(|[low, high]| format!(" (interval {low} to {high})"))
        .unwrap_or_default();
    let main = card.cohort.horizons.iter().enumerate().find(|(_, own)| own.time == card.main_horizon(None));
    let risks = main.and_then(|(at, horizon)| {
        let [under, over] =
            found.sides.each_ref().map(|side| side.observed_at_horizons[at].map(|spared| percent(1.0 - spared)));
        Some(format!(" The observed risk at {} is {} at or under it, and {} over it.", horizon.label, under?, over?))
    });
    format!("The best division is at {}{unit}{interval}.{}", exact(found.threshold), risks.unwrap_or_default())
}
