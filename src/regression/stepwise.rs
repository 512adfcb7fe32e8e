//! Stepwise selection by AIC in both directions, starting from all the groups of columns.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::columns;
use crate::survival::Outcome;
use crate::survival::cox::{self, Failure, Fit, RiskSets};

/// Wald and score tests foretell each move's change in AIC. Only the best few are refitted: those within this of
/// the best forecast, and no more than so many.
const MARGIN: f64 = 0.5;
const MOST_REFITS: usize = 4;

/// The columns that are kept, in rising order, and their fit.
pub fn stepwise(outcomes: &[Outcome], x: &DMatrix<f64>, groups: &[Vec<usize>]) -> Result<(Vec<usize>, Fit), Failure> {
    let aic = |(kept, fit): &(Vec<usize>, Fit)| 2.0 * (kept.len() as f64 - fit.log_likelihood);
    let mut model = ((0..x.ncols()).collect::<Vec<_>>(), cox::fit(outcomes, x, &vec![0.0; x.ncols()], None)?);
    loop {
        let (kept, fit) = &model;
        let mut moves: Vec<(f64, &Vec<usize>)> =
            forecasts(outcomes, x, kept, fit, groups).into_iter().zip(groups).collect();
        moves.sort_by(|a, b| a.0.total_cmp(&b.0));
        let limit = moves.first().map_or(0.0, |best| best.0.min(0.0) + MARGIN.max(0.3 * -best.0));
        let refit = |&(_, group): &(f64, &Vec<usize>)| {
            let next: Vec<usize> = (0..x.ncols()).filter(|at| kept.contains(at) != group.contains(at)).collect();
            let start: Vec<f64> =
                next.iter().map(|at| kept.binary_search(at).map_or(0.0, |place| fit.coefficients[place])).collect();
            let fit = cox::fit(outcomes, &columns(x, &next), &start, None).ok()?;
            Some((next, fit))
        };
        let tried: Vec<_> =
            moves.par_iter().take(MOST_REFITS).filter(|(forecast, _)| *forecast <= limit).filter_map(refit).collect();
        match tried.into_iter().min_by(|a, b| aic(a).total_cmp(&aic(b))) {
            Some(better) if aic(&better) < aic(&model) - 1e-7 => model = better,
            _ => return Ok(model),
        }
    }
}

fn forecasts(outcomes: &[Outcome], x: &DMatrix<f64>, kept: &[usize], fit: &Fit, groups: &[Vec<usize>]) -> Vec<f64> {
    let sets = RiskSets::new(outcomes, (columns(x, kept) * &fit.coefficients).as_slice());
    let (score, information) = (sets.score(x, |_| 1.0), sets.information(x, x, |_| 1.0));
    let forecast = |group: &Vec<usize>| {
        let places: Vec<usize> = group.iter().filter_map(|at| kept.binary_search(at).ok()).collect();
        let (sign, values, variance) = if places.is_empty() {
            let mixed = information.select_rows(kept).select_columns(group);
            (
                -1.0,
                score.select_rows(group),
                information.select_rows(group).select_columns(group) - mixed.tr_mul(&(&fit.covariance * &mixed)),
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
