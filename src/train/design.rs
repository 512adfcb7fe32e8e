//! The cohort in the form that the split kernels read.

use fearless_simd::Level;
use rayon::prelude::*;

use super::node::Ending;
use super::store::Store;
use crate::data::{Cohort, Column};
use crate::error::Result;
use crate::schema::Field;
use crate::survival::{LifeTable, Outcome};

/// The code of a gap.
pub const GAP: u16 = u16::MAX;
/// A field with more distinct values than this has neighbouring values share a code.
const MAX_CODES: usize = 65_000;

/// What one field's rank codes mean.
pub struct Coded {
    /// Codes run from 0 to `distinct - 1`. For a field that splits by set, they are its levels.
    pub distinct: u16,
    pub has_gaps: bool,
    pub splits_by_set: bool,
    /// `thresholds[c]` lies between the values of codes `c` and `c + 1`.
    pub thresholds: Vec<f64>,
}

pub struct Design {
    pub fields: Vec<Coded>,
    pub store: Store,
    pub life_table: LifeTable,
    pub endings: Vec<Ending>,
}

impl Design {
    pub fn new(cohort: &Cohort, level: Level) -> Result<Self> {
        let life_table = LifeTable::new(&cohort.outcomes);
        let (fields, by_rank): (Vec<Coded>, Vec<Vec<u16>>) =
            cohort.fields.par_iter().zip(&cohort.columns).map(|(field, column)| code(field, column)).unzip();
        let code_of = |field: usize, row: usize| {
            by_rank[field].get(cohort.columns[field].ranks[row] as usize).copied().unwrap_or(GAP)
        };
        let narrow: Vec<bool> = fields.iter().map(|coded| coded.distinct <= 256 && !coded.has_gaps).collect();
        let ending = |outcome: &Outcome| (life_table.step(outcome.time) as u32) << 1 | u32::from(outcome.event);
        Ok(Self {
            store: Store::new(cohort.rows(), &narrow, code_of, level)?,
            endings: cohort.outcomes.par_iter().with_min_len(4096).map(ending).collect(),
            fields,
            life_table,
        })
    }
}

/// With the code of each of the column's ranks.
fn code(field: &Field, column: &Column) -> (Coded, Vec<u16>) {
    let splits_by_set = field.splits_by_set();
    let values = &column.values;
    let width = values.len().div_ceil(MAX_CODES).max(1);
    let code_of = |rank: usize| if splits_by_set { values[rank] as u16 } else { (rank / width) as u16 };
    let by_rank: Vec<u16> = (0..values.len()).map(code_of).collect();
    let between = |rank: usize| values[rank - 1].midpoint(values[rank]);
    let coded = Coded {
        distinct: by_rank.last().map_or(1, |last| last + 1).max(if splits_by_set {
            field.levels.len() as u16
        } else {
            0
        }),
        has_gaps: column.ranks.contains(&Column::GAP),
        splits_by_set,
        thresholds: (width..values.len()).step_by(width).map(between).collect(),
    };
    (coded, by_rank)
}
