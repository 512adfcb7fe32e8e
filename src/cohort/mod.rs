//! A cohort in memory, in an order that does not depend on how its file was sorted.

mod builder;
mod column;
pub mod describe;
mod resample;
mod sample_file;

use std::num::NonZeroU32;
use std::sync::Arc;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

pub use self::builder::CohortBuilder;
pub use self::column::Column;
pub use self::resample::SamplingUnits;
pub use self::sample_file::{OtherColumn, RowProblem, SampleFile};
use crate::schema::{Field, LeftOut, OutcomeCoding, text};
use crate::survival::{Outcome, Status, StudyDesign, cohort_order, count_events};

/// Patients with their outcomes.
///
/// Fields are sorted by name. Rows are sorted by falling time, censored before events, and then by their values.
#[derive(Debug, Clone)]
pub struct Cohort {
    pub(crate) fields: Vec<Field>,
    /// One for each field.
    pub(crate) columns: Vec<Arc<Column>>,
    pub(crate) outcomes: Vec<Outcome>,
    /// For each row, its position among the rows as they were given.
    pub(crate) given_order: Vec<u32>,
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
                let mut orders = predictors.iter().map(|(_, Column { ranks, measured, .. })| {
                    ranks[a].cmp(&ranks[b]).then_with(|| measured.get(a).cmp(&measured.get(b)))
                });
                orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
            };
            let (own, other) = (&outcomes[a], &outcomes[b]);
            let by_design = || {
                own.entry
                    .total_cmp(&other.entry)
                    .then(own.weight.total_cmp(&other.weight))
                    .then(own.cluster.cmp(&other.cluster))
            };
            cohort_order(own, other).then_with(by_values).then_with(by_design).then(a.cmp(&b))
        });
        predictors.par_iter_mut().for_each(|(_, column)| *column = column.of_rows(&order));
        let (fields, columns) = predictors.into_iter().map(|(field, column)| (field, Arc::new(column))).unzip();
        let mut outcomes: Vec<Outcome> = order.iter().map(|&row| outcomes[row as usize]).collect();
        scale_weights(&mut outcomes);
        Self { fields, columns, outcomes, given_order: order, coding, left_out }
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

    /// The number of patients who had a competing event.
    pub fn competing_events(&self) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.status == Status::Competing).count()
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
        let (mut hash, design) = (Sha256::new(), self.design());
        for outcome in &self.outcomes {
            hash.update(outcome.time.to_le_bytes());
            hash.update([u8::from(outcome.is_event()) + 2 * u8::from(outcome.status == Status::Competing)]);
            if design.delayed_entry || !design.has_true_likelihood() {
                hash.update(outcome.entry.to_le_bytes());
                hash.update(outcome.weight.to_le_bytes());
                hash.update(outcome.cluster.map_or(0, NonZeroU32::get).to_le_bytes());
            }
        }
        let columns: Vec<_> = self.fields.par_iter().zip(&self.columns).map(digest_column).collect();
        columns.iter().for_each(|column| hash.update(column));
        format!("sha256:{}", hex::encode(hash.finalize()))
    }
}

/// Parts of a cohort. A caller has to keep to what each method asks, or the rows lose their order.
#[doc(hidden)]
impl Cohort {
    /// For each row, its position among the rows as they were given.
    pub fn given_order(&self) -> &[u32] {
        &self.given_order
    }

    pub fn has_gaps(&self) -> bool {
        self.columns.iter().any(|column| column.has_gaps())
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
                let (rank, measured) = (column.ranks[row as usize], column.measured.get(row as usize));
                *group = *numbers.entry((*group, rank, measured)).or_insert(next);
            }
            if numbers.len() == rows.len() {
                return Vec::new();
            }
        }
        groups
    }

    /// The cohort of some rows, given in rising order. Its fields still describe the whole.
    pub fn subset(&self, rows: &[u32]) -> Self {
        let pick = |column: &Arc<Column>| Arc::new(column.of_rows(rows));
        Self {
            fields: self.fields.clone(),
            columns: self.columns.par_iter().map(pick).collect(),
            outcomes: rows.iter().map(|&row| self.outcomes[row as usize]).collect(),
            given_order: rows.iter().map(|&row| self.given_order[row as usize]).collect(),
            coding: self.coding.clone(),
            left_out: self.left_out.clone(),
        }
    }

    /// The cohort that reading only the fields at these positions would give.
    pub fn with_fields(&self, positions: &[usize]) -> Self {
        let kept = positions.iter().map(|&at| (self.fields[at].clone(), Column::clone(&self.columns[at]))).collect();
        let mut cohort = Self::new(kept, &self.outcomes, self.coding.clone(), self.left_out.clone());
        cohort.given_order.iter_mut().for_each(|row| *row = self.given_order[*row as usize]);
        cohort
    }

    /// Some of the fields, with the rows where they are. It is for scoring; training needs [`Cohort::with_fields`].
    pub fn view_fields(&self, positions: &[usize]) -> Self {
        let mut positions = positions.to_vec();
        positions.sort_unstable();
        let (fields, columns) = positions.iter().map(|&at| (self.fields[at].clone(), self.columns[at].clone())).unzip();
        Self {
            fields,
            columns,
            outcomes: self.outcomes.clone(),
            given_order: self.given_order.clone(),
            coding: self.coding.clone(),
            left_out: Vec::new(),
        }
    }

    /// The same rows in the same order, with the competing event as the event.
    pub fn for_competing_event(&self) -> Self {
        let mut outcomes: Vec<Outcome> = self.outcomes.iter().map(|outcome| outcome.for_competing_event()).collect();
        scale_weights(&mut outcomes);
        Self { outcomes, left_out: Vec::new(), ..self.clone() }
    }

    pub fn design(&self) -> StudyDesign {
        StudyDesign::of(&self.outcomes)
    }
}

/// Scales the weights so that the events' mean is 1, and a penalty or a least number of events means what it does
/// without them. Weights that are all the same become exactly 1.
fn scale_weights(outcomes: &mut [Outcome]) {
    let Some(first) = outcomes.first().map(|outcome| outcome.weight) else { return };
    let of_events = outcomes.iter().map(Outcome::event_weight).sum::<f64>() / count_events(outcomes) as f64;
    let scale =
        if of_events > 0.0 && outcomes.iter().any(|outcome| outcome.weight != first) { of_events } else { first };
    // Scaling twice must change nothing, or a cohort's digest would depend on how the cohort was arrived at.
    if (scale - 1.0).abs() > 1e-9 {
        outcomes.iter_mut().for_each(|outcome| outcome.weight /= scale);
    }
}

/// Numbers the rows' clusters in the order of their labels. Where every row has its own, there are no clusters.
pub(crate) fn set_clusters<Label: Ord>(outcomes: &mut [Outcome], labels: &[Label]) {
    let mut distinct: Vec<&Label> = labels.iter().collect();
    distinct.sort_unstable();
    distinct.dedup();
    for (outcome, label) in outcomes.iter_mut().zip(labels).filter(|_| distinct.len() < labels.len()) {
        outcome.cluster = NonZeroU32::new(1 + distinct.partition_point(|&earlier| earlier < label) as u32);
    }
}
