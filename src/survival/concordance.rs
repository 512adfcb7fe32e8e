//! Harrell's and Uno's concordance in O(n log n), with infinitesimal-jackknife errors.
//!
//! A pair counts if one patient had the event while the other was still at risk and did not have it then. Two events
//! at one time are no pair, and a tie in risk counts half. A pair counts by the product of its rows' weights.

use super::{LateEntrants, Outcome, Statistic, TiedRows, risk_set_sweep, twin_groups};

/// A smaller weight of pairs is what rounding leaves when late entrants are taken out of the sums again.
const MIN_PAIRS: f64 = 1e-12;

/// `None` if there is no pair.
pub fn harrell(outcomes: &[Outcome], risks: &[f64]) -> Option<Statistic> {
    weighted(outcomes, risks, &[], &|_| 1.0)
}

/// The same without its error, which takes a second sweep.
pub fn harrell_value(outcomes: &[Outcome], risks: &[f64]) -> Option<f64> {
    let PairCounts { pairs, concordant, .. } = count_by_earlier_row(outcomes, &ranks(risks), &|_| 1.0);
    (pairs > MIN_PAIRS).then(|| concordant / pairs)
}

/// A pair has the `weight` of its earlier event's time. A pair of [`twins`](super::Scores::twins) counts as a tie in risk.
pub fn weighted(outcomes: &[Outcome], risks: &[f64], twins: &[u32], weight: &dyn Fn(f64) -> f64) -> Option<Statistic> {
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
    (all.pairs > MIN_PAIRS).then(|| Statistic { value, influence: influence.collect() })
}

/// The weight of the pairs that count, and of those among them that are in the right order.
struct PairCounts {
    pairs: f64,
    concordant: f64,
    /// The same two for the pairs that each row is in.
    by_row: Vec<[f64; 2]>,
}

/// Here `by_row` has each pair only under the row with the earlier event.
fn count_by_earlier_row(outcomes: &[Outcome], ranks: &[u32], weight: &dyn Fn(f64) -> f64) -> PairCounts {
    let mut by_row = vec![[0.0; 2]; outcomes.len()];
    let (mut pairs, mut concordant) = (0.0, 0.0);
    let (mut later, mut late) = (WeightsByRank::new(outcomes.len()), LateEntrants::of(outcomes));
    for TiedRows { time, censored, events } in risk_set_sweep(outcomes) {
        late.not_yet_entered(time).for_each(|row| later.add(ranks[row], -outcomes[row].weight));
        censored.for_each(|row| later.add(ranks[row], outcomes[row].weight));
        let weight = if events.is_empty() { 0.0 } else { weight(time) };
        for row in events.clone() {
            by_row[row] = [later.total, later.below(ranks[row])].map(|others| weight * outcomes[row].weight * others);
            (pairs, concordant) = (pairs + by_row[row][0], concordant + by_row[row][1]);
        }
        events.for_each(|row| later.add(ranks[row], outcomes[row].weight));
    }
    PairCounts { pairs, concordant, by_row }
}

fn count_pairs(outcomes: &[Outcome], risks: &[f64], weight: &dyn Fn(f64) -> f64) -> PairCounts {
    let ranks = ranks(risks);
    let PairCounts { pairs, concordant, mut by_row } = count_by_earlier_row(outcomes, &ranks, weight);
    // Going forwards, a row is credited with the events before it left, less those before it entered.
    let (mut earlier, mut entering) =
        (WeightsByRank::new(outcomes.len()), LateEntrants::of(outcomes).in_order_of_entry().peekable());
    for TiedRows { time, censored, events } in risk_set_sweep(outcomes).rev() {
        let mut credit = |row: usize, sign: f64, earlier: &WeightsByRank| {
            by_row[row][0] += sign * outcomes[row].weight * earlier.total;
            by_row[row][1] += sign * outcomes[row].weight * (earlier.total - earlier.below(ranks[row]));
        };
        while let Some((_, row)) = entering.next_if(|&(entry, _)| entry < time) {
            credit(row, -1.0, &earlier);
        }
        events.clone().for_each(|row| credit(row, 1.0, &earlier));
        events.for_each(|row| earlier.add(ranks[row], weight(time) * outcomes[row].weight));
        censored.for_each(|row| credit(row, 1.0, &earlier));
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
