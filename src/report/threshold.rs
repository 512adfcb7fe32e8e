//! What `threshold` found.

use super::card::{survival_title, time_plot, title_with_unit};
use super::findings::Findings;
use super::plot::{Axis, COLOURS, Mark, Plot};
use super::{figure, p_value, percent, short};
use crate::analysis::Threshold;
use crate::model::Card;

impl Findings {
    pub fn of_threshold(found: &Threshold, card: &Card) -> Self {
        let axis = title_with_unit(card, &found.field);
        let crossings: Vec<String> = found.crossings.iter().copied().map(short).collect();
        let facts = [
            ("Threshold", Some(format!("{} ≤ {}", found.field, found.threshold))),
            ("Bootstrap interval", found.interval.map(|[low, high]| format!("{low} to {high}"))),
            ("Score statistic", Some(figure(found.scan.iter().map(|point| point[1]).reduce(f64::max), 1))),
            (
                "Log relative risk is 0",
                Some(if crossings.is_empty() { "nowhere".into() } else { format!("at {}", crossings.join(", ")) }),
            ),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let survival = found.sides.iter().zip(COLOURS).fold(
            time_plot(card, "Observed (solid) and predicted", 2, survival_title(card)),
            |plot, (side, colour)| {
                plot.add(Mark::Steps, colour, &side.label, side.observed.iter().copied()).add(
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
            marked("Ensemble log relative risk, by loess", "ln(relative risk)").add(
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
                    side.label.clone(),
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
        Self {
            plots: plots.iter().map(Plot::draw).collect(),
            ..Self::new(&format!("A threshold for {axis}"), facts, found.notes.clone())
        }
        .with_table(["Side", "Rows", "Events", "At", "Observed without the event", "Predicted"], sides)
        .with_table(["Interaction with", "p"], screen)
    }
}
