//! Harrell's and Uno's concordance in O(n log n), with infinitesimal-jackknife errors.
//!
//! A pair counts if one patient had the event while the other was still at risk and did not have it then. Two events
//! at one time are no pair, and a tie in risk counts half.

use super::{Estimate, Outcome, TiedRows, risk_set_sweep, twin_groups};

/// A concordance, and how much each row moves it.
#[derive(Debug, Clone)]
pub struct Concordance {
    pub value: f64,
    pub influence: Vec<f64>,
}

impl Concordance {
    pub fn estimate(&self) -> Estimate {
        Estimate { value: self.value, error: self.influence.iter().map(|part| part * part).sum::<f64>().sqrt() }
    }

    /// This concordance less another on the same rows.
    pub fn less(&self, other: &Self) -> Estimate {
        let influence = self.influence.iter().zip(&other.influence).map(|(own, other)| own - other).collect();
        Self { value: self.value - other.value, influence }.estimate()
    }
}

/// `None` if there is no pair.
pub fn harrell(outcomes: &[Outcome], risks: &[f64]) -> Option<Concordance> {
    weighted(outcomes, risks, &[], &|_| 1.0)
}

/// A pair has the `weight` of its earlier event's time. A pair of [`twins`](super::Scores::twins) counts as a tie in risk.
pub fn weighted(
    outcomes: &[Outcome],
    risks: &[f64],
    twins: &[u32],
    weight: &dyn Fn(f64) -> f64,
) -> Option<Concordance> {
    let mut all = count_pairs(outcomes, risks, weight);
    for group in twin_groups(twins) {
        let (outcomes, risks): (Vec<Outcome>, Vec<f64>) = group.iter().map(|&at| (outcomes[at], risks[at])).unzip();
        let among_twins = count_pairs(&outcomes, &risks, weight);
        all.concordant += among_twins.pairs / 2.0 - among_twins.concordant;
        for (&at, [pairs, concordant]) in group.iter().zip(among_twins.by_row) {
            all.by_row[at][1] += pairs / 2.0 - concordant;
        }
    }
    let value = all.concordant / all.pairs;
    let influence = all.by_row.iter().map(|[pairs, concordant]| (concordant - value * pairs) / all.pairs);
    (all.pairs > 0.0).then(|| Concordance { value, influence: influence.collect() })
}

/// The weight of the pairs that count, and of those among them that are in the right order.
struct PairCounts {
    pairs: f64,
    concordant: f64,
    /// The same two for the pairs that each row is in.
    by_row: Vec<[f64; 2]>,
}

fn count_pairs(outcomes: &[Outcome], risks: &[f64], weight: &dyn Fn(f64) -> f64) -> PairCounts {
    let ranks = ranks(risks);
    let mut by_row = vec![[0.0; 2]; outcomes.len()];
    let (mut pairs, mut concordant) = (0.0, 0.0);
    let mut later = WeightsByRank::new(outcomes.len());
    for TiedRows { censored, events, .. } in risk_set_sweep(outcomes) {
        censored.for_each(|row| later.add(ranks[row], 1.0));
        let weight = if events.is_empty() { 0.0 } else { weight(outcomes[events.start].time) };
        for row in events.clone() {
            by_row[row] = [weight * later.total, weight * later.below(ranks[row])];
            (pairs, concordant) = (pairs + by_row[row][0], concordant + by_row[row][1]);
        }
        events.for_each(|row| later.add(ranks[row], 1.0));
    }
    let mut earlier = WeightsByRank::new(outcomes.len());
    for TiedRows { censored, events, .. } in risk_set_sweep(outcomes).rev() {
        let mut credit = |row: usize, earlier: &WeightsByRank| {
            by_row[row][0] += earlier.total;
            by_row[row][1] += earlier.total - earlier.below(ranks[row]);
        };
        events.clone().for_each(|row| credit(row, &earlier));
        events.for_each(|row| earlier.add(ranks[row], weight(outcomes[row].time)));
        censored.for_each(|row| credit(row, &earlier));
    }
    PairCounts { pairs, concordant, by_row }
}

/// Each value's position among the distinct values.
fn ranks(values: &[f64]) -> Vec<u32> {
    let mut order: Vec<(f64, u32)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut ranks = vec![0; values.len()];
    for (tied, rank) in order.chunk_by(|a, b| a.0 == b.0).zip(0..) {
        tied.iter().for_each(|&(_, row)| ranks[row as usize] = rank);
    }
    ranks
}

/// Weights by rank, in a Fenwick tree.
struct WeightsByRank {
    tree: Vec<f64>,
    at: Vec<f64>,
    total: f64,
}

impl WeightsByRank {
    fn new(ranks: usize) -> Self {
        Self { tree: vec![0.0; ranks], at: vec![0.0; ranks], total: 0.0 }
    }

    fn add(&mut self, rank: u32, weight: f64) {
        let mut node = rank as usize;
        self.at[node] += weight;
        self.total += weight;
        while let Some(sum) = self.tree.get_mut(node) {
            *sum += weight;
            node |= node + 1;
        }
    }

    /// The weight under a rank, and half the weight at it.
    fn below(&self, rank: u32) -> f64 {
        let (mut end, mut sum) = (rank as usize, self.at[rank as usize] / 2.0);
        while end > 0 {
            sum += self.tree[end - 1];
            end &= end - 1;
        }
        sum
    }
}
