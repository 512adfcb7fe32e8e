//! Figures with their standard errors, which allow for weights and clusters.

use super::{Outcome, total_weight};

/// The normal quantile of a 95% interval.
pub const Z_95: f64 = 1.959_963_984_540_054;
/// With fewer clusters than this, their spread is itself uncertain, and an interval is widened for that.
const MANY_CLUSTERS: usize = 30;

/// A figure, and how much each row moves it: its derivative by the logarithm of the row's weight.
#[derive(Debug, Clone)]
pub struct Statistic {
    pub value: f64,
    pub influence: Vec<f64>,
}

/// A figure with its standard error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
    /// The standard errors that the 95% interval reaches to each side.
    pub reach: f64,
}

impl Statistic {
    /// The weighted mean of one value for each row.
    pub fn mean(outcomes: &[Outcome], values: impl Iterator<Item = f64> + Clone) -> Self {
        let (total, weighted) = (total_weight(outcomes), || outcomes.iter().map(|row| row.weight).zip(values.clone()));
        let value = weighted().map(|(weight, own)| weight * own).sum::<f64>() / total;
        Self { value, influence: weighted().map(|(weight, own)| weight * (own - value) / total).collect() }
    }

    /// A function of this figure and another on the same rows, given its value and its derivative by each.
    pub fn combined(&self, other: &Self, value: f64, [by_own, by_other]: [f64; 2]) -> Self {
        let influence = self.influence.iter().zip(&other.influence).map(|(own, other)| by_own * own + by_other * other);
        Self { value, influence: influence.collect() }
    }

    /// This figure less another on the same rows.
    pub fn less(&self, other: &Self) -> Self {
        self.combined(other, self.value - other.value, [1.0, -1.0])
    }

    /// The infinitesimal jackknife's error, in which a cluster counts as one row.
    pub fn estimate(&self, outcomes: &[Outcome]) -> Estimate {
        let by_unit = sum_by_cluster(outcomes, &self.influence);
        let error = by_unit.iter().map(|part| part * part).sum::<f64>().sqrt();
        Estimate { value: self.value, error, reach: reach_of_interval(outcomes, by_unit.len()) }
    }
}

/// One sum for each cluster, and for each row that stands alone.
fn sum_by_cluster(outcomes: &[Outcome], values: &[f64]) -> Vec<f64> {
    let (mut sums, mut by_cluster) = (Vec::new(), Vec::new());
    for (outcome, &value) in outcomes.iter().zip(values) {
        let Some(cluster) = outcome.cluster.map(|cluster| cluster.get() as usize) else {
            sums.push(value);
            continue;
        };
        by_cluster.resize(by_cluster.len().max(cluster + 1), None);
        *by_cluster[cluster].get_or_insert(0.0) += value;
    }
    sums.extend(by_cluster.into_iter().flatten());
    sums
}

/// See [`Estimate::reach`]. The rows make so many independent `units`.
fn reach_of_interval(outcomes: &[Outcome], units: usize) -> f64 {
    if units >= MANY_CLUSTERS.min(outcomes.len()) {
        return Z_95;
    }
    let freedom = units.max(2) - 1;
    student_95(freedom) * (1.0 + 1.0 / freedom as f64).sqrt()
}

/// The quantile of Student's t for a 95% interval: from a table, and then by the Cornish-Fisher series.
pub fn student_95(freedom: usize) -> f64 {
    let inverse = 1.0 / freedom as f64;
    let series = Z_95 + inverse * (2.372_3 + inverse * (2.822_5 + inverse * (2.555_8 + inverse * 1.589_5)));
    [12.706, 4.303, 3.182].get(freedom - 1).copied().unwrap_or(series)
}

impl Estimate {
    pub fn normal(value: f64, error: f64) -> Self {
        Self { value, error, reach: Z_95 }
    }

    /// The 95% interval.
    pub fn interval(self) -> [f64; 2] {
        [self.value - self.reach * self.error, self.value + self.reach * self.error]
    }

    /// The 95% interval of a figure that lies between 0 and 1.
    pub fn unit_interval(self) -> [f64; 2] {
        self.interval().map(|end| end.clamp(0.0, 1.0))
    }

    /// The 95% interval of a positive ratio, which is even on the scale of its logarithm.
    pub fn ratio_interval(self) -> [f64; 2] {
        [-1.0, 1.0].map(|side| self.value * libm::exp(side * self.reach * self.error / self.value))
    }
}
