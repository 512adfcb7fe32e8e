//! Estimates the imputation model from a cohort. Only its `reference_hazard` depends on the outcomes.
//!
//! The factors are fitted by maximum likelihood, in rounds. A round takes the leading eigenvectors of the correlation
//! matrix, scaled by the columns' own variances, and gets new own variances from them. It then fills the cohort's gaps
//! from the model so far, for the next round to use. The matrix is only ever multiplied by, and never formed, so
//! thousands of fields take little memory.

use std::array::from_fn;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::eigen::diagonalise;
use super::factors::{FactorModel, Factors, add_scaled, dot};
use super::scores::{normal_share_below, quantile_score, strata, write_scores};
use crate::cohort::{Cohort, Column};
use crate::model::{DRAWS, Imputation, MAX_DRAWN_LEVELS, MAX_FACTORS, Marginal, QUANTILES, ScoreColumn};
use crate::schema::Field;
use crate::seed::{Purpose, SeededRng};
use crate::survival::LifeTable;
use crate::vectors;

/// A larger cohort is thinned to this many rows, which give a correlation to within about 0.02.
const MAX_ROWS: usize = 3_000;
/// A very wide cohort is thinned further, to this many scores, but to no fewer than `MIN_ROWS` rows.
const MAX_SCORES: usize = 4 << 20;
const MIN_ROWS: usize = 400;
/// A category has indicators for at most this many of its levels, and only for those with `MIN_INDICATOR_ROWS` rows.
const MAX_INDICATORS: usize = 12;
const MIN_INDICATOR_ROWS: u32 = 5;
/// Each round about halves what is left to fit of the strongest correlations.
const ROUNDS: usize = 6;
/// With as many factors as columns one round is exact, so further ones are only for filling the gaps.
const ROUNDS_FOR_GAPS: usize = 3;
/// No column is taken to be a function of the others, which keeps the conditioning well within single precision.
const MIN_OWN_VARIANCE: f32 = 0.01;
/// A normal score with less spread than this is nearly constant, and is not scaled up any further.
const MIN_SPREAD: f32 = 0.01;

pub fn fit(cohort: &Cohort, seed: u64) -> Imputation {
    let resampled = cohort.design().weights.then(|| cohort.subset(&cohort.representative_rows(cohort.rows())));
    let people = resampled.as_ref().unwrap_or(cohort);
    let marginals: Vec<Marginal> =
        people.fields.par_iter().zip(&people.columns).map(|(field, column)| marginal(field, column)).collect();
    let (mut sample, mut columns) = ScoreSample::new(people, &marginals);
    let (strata, mut rng) = (strata(), SeededRng::new(seed, Purpose::ImputationFit));
    fit_factors(&mut sample, &mut columns, &strata, &mut rng);
    let table = LifeTable::new(&cohort.outcomes);
    let middle_event = cohort.outcomes.iter().filter(|outcome| outcome.is_event()).nth(cohort.events() / 2);
    let reference_hazard = middle_event.map_or(1.0, |event| table.nelson_aalen()[table.step(event.time)]);
    Imputation { seed, strata, marginals, columns, reference_hazard }
}

fn marginal(field: &Field, column: &Column) -> Marginal {
    let mut counted = column.counted_values();
    counted.retain(|&(_, rows)| rows > 0);
    if counted.len() > 2 && !field.splits_by_set() {
        let shares = (0..QUANTILES).map(|quantile| normal_share_below(quantile_score(quantile)));
        return Marginal::Quantiles { values: column.quantiles(shares) };
    }
    if counted.is_empty() {
        // No tree splits on a field without values, so any will do.
        counted.push((0.0, 1));
    }
    counted.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
    counted.truncate(MAX_DRAWN_LEVELS);
    let rows: u32 = counted.iter().map(|&(_, rows)| rows).sum();
    let common = counted.iter().filter(|&&(_, own)| own.min(rows - own) >= MIN_INDICATOR_ROWS).count();
    Marginal::Levels {
        values: counted.iter().map(|&(value, _)| value).collect(),
        shares: counted.iter().map(|&(_, own)| own as f32 / rows as f32).collect(),
        // The last level needs no indicator, since it is whatever the others are not.
        indicators: common.min(counted.len() - 1).min(MAX_INDICATORS) as u32,
    }
}

/// The standardised score columns of some of a cohort's rows.
struct ScoreSample {
    rows: usize,
    /// Column after column, with NaN for a gap.
    observed: Vec<Vec<f32>>,
    /// The same with the gaps filled in, at first with the mean.
    completed: Vec<Vec<f32>>,
}

impl ScoreSample {
    /// Also gives each column's mean and spread, with no factors yet.
    fn new(cohort: &Cohort, marginals: &[Marginal]) -> (Self, Vec<ScoreColumn>) {
        let width: usize = marginals.iter().map(Marginal::columns).sum();
        let rows = (MAX_SCORES / width.max(1)).clamp(MIN_ROWS, MAX_ROWS).min(cohort.rows());
        let of_field = |(marginal, column): (&Marginal, &std::sync::Arc<Column>)| {
            let (mut columns, mut scores) = (vec![Vec::with_capacity(rows); marginal.columns()], [0.0; MAX_INDICATORS]);
            for row in (0..rows).map(|at| at * cohort.rows() / rows) {
                write_scores(marginal, column.value(row), &mut scores[..columns.len()]);
                columns.iter_mut().zip(scores).for_each(|(column, score)| column.push(score));
            }
            let standardised = |(at, mut scores): (usize, Vec<f32>)| {
                let column = unit_column(marginal, at, &scores);
                scores.iter_mut().for_each(|score| *score = (*score - column.mean) / column.spread);
                (scores, column)
            };
            columns.into_iter().enumerate().map(standardised).collect::<Vec<_>>()
        };
        let (observed, columns): (Vec<Vec<f32>>, _) =
            marginals.par_iter().zip(&cohort.columns).flat_map_iter(of_field).unzip();
        let or_mean =
            |scores: &Vec<f32>| scores.iter().map(|&score| if score.is_nan() { 0.0 } else { score }).collect();
        (Self { rows, completed: observed.iter().map(or_mean).collect(), observed }, columns)
    }

    /// Fills each gap with one random draw from what the model says of it.
    #[inline(always)]
    fn complete(&mut self, model: &FactorModel, strata: &[f32], rng: &mut SeededRng) {
        let mut scores = Vec::new();
        for row in 0..self.rows {
            scores.clear();
            scores.extend(self.observed.iter().map(|column| column[row]));
            if !scores.iter().any(|score| score.is_nan()) {
                continue;
            }
            let (posterior, mut shared) = (model.posterior(&scores), Factors::default());
            shared[..model.factors()].fill_with(|| strata[rng.below(DRAWS)]);
            for column in (0..scores.len()).filter(|&column| scores[column].is_nan()) {
                let gap = model.conditional(&posterior, column);
                self.completed[column][row] =
                    gap.mean + dot(&gap.shared_noise, &shared) + gap.own_variance.sqrt() * strata[rng.below(DRAWS)];
            }
        }
    }

    /// The correlation matrix of the completed columns, times `basis`, which has a row for each column.
    #[inline(always)]
    fn correlations_times(&self, basis: &[Factors]) -> Vec<Factors> {
        let unit_scale =
            |scores: &Vec<f32>| 1.0 / scores.iter().map(|score| score * score).sum::<f32>().max(1.0).sqrt();
        let scales: Vec<f32> = self.completed.iter().map(unit_scale).collect();
        let (mut by_row, mut product) = (vec![Factors::default(); self.rows], vec![Factors::default(); basis.len()]);
        for ((scores, basis), scale) in self.completed.iter().zip(basis).zip(&scales) {
            let basis = *basis;
            for (sum, score) in by_row.iter_mut().zip(scores) {
                add_scaled(sum, &basis, score * scale);
            }
        }
        for ((scores, product), scale) in self.completed.iter().zip(&mut product).zip(&scales) {
            let mut sum = Factors::default();
            for (of_row, score) in by_row.iter().zip(scores) {
                add_scaled(&mut sum, of_row, score * scale);
            }
            *product = sum;
        }
        product
    }
}

/// The mean and spread of a field's score column number `at`.
fn unit_column(marginal: &Marginal, at: usize, scores: &[f32]) -> ScoreColumn {
    let (mean, variance) = match marginal {
        Marginal::Levels { shares, .. } => (shares[at], shares[at] * (1.0 - shares[at])),
        Marginal::Quantiles { .. } => {
            let observed = || scores.iter().filter(|score| !score.is_nan());
            (0.0, observed().map(|score| score * score).sum::<f32>() / observed().count().max(1) as f32)
        }
    };
    ScoreColumn { mean, spread: variance.sqrt().max(MIN_SPREAD), loadings: Vec::new(), own_variance: 1.0 }
}

fn fit_factors(sample: &mut ScoreSample, columns: &mut [ScoreColumn], strata: &[f32], rng: &mut SeededRng) {
    let factors = columns.len().min(MAX_FACTORS);
    // The correlations are shrunk toward 0, the more so the more coefficients a gap's regression has for its rows.
    let shrinkage = (factors as f32 / (factors + sample.rows) as f32).max(MIN_OWN_VARIANCE);
    let (is_exact, has_gaps) = (factors == columns.len(), sample.observed.iter().flatten().any(|score| score.is_nan()));
    let rounds = match (is_exact, has_gaps) {
        (true, false) => 1,
        (true, true) => ROUNDS_FOR_GAPS,
        (false, _) => ROUNDS,
    };
    let mut start = |column: usize, factor: usize| match is_exact {
        true => f32::from(u8::from(column == factor)),
        false => strata[rng.below(DRAWS)],
    };
    let mut basis: Vec<Factors> = (0..columns.len()).map(|column| from_fn(|factor| start(column, factor))).collect();
    for round in 0..rounds {
        // The gaps are filled every other round or so, since that costs more than the rest of a round.
        if has_gaps && round > 0 && (is_exact || round % 2 == 0) {
            let model = FactorModel::new(columns);
            dispatch!(vectors::level(), _ => sample.complete(&model, strata, rng));
        }
        if is_exact {
            columns.iter_mut().for_each(|column| column.own_variance = shrinkage);
        }
        orthonormalise(&mut basis, factors);
        let product = scaled_correlations_times(sample, columns, shrinkage, &basis);
        let variances_before: Vec<f32> = columns.iter().map(|column| column.own_variance).collect();
        set_loadings(columns, &basis, &product, shrinkage);
        if !is_exact {
            // The next round scales the columns by their new own variances, so its basis has to follow.
            for (((basis, product), before), column) in
                basis.iter_mut().zip(product).zip(variances_before).zip(&*columns)
            {
                *basis = product.map(|value| value * (before / column.own_variance).sqrt());
            }
        }
    }
}

/// Ψ^-½ R Ψ^-½ times `basis`, where R is the shrunk correlation matrix and Ψ holds the own variances.
fn scaled_correlations_times(
    sample: &ScoreSample,
    columns: &[ScoreColumn],
    shrinkage: f32,
    basis: &[Factors],
) -> Vec<Factors> {
    let scaled = |(row, column): (&Factors, &ScoreColumn)| row.map(|value| value / column.own_variance.sqrt());
    let basis: Vec<Factors> = basis.iter().zip(columns).map(scaled).collect();
    let correlated = dispatch!(vectors::level(), _ => sample.correlations_times(&basis));
    let shrunk = |(correlated, own): (&Factors, &Factors)| {
        from_fn(|at| (1.0 - shrinkage) * correlated[at] + shrinkage * own[at])
    };
    let product: Vec<Factors> = correlated.iter().zip(&basis).map(shrunk).collect();
    product.iter().zip(columns).map(scaled).collect()
}

/// Takes the loadings from the eigenvectors within `basis`: Ψ^½ v √(θ - 1) for each eigenvalue θ above 1. Each v is
/// read from `product`, which is one step of the power method nearer to the true eigenvector.
fn set_loadings(columns: &mut [ScoreColumn], basis: &[Factors], product: &[Factors], min_own_variance: f32) {
    let (factors, mut projected) = (columns.len().min(MAX_FACTORS), [Factors::default(); MAX_FACTORS]);
    for (basis, product) in basis.iter().zip(product) {
        projected.iter_mut().zip(basis).for_each(|(row, &weight)| add_scaled(row, product, weight));
    }
    let mut projected =
        from_fn(|row| from_fn(|column| f64::from(projected[row][column].midpoint(projected[column][row]))));
    let vectors = diagonalise(&mut projected, factors);
    let weighted = |at: usize| {
        vectors[at].map(|value| (value * (projected[at][at] - 1.0).max(0.0).sqrt() / projected[at][at].max(1.0)) as f32)
    };
    let vectors: Vec<Factors> = (0..factors).map(weighted).collect();
    for (column, product) in columns.iter_mut().zip(product) {
        column.loadings = vectors.iter().map(|vector| column.own_variance.sqrt() * dot(product, vector)).collect();
        let common: f32 = column.loadings.iter().map(|loading| loading * loading).sum();
        let kept = common.min(1.0 - min_own_variance);
        column.loadings.iter_mut().for_each(|loading| *loading *= (kept / common.max(f32::MIN_POSITIVE)).sqrt());
        column.own_variance = 1.0 - kept;
    }
}

/// Gram-Schmidt on the first `factors` columns of a matrix that is held by rows.
fn orthonormalise(rows: &mut [Factors], factors: usize) {
    for factor in 0..factors {
        let mut products = Factors::default();
        rows.iter().for_each(|row| add_scaled(&mut products, row, row[factor]));
        let length = products[factor].sqrt().max(f32::EPSILON);
        let later: Factors = from_fn(|other| if other > factor { products[other] / length } else { 0.0 });
        for row in &mut *rows {
            row[factor] /= length;
            let own = row[factor];
            add_scaled(row, &later, -own);
        }
    }
}
