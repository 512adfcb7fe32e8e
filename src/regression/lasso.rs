//! The lasso Cox model: the partial log likelihood over the number of rows, less lambda times the sum of the absolute
//! coefficients, on standardised columns.
//!
//! Each step solves a quadratic approximation by coordinate descent. To save time, one Hessian serves every step and
//! every fold at a given lambda. That does not change the solution, because the gradient is always exact.

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::Serialize;

use super::{column, columns, dot};
use crate::survival::cox::{Failure, RiskSets};
use crate::survival::{Outcome, total_weight};

/// The path has this many lambdas, evenly spaced on a log scale, down to a share of the largest that depends on whether
/// there are more rows than columns. These are glmnet's defaults.
const PATH_LENGTH: i32 = 100;
const PATH_END_SHARE_TALL: f64 = 1e-4;
const PATH_END_SHARE_WIDE: f64 = 1e-2;
/// The path stops once the cross-validated deviance has not improved for so many lambdas.
const PATIENCE: usize = 8;
/// A smaller fall in the deviance is not counted as an improvement.
const MIN_DEVIANCE_GAIN: f64 = 1e-6;
/// Limits that end a fit which is not converging: on its quadratic steps, on the passes of coordinate descent in a
/// step, and on how far a step is halved.
const MAX_STEPS: usize = 300;
const MAX_DESCENT_PASSES: usize = 1000;
const MIN_STEP_SIZE: f64 = 1e-6;
/// A step may lower the objective by this much, which is rounding error.
const OBJECTIVE_SLACK: f64 = 1e-15;
/// Avoids dividing by zero for a column that is constant among the patients at risk.
const MIN_CURVATURE: f64 = 1e-12;
/// Coordinate descent is solved this many times more finely than the step that it serves.
const DESCENT_TOLERANCE_RATIO: f64 = 100.0;
/// A column is worked on from the start if its score is at least this share of lambda. Any that this misses are added
/// afterwards, so it affects only the speed.
const SCREENING_SHARE: f64 = 0.9;
/// A single lambda is approached through larger ones, each this share of the last, so that every fit starts near its
/// solution.
const WARM_START_RATIO: f64 = 0.7;
const MAX_WARM_STARTS: i32 = 24;
/// The gain in the objective at which a fit stops. Only the final fit is reported, so the others can be rough. The last
/// of these is divided by the number of rows.
const FINAL_TOLERANCE: f64 = 1e-15;
const WARM_START_TOLERANCE: f64 = 1e-7;
const CROSS_VALIDATION_TOLERANCE: f64 = 1e-3;

#[derive(Debug, Clone, Serialize)]
pub struct PathPoint {
    pub lambda: f64,
    pub terms: usize,
    /// The cross-validated partial likelihood deviance, for each event.
    pub deviance: f64,
}

pub struct Lasso {
    pub lambda: f64,
    pub coefficients: Vec<f64>,
    pub path: Vec<PathPoint>,
}

/// The current fit to the training rows of one fold, or to all the rows.
struct FoldFit {
    rows: Vec<u32>,
    outcomes: Vec<Outcome>,
    /// Of those rows.
    weight: f64,
    coefficients: Vec<f64>,
    /// This and the martingale residuals cover every row of the matrix. A row outside the fold has a residual of 0.
    linear_predictor: Vec<f64>,
    residuals: Vec<f64>,
    log_likelihood: f64,
    /// The gradient of the log likelihood for every column, divided by the number of rows, at the last solution.
    scores: Vec<f64>,
}

impl FoldFit {
    fn new(x: &DMatrix<f64>, all: &[Outcome], rows: Vec<u32>) -> Self {
        let outcomes: Vec<Outcome> = rows.iter().map(|&row| all[row as usize]).collect();
        let (linear_predictor, residuals) = (vec![0.0; all.len()], vec![0.0; all.len()]);
        let mut fit = Self {
            rows,
            weight: total_weight(&outcomes),
            outcomes,
            coefficients: vec![0.0; x.ncols()],
            linear_predictor,
            residuals,
            log_likelihood: 0.0,
            scores: Vec::new(),
        };
        fit.refresh();
        fit
    }

    /// Recomputes the likelihood and the residuals from the linear predictor.
    fn refresh(&mut self) {
        let own: Vec<f64> = self.rows.iter().map(|&row| self.linear_predictor[row as usize]).collect();
        let sets = RiskSets::new(&self.outcomes, &own);
        self.log_likelihood = sets.log_likelihood;
        self.rows
            .iter()
            .zip(sets.residuals(|_| 1.0))
            .for_each(|(&row, residual)| self.residuals[row as usize] = residual);
    }

    fn score(&self, x: &DMatrix<f64>, at: usize) -> f64 {
        dot(column(x, at), &self.residuals) / self.weight
    }

    fn objective(&self, lambda: f64) -> f64 {
        self.log_likelihood / self.weight - lambda * self.coefficients.iter().map(|value| value.abs()).sum::<f64>()
    }

    fn shift(&mut self, x: &DMatrix<f64>, working: &[usize], step: &[f64], scale: f64) {
        for (&at, change) in working.iter().zip(step).filter(|(_, change)| **change != 0.0) {
            self.coefficients[at] += scale * change;
            self.linear_predictor
                .iter_mut()
                .zip(column(x, at))
                .for_each(|(linear_predictor, x)| *linear_predictor += scale * change * x);
        }
        self.refresh();
    }

    /// Solves for the `working` columns, until no step gains more than `tolerance`.
    fn solve(
        &mut self,
        x: &DMatrix<f64>,
        working: &[usize],
        hessian: &DMatrix<f64>,
        lambda: f64,
        tolerance: f64,
    ) -> Result<(), Failure> {
        let mut scores: Vec<f64> = working.iter().map(|&at| self.scores[at]).collect();
        for _ in 0..MAX_STEPS {
            let now: Vec<f64> = working.iter().map(|&at| self.coefficients[at]).collect();
            let step = quadratic_step(hessian, scores, &now, lambda, tolerance);
            if step.iter().zip(&hessian.diagonal()).all(|(step, curvature)| curvature * step * step < tolerance) {
                return Ok(());
            }
            let (before, mut step_size) = (self.objective(lambda), 1.0);
            self.shift(x, working, &step, step_size);
            while step_size > MIN_STEP_SIZE
                && !(before - OBJECTIVE_SLACK..f64::INFINITY).contains(&self.objective(lambda))
            {
                step_size /= 2.0;
                self.shift(x, working, &step, -step_size);
            }
            scores = working.iter().map(|&at| self.score(x, at)).collect();
        }
        Err(Failure::NoConvergence)
    }
}

/// Brings every fit's `scores` up to date. A column serves all the fits in turn, so the matrix is read from memory once.
fn score_all_columns(x: &DMatrix<f64>, fits: &mut [FoldFit]) {
    let of_column = |at: usize| fits.iter().map(|fit| fit.score(x, at)).collect::<Vec<f64>>();
    let by_column: Vec<Vec<f64>> = (0..x.ncols()).into_par_iter().map(of_column).collect();
    for (at, fit) in fits.iter_mut().enumerate() {
        fit.scores = by_column.iter().map(|scores| scores[at]).collect();
    }
}

/// The change from the coefficients `now` that maximises the penalised quadratic approximation, by soft thresholding
/// one coordinate at a time.
fn quadratic_step(hessian: &DMatrix<f64>, mut scores: Vec<f64>, now: &[f64], lambda: f64, tolerance: f64) -> Vec<f64> {
    let mut next = now.to_vec();
    for _ in 0..MAX_DESCENT_PASSES {
        let mut gained = 0.0f64;
        for at in 0..next.len() {
            let curvature = hessian[(at, at)].max(MIN_CURVATURE);
            let unpenalised = scores[at] + curvature * next[at];
            let change = (unpenalised.abs() - lambda).max(0.0).copysign(unpenalised) / curvature - next[at];
            if change != 0.0 {
                next[at] += change;
                scores.iter_mut().zip(column(hessian, at)).for_each(|(score, entry)| *score -= change * entry);
                gained = gained.max(curvature * change * change);
            }
        }
        if gained < tolerance / DESCENT_TOLERANCE_RATIO {
            break;
        }
    }
    next.iter().zip(now).map(|(next, now)| next - now).collect()
}

/// Moves every fit to `lambda`. The first fit has all the rows.
fn advance(x: &DMatrix<f64>, fits: &mut [FoldFit], lambda: f64, tolerance: f64) -> Result<(), Failure> {
    // A column is worked on if it is in use, or if its score is near enough to the penalty that it may come to be.
    let wanted = |fits: &[FoldFit], least: f64| -> Vec<usize> {
        (0..x.ncols())
            .filter(|&at| fits.iter().any(|fit| fit.coefficients[at] != 0.0 || fit.scores[at].abs() > least))
            .collect()
    };
    let mut working = wanted(fits, SCREENING_SHARE * lambda);
    loop {
        let chosen = columns(x, &working);
        let hessian = RiskSets::new(&fits[0].outcomes, &fits[0].linear_predictor)
            .information(&chosen, &chosen, |_| 1.0)
            / fits[0].weight;
        fits.par_iter_mut().try_for_each(|fit| fit.solve(x, &working, &hessian, lambda, tolerance))?;
        score_all_columns(x, fits);
        let missed: Vec<usize> = wanted(fits, lambda).into_iter().filter(|at| !working.contains(at)).collect();
        if missed.is_empty() {
            return Ok(());
        }
        working.extend(missed);
    }
}

/// The fit at one lambda.
pub fn fit(outcomes: &[Outcome], x: &DMatrix<f64>, lambda: f64) -> Result<Lasso, Failure> {
    let mut whole = [FoldFit::new(x, outcomes, (0..outcomes.len() as u32).collect())];
    score_all_columns(x, &mut whole);
    let largest = whole[0].scores.iter().fold(0.0f64, |largest, score| largest.max(score.abs()));
    let warm_starts =
        (1..=MAX_WARM_STARTS).map(|step| largest * WARM_START_RATIO.powi(step)).take_while(|&earlier| earlier > lambda);
    warm_starts.into_iter().try_for_each(|earlier| advance(x, &mut whole, earlier, WARM_START_TOLERANCE))?;
    advance(x, &mut whole, lambda, FINAL_TOLERANCE)?;
    let [whole] = whole;
    Ok(Lasso { lambda, coefficients: whole.coefficients, path: Vec::new() })
}

/// The fit at the lambda with the least cross-validated deviance. Each of `folds` lists the rows that it trains on.
pub fn cross_validate(outcomes: &[Outcome], x: &DMatrix<f64>, folds: Vec<Vec<u32>>) -> Result<Lasso, Failure> {
    let all = [(0..outcomes.len() as u32).collect()];
    let mut fits: Vec<FoldFit> = all.into_par_iter().chain(folds).map(|rows| FoldFit::new(x, outcomes, rows)).collect();
    score_all_columns(x, &mut fits);
    let largest = fits[0].scores.iter().fold(0.0f64, |largest, score| largest.max(score.abs()));
    let smallest_share: f64 = if x.nrows() > x.ncols() { PATH_END_SHARE_TALL } else { PATH_END_SHARE_WIDE };
    let events: f64 = outcomes.iter().map(Outcome::event_weight).sum();
    let (mut path, mut best) = (Vec::<PathPoint>::new(), 0);
    for step in 0..PATH_LENGTH {
        let lambda = largest * smallest_share.powf(f64::from(step) / f64::from(PATH_LENGTH - 1));
        match advance(x, &mut fits, lambda, CROSS_VALIDATION_TOLERANCE / outcomes.len() as f64) {
            // Past the best lambda a fold can start to fit perfectly, and the path ends there.
            Err(_) if best + 1 < path.len() => break,
            outcome => outcome?,
        }
        // A fold is judged by the likelihood of all the rows less that of its own (Verweij and van Houwelingen).
        let left_out: Vec<f64> = fits[1..]
            .par_iter()
            .map(|fit| RiskSets::new(outcomes, &fit.linear_predictor).log_likelihood - fit.log_likelihood)
            .collect();
        let terms = fits[0].coefficients.iter().filter(|&&value| value != 0.0).count();
        path.push(PathPoint { lambda, terms, deviance: -2.0 * left_out.iter().sum::<f64>() / events });
        if path[path.len() - 1].deviance < path[best].deviance - MIN_DEVIANCE_GAIN {
            best = path.len() - 1;
        } else if path.len() > best + PATIENCE {
            break;
        }
    }
    Ok(Lasso { lambda: path[best].lambda, coefficients: fit(outcomes, x, path[best].lambda)?.coefficients, path })
}
