//! What `cox` found.

use super::charts::{Dot, dot_chart};
use super::findings::Findings;
use super::plot::{Axis, COLOURS, Mark, Plot};
use super::{figure, figure_with_interval, p_value, short};
use crate::analysis::{CoxSummary, TermSummary};
use crate::survival::cox::Test;

/// The chart shows the strongest terms, as many as fit a printed page.
const MAX_PLOTTED_TERMS: usize = 40;

impl Findings {
    pub fn of_cox(found: &CoxSummary) -> Self {
        let test = |test: Option<Test>| test.map(|test| p_value(test.p_value));
        let facts = [
            ("Rows", Some(format!("{}, with {} events; Efron ties", found.rows, found.events))),
            ("Competing events", (found.competing_events > 0).then(|| found.competing_events.to_string())),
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
        let dot = |term: &TermSummary| Dot {
            label: term.term.clone(),
            value: term.hazard_ratio_per_sd,
            interval: term.hazard_ratio_per_sd_interval,
        };
        let mut dots: Vec<Dot> = found.terms.iter().map(dot).collect();
        dots.sort_by(|a, b| b.value.ln().abs().total_cmp(&a.value.ln().abs()));
        dots.truncate(MAX_PLOTTED_TERMS);
        let mut plots = vec![dot_chart("The strongest terms", "Hazard ratio for one standard deviation", &dots, 1.0)];
        if let Some(lambda) = found.lambda.filter(|_| !found.lambda_path.is_empty()) {
            let path = found.lambda_path.iter().map(|point| [point.lambda.ln(), point.deviance]);
            plots.push(
                Plot::new("Cross-validation", 2, "ln(lambda)", "Deviance")
                    .rule(Axis::X, lambda.ln())
                    .add(Mark::LineAndPoints, COLOURS[0], "", path)
                    .draw(),
            );
        }
        let kind = if found.competing_events > 0 { "Cause-specific Cox" } else { "Cox" };
        let header = ["Term", "Coefficient", "Hazard ratio per unit", "Per SD", "p", "Schoenfeld p"];
        Self { plots, ..Self::new(&format!("{kind} model, {}", found.method), facts, found.notes.clone()) }
            .with_table(header, rows)
    }
}
