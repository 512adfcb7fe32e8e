//! Estimators and metrics for right-censored outcomes.
//!
//! Except for [`LifeTable`], everything here wants its rows as a cohort holds them: by falling time, and at one time
//! the censored rows before the events.

mod breslow;
mod concordance;
pub mod cox;
mod horizon;
mod life_table;
mod scores;
mod sweep;
#[cfg(test)]
mod tests;
mod validation;

pub use breslow::Breslow;
pub use concordance::{Concordance, harrell};
pub use horizon::{Censoring, observed_risk};
pub use life_table::LifeTable;
pub use scores::{BrierPoint, Scores};
pub use sweep::{TiedRows, cohort_order, risk_set_sweep};
pub use validation::{HorizonFigures, Sample, Validation};

/// The normal quantile of a 95% interval.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// How one patient's follow-up ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Outcome {
    pub time: f64,
    /// False if the patient was censored.
    pub event: bool,
}

/// A figure with its standard error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Estimate {
    pub fn of_mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        Self {
            value,
            error: (values.iter().map(|own| (own - value).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt(),
        }
    }

    /// The 95% interval.
    pub fn interval(self) -> [f64; 2] {
        [self.value - Z_95 * self.error, self.value + Z_95 * self.error]
    }

    /// The 95% interval of a figure that lies between 0 and 1.
    pub fn unit_interval(self) -> [f64; 2] {
        self.interval().map(|end| end.clamp(0.0, 1.0))
    }
}

pub fn count_events(outcomes: &[Outcome]) -> usize {
    outcomes.iter().filter(|outcome| outcome.event).count()
}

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
