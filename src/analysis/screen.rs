//! Tests each other field for an interaction with one.

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::Serialize;

use super::terms::Terms;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::survival::chi_squared_tail;
use crate::survival::cox;

/// A category with more levels than this is not tested: the test would have no power, and would take minutes.
const MAX_TERMS: usize = 100;

#[derive(Debug, Clone, Serialize)]
pub struct Interaction {
    pub field: String,
    /// The p-value of the likelihood ratio test, or `None` if a fit failed.
    pub p_value: Option<f64>,
}

/// For each other field, compares the Cox model of both fields and their product with the model that lacks the product.
/// The smallest p-value comes first.
pub fn screen(cohort: &Cohort, field: usize) -> Result<Vec<Interaction>> {
    let test = |other: usize| {
        let (terms, name) = (Terms::new(cohort, [field, other])?, cohort.fields[other].name.clone());
        if terms.0.len() > MAX_TERMS || terms.check_determined(cohort).is_err() {
            return Ok(Interaction { field: name, p_value: None });
        }
        let x = terms.standardised(cohort);
        let count = x.ncols();
        let with_products = DMatrix::from_fn(x.nrows(), 2 * count - 1, |row, at| {
            if at < count { x[(row, at)] } else { x[(row, 0)] * x[(row, at + 1 - count)] }
        });
        let likelihood = |x: &DMatrix<f64>| {
            cox::fit(&cohort.outcomes, x, &vec![0.0; x.ncols()], None).ok().map(|fit| fit.log_likelihood)
        };
        let gain = likelihood(&with_products).zip(likelihood(&x)).filter(|_| count > 1);
        Ok(Interaction {
            field: name,
            p_value: gain.map(|(with, without)| chi_squared_tail(2.0 * (with - without), count - 1)),
        })
    };
    let mut found: Vec<Interaction> =
        (0..cohort.fields.len()).into_par_iter().filter(|&other| other != field).map(test).collect::<Result<_>>()?;
    found.sort_by(|a, b| a.p_value.unwrap_or(f64::INFINITY).total_cmp(&b.p_value.unwrap_or(f64::INFINITY)));
    Ok(found)
}
