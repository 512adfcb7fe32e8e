//! A forest as an equation: section 4 of the 2004 paper.
//!
//! Spike-and-slab regression ranks the terms, and MARS fits the best of them to the forest's log relative risks.

use nalgebra::DMatrix;
use serde::Serialize;

use super::terms::Terms;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::regression::linear::least_squares;
use crate::regression::mars::{self, Hinge};
use crate::regression::spike_slab::posterior_means;
use crate::schema::number::significant;
use crate::seed::{Purpose, SeededRng};
use crate::train::scoring;

/// This share of the rows is kept out of the fit, to measure how well the equation follows the forest.
const TESTED_SHARE: f64 = 1.0 / 3.0;
/// This leaves 40 rows to fit and 20 to test.
const MIN_ROWS: usize = 60;
/// Ranking takes time by the square of the terms, and an equation has only a few of them.
const MAX_RANKED_TERMS: usize = 1000;
/// A term under this importance, out of 100, is not offered to MARS.
const MIN_IMPORTANCE: f64 = 3.0;
/// More points would only overlap in the plot.
const PLOTTED_ROWS: usize = 600;
/// If no coefficient reaches this, the forest is constant apart from rounding error.
const MIN_COEFFICIENT: f64 = 1e-9;
/// The significant digits of a printed coefficient.
const PRINTED_DIGITS: usize = 6;

#[derive(Debug, Clone)]
pub struct DistillOptions {
    /// The most terms that the equation may use.
    pub max_fields: u32,
    /// The seed of the split into fitted and tested rows, and of the Gibbs sampler.
    pub seed: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Distillation {
    /// False for a model of the 2004 preset, whose equation follows the paper's mean of ln(theta).
    pub is_of_served_risk: bool,
    /// The factors by which the equation's relative risk is off for half of the tested rows, and for nine in ten.
    pub median_factor: f64,
    pub percentile_90_factor: f64,
    /// The equation for the log relative risk. In it, `[field=level]` is 1 for that level and 0 otherwise.
    pub equation: String,
    /// The share of the forest's variance that the equation explains, on rows that it was not fitted to.
    pub r_squared: f64,
    /// The same for main effects, squares and products of pairs.
    pub quadratic_r_squared: f64,
    pub fitted_rows: usize,
    pub tested_rows: usize,
    /// The terms offered to the equation.
    pub fields: Vec<String>,
    /// Every term with its importance out of 100, the largest first.
    pub importance: Vec<(String, f64)>,
    /// The forest's value and the equation's, for some of the tested rows.
    pub agreement: Vec<[f64; 2]>,
    pub data_digest: String,
    pub notes: Vec<String>,
}

pub fn distill(model: &Model, cohort: &Cohort, options: &DistillOptions) -> Result<Distillation> {
    if cohort.rows() < MIN_ROWS {
        return Err(Error::Cohort(format!("{} rows are too few for an equation; it takes {MIN_ROWS}", cohort.rows())));
    }
    let [fitted, tested] = cohort.partition(0.0..TESTED_SHARE, options.seed).map(|rows| cohort.subset(&rows));
    let (y, target) = (scoring::explained_log_risks(model, &fitted)?, scoring::explained_log_risks(model, &tested)?);
    let (all, of_room) = Terms::of_strongest(model, &fitted, None, MAX_RANKED_TERMS)?;
    let means = posterior_means(&all.standardised(&fitted), &y, &mut SeededRng::new(options.seed, Purpose::Sampling));
    let largest = means.iter().fold(0.0f64, |largest, mean| largest.max(mean.abs()));
    if largest < MIN_COEFFICIENT || target.iter().all(|&value| value == target[0]) {
        return Err(Error::Cohort(
            "the forest gives these rows all the same risk, so there is nothing to distil".into(),
        ));
    }
    let mut ranking: Vec<(usize, f64)> = means.iter().map(|mean| 100.0 * mean.abs() / largest).enumerate().collect();
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = ranking.iter().take(options.max_fields as usize).filter(|(_, importance)| *importance >= MIN_IMPORTANCE);
    let terms = all.only(&best.map(|&(at, _)| at).collect::<Vec<_>>());

    // The coefficients are rounded before testing, so that R-squared is that of the printed equation.
    let mut equation = mars::fit(&terms.in_own_units(&fitted), &y);
    equation.iter_mut().for_each(|term| term.coefficient = significant(term.coefficient, PRINTED_DIGITS));
    let predicted = mars::predict(&equation, &terms.in_own_units(&tested));
    let quadratic =
        with_products(&terms.standardised(&tested)) * least_squares(&with_products(&terms.standardised(&fitted)), &y);
    let has_gaps = terms.0.iter().any(|term| cohort.columns[term.field].ranks.contains(&crate::cohort::Column::GAP));
    let is_of_served_risk = scoring::explains_served_risk(&model.card);
    let mut errors: Vec<f64> = target.iter().zip(&predicted).map(|(own, other)| (own - other).abs()).collect();
    errors.sort_unstable_by(f64::total_cmp);
    let notes = [
        Some("the equation holds only within the cohort's ranges"),
(!is_of_served_risk).then_some("as in the 2004 paper, the equation follows the trees' mean of ln(theta), which is not the relative risk that `predict` gives"),
of_room.as_deref(),
        has_gaps.then_some("for the equation, gaps were filled with the median or the commonest level"),
    ];
    Ok(Distillation {
        is_of_served_risk,
        median_factor: libm::exp(errors[errors.len() / 2]),
        percentile_90_factor: libm::exp(errors[errors.len() * 9 / 10]),
        equation: equation_text(&equation, &terms, cohort),
        r_squared: variance_explained(&target, &predicted),
        quadratic_r_squared: variance_explained(&target, quadratic.as_slice()),
        fitted_rows: fitted.rows(),
        tested_rows: tested.rows(),
        fields: terms.0.iter().map(|term| term.name.clone()).collect(),
        importance: ranking.iter().map(|&(at, importance)| (all.0[at].name.clone(), importance)).collect(),
        agreement: target
            .iter()
            .zip(predicted)
            .map(|(&own, other)| [own, other])
            .step_by(target.len().div_ceil(PLOTTED_ROWS))
            .collect(),
        data_digest: cohort.digest(),
        notes: notes.into_iter().flatten().map(str::to_owned).collect(),
    })
}

fn variance_explained(target: &[f64], predicted: &[f64]) -> f64 {
    let mean = target.iter().sum::<f64>() / target.len() as f64;
    1.0 - target.iter().zip(predicted).map(|(own, other)| (own - other).powi(2)).sum::<f64>()
        / target.iter().map(|own| (own - mean).powi(2)).sum::<f64>()
}

/// A constant, the columns, and the product of each pair of them.
fn with_products(x: &DMatrix<f64>) -> DMatrix<f64> {
    let x = x.clone().insert_column(0, 1.0);
    let pairs: Vec<(usize, usize)> =
        (0..x.ncols()).flat_map(|first| (first..x.ncols()).map(move |second| (first, second))).collect();
    DMatrix::from_fn(x.nrows(), pairs.len(), |row, at| x[(row, pairs[at].0)] * x[(row, pairs[at].1)])
}

fn equation_text(equation: &[mars::Term], terms: &Terms, cohort: &Cohort) -> String {
    let factor = |&Hinge { variable, knot, rising }: &Hinge| {
        let term = &terms.0[variable];
        let name =
            if term.name == cohort.fields[term.field].name { term.name.clone() } else { format!("[{}]", term.name) };
        match rising {
            true if knot == 0.0 => format!(" * max(0, {name})"),
            true => format!(" * max(0, {name} {} {})", if knot < 0.0 { '+' } else { '-' }, knot.abs()),
            false => format!(" * max(0, {knot} - {name})"),
        }
    };
    let line = |term: &mars::Term| match term.hinges.as_slice() {
        [] => term.coefficient.to_string(),
        hinges => format!(
            "\n{} {}{}",
            if term.coefficient < 0.0 { '-' } else { '+' },
            term.coefficient.abs(),
            hinges.iter().map(factor).collect::<String>()
        ),
    };
    equation.iter().map(line).collect()
}
