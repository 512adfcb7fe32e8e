//! One field's values in a cohort, as ranks.

use crate::schema::{gap_value, was_measured};

/// One field's encoded values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Column {
    /// The distinct values, in rising order.
    pub values: Vec<f64>,
    /// For each row, the position of its value in `values`, or [`Column::GAP`].
    pub ranks: Vec<u32>,
    /// For each row, whether the field was measured, if that is known. It is empty when every gap was not measured.
    pub measured: Vec<Option<bool>>,
}

impl Column {
    pub const GAP: u32 = u32::MAX;

    /// The column whose row i holds `dictionary[codes[i]]`. NaN is a gap.
    pub fn from_dictionary(dictionary: &[f64], mut codes: Vec<u32>) -> Self {
        let mut values: Vec<f64> = dictionary.iter().copied().filter(|value| !value.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let rank = |value: &f64| if value.is_nan() { Self::GAP } else { values.partition_point(|v| v < value) as u32 };
        let ranks: Vec<u32> = dictionary.iter().map(rank).collect();
        let has_other_gaps = dictionary.iter().any(|&value| value.is_nan() && was_measured(value) != Some(false));
        let of_row = |&code: &u32| was_measured(dictionary[code as usize]);
        let measured = if has_other_gaps { codes.iter().map(of_row).collect() } else { Vec::new() };
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        Self { values, ranks: codes, measured }
    }

    /// A row's value, NaN for a gap.
    pub fn value(&self, row: usize) -> f64 {
        let gap = || gap_value(self.measured.get(row).copied().unwrap_or(Some(false)));
        self.values.get(self.ranks[row] as usize).copied().unwrap_or_else(gap)
    }

    /// How many rows hold each of the values.
    pub fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.ranks.iter().filter(|&&rank| rank != Self::GAP).for_each(|&rank| counts[rank as usize] += 1);
        counts
    }

    /// The values, each with how many rows hold it.
    pub fn counted_values(&self) -> Vec<(f64, u32)> {
        self.values.iter().copied().zip(self.counts()).collect()
    }

    pub fn has_gaps(&self) -> bool {
        self.ranks.contains(&Self::GAP)
    }

    /// How many rows have a gap.
    pub fn gaps(&self) -> usize {
        self.ranks.iter().filter(|&&rank| rank == Self::GAP).count()
    }

    /// The values that the most rows hold, in rising order.
    pub fn commonest(&self, most: usize) -> Vec<f64> {
        let counts = self.counts();
        let mut ranks: Vec<usize> = (0..counts.len()).filter(|&rank| counts[rank] > 0).collect();
        ranks.sort_by_key(|&rank| std::cmp::Reverse(counts[rank]));
        ranks.truncate(most);
        ranks.sort_unstable();
        ranks.into_iter().map(|rank| self.values[rank]).collect()
    }

    /// The values under which these shares of the observed rows lie. Empty if the column has only gaps.
    pub fn quantiles(&self, shares: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let counted = self.counted_values();
        shares.into_iter().filter_map(|share| quantile(&counted, share)).collect()
    }

    /// The column of some rows.
    pub(super) fn of_rows(&self, rows: &[u32]) -> Self {
        let measured = rows.iter().map_while(|&row| self.measured.get(row as usize).copied()).collect();
        Self {
            values: self.values.clone(),
            ranks: rows.iter().map(|&row| self.ranks[row as usize]).collect(),
            measured,
        }
    }
}

/// The lowest of some rising values, each with its number of rows, at or under which `share` of the rows lie.
pub(super) fn quantile(counted: &[(f64, u32)], share: f64) -> Option<f64> {
    let wanted = share * counted.iter().map(|&(_, rows)| f64::from(rows)).sum::<f64>();
    let mut so_far = 0;
    let reached = counted.iter().find(|(_, rows)| {
        so_far += rows;
        so_far > 0 && f64::from(so_far) >= wanted
    });
    reached.map(|&(value, _)| value)
}
