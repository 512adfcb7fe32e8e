//! What `cox` found.

use maud::Markup;

use super::dot_chart::{DotChart, DotRow};
use super::findings::{Findings, Subject};
use super::numbers::ratio;
use super::plot::{Axis, COLOURS, Mark, PAGE_WIDTH, Plot};
use super::{figure, labels, p_value, short, terms};
use crate::analysis::{CoxSummary, TermSummary};
use crate::schema::wording::counted;
use crate::survival::cox::Test;

/// The chart shows the strongest terms, as many as fit a printed page, and the conclusion names fewer.
const MAX_PLOTTED_TERMS: usize = 40;
const NAMED_TERMS: usize = 3;

impl Findings {
    pub fn of_cox(found: &CoxSummary, subject: &Subject<'_>) -> Self {
        let test = |test: Option<Test>| test.map(|test| p_value(test.p_value));
        let facts = [
            ("Ties", Some("Efron's method".into())),
            ("Lambda", found.lambda.map(short)),
            ("AIC", found.aic.map(|aic| format!("{aic:.2}"))),
            ("Concordance", Some(format!("{}, on the rows fitted", figure(found.concordance, 3)))),
            ("Schoenfeld test, p", test(found.proportional_hazards)),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let rows = found.terms.iter().map(|term| {
            let [p, schoenfeld] =
                [term.p_value.map(p_value), test(term.proportional_hazards)].map(Option::unwrap_or_default);
            [
                term.term.clone(),
                term.contrast.clone(),
                short(found.coefficients[&term.term]),
                ratio(term.hazard_ratio, term.hazard_ratio_interval),
                ratio(term.hazard_ratio_per_sd, term.hazard_ratio_per_sd_interval),
                p,
                schoenfeld,
            ]
        });
        // A spline's terms mean something only together, so they are neither drawn nor named.
        let mut strongest: Vec<&TermSummary> =
            found.terms.iter().filter(|term| !found.knots.contains_key(&term.field)).collect();
        strongest.sort_by(|a, b| b.hazard_ratio_per_sd.ln().abs().total_cmp(&a.hazard_ratio_per_sd.ln().abs()));
        let sections = if strongest.is_empty() { Markup::default() } else { ratios(&strongest, found.terms.len()) };
        let plots = Vec::from_iter(cross_validation(found));
        let kind = if found.competing_events > 0 { "Cause-specific Cox" } else { "Cox" };
        let question =
            "How does each field go with the hazard of the outcome, when the others are held fixed?".to_owned();
        let mut terms = vec![terms::HAZARD_RATIO, terms::PER_SD, terms::CONCORDANCE];
        terms.extend(if found.lambda.is_some() { &[terms::LASSO][..] } else { &[terms::SCHOENFELD, terms::AIC] });
        Self {
            plots,
            sections,
            terms,
            ..Self::new(&format!("{kind} model, {}", found.method), facts, found.notes.clone())
        }
        .opening(question, subject, conclusion(found, &strongest))
        .with_table(["Term", "Ratio is for", "Coefficient", "Hazard ratio", "Per SD", "p", "Schoenfeld p"], rows)
    }
}

fn ratios(strongest: &[&TermSummary], all: usize) -> Markup {
    let row = |term: &&TermSummary| match term.reference {
        Some(_) => {
            // Where both levels do not fit, the reference is left to the table.
            let both = format!("{}: {}", term.title, term.contrast);
            let label = if labels::width(&both) <= PAGE_WIDTH / 2.0 { &both } else { &term.term };
            DotRow::new(label, term.hazard_ratio, term.hazard_ratio_interval)
        }
        None => {
            DotRow::new(&format!("{}, per SD", term.title), term.hazard_ratio_per_sd, term.hazard_ratio_per_sd_interval)
        }
    };
    let rows: Vec<DotRow> = strongest.iter().take(MAX_PLOTTED_TERMS).map(row).collect();
    let title = if rows.len() < all {
        format!("The strongest {} of {all} terms", rows.len())
    } else {
        "The terms, the strongest first".into()
    };
    DotChart {
        title: &title,
        axis: "Hazard ratio, on a logarithmic axis",
        rows,
        rule: Some(1.0),
        is_logarithmic: true,
        is_wide: true,
        ..DotChart::default()
    }
    .draw()
}

fn cross_validation(found: &CoxSummary) -> Option<Markup> {
    let lambda = found.lambda.filter(|_| !found.lambda_path.is_empty())?;
    let path = found.lambda_path.iter().map(|point| [point.lambda.ln(), point.deviance]);
    let plot = Plot::new("Cross-validation", 2, "ln(lambda)", "Deviance").rule(Axis::X, lambda.ln());
    Some(plot.add(Mark::LineAndPoints, COLOURS[0], "", path).draw())
}

fn conclusion(found: &CoxSummary, strongest: &[&TermSummary]) -> String {
    let is_clear = |term: &TermSummary| term.p_value.is_none_or(|p| p < 0.05);
    let mut sentences = vec![match found.lambda {
        Some(_) => format!("The lasso keeps {}.", counted(found.terms.len(), "term")),
        None => format!(
            "The hazard ratio differs clearly from 1 for {} of {}.",
            found.terms.iter().filter(|term| is_clear(term)).count(),
            counted(found.terms.len(), "term")
        ),
    }];
    let describe = |term: &&TermSummary| {
        format!("{}, {}: {}", term.title, term.contrast, ratio(term.hazard_ratio, term.hazard_ratio_interval))
    };
    let named: Vec<String> = strongest.iter().filter(|term| is_clear(term)).take(NAMED_TERMS).map(describe).collect();
    sentences.extend((!named.is_empty()).then(|| format!("The strongest hazard ratios are {}.", named.join("; "))));
    let changes = found.proportional_hazards.is_some_and(|test| test.p_value < 0.05);
    sentences.extend(changes.then(|| "Some ratios change over time, so read them as averages.".into()));
    sentences.join(" ")
}
