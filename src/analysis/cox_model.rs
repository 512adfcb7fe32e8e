//! Cox models of a cohort: on all the terms, by the lasso, or by stepwise AIC.

use std::collections::BTreeMap;

use nalgebra::DVector;
use serde::Serialize;

use super::terms::Terms;
use crate::data::Cohort;
use crate::error::{Error, Result};
use crate::regression::lasso::{self, PathPoint};
use crate::regression::stepwise::stepwise;
use crate::schema::text;
use crate::survival::cox::{self, Fit, RiskSets, Test};
use crate::survival::{Estimate, LifeTable, Scores, chi_squared_tail, harrell};

const LASSO_FOLDS: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    AllTerms,
    /// Without a lambda, it is chosen by cross-validation with this seed.
    Lasso {
        lambda: Option<f64>,
        seed: u64,
    },
    Stepwise,
}

pub struct CoxModel {
    pub terms: Terms,
    /// For each standard deviation of a term.
    coefficients: DVector<f64>,
    /// `None` for the lasso, which has no errors.
    fit: Option<Fit>,
    lambda: Option<f64>,
    path: Vec<PathPoint>,
}

impl CoxModel {
    pub fn fit(cohort: &Cohort, terms: &Terms, method: Method) -> Result<Self> {
        let least = if matches!(method, Method::Lasso { lambda: None, .. }) { LASSO_FOLDS as usize } else { 2 };
        if cohort.events() < least {
            return Err(Error::Cohort(format!(
                "{} events are too few for this model; it takes {least}",
                cohort.events()
            )));
        }
        let (outcomes, x) = (&cohort.outcomes, terms.standardised(cohort));
        let unpenalised = |(kept, fit): (Vec<usize>, Fit)| Self {
            terms: terms.only(&kept),
            coefficients: fit.coefficients.clone(),
            fit: Some(fit),
            lambda: None,
            path: Vec::new(),
        };
        let penalised = |found: lasso::Lasso| {
            let (kept, values): (Vec<usize>, Vec<f64>) =
                found.coefficients.into_iter().enumerate().filter(|(_, value)| value.abs() > 1e-12).unzip();
            Self {
                terms: terms.only(&kept),
                coefficients: values.into(),
                fit: None,
                lambda: Some(found.lambda),
                path: found.path,
            }
        };
        let fitted = match method {
            Method::AllTerms => cox::fit(outcomes, &x, &vec![0.0; x.ncols()], None)
                .map(|fit| unpenalised(((0..x.ncols()).collect(), fit))),
            Method::Stepwise => stepwise(outcomes, &x, &terms.groups()).map(unpenalised),
            Method::Lasso { lambda: Some(lambda), .. } => lasso::fit(outcomes, &x, lambda).map(penalised),
            Method::Lasso { lambda: None, seed } => {
                let folds = (0..LASSO_FOLDS).map(|fold| cohort.fold(fold, LASSO_FOLDS, seed)).map(|[inside, _]| inside);
                lasso::cross_validate(outcomes, &x, folds.collect()).map(penalised)
            }
        };
        fitted.map_err(|failure| terms.explain(failure))
    }

    pub fn log_risks(&self, cohort: &Cohort) -> Vec<f64> {
        (self.terms.standardised(cohort) * &self.coefficients).data.into()
    }

    /// Predictions for a cohort, with the baseline hazard of the `training` rows.
    pub fn scores(&self, training: &Cohort, cohort: &Cohort, times: &[f64]) -> Scores {
        let (table, baseline) = (
            LifeTable::new(&training.outcomes),
            RiskSets::new(&training.outcomes, &self.log_risks(training)).baseline(),
        );
        let (hazards, log_risks): (Vec<f64>, _) =
            (times.iter().map(|&time| baseline[table.step(time)]).collect(), self.log_risks(cohort));
        let survival = log_risks
            .iter()
            .flat_map(|&risk| hazards.iter().map(move |hazard| libm::exp(-hazard * libm::exp(risk.min(300.0))) as f32));
        Scores {
            rows: (0..cohort.rows() as u32).collect(),
            outcomes: cohort.outcomes.clone(),
            survival: survival.collect(),
            log_risks,
            times: times.to_vec(),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct CoxSummary {
    pub method: &'static str,
    pub rows: usize,
    pub events: usize,
    pub data_digest: String,
    /// Each term's log hazard ratio, for one unit.
    pub coefficients: BTreeMap<String, f64>,
    pub terms: Vec<TermSummary>,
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
    pub standard_error: Option<f64>,
    pub hazard_ratio: f64,
    pub hazard_ratio_interval: Option<[f64; 2]>,
    pub hazard_ratio_per_sd: f64,
    pub hazard_ratio_per_sd_interval: Option<[f64; 2]>,
    pub p_value: Option<f64>,
    /// The Schoenfeld test of the term's field.
    pub proportional_hazards: Option<Test>,
}

pub fn cox_summary(cohort: &Cohort, method: Method) -> Result<CoxSummary> {
    let terms = Terms::new(cohort, 0..cohort.fields.len())?;
    if !matches!(method, Method::Lasso { .. }) && cohort.events() > 1 {
        let collinear = terms.without_collinear(cohort).1;
        if !collinear.is_empty() {
            let names = text::listed(collinear);
            return Err(Error::Cohort(format!(
                "collinear terms: the others determine {names}. Leave a field out with --ignore, or use --lasso"
            )));
        }
    }
    let model = CoxModel::fit(cohort, &terms, method)?;
    let groups = [model.terms.groups(), vec![(0..model.terms.0.len()).collect()]].concat();
    let tests = match model.fit {
        Some(_) if !model.terms.0.is_empty() => {
            cox::proportional_hazards(&cohort.outcomes, &model.terms.standardised(cohort), &model.coefficients, &groups)
        }
        _ => Vec::new(),
    };
    let sample_spread = (cohort.rows() as f64 / (cohort.rows() - 1) as f64).sqrt();
    let describe = |(at, term): (usize, &super::terms::Term)| {
        let (value, estimate) = (model.coefficients[at], model.fit.as_ref().map(|fit| fit.estimate(at)));
        let ends = |scale: f64| estimate.map(|estimate| estimate.interval().map(|end| libm::exp(end * scale)));
        TermSummary {
            term: term.name.clone(),
            standard_error: estimate.map(|estimate| estimate.error / term.spread),
            hazard_ratio: libm::exp(value / term.spread),
            hazard_ratio_interval: ends(1.0 / term.spread),
            hazard_ratio_per_sd: libm::exp(value * sample_spread),
            hazard_ratio_per_sd_interval: ends(sample_spread),
            p_value: estimate.map(|Estimate { value, error }| chi_squared_tail((value / error).powi(2), 1)),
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
    let gappy: Vec<&String> =
        cohort.fields.iter().filter(|field| field.missing_rows > 0).map(|field| &field.name).collect();
    let filled = (!gappy.is_empty())
        .then(|| format!("gaps were filled with the median or the commonest level in {}", text::listed(gappy)));
    let log_likelihood = model.fit.as_ref().map(|fit| fit.log_likelihood);
    Ok(CoxSummary {
        method: name,
        rows: cohort.rows(),
        events: cohort.events(),
        data_digest: cohort.digest(),
        coefficients: model
            .terms
            .0
            .iter()
            .zip(&model.coefficients)
            .map(|(term, value)| (term.name.clone(), value / term.spread))
            .collect(),
        terms: model.terms.0.iter().enumerate().map(describe).collect(),
        log_likelihood,
        aic: log_likelihood.map(|likelihood| 2.0 * (model.terms.0.len() as f64 - likelihood)),
        concordance: harrell(&cohort.outcomes, &model.log_risks(cohort)).map(|concordance| concordance.value),
        proportional_hazards: tests.last().copied().flatten(),
        lambda: model.lambda,
        lambda_path: model.path.clone(),
        notes: filled.into_iter().chain(caution.map(str::to_owned)).collect(),
    })
}
