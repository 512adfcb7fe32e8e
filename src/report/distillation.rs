//! What `distill` found.

use super::dot_chart::{DotChart, DotRow};
use super::findings::{Findings, Subject};
use super::plot::{GREY, Mark, Plot};
use super::terms;
use crate::analysis::Distillation;
use crate::schema::wording::counted;

/// The report also shows this many of the best terms that were not offered to the equation.
const RUNNERS_UP: usize = 5;
/// Overlapping points show as a deeper colour.
const TRANSLUCENT_BLUE: &str = "#0072b244";

impl Findings {
    pub fn of_distillation(found: &Distillation, subject: &Subject<'_>) -> Self {
        let facts = [
            ("Rows", Some(format!("fitted to {}, tested on {}", found.fitted_rows, found.tested_rows))),
            ("R² of the equation", Some(format!("{:.3}", found.r_squared))),
            ("R² of a quadratic model", Some(format!("{:.3}", found.quadratic_r_squared))),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let leading = || found.importance.iter().take(found.fields.len() + RUNNERS_UP);
        let rows = leading().map(|(term, importance)| DotRow::new(term, *importance, None)).collect();
        let title = format!("The most important {} of {}", leading().count(), counted(found.importance.len(), "term"));
        let importance =
            DotChart { title: &title, axis: "Importance, out of 100", rows, rule: Some(0.0), ..DotChart::default() };
        let value = if found.is_of_served_risk { "ln(relative risk)" } else { "mean of ln(theta)" };
        let question = "Can a short equation stand in for the model?".to_owned();
        let answer = format!(
            "An equation from {} follows {} of the variation in the model's {value}. For half of the tested patients it is within a factor of {:.2} of the model, and for nine in ten within {:.2}.",
            counted(found.fields.len(), "input"),
            super::percent(found.r_squared.max(0.0)),
            found.median_factor,
            found.percentile_90_factor
        );
        let diagonal = [f64::min, f64::max].map(|pick| [found.agreement.iter().map(|pair| pair[0]).fold(0.0, pick); 2]);
        let agreement = Plot::new(
            &format!("{} of the {} tested rows", found.agreement.len(), found.tested_rows),
            2,
            &format!("The model's {value}"),
            "The equation's",
        )
        .add(Mark::Points, TRANSLUCENT_BLUE, "", found.agreement.iter().copied())
        .add(Mark::Dashes, GREY, "", diagonal);
        let rows = leading().map(|(term, importance)| {
            [term.clone(), format!("{importance:.1}"), if found.fields.contains(term) { "yes" } else { "no" }.into()]
        });
        Self {
            plots: vec![importance.draw(), agreement.draw()],
            terms: vec![terms::RELATIVE_RISK, terms::R_SQUARED, terms::SPIKE_AND_SLAB, terms::MARS],
            equation: Some(format!("{value} = {}", found.equation.replace('\n', "\n    "))),
            ..Self::new("The forest as an equation", facts, found.notes.clone())
        }
        .opening(question, subject, answer)
        .with_table(["Term", "Importance", "Offered to MARS"], rows)
    }
}
