//! Multiple imputation: fills a patient's gaps with values that are likely, given the fields that are there.
//!
//! [`Imputation`](crate::model::Imputation) describes the model. `scores` turns values into its score columns, `factors`
//! works out what the given columns say about the others, and `imputer` turns that into values again. `fit` estimates
//! the model from a cohort, and `cohort_draws` holds the draws for all of a cohort's gaps.

mod cohort_draws;
mod eigen;
mod factors;
mod fit;
mod imputer;
mod scores;
#[cfg(test)]
mod tests;

pub use cohort_draws::{CohortDraws, FieldDraws};
pub use fit::fit;
pub use imputer::{FilledGap, Imputer};
pub use scores::normal_share_below;
