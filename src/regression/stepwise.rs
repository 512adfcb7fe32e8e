//! Stepwise selection by AIC in both directions, starting from all the groups of columns.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::columns;
use crate::survival::Outcome;
use crate::survival::cox::{self, Failure, Fit, RiskSets};

/// Refitting every possible move is slow, so Wald and score tests first forecast each move's change in AIC. A move is
/// refitted if its forecast is within a margin of the best. The margin is this much AIC, or this share of the best
/// forecast gain if that is more, since large forecasts are less exact.
const MIN_MARGIN: f64 = 0.5;
const MARGIN_SHARE: f64 = 0.3;
/// At most this many moves are refitted in one step.
const MAX_REFITS: usize = 4;
/// A move has to lower the AIC by more than rounding error could, or the search might never end.
const MIN_IMPROVEMENT: f64 = 1e-7;

/// A Cox model on some of the columns.
pub struct SubsetFit {
    /// The columns, in rising order.
    pub kept: Vec<usize>,
    pub fit: Fit,
}

/// Each of `groups` lists columns that enter or leave together, such as the indicators of one category.
pub fn stepwise(outcomes: &[Outcome], x: &DMatrix<f64>, groups: &[Vec<usize>]) -> Result<SubsetFit, Failure> {
    let aic = |SubsetFit { kept, fit }: &SubsetFit| 2.0 * (kept.len() as f64 - fit.log_likelihood);
    let mut model =
        SubsetFit { kept: (0..x.ncols()).collect(), fit: cox::fit(outcomes, x, &vec![0.0; x.ncols()], None)? };
    loop {
        let SubsetFit { kept, fit } = &model;
        let mut moves: Vec<(f64, &Vec<usize>)> =
            forecasts(outcomes, x, kept, fit, groups).into_iter().zip(groups).collect();
        moves.sort_by(|a, b| a.0.total_cmp(&b.0));
        let limit = moves.first().map_or(0.0, |best| best.0.min(0.0) + MIN_MARGIN.max(MARGIN_SHARE * -best.0));
        let refit = |&(_, group): &(f64, &Vec<usize>)| {
            let next: Vec<usize> = (0..x.ncols()).filter(|at| kept.contains(at) != group.contains(at)).collect();
            let start: Vec<f64> =
                next.iter().map(|at| kept.binary_search(at).map_or(0.0, |place| fit.coefficients[place])).collect();
            let fit = cox::fit(outcomes, &columns(x, &next), &start, None).ok()?;
            Some(SubsetFit { kept: next, fit })
        };
        let tried: Vec<_> =
            moves.par_iter().take(MAX_REFITS).filter(|(forecast, _)| *forecast <= limit).filter_map(refit).collect();
        match tried.into_iter().min_by(|a, b| aic(a).total_cmp(&aic(b))) {
            Some(better) if aic(&better) < aic(&model) - MIN_IMPROVEMENT => model = better,
            _ => return Ok(model),
        }
    }
}

/// For each group, the approximate change in AIC from dropping it (by the Wald test) or adding it (by the score test).
fn forecasts(outcomes: &[Outcome], x: &DMatrix<f64>, kept: &[usize], fit: &Fit, groups: &[Vec<usize>]) -> Vec<f64> {
    let sets = RiskSets::new(outcomes, (columns(x, kept) * &fit.coefficients).as_slice());
    let (score, information) = (sets.score(x, |_| 1.0), sets.information(x, x, |_| 1.0));
    let forecast = |group: &Vec<usize>| {
        let places: Vec<usize> = group.iter().filter_map(|at| kept.binary_search(at).ok()).collect();
        let (sign, values, variance) = if places.is_empty() {
            let cross_information = information.select_rows(kept).select_columns(group);
            (
                -1.0,
                score.select_rows(group),
                information.select_rows(group).select_columns(group)
                    - cross_information.tr_mul(&(&fit.covariance * &cross_information)),
            )
        } else {
            (1.0, fit.coefficients.select_rows(&places), fit.covariance.select_rows(&places).select_columns(&places))
        };
        variance
            .cholesky()
            .map_or(f64::INFINITY, |factor| sign * (values.dot(&factor.solve(&values)) - 2.0 * group.len() as f64))
    };
    groups.iter().map(forecast).collect()
}
