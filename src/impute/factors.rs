//! What a patient's given score columns say about the missing ones, under the factor model.
//!
//! A column is w·f + e, where the factors f are standard normal and e has the column's own variance ψ. Given some
//! columns u, the factors are normal with precision M = I + Σ w wᵀ / ψ and mean M⁻¹ b, where b = Σ w u / ψ. With
//! M = L Lᵀ and y = L⁻¹ w, a missing column then has mean y·L⁻¹b and variance |y|² + ψ, and two missing columns have
//! covariance y·y′. So the work grows only linearly with the number of columns.
//!
//! Every loop runs over all [`MAX_FACTORS`] lanes in a fixed order, so it vectorises, and gives the same bits at any width.

use std::array::from_fn;

use crate::model::{MAX_FACTORS, ScoreColumn};

/// One number for each factor. Those past the model's own factors are 0.
pub type Factors = [f32; MAX_FACTORS];
type Square = [Factors; MAX_FACTORS];

pub struct FactorModel {
    factors: usize,
    /// By column.
    loadings: Vec<Factors>,
    own_variances: Vec<f32>,
    /// M for a patient with every column given.
    full_precision: Square,
}

/// What is known about one patient's factors.
pub struct Posterior {
    /// The columns of L⁻¹.
    whitening: Square,
    /// L⁻¹ b.
    evidence: Factors,
}

/// What is known about one missing column.
pub struct Conditional {
    pub mean: f32,
    /// y: the column departs from its mean by y times standard normal noise that all columns share, plus its own.
    pub shared_noise: Factors,
    pub own_variance: f32,
}

impl Conditional {
    #[inline(always)]
    pub fn variance(&self) -> f32 {
        dot(&self.shared_noise, &self.shared_noise) + self.own_variance
    }
}

#[inline(always)]
pub fn add_scaled<const N: usize>(sum: &mut [f32; N], values: &[f32; N], scale: f32) {
    for lane in 0..N {
        sum[lane] += values[lane] * scale;
    }
}

#[inline(always)]
pub fn dot(a: &Factors, b: &Factors) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        sums = from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

fn identity() -> Square {
    let mut square = [[0.0; MAX_FACTORS]; MAX_FACTORS];
    (0..MAX_FACTORS).for_each(|at| square[at][at] = 1.0);
    square
}

impl FactorModel {
    pub fn new(columns: &[ScoreColumn]) -> Self {
        let padded = |column: &ScoreColumn| from_fn(|factor| column.loadings.get(factor).copied().unwrap_or(0.0));
        let mut model = Self {
            factors: columns.first().map_or(0, |column| column.loadings.len()),
            loadings: columns.iter().map(padded).collect(),
            own_variances: columns.iter().map(|column| column.own_variance).collect(),
            full_precision: identity(),
        };
        let mut precision = identity();
        (0..columns.len()).for_each(|column| model.add_column(&mut precision, column, 1.0));
        model.full_precision = precision;
        model
    }

    pub fn factors(&self) -> usize {
        self.factors
    }

    /// Adds `sign` times a column's w wᵀ / ψ.
    #[inline(always)]
    fn add_column(&self, precision: &mut Square, column: usize, sign: f32) {
        let (loadings, weight) = (self.loadings[column], sign / self.own_variances[column]);
        for (row, loading) in precision[..self.factors].iter_mut().zip(&loadings) {
            add_scaled(row, &loadings, loading * weight);
        }
    }

    /// `scores` has one for each column, and NaN for a missing one.
    #[inline(always)]
    pub fn posterior(&self, scores: &[f32]) -> Posterior {
        // M is built from whichever are fewer: the given columns, or the missing ones.
        let few_missing = 2 * scores.iter().filter(|score| score.is_nan()).count() < scores.len();
        let (mut precision, sign) = if few_missing { (self.full_precision, -1.0) } else { (identity(), 1.0) };
        let mut evidence = Factors::default();
        for (column, &score) in scores.iter().enumerate() {
            if score.is_nan() == few_missing {
                self.add_column(&mut precision, column, sign);
            }
            if !score.is_nan() {
                add_scaled(&mut evidence, &self.loadings[column], score / self.own_variances[column]);
            }
        }
        // The row operations that reduce M to Lᵀ turn the identity into L⁻¹.
        let (mut inverse, mut whitening) = (identity(), [Factors::default(); MAX_FACTORS]);
        for pivot in 0..self.factors {
            // M is at least the identity, so only rounding can take a pivot under 1.
            let scale = 1.0 / precision[pivot][pivot].max(1.0).sqrt();
            let (mut upper, mut lower) = (Factors::default(), Factors::default());
            add_scaled(&mut upper, &precision[pivot], scale);
            add_scaled(&mut lower, &inverse[pivot], scale);
            for row in pivot + 1..self.factors {
                add_scaled(&mut precision[row], &upper, -upper[row]);
                add_scaled(&mut inverse[row], &lower, -upper[row]);
            }
            (0..=pivot).for_each(|column| whitening[column][pivot] = lower[column]);
        }
        Posterior { evidence: self.whiten(&whitening, &evidence), whitening }
    }

    #[inline(always)]
    fn whiten(&self, whitening: &Square, vector: &Factors) -> Factors {
        let mut whitened = Factors::default();
        for (column, &value) in whitening[..self.factors].iter().zip(vector) {
            add_scaled(&mut whitened, column, value);
        }
        whitened
    }

    #[inline(always)]
    pub fn conditional(&self, posterior: &Posterior, column: usize) -> Conditional {
        let shared_noise = self.whiten(&posterior.whitening, &self.loadings[column]);
        Conditional {
            mean: dot(&shared_noise, &posterior.evidence),
            shared_noise,
            own_variance: self.own_variances[column],
        }
    }
}
