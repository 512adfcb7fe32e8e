//! The cohort in the form that the split kernels read.

use rayon::prelude::*;

use crate::data::{Cohort, Column};
use crate::schema::Field;
use crate::survival::LifeTable;

/// The code of a gap.
pub const GAP: u16 = u16::MAX;
/// A field with more distinct values than this has neighbouring values share a code.
const MAX_CODES: usize = 65_000;

/// One field as rank codes.
pub struct Coded {
    pub codes: Vec<u16>,
    /// Codes run from 0 to `distinct - 1`. For a field that splits by set, they are its levels.
    pub distinct: u16,
    pub has_gaps: bool,
    pub splits_by_set: bool,
    /// `thresholds[c]` lies between the values of codes `c` and `c + 1`.
    pub thresholds: Vec<f64>,
}

pub struct Design {
    pub fields: Vec<Coded>,
    pub life_table: LifeTable,
    /// Each row's step in the life table.
    pub steps: Vec<u32>,
    pub events: Vec<bool>,
}

impl Design {
    pub fn new(cohort: &Cohort) -> Self {
        let life_table = LifeTable::new(&cohort.outcomes);
        Self {
            fields: cohort.fields.par_iter().zip(&cohort.columns).map(|(field, column)| code(field, column)).collect(),
            steps: cohort.outcomes.iter().map(|outcome| life_table.step(outcome.time) as u32).collect(),
            events: cohort.outcomes.iter().map(|outcome| outcome.event).collect(),
            life_table,
        }
    }
}

fn code(field: &Field, column: &Column) -> Coded {
    let splits_by_set = field.splits_by_set();
    let values = &column.values;
    let width = values.len().div_ceil(MAX_CODES).max(1);
    let code_of = |rank: usize| if splits_by_set { values[rank] as u16 } else { (rank / width) as u16 };
    let by_rank: Vec<u16> = (0..values.len()).map(code_of).collect();
    let codes: Vec<u16> = column.ranks.iter().map(|&rank| by_rank.get(rank as usize).copied().unwrap_or(GAP)).collect();
    let between = |rank: usize| values[rank - 1].midpoint(values[rank]);
    Coded {
        distinct: by_rank.last().map_or(1, |last| last + 1).max(if splits_by_set {
            field.levels.len() as u16
        } else {
            0
        }),
        has_gaps: codes.contains(&GAP),
        splits_by_set,
        thresholds: (width..values.len()).step_by(width).map(between).collect(),
        codes,
    }
}
