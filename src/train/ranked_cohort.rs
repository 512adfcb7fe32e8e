//! The cohort in the form that the split kernels read.

use rayon::prelude::*;

use super::code_store::CodeStore;
use super::node::PackedOutcome;
use crate::cohort::{Cohort, Column};
use crate::error::Result;
use crate::impute::{CohortDraws, FieldDraws};
use crate::schema::Field;
use crate::survival::{LifeTable, Outcome};

/// The code of a gap.
pub const GAP: u16 = u16::MAX;
/// A field with more distinct values than this has neighbouring values share a code.
const MAX_CODES: usize = 65_000;

/// What one field's rank codes mean.
pub struct RankedField {
    /// Codes run from 0 to `distinct - 1`. For a field that splits by set, they are its levels.
    pub distinct: u16,
    /// Whether it has gaps that are left to the trees, which give each the value of a random patient of the node.
    pub has_gaps: bool,
    pub splits_by_set: bool,
    /// `thresholds[c]` lies between the values of codes `c` and `c + 1`.
    pub thresholds: Vec<f64>,
}

/// The draws for one field's gaps, and the code of each value that can be drawn.
struct DrawnGaps<'a> {
    field: usize,
    draws: &'a FieldDraws,
    codes: Vec<u16>,
}

/// A cohort with its values replaced by codes, and its times by steps of its life table.
pub struct RankedCohort<'a> {
    pub fields: Vec<RankedField>,
    pub store: CodeStore,
    /// The number of distinct event times.
    pub event_times: usize,
    /// By row.
    pub packed_outcomes: Vec<PackedOutcome>,
    drawn_gaps: Vec<DrawnGaps<'a>>,
}

impl<'a> RankedCohort<'a> {
    /// With `draws`, [`RankedCohort::set_draw`] has to be called before a tree is grown.
    pub fn new(cohort: &Cohort, life_table: &LifeTable, draws: Option<&'a CohortDraws>) -> Result<Self> {
        let (mut fields, by_rank): (Vec<RankedField>, Vec<Vec<u16>>) =
            cohort.fields.par_iter().zip(&cohort.columns).map(|(field, column)| rank_field(field, column)).unzip();
        let mut drawn_gaps = Vec::new();
        for (field, own) in fields.iter_mut().enumerate() {
            let Some(draws) = draws.filter(|_| own.has_gaps) else { continue };
            let rank = |value: &f64| cohort.columns[field].values.partition_point(|own| own < value);
            let code = |value: &f64| by_rank[field].get(rank(value)).copied().unwrap_or(0);
            let codes = draws.imputer().values(field).iter().map(code).collect();
            drawn_gaps.push(DrawnGaps { field, draws: draws.field(field), codes });
            own.has_gaps = false;
        }
        let code_of = |field: usize, row: usize| {
            by_rank[field]
                .get(cohort.columns[field].ranks[row] as usize)
                .copied()
                .unwrap_or(if fields[field].has_gaps { GAP } else { 0 })
        };
        let narrow: Vec<bool> =
            fields.iter().map(|ranked_field| ranked_field.distinct <= 256 && !ranked_field.has_gaps).collect();
        let pack = |outcome: &Outcome| (life_table.step(outcome.time) as u32) << 1 | u32::from(outcome.is_event());
        Ok(Self {
            store: CodeStore::new(cohort.rows(), &narrow, code_of)?,
            packed_outcomes: cohort.outcomes.par_iter().with_min_len(4096).map(pack).collect(),
            fields,
            event_times: life_table.times.len(),
            drawn_gaps,
        })
    }

    /// Fills the gaps that have draws, as the trees of this draw are to see them.
    pub fn set_draw(&mut self, draw: usize) {
        for DrawnGaps { field, draws, codes } in &self.drawn_gaps {
            let filled = draws.training_choices(draw).map(|(row, choice)| (row, codes[usize::from(choice)]));
            self.store.set(*field, filled);
        }
    }
}

/// What a field's codes mean, and the code of each of its column's ranks.
fn rank_field(field: &Field, column: &Column) -> (RankedField, Vec<u16>) {
    let splits_by_set = field.splits_by_set();
    let values = &column.values;
    let width = values.len().div_ceil(MAX_CODES).max(1);
    let code_of = |rank: usize| if splits_by_set { values[rank] as u16 } else { (rank / width) as u16 };
    let by_rank: Vec<u16> = (0..values.len()).map(code_of).collect();
    let between = |rank: usize| values[rank - 1].midpoint(values[rank]);
    let ranked_field = RankedField {
        distinct: by_rank.last().map_or(1, |last| last + 1).max(if splits_by_set {
            field.levels.len() as u16
        } else {
            0
        }),
        has_gaps: column.has_gaps(),
        splits_by_set,
        thresholds: (width..values.len()).step_by(width).map(between).collect(),
    };
    (ranked_field, by_rank)
}
