//! Estimators and metrics for censored outcomes, with competing events, delayed entry, weights and clusters.
//!
//! Except for [`LifeTable`], everything here wants its rows as a cohort holds them: by falling time, and at one time
//! the events last.

mod breslow;
mod concordance;
pub mod cox;
mod horizon;
mod incidence;
mod life_table;
mod outcome;
mod scores;
mod statistic;
mod sweep;
#[cfg(test)]
mod tests;
mod validation;

pub use breslow::Breslow;
pub use concordance::{harrell, harrell_value};
pub use horizon::{Censoring, observed_risk};
pub use incidence::Incidence;
pub use life_table::LifeTable;
pub use outcome::{Outcome, Status, StudyDesign, count_events, total_weight};
pub use scores::{BrierPoint, Scores};
pub use statistic::{Estimate, Statistic, Z_95, student_95};
pub use sweep::{LateEntrants, TiedRows, cohort_order, risk_set_sweep};
pub use validation::{FEW_EVENTS, HorizonFigures, Sample, Validation};

/// The rising positions of each set of two or more [twins](Scores::twins).
fn twin_groups(twins: &[u32]) -> Vec<Vec<usize>> {
    let mut positions: Vec<usize> = (0..twins.len()).collect();
    positions.sort_by_key(|&at| twins[at]);
    positions.chunk_by(|&a, &b| twins[a] == twins[b]).filter(|group| group.len() > 1).map(<[usize]>::to_vec).collect()
}

/// The chance that a chi-squared variable with so many degrees of freedom exceeds `statistic`.
pub fn chi_squared_tail(statistic: f64, freedom: usize) -> f64 {
    let half = statistic.max(0.0) / 2.0;
    // Each two degrees of freedom add one term to the tail of none or of one.
    let start = if freedom % 2 == 1 { libm::erfc(half.sqrt()) } else { 0.0 };
    let term = |power: f64| {
        if power == 0.0 {
            libm::exp(-half)
        } else {
            libm::exp(power * libm::log(half) - half - libm::lgamma(power + 1.0))
        }
    };
    (start + (freedom % 2..freedom).step_by(2).map(|k| term(k as f64 / 2.0)).sum::<f64>()).min(1.0)
}
