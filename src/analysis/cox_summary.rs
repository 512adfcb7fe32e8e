//! What `cox` says about a Cox model.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cox_model::{CoxModel, Method};
use super::terms::{Term, Terms};
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::regression::lasso::PathPoint;
use crate::schema::wording;
use crate::survival::cox::{self, Test};
use crate::survival::{Estimate, Z_95, chi_squared_tail, harrell_value};

#[derive(Debug, Clone, Serialize)]
pub struct CoxSummary {
    pub method: &'static str,
    pub rows: usize,
    pub events: usize,
    /// If there are any, the model is of the event's cause-specific hazard.
    pub competing_events: usize,
    pub data_digest: String,
    /// Each term's log hazard ratio, for one unit.
    pub coefficients: BTreeMap<String, f64>,
    pub terms: Vec<TermSummary>,
    /// For each field that is a spline, its knots.
    pub knots: BTreeMap<String, Vec<f64>>,
    pub log_likelihood: Option<f64>,
    pub aic: Option<f64>,
    /// On the rows that the model was fitted to.
    pub concordance: Option<f64>,
    /// The Schoenfeld test of all the terms together.
    pub proportional_hazards: Option<Test>,
    pub lambda: Option<f64>,
    pub lambda_path: Vec<PathPoint>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TermSummary {
    pub term: String,
    pub field: String,
    /// The field's name for people.
    pub title: String,
    /// The level that this one is set against. A number has none.
    pub reference: Option<String>,
    /// What the hazard ratio is for, in words: "per mg/dL", or "male against female".
    pub contrast: String,
    pub standard_error: Option<f64>,
    pub hazard_ratio: f64,
    pub hazard_ratio_interval: Option<[f64; 2]>,
    pub hazard_ratio_per_sd: f64,
    pub hazard_ratio_per_sd_interval: Option<[f64; 2]>,
    pub p_value: Option<f64>,
    /// The Schoenfeld test of the term's field.
    pub proportional_hazards: Option<Test>,
}

/// With `splines`, each number is a restricted cubic spline.
pub fn cox_summary(cohort: &Cohort, method: Method, splines: bool) -> Result<CoxSummary> {
    let (fields, design) = (Vec::from_iter(0..cohort.fields.len()), cohort.design());
    let terms = if splines { Terms::with_splines(cohort, &fields)? } else { Terms::new(cohort, fields)? };
    if !matches!(method, Method::Lasso { .. }) && cohort.events() > 1 {
        terms.check_determined(cohort)?;
        let collinear = terms.without_collinear(cohort).1;
        if !collinear.is_empty() {
            let names = wording::listed(collinear);
            return Err(Error::Cohort(format!(
                "collinear terms: the others determine {names}. Leave a field out with --ignore, or use --lasso"
            )));
        }
    }
    let model = CoxModel::fit(cohort, &terms, method)?;
    // Each field is tested, and then all the terms together.
    let groups = [model.terms.groups(), vec![(0..model.terms.0.len()).collect()]].concat();
    let x = model.terms.standardised(cohort);
    let estimates = model.fit.as_ref().map(|fit| fit.estimates(&cohort.outcomes, &x)).unwrap_or_default();
    let tests = match model.fit {
        Some(_) if !model.terms.0.is_empty() => {
            cox::proportional_hazards(&cohort.outcomes, &x, &model.coefficients, &groups)
        }
        _ => Vec::new(),
    };
    // Terms are standardised with n as the divisor, and the hazard ratio per SD is reported with the usual n - 1.
    let sample_sd_factor = (cohort.rows() as f64 / (cohort.rows() - 1) as f64).sqrt();
    let describe = |(at, term): (usize, &Term)| {
        let (value, estimate) = (model.coefficients[at], estimates.get(at).copied());
        let ends = |scale: f64| estimate.map(|estimate| estimate.interval().map(|end| libm::exp(end * scale)));
        let field = &cohort.fields[term.field];
        let levels = term.contrasted_levels(cohort).map(|pair| pair.map(|level| field.show(level)));
        let contrast = match &levels {
            Some([level, reference]) => format!("{level} against {reference}"),
            None if term.is_curved() => "part of a curve".into(),
            None => match field.unit_label().as_deref().unwrap_or("unit") {
                plural @ ("years" | "months" | "weeks" | "days" | "hours") => {
                    format!("per {}", plural.trim_end_matches('s'))
                }
                unit => format!("per {unit}"),
            },
        };
        TermSummary {
            term: term.name.clone(),
            field: field.name.clone(),
            title: field.title().to_owned(),
            reference: levels.map(|[_, reference]| reference),
            contrast,
            standard_error: estimate.map(|estimate| estimate.error / term.standard_deviation),
            hazard_ratio: libm::exp(value / term.standard_deviation),
            hazard_ratio_interval: ends(1.0 / term.standard_deviation),
            hazard_ratio_per_sd: libm::exp(value * sample_sd_factor),
            hazard_ratio_per_sd_interval: ends(sample_sd_factor),
            p_value: estimate
                .map(|Estimate { value, error, reach }| chi_squared_tail((value / error * Z_95 / reach).powi(2), 1)),
            proportional_hazards: groups
                .iter()
                .zip(&tests)
                .find(|(group, _)| group.contains(&at))
                .and_then(|(_, test)| *test),
        }
    };
    let (name, caution) = match method {
        Method::AllTerms => ("all terms", None),
        Method::Lasso { .. } => {
            ("lasso", Some("lasso coefficients are shrunk, and have no intervals; a term that is not listed has 0"))
        }
        Method::Stepwise => {
            ("stepwise AIC", Some("the intervals and p-values ignore the selection, so they are too confident"))
        }
    };
    let incomplete: Vec<&String> =
        cohort.fields.iter().filter(|field| field.missing_rows > 0).map(|field| &field.name).collect();
    let filled = (!incomplete.is_empty())
        .then(|| format!("gaps were filled with the median or the commonest level in {}", wording::listed(incomplete)));
    let varying: foldhash::HashSet<usize> = terms.0.iter().map(|term| term.field).collect();
    let steady: Vec<&String> =
        (0..cohort.fields.len()).filter(|at| !varying.contains(at)).map(|at| &cohort.fields[at].name).collect();
    let steady = (!steady.is_empty())
        .then(|| format!("left out, because they hardly vary once gaps are filled: {}", wording::listed(steady)));
    let cautions = [
        caution,
        design.competing_events.then_some(
            "these are cause-specific hazard ratios: a competing event counts as censoring, so they are not ratios of cumulative incidence",
        ),
        (!design.has_true_likelihood()).then_some(
            "with weights or clusters the errors are robust (sandwich) ones, and the AIC and the Schoenfeld test have no meaning",
        ),
        model.terms.0.iter().any(Term::is_curved).then_some(
            "a term that ends in ' is a curved part of a restricted cubic spline; a spline's ratios mean something only together",
        ),
    ];
    let log_likelihood = model.fit.as_ref().map(|fit| fit.log_likelihood);
    Ok(CoxSummary {
        method: name,
        rows: cohort.rows(),
        events: cohort.events(),
        competing_events: cohort.competing_events(),
        data_digest: cohort.digest(),
        coefficients: model
            .terms
            .0
            .iter()
            .zip(&model.coefficients)
            .map(|(term, value)| (term.name.clone(), value / term.standard_deviation))
            .collect(),
        terms: model.terms.0.iter().enumerate().map(describe).collect(),
        knots: model
            .terms
            .0
            .iter()
            .filter_map(|term| Some((cohort.fields[term.field].name.clone(), term.knots()?.to_vec())))
            .collect(),
        log_likelihood,
        aic: log_likelihood
            .filter(|_| design.has_true_likelihood())
            .map(|likelihood| 2.0 * (model.terms.0.len() as f64 - likelihood)),
        concordance: harrell_value(&cohort.outcomes, &model.log_risks(cohort)),
        proportional_hazards: tests.last().copied().flatten(),
        lambda: model.lambda,
        lambda_path: model.path.clone(),
        notes: filled.into_iter().chain(steady).chain(cautions.into_iter().flatten().map(str::to_owned)).collect(),
    })
}
