//! Turns a field's value into its normal score or its indicators, and a normal score into a value again.

use std::f64::consts::{PI, SQRT_2};
use std::sync::LazyLock;

use crate::model::{DRAWS, Marginal, QUANTILE_STEP, QUANTILES};

/// The normal distribution at the edges between the quantiles, from minus to plus infinity.
static EDGES: LazyLock<[Edge; QUANTILES + 1]> = LazyLock::new(|| {
    std::array::from_fn(|edge| match edge {
        0 => Edge::at(f64::NEG_INFINITY),
        QUANTILES => Edge::at(f64::INFINITY),
        _ => Edge::at(quantile_score(edge) - QUANTILE_STEP / 2.0),
    })
});

struct Edge {
    share_below: f64,
    density: f64,
}

impl Edge {
    fn at(score: f64) -> Self {
        Self { share_below: normal_share_below(score), density: libm::exp(-score * score / 2.0) / (2.0 * PI).sqrt() }
    }

    /// The mean of a normal variable that lies between this edge and a higher one.
    fn mean_up_to(&self, higher: &Self) -> f64 {
        (self.density - higher.density) / (higher.share_below - self.share_below)
    }
}

pub fn normal_share_below(score: f64) -> f64 {
    libm::erfc(-score / SQRT_2) / 2.0
}

/// The normal score at which a quantile is kept.
pub fn quantile_score(quantile: usize) -> f64 {
    (quantile as f64 - (QUANTILES / 2) as f64) * QUANTILE_STEP
}

/// The quantile that is nearest to a normal score.
#[inline(always)]
pub fn nearest_quantile(score: f32) -> u8 {
    (score * (1.0 / QUANTILE_STEP) as f32 + ((QUANTILES / 2) as f32 + 0.5)).min((QUANTILES - 1) as f32) as u8
}

/// The mean normal score of the patients with this value. A value that many share spans several quantiles.
#[inline]
pub fn normal_score(quantiles: &[f64], value: f64) -> f32 {
    let under = quantiles.iter().filter(|&&quantile| quantile < value).count();
    if quantiles.get(under) != Some(&value) {
        return (quantile_score(under) - QUANTILE_STEP / 2.0) as f32;
    }
    let through = quantiles.iter().filter(|&&quantile| quantile <= value).count();
    EDGES[under].mean_up_to(&EDGES[through]) as f32
}

/// Writes a value's score columns, before they are standardised.
#[inline(always)]
pub fn write_scores(marginal: &Marginal, value: f64, scores: &mut [f32]) {
    match marginal {
        _ if value.is_nan() => scores.fill(f32::NAN),
        Marginal::Quantiles { values } => scores[0] = normal_score(values, value),
        Marginal::Levels { values, .. } => {
            scores.iter_mut().zip(values).for_each(|(score, &level)| *score = f32::from(u8::from(level == value)));
        }
    }
}

/// One normal score for each of [`DRAWS`] equally likely strata, scaled so that their variance is exactly 1.
pub fn strata() -> Vec<f32> {
    let edge = |stratum: usize| match stratum {
        0 => Edge::at(f64::NEG_INFINITY),
        DRAWS => Edge::at(f64::INFINITY),
        _ => {
            let is_higher = |score: f64| normal_share_below(score) < stratum as f64 / DRAWS as f64;
            let bisect = |score: f64, step: i32| score + libm::ldexp(if is_higher(score) { 2.0 } else { -2.0 }, -step);
            Edge::at((0..50).fold(0.0, bisect))
        }
    };
    let means: Vec<f64> = (0..DRAWS).map(|stratum| edge(stratum).mean_up_to(&edge(stratum + 1))).collect();
    let spread = (means.iter().map(|mean| mean * mean).sum::<f64>() / DRAWS as f64).sqrt();
    means.iter().map(|mean| (mean / spread) as f32).collect()
}
