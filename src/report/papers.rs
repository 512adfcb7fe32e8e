//! What `cox`, `compare`, `threshold` and `distill` found, as tables for the console and as reports with plots.

use maud::{Markup, html};

use super::charts::{Dot, dot_chart};
use super::model::{axis_of, time_plot};
use super::page::{facts, grid, notes, page, table};
use super::plot::{COLOURS, GREY, Mark, Plot};
use super::{figure, figure_with_interval, p_value, percent, short};
use crate::analysis::{Comparison, Contender, CoxSummary, Distillation, Threshold};
use crate::model::Card;

const MOST_DOTS: usize = 40;

type WithInterval = (Option<f64>, Option<[f64; 2]>);

/// A result, in the parts that both forms show.
pub struct Findings {
    pub title: String,
    pub facts: Vec<[String; 2]>,
    /// Each is a header and its rows.
    pub tables: Vec<(Vec<&'static str>, Vec<Vec<String>>)>,
    pub equation: Option<String>,
    pub notes: Vec<String>,
    plots: Vec<Markup>,
}

impl Findings {
    fn new<const COUNT: usize>(title: &str, facts: [(&str, Option<String>); COUNT], notes: Vec<String>) -> Self {
        let facts = facts.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])).collect();
        Self { title: title.to_owned(), facts, tables: Vec::new(), equation: None, notes, plots: Vec::new() }
    }

    fn with_table<const COUNT: usize>(
        mut self,
        header: [&'static str; COUNT],
        rows: impl Iterator<Item = [String; COUNT]>,
    ) -> Self {
        let rows: Vec<Vec<String>> = rows.map(Vec::from).collect();
        self.tables.extend((!rows.is_empty()).then(|| (header.into(), rows)));
        self
    }

    pub fn report(&self) -> String {
        let body = html! {
            (facts(self.facts.iter().cloned()))
            @if let Some(equation) = &self.equation { pre { (equation) } }
            (grid(2, self.plots.iter().cloned()))
            @for (header, rows) in &self.tables { (table(header, rows)) }
            (notes(&self.notes))
        };
        page(&self.title, "", &body)
    }

    pub fn of_cox(found: &CoxSummary) -> Self {
        let test = |test: Option<crate::survival::cox::Test>| test.map(|test| p_value(test.p_value));
        let facts = [
            ("Rows", Some(format!("{}, with {} events; Efron ties", found.rows, found.events))),
            ("Lambda", found.lambda.map(short)),
            ("AIC", found.aic.map(|aic| format!("{aic:.2}"))),
            ("Concordance", Some(format!("{}, on the rows fitted", figure(found.concordance, 3)))),
            ("Schoenfeld test, p", test(found.proportional_hazards)),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let ratio = |value: f64, ends: Option<[f64; 2]>| {
            ends.map_or(short(value), |[low, high]| format!("{} ({} to {})", short(value), short(low), short(high)))
        };
        let rows = found.terms.iter().map(|term| {
            let per_sd = figure_with_interval(Some(term.hazard_ratio_per_sd), term.hazard_ratio_per_sd_interval, 2);
            let [p, schoenfeld] =
                [term.p_value.map(p_value), test(term.proportional_hazards)].map(Option::unwrap_or_default);
            [
                term.term.clone(),
                short(found.coefficients[&term.term]),
                ratio(term.hazard_ratio, term.hazard_ratio_interval),
                per_sd,
                p,
                schoenfeld,
            ]
        });
        let dot = |term: &crate::analysis::TermSummary| Dot {
            label: term.term.clone(),
            value: term.hazard_ratio_per_sd,
            interval: term.hazard_ratio_per_sd_interval,
        };
        let mut dots: Vec<Dot> = found.terms.iter().map(dot).collect();
        dots.sort_by(|a, b| b.value.ln().abs().total_cmp(&a.value.ln().abs()));
        dots.truncate(MOST_DOTS);
        let mut plots = vec![dot_chart("The strongest terms", "Hazard ratio for one standard deviation", &dots, 1.0)];
        if let Some(lambda) = found.lambda.filter(|_| !found.lambda_path.is_empty()) {
            let path = found.lambda_path.iter().map(|point| [point.lambda.ln(), point.deviance]);
            plots.push(
                Plot::new("Cross-validation", 2, "ln(lambda)", "Deviance")
                    .rule(0, lambda.ln())
                    .add(Mark::LineAndPoints, COLOURS[0], "", path)
                    .draw(),
            );
        }
        let header = ["Term", "Coefficient", "Hazard ratio per unit", "Per SD", "p", "Schoenfeld p"];
        Self { plots, ..Self::new(&format!("Cox model, {}", found.method), facts, found.notes.clone()) }
            .with_table(header, rows)
    }

    pub fn of_comparison(found: &Comparison) -> Self {
        let facts = [
            ("Derivation", Some(format!("{} rows, {} events", found.derivation_rows, found.derivation_events))),
            ("Validation", Some(format!("{} rows, {} events", found.validation_rows, found.validation_events))),
            ("Selected", Some(found.selected.join(", "))),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let method = "differences are from the first model, paired, in the validation part. In the derivation part a forest \
                      is scored on rows that it did not see, and a Cox model on those that it was fitted to";
        let notes = found
            .models
            .iter()
            .filter_map(|own| Some(format!("{}: {}", own.model, own.note.as_ref()?)))
            .chain([method.into()])
            .collect();
        let figures = found.models.iter().map(|own| {
            let (fields, concordance) = (
                figure(own.fields.map(|count| count as f64), 0),
                figure_with_interval(own.concordance, own.concordance_interval, 3),
            );
            [own.model.clone(), fields, figure(own.derivation_concordance, 3), concordance, figure(own.crps, 4)]
        });
        let differences = found.models.iter().skip(1).map(|own| {
            let concordance = figure_with_interval(own.concordance_difference, own.concordance_difference_interval, 3);
            [own.model.clone(), concordance, figure_with_interval(own.crps_difference, own.crps_difference_interval, 4)]
        });
        let chart = |title: &str, axis: &str, of: &dyn Fn(&Contender) -> WithInterval| {
            let label = |model: &str| model.trim_end_matches(" fields").to_owned();
            let dots: Vec<Dot> = found
                .models
                .iter()
                .filter_map(|own| Some(Dot { label: label(&own.model), value: of(own).0?, interval: of(own).1 }))
                .collect();
            dot_chart(title, axis, &dots, 0.0)
        };
        let plots = vec![
            chart("Concordance, less the survival forest's", "Higher is better", &|own| {
                (own.concordance_difference, own.concordance_difference_interval)
            }),
            chart("CRPS, less the survival forest's", "Lower is better", &|own| {
                (own.crps_difference, own.crps_difference_interval)
            }),
        ];
        Self { plots, ..Self::new("Forests and Cox models compared", facts, notes) }
            .with_table(["Model", "Fields", "Derivation concordance", "Validation concordance", "CRPS"], figures)
            .with_table(["Model", "Difference in concordance", "Difference in CRPS"], differences)
    }

    pub fn of_threshold(found: &Threshold, card: &Card) -> Self {
        let axis = axis_of(card, &found.field, true);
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
            time_plot(card, "Kaplan-Meier (solid) and predicted survival", 2, "Survival"),
            |plot, (side, colour)| {
                plot.add(Mark::Steps, colour, &side.label, side.observed.iter().copied()).add(
                    Mark::Dashes,
                    colour,
                    "",
                    side.predicted.iter().copied(),
                )
            },
        );
        let marked = |title: &str, y: &str| Plot::new(title, 2, &axis, y).rule(0, found.threshold).rule(1, 0.0);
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
        .with_table(["Side", "Rows", "Events", "At", "Kaplan-Meier survival", "Predicted survival"], sides)
        .with_table(["Interaction with", "p"], screen)
    }

    pub fn of_distillation(found: &Distillation) -> Self {
        let facts = [
            ("Rows", Some(format!("fitted to {}, tested on {}", found.fitted_rows, found.tested_rows))),
            ("R² of the equation", Some(format!("{:.3}", found.r_squared))),
            ("R² of a quadratic model", Some(format!("{:.3}", found.quadratic_r_squared))),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let leading = || found.importance.iter().take(found.fields.len() + 5);
        let dots: Vec<Dot> = leading()
            .map(|(term, importance)| Dot { label: term.clone(), value: *importance, interval: None })
            .collect();
        let diagonal = [f64::min, f64::max].map(|pick| [found.agreement.iter().map(|pair| pair[0]).fold(0.0, pick); 2]);
        let agreement = Plot::new("Tested rows", 2, "The forest's log relative risk", "The equation's")
            .add(Mark::Points, "#0072b244", "", found.agreement.iter().copied())
            .add(Mark::Dashes, GREY, "", diagonal);
        let rows = leading().map(|(term, importance)| {
            [term.clone(), format!("{importance:.1}"), if found.fields.contains(term) { "yes" } else { "no" }.into()]
        });
        Self {
            plots: vec![dot_chart("Spike-and-slab importance", "Out of 100", &dots, 0.0), agreement.draw()],
            equation: Some(format!("ln(relative risk) = {}", found.equation.replace('\n', "\n    "))),
            ..Self::new("The forest as an equation", facts, found.notes.clone())
        }
        .with_table(["Term", "Importance", "Offered to MARS"], rows)
    }
}
