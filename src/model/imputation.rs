//! What a model stores in order to fill a patient's gaps: each field's own distribution, and how the fields go together.
//!
//! Every field is turned into one or more *score columns* with mean 0 and variance 1: a number into its normal score,
//! and a category into indicators of its commonest levels. The columns are modelled as a few common factors plus noise
//! of their own. None of this is a patient's row.

/// The times that a patient's gaps are filled in. Each of these *draws* is scored by its own share of the trees.
pub const DRAWS: usize = 16;
/// The most common factors. With no more score columns than this, their correlations are held exactly.
pub const MAX_FACTORS: usize = 32;
/// A number's quantiles are kept at the normal scores from -3 to 3, in steps of [`QUANTILE_STEP`].
pub const QUANTILES: usize = 49;
pub const QUANTILE_STEP: f64 = 0.125;
/// A draw names its value by one byte, so only this many of a category's levels can be drawn.
pub const MAX_DRAWN_LEVELS: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub struct Imputation {
    /// The seed of the noise that makes the draws differ. It is the same for every patient.
    pub seed: u64,
    /// The normal scores that stand for [`DRAWS`] equally likely strata, in rising order.
    pub strata: Vec<f32>,
    /// One for each field.
    pub marginals: Vec<Marginal>,
    /// Field after field, as many as each marginal says.
    pub columns: Vec<ScoreColumn>,
    /// The cohort's cumulative hazard at its median event time. The draws' relative risks are averaged as risks by then.
    pub reference_hazard: f64,
}

/// One field's distribution in the training cohort.
#[derive(Debug, Clone, PartialEq)]
pub enum Marginal {
    /// For a field with an order and more than two values: its [`QUANTILES`] quantiles. It has one score column.
    Quantiles { values: Vec<f64> },
    /// For any other field: its values, the commonest first, and their shares. The first `indicators` have a score column.
    Levels { values: Vec<f64>, shares: Vec<f32>, indicators: u32 },
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScoreColumn {
    /// The mean and standard deviation of the normal score or indicator, by which it is standardised.
    pub mean: f32,
    pub spread: f32,
    /// How much of each common factor the column holds.
    pub loadings: Vec<f32>,
    /// The share of its variance that the factors leave.
    pub own_variance: f32,
}

impl Marginal {
    /// The values that a gap can be filled with.
    pub fn values(&self) -> &[f64] {
        let (Self::Quantiles { values } | Self::Levels { values, .. }) = self;
        values
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Quantiles { .. } => 1,
            Self::Levels { indicators, .. } => *indicators as usize,
        }
    }
}
