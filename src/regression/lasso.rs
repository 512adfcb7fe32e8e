//! The lasso Cox model: the partial log likelihood over the number of rows, less lambda times the sum of the absolute
//! coefficients, on standardised columns.
//!
//! Each step solves a quadratic model by coordinate descent. The gradient is always exact, so the solution is, while
//! one Hessian for each lambda serves every step and every fold.

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::Serialize;

use super::{column, columns, dot};
use crate::survival::Outcome;
use crate::survival::cox::{Failure, RiskSets};

const PATH_LENGTH: i32 = 100;
/// The path stops once the cross-validated deviance has not improved for so many lambdas.
const PATIENCE: usize = 8;
const MAX_STEPS: usize = 300;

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

/// The fit to some of the rows.
struct Part {
    rows: Vec<u32>,
    outcomes: Vec<Outcome>,
    coefficients: Vec<f64>,
    /// For every row of the matrix; the residuals of those outside the part are 0.
    linear: Vec<f64>,
    residuals: Vec<f64>,
    log_likelihood: f64,
    /// The score of every column over the number of rows, as of the last solution.
    scores: Vec<f64>,
}

impl Part {
    fn new(x: &DMatrix<f64>, all: &[Outcome], rows: Vec<u32>) -> Self {
        let outcomes = rows.iter().map(|&row| all[row as usize]).collect();
        let (linear, residuals) = (vec![0.0; all.len()], vec![0.0; all.len()]);
        let mut part = Self {
            rows,
            outcomes,
            coefficients: vec![0.0; x.ncols()],
            linear,
            residuals,
            log_likelihood: 0.0,
            scores: Vec::new(),
        };
        part.refresh();
        part.scores = part.scores_of(x, 0..x.ncols());
        part
    }

    fn refresh(&mut self) {
        let own: Vec<f64> = self.rows.iter().map(|&row| self.linear[row as usize]).collect();
        let sets = RiskSets::new(&self.outcomes, &own);
        self.log_likelihood = sets.log_likelihood;
        self.rows
            .iter()
            .zip(sets.residuals(|_| 1.0))
            .for_each(|(&row, residual)| self.residuals[row as usize] = residual);
    }

    fn scores_of(&self, x: &DMatrix<f64>, chosen: impl Iterator<Item = usize>) -> Vec<f64> {
        chosen.map(|at| dot(column(x, at), &self.residuals) / self.rows.len() as f64).collect()
    }

    fn objective(&self, lambda: f64) -> f64 {
        self.log_likelihood / self.rows.len() as f64
            - lambda * self.coefficients.iter().map(|value| value.abs()).sum::<f64>()
    }

    fn shift(&mut self, x: &DMatrix<f64>, working: &[usize], step: &[f64], scale: f64) {
        for (&at, change) in working.iter().zip(step).filter(|(_, change)| **change != 0.0) {
            self.coefficients[at] += scale * change;
            self.linear.iter_mut().zip(column(x, at)).for_each(|(linear, x)| *linear += scale * change * x);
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
                self.scores = self.scores_of(x, 0..x.ncols());
                return Ok(());
            }
            let (before, mut taken) = (self.objective(lambda), 1.0);
            self.shift(x, working, &step, taken);
            while taken > 1e-6 && !(before - 1e-15..f64::INFINITY).contains(&self.objective(lambda)) {
                taken /= 2.0;
                self.shift(x, working, &step, -taken);
            }
            scores = self.scores_of(x, working.iter().copied());
        }
        Err(Failure::NoConvergence)
    }
}

fn quadratic_step(hessian: &DMatrix<f64>, mut scores: Vec<f64>, now: &[f64], lambda: f64, tolerance: f64) -> Vec<f64> {
    let mut next = now.to_vec();
    for _ in 0..1000 {
        let mut gained = 0.0f64;
        for at in 0..next.len() {
            let curvature = hessian[(at, at)].max(1e-12);
            let pull = scores[at] + curvature * next[at];
            let change = (pull.abs() - lambda).max(0.0).copysign(pull) / curvature - next[at];
            if change != 0.0 {
                next[at] += change;
                scores.iter_mut().zip(column(hessian, at)).for_each(|(score, entry)| *score -= change * entry);
                gained = gained.max(curvature * change * change);
            }
        }
        if gained < tolerance / 100.0 {
            break;
        }
    }
    next.iter().zip(now).map(|(next, now)| next - now).collect()
}

/// Moves every part to `lambda`. The first part has all the rows.
fn advance(x: &DMatrix<f64>, parts: &mut [Part], lambda: f64, tolerance: f64) -> Result<(), Failure> {
    // A column is worked on if it is in use, or if its score is near enough to the penalty that it may come to be.
    let wanted = |parts: &[Part], least: f64| -> Vec<usize> {
        (0..x.ncols())
            .filter(|&at| parts.iter().any(|part| part.coefficients[at] != 0.0 || part.scores[at].abs() > least))
            .collect()
    };
    let mut working = wanted(parts, 0.9 * lambda);
    loop {
        let chosen = columns(x, &working);
        let hessian = RiskSets::new(&parts[0].outcomes, &parts[0].linear).information(&chosen, &chosen, |_| 1.0)
            / x.nrows() as f64;
        parts.par_iter_mut().try_for_each(|part| part.solve(x, &working, &hessian, lambda, tolerance))?;
        let missed: Vec<usize> = wanted(parts, lambda).into_iter().filter(|at| !working.contains(at)).collect();
        if missed.is_empty() {
            return Ok(());
        }
        working.extend(missed);
    }
}

/// The fit at one lambda.
pub fn fit(outcomes: &[Outcome], x: &DMatrix<f64>, lambda: f64) -> Result<Lasso, Failure> {
    let mut whole = [Part::new(x, outcomes, (0..outcomes.len() as u32).collect())];
    let largest = whole[0].scores.iter().fold(0.0f64, |largest, score| largest.max(score.abs()));
    let on_the_way = (1..25).map(|step| largest * 0.7f64.powi(step)).take_while(|&earlier| earlier > lambda);
    on_the_way.into_iter().try_for_each(|earlier| advance(x, &mut whole, earlier, 1e-7))?;
    advance(x, &mut whole, lambda, 1e-15)?;
    let [whole] = whole;
    Ok(Lasso { lambda, coefficients: whole.coefficients, path: Vec::new() })
}

/// The fit at the lambda with the least cross-validated deviance. Each of `folds` lists the rows that it trains on.
pub fn cross_validate(outcomes: &[Outcome], x: &DMatrix<f64>, folds: Vec<Vec<u32>>) -> Result<Lasso, Failure> {
    let all = [(0..outcomes.len() as u32).collect()];
    let mut parts: Vec<Part> = all.into_par_iter().chain(folds).map(|rows| Part::new(x, outcomes, rows)).collect();
    let largest = parts[0].scores.iter().fold(0.0f64, |largest, score| largest.max(score.abs()));
    let smallest_share: f64 = if x.nrows() > x.ncols() { 1e-4 } else { 1e-2 };
    let events = crate::survival::count_events(outcomes) as f64;
    let (mut path, mut best) = (Vec::<PathPoint>::new(), 0);
    for step in 0..PATH_LENGTH {
        let lambda = largest * smallest_share.powf(f64::from(step) / f64::from(PATH_LENGTH - 1));
        match advance(x, &mut parts, lambda, 1e-3 / outcomes.len() as f64) {
            // Past the best lambda a fold can start to fit perfectly, and the path ends there.
            Err(_) if best + 1 < path.len() => break,
            outcome => outcome?,
        }
        // A fold is judged by the likelihood of all the rows less that of its own (Verweij and van Houwelingen).
        let left_out: Vec<f64> = parts[1..]
            .par_iter()
            .map(|part| RiskSets::new(outcomes, &part.linear).log_likelihood - part.log_likelihood)
            .collect();
        let terms = parts[0].coefficients.iter().filter(|&&value| value != 0.0).count();
        path.push(PathPoint { lambda, terms, deviance: -2.0 * left_out.iter().sum::<f64>() / events });
        if path[path.len() - 1].deviance < path[best].deviance - 1e-6 {
            best = path.len() - 1;
        } else if path.len() > best + PATIENCE {
            break;
        }
    }
    Ok(Lasso { lambda: path[best].lambda, coefficients: fit(outcomes, x, path[best].lambda)?.coefficients, path })
}
