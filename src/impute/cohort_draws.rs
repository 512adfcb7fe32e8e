//! The draws for every gap in a cohort, made once for the steps of training that need them.

use std::ops::Range;

use rayon::prelude::*;

use super::imputer::{FilledGap, Imputer};
use crate::cohort::Cohort;
use crate::model::{DRAWS, Imputation};

/// Rows are filled this many at a time.
const BLOCK_ROWS: usize = 64;
/// The most cells whose draws are held at once before they are sorted by field.
const SLAB_CELLS: usize = 1 << 21;

/// For each row with gaps, the same draws that a patient with those values would get.
pub struct CohortDraws {
    imputer: Imputer,
    fields: Vec<FieldDraws>,
}

/// The draws for one field's gaps.
#[derive(Default, Clone)]
pub struct FieldDraws {
    /// For every 64 rows. It is empty if the field has no gaps.
    index: Vec<GapWord>,
    /// For each gap, in order of rows.
    choices: Vec<[u8; DRAWS]>,
}

#[derive(Default, Clone, Copy)]
struct GapWord {
    /// A bit for each of the rows that has a gap.
    gaps: u64,
    earlier_gaps: u32,
}

impl FieldDraws {
    pub fn has_gaps(&self) -> bool {
        !self.choices.is_empty()
    }

    /// A row's choices, if it has a gap.
    #[inline(always)]
    pub fn choices(&self, row: usize) -> Option<&[u8; DRAWS]> {
        let (word, bit) = (self.index.get(row / 64)?, 1u64 << (row % 64));
        (word.gaps & bit != 0)
            .then(|| &self.choices[(word.earlier_gaps + (word.gaps & (bit - 1)).count_ones()) as usize])
    }

    /// Each row with a gap, and the choice that the trees of one draw are grown on.
    pub fn training_choices(&self, draw: usize) -> impl Iterator<Item = (usize, u8)> {
        let rows_of = |(at, word): (usize, &GapWord)| {
            // Each step clears the lowest bit that is set.
            let rest = std::iter::successors(Some(word.gaps), |gaps| Some(gaps & gaps.wrapping_sub(1)));
            rest.take_while(|&gaps| gaps != 0).map(move |gaps| 64 * at + gaps.trailing_zeros() as usize)
        };
        let rows = self.index.iter().enumerate().flat_map(rows_of);
        rows.zip(&self.choices).map(move |(row, choices)| (row, training_choice(choices, row, draw)))
    }
}

/// Rows with the same gaps have their highest values in the same draw. In training each row starts at another draw, or a
/// tree would see all those gaps filled with high values, and learn that high values are harmless.
fn training_choice(choices: &[u8; DRAWS], row: usize, draw: usize) -> u8 {
    choices[(row + draw) % DRAWS]
}

impl CohortDraws {
    /// `None` if there is nothing to draw: the cohort has no gaps, or the model leaves them to its trees.
    pub fn new(imputation: Option<&Imputation>, cohort: &Cohort) -> Option<Self> {
        let imputer = Imputer::new(imputation.filter(|_| cohort.has_gaps())?.clone());
        let mut fields = vec![FieldDraws::default(); cohort.fields.len()];
        let fill = |first: usize| {
            let rows = (cohort.rows() - first).min(BLOCK_ROWS);
            (first, imputer.fill(rows, |row, field| cohort.columns[field].value(first + row)))
        };
        let starts: Vec<usize> = (0..cohort.rows()).step_by(BLOCK_ROWS).collect();
        for slab in starts.chunks(SLAB_CELLS.div_ceil(BLOCK_ROWS * fields.len())) {
            for (first, gaps) in slab.par_iter().copied().map(fill).collect::<Vec<_>>() {
                for FilledGap { patient, field, choices } in gaps {
                    let (own, row) = (&mut fields[field as usize], first + patient as usize);
                    own.index.resize(row / 64 + 1, GapWord { gaps: 0, earlier_gaps: own.choices.len() as u32 });
                    own.index[row / 64].gaps |= 1 << (row % 64);
                    own.choices.push(choices);
                }
            }
        }
        Some(Self { imputer, fields })
    }

    pub fn imputer(&self) -> &Imputer {
        &self.imputer
    }

    #[inline(always)]
    pub fn field(&self, field: usize) -> &FieldDraws {
        &self.fields[field]
    }

    /// The gaps of some consecutive rows, as [`Imputer::fill`] would give them.
    pub fn of_rows(&self, rows: Range<usize>) -> Vec<FilledGap> {
        let with_gaps: Vec<_> = self.fields.iter().zip(0..).filter(|(own, _)| own.has_gaps()).collect();
        let of_row = |(row, patient)| {
            let gap = move |&(own, field): &(&FieldDraws, u32)| {
                Some(FilledGap { patient, field, choices: *own.choices(row)? })
            };
            with_gaps.iter().filter_map(gap)
        };
        rows.zip(0..).flat_map(of_row).collect()
    }

    /// A row's value, with a gap filled by one of its draws.
    pub fn completed_value(&self, cohort: &Cohort, row: usize, field: usize) -> f64 {
        match self.fields[field].choices(row) {
            Some(choices) => self.imputer.values(field)[usize::from(training_choice(choices, row, 0))],
            None => cohort.columns[field].value(row),
        }
    }
}
