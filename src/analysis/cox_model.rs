//! Cox models of a cohort: on all the terms, by the lasso, or by stepwise AIC.

use nalgebra::DVector;

use super::terms::Terms;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::predict::Window;
use crate::regression::lasso::{self, PathPoint};
use crate::regression::stepwise::{SubsetFit, stepwise};
use crate::survival::cox::{self, Fit, RiskSets};
use crate::survival::{LifeTable, Scores};
use crate::train::scoring::scores_of_estimates;

/// This is the default of R's `cv.glmnet`.
const LASSO_FOLDS: u32 = 10;
const MIN_EVENTS: usize = 2;
/// A lasso coefficient under this is rounding error, and its term is dropped.
const MIN_COEFFICIENT: f64 = 1e-12;
/// Log risks are capped at this, so that their exponentials stay finite.
const MAX_LOG_RISK: f64 = 300.0;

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
    /// Log hazard ratios for one standard deviation of each term.
    pub coefficients: DVector<f64>,
    /// `None` for the lasso, which has no standard errors.
    pub fit: Option<Fit>,
    pub lambda: Option<f64>,
    pub path: Vec<PathPoint>,
}

impl CoxModel {
    pub fn fit(cohort: &Cohort, terms: &Terms, method: Method) -> Result<Self> {
        let least =
            if matches!(method, Method::Lasso { lambda: None, .. }) { LASSO_FOLDS as usize } else { MIN_EVENTS };
        if cohort.events() < least {
            return Err(Error::Cohort(format!(
                "{} events are too few for this model; it takes {least}",
                cohort.events()
            )));
        }
        if method == Method::Stepwise && !cohort.design().has_true_likelihood() {
            return Err(Error::Cohort(
                "the AIC, by which a stepwise fit chooses, has no meaning with weights or clusters; use the lasso"
                    .into(),
            ));
        }
        let (outcomes, x) = (&cohort.outcomes, terms.standardised(cohort));
        let unpenalised = |SubsetFit { kept, fit }| Self {
            terms: terms.only(&kept),
            coefficients: fit.coefficients.clone(),
            fit: Some(fit),
            lambda: None,
            path: Vec::new(),
        };
        let penalised = |found: lasso::Lasso| {
            let (kept, values): (Vec<usize>, Vec<f64>) =
                found.coefficients.into_iter().enumerate().filter(|(_, value)| value.abs() > MIN_COEFFICIENT).unzip();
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
                .map(|fit| unpenalised(SubsetFit { kept: (0..x.ncols()).collect(), fit })),
            Method::Stepwise => stepwise(outcomes, &x, &terms.groups()).map(unpenalised),
            Method::Lasso { lambda: Some(lambda), .. } => lasso::fit(outcomes, &x, lambda).map(penalised),
            Method::Lasso { lambda: None, seed } => {
                let folds =
                    (0..LASSO_FOLDS).map(|fold| cohort.fold(fold, LASSO_FOLDS, seed)).map(|[training, _]| training);
                lasso::cross_validate(outcomes, &x, folds.collect()).map(penalised)
            }
        };
        fitted.map_err(|failure| terms.explain(failure))
    }

    pub fn log_risks(&self, cohort: &Cohort) -> Vec<f64> {
        (self.terms.standardised(cohort) * &self.coefficients).data.into()
    }

    /// The model without any term.
    pub fn null() -> Self {
        Self { terms: Terms(Vec::new()), coefficients: DVector::zeros(0), fit: None, lambda: None, path: Vec::new() }
    }

    /// The baseline hazard of the `training` rows at the window's scored times, counted from its start.
    fn baseline(&self, training: &Cohort, window: &Window) -> Vec<f64> {
        let table = LifeTable::new(&training.outcomes);
        let baseline = RiskSets::new(&training.outcomes, &self.log_risks(training)).baseline();
        let before = window.from.map_or(0.0, |from| baseline[table.step(from)]);
        window.scored.iter().map(|&time| (baseline[table.step(time)] - before).max(0.0)).collect()
    }
}

/// Predictions for a cohort. `causes` has the model of each cause, with the training rows as that cause sees them.
pub fn scores(causes: &[(&CoxModel, &Cohort)], cohort: &Cohort, window: &Window) -> Scores {
    let of_cause =
        |(model, training): &(&CoxModel, &Cohort)| (model.baseline(training, window), model.log_risks(cohort));
    let causes: Vec<(Vec<f64>, Vec<f64>)> = causes.iter().map(of_cause).collect();
    scores_of_estimates(window, &Vec::from_iter(0..cohort.rows() as u32), &cohort.outcomes, |cause, row, estimate| {
        let (baseline, log_risk) = (&causes[cause].0, causes[cause].1[row]);
        let risk = libm::exp(log_risk.min(MAX_LOG_RISK));
        estimate.restart(log_risk, baseline.iter().map(|hazard| libm::exp(-hazard * risk)));
    })
}
