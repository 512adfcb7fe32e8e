//! What `distill` found.

use super::charts::{Dot, dot_chart};
use super::findings::Findings;
use super::plot::{GREY, Mark, Plot};
use crate::analysis::Distillation;

/// The report also shows this many of the best terms that were not offered to the equation.
const RUNNERS_UP: usize = 5;
/// Overlapping points show as a deeper colour.
const TRANSLUCENT_BLUE: &str = "#0072b244";

impl Findings {
    pub fn of_distillation(found: &Distillation) -> Self {
        let facts = [
            ("Rows", Some(format!("fitted to {}, tested on {}", found.fitted_rows, found.tested_rows))),
            ("R² of the equation", Some(format!("{:.3}", found.r_squared))),
            ("R² of a quadratic model", Some(format!("{:.3}", found.quadratic_r_squared))),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let leading = || found.importance.iter().take(found.fields.len() + RUNNERS_UP);
        let dots: Vec<Dot> = leading()
            .map(|(term, importance)| Dot { label: term.clone(), value: *importance, interval: None })
            .collect();
        let diagonal = [f64::min, f64::max].map(|pick| [found.agreement.iter().map(|pair| pair[0]).fold(0.0, pick); 2]);
        let agreement = Plot::new("Tested rows", 2, "The forest's log relative risk", "The equation's")
            .add(Mark::Points, TRANSLUCENT_BLUE, "", found.agreement.iter().copied())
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
