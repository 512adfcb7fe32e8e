//! A cohort in memory, in an order that does not depend on how its file was sorted.

mod builder;
mod column;
pub mod describe;

use std::sync::Arc;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

pub use self::builder::CohortBuilder;
pub use self::column::Column;
use crate::schema::{Field, LeftOut, OutcomeCoding, text};
use crate::seed::{Purpose, SeededRng};
use crate::survival::{Outcome, cohort_order, count_events};

/// Patients with their outcomes.
///
/// Fields are sorted by name. Rows are sorted by falling time, censored before events, and then by their values.
#[derive(Debug, Clone)]
pub struct Cohort {
    pub(crate) fields: Vec<Field>,
    /// One for each field.
    pub(crate) columns: Vec<Arc<Column>>,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) coding: OutcomeCoding,
    /// The file's other columns.
    pub(crate) left_out: Vec<LeftOut>,
}

impl Cohort {
    /// Puts fields and rows in their order.
    pub(crate) fn new(
        mut predictors: Vec<(Field, Column)>,
        outcomes: &[Outcome],
        coding: OutcomeCoding,
        mut left_out: Vec<LeftOut>,
    ) -> Self {
        predictors.sort_by_cached_key(|(field, _)| text::key(&field.name).into_owned());
        left_out.sort();
        let mut order: Vec<u32> = (0..outcomes.len() as u32).collect();
        order.par_sort_unstable_by(|&a, &b| {
            let (a, b) = (a as usize, b as usize);
            let by_values = || {
                let mut orders = predictors.iter().map(|(_, column)| column.ranks[a].cmp(&column.ranks[b]));
                orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
            };
            cohort_order(&outcomes[a], &outcomes[b]).then_with(by_values)
        });
        predictors.par_iter_mut().for_each(|(_, column)| column.ranks = column.pick(&order));
        let (fields, columns) = predictors.into_iter().map(|(field, column)| (field, Arc::new(column))).unzip();
        Self { fields, columns, outcomes: order.iter().map(|&row| outcomes[row as usize]).collect(), coding, left_out }
    }

    /// The predictors, in order of their names.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    #[doc(hidden)]
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    #[doc(hidden)]
    pub fn coding(&self) -> &OutcomeCoding {
        &self.coding
    }

    /// The number of patients.
    pub fn rows(&self) -> usize {
        self.outcomes.len()
    }

    /// The number of patients who had the event.
    pub fn events(&self) -> usize {
        count_events(&self.outcomes)
    }

    /// One row's encoded values, in field order.
    #[doc(hidden)]
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column.value(row)).collect()
    }

    /// A digest of the fields' values and the outcomes, which re-saving or sorting the file does not change.
    pub fn digest(&self) -> String {
        let digest_column = |(field, column): (&Field, &Arc<Column>)| {
            let mut hash = Sha256::new();
            for name in std::iter::once(&field.name).chain(field.levels.iter().map(|level| &level.value)) {
                hash.update(text::key(name).as_bytes());
                hash.update([0]);
            }
            hash.update((column.values.len() as u64).to_le_bytes());
            hash.update(column.values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>());
            hash.update(column.ranks.iter().flat_map(|rank| rank.to_le_bytes()).collect::<Vec<u8>>());
            hash.finalize()
        };
        let mut hash = Sha256::new();
        for outcome in &self.outcomes {
            hash.update(outcome.time.to_le_bytes());
            hash.update([u8::from(outcome.event)]);
        }
        let columns: Vec<_> = self.fields.par_iter().zip(&self.columns).map(digest_column).collect();
        columns.iter().for_each(|column| hash.update(column));
        format!("sha256:{}", hex::encode(hash.finalize()))
    }
}

/// Parts of a cohort. A caller has to keep to what each method asks, or the rows lose their order.
#[doc(hidden)]
impl Cohort {
    pub fn has_gaps(&self) -> bool {
        self.columns.iter().any(|column| column.ranks.contains(&Column::GAP))
    }

    /// See [`Scores::twins`](crate::survival::Scores::twins). The numbers are for these `rows`.
    pub fn twins(&self, rows: &[u32]) -> Vec<u32> {
        // Rows are told apart one field at a time, and in most cohorts a few fields leave no twins.
        let mut groups = vec![0; rows.len()];
        let mut numbers = foldhash::HashMap::default();
        for column in &self.columns {
            numbers.clear();
            for (group, &row) in groups.iter_mut().zip(rows) {
                let next = numbers.len() as u32;
                *group = *numbers.entry((*group, column.ranks[row as usize])).or_insert(next);
            }
            if numbers.len() == rows.len() {
                return Vec::new();
            }
        }
        groups
    }

    /// The cohort of some rows, given in rising order. Its fields still describe the whole.
    pub fn subset(&self, rows: &[u32]) -> Self {
        let pick = |column: &Arc<Column>| Arc::new(Column { values: column.values.clone(), ranks: column.pick(rows) });
        Self {
            fields: self.fields.clone(),
            columns: self.columns.par_iter().map(pick).collect(),
            outcomes: rows.iter().map(|&row| self.outcomes[row as usize]).collect(),
            coding: self.coding.clone(),
            left_out: self.left_out.clone(),
        }
    }

    /// The cohort that reading only the fields at these positions would give.
    pub fn with_fields(&self, positions: &[usize]) -> Self {
        let kept = positions.iter().map(|&at| (self.fields[at].clone(), Column::clone(&self.columns[at]))).collect();
        Self::new(kept, &self.outcomes, self.coding.clone(), self.left_out.clone())
    }

    /// Some of the fields, with the rows where they are. It is for scoring; training needs [`Cohort::with_fields`].
    pub fn view_fields(&self, positions: &[usize]) -> Self {
        let mut positions = positions.to_vec();
        positions.sort_unstable();
        let (fields, columns) = positions.iter().map(|&at| (self.fields[at].clone(), self.columns[at].clone())).unzip();
        Self { fields, columns, outcomes: self.outcomes.clone(), coding: self.coding.clone(), left_out: Vec::new() }
    }

    /// For each row, a seeded position between 0 and 1. Events are spread evenly, and so are censored rows.
    fn stratified_positions(&self, seed: u64) -> Vec<f64> {
        let mut rng = SeededRng::new(seed, Purpose::Partition);
        let mut positions = vec![0.0; self.rows()];
        for event in [false, true] {
            let mut rows: Vec<usize> = (0..self.rows()).filter(|&row| self.outcomes[row].event == event).collect();
            rng.shuffle(&mut rows);
            for (place, &row) in rows.iter().enumerate() {
                positions[row] = (place as f64 + 0.5) / rows.len() as f64;
            }
        }
        positions
    }

    /// The rows that one of so many folds trains on, and those that it leaves out.
    pub fn fold(&self, fold: u32, folds: u32, seed: u64) -> [Vec<u32>; 2] {
        self.partition(f64::from(fold) / f64::from(folds)..f64::from(fold + 1) / f64::from(folds), seed)
    }

    /// The rows outside and inside a slice of the cohort, stratified by event. The slice is a part of `0.0..1.0`.
    pub fn partition(&self, slice: std::ops::Range<f64>, seed: u64) -> [Vec<u32>; 2] {
        let positions = self.stratified_positions(seed);
        let (inside, outside) = (0..self.rows() as u32).partition(|&row| slice.contains(&positions[row as usize]));
        [outside, inside]
    }
}
