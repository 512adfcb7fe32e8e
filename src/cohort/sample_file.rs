//! A cohort that was read for a model, with what is needed to trace its rows back to their file.

use super::Cohort;
use crate::error::{Place, Result};
use crate::schema::Problem;
use crate::schema::number::Notation;

/// Every row of a file. Outside `cohort`, rows are numbered as the file has them; see [`Cohort::given_order`].
pub struct SampleFile {
    pub cohort: Cohort,
    /// The rows with a value that the model refuses, in rising order. In `cohort`, such a value is a gap.
    pub problems: Vec<RowProblem>,
    pub others: Vec<OtherColumn>,
    pub place: Place,
    /// Each row's number, as an editor shows it.
    pub row_numbers: Vec<u64>,
    /// What a user should know about rows of the file that are not among these.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct RowProblem {
    pub row: usize,
    pub problem: Problem,
}

/// A column that is not one of the model's fields.
pub struct OtherColumn {
    pub name: String,
    pub notation: Notation,
    pub is_identifier: bool,
    /// The distinct texts, and each row's position among them.
    pub texts: Vec<String>,
    pub codes: Vec<u32>,
}

impl SampleFile {
    /// A cohort that did not come from a file, or whose file no longer matters.
    pub fn of(cohort: Cohort) -> Self {
        Self {
            row_numbers: (1..=cohort.rows() as u64).collect(),
            cohort,
            problems: Vec::new(),
            others: Vec::new(),
            notes: Vec::new(),
            place: Place::default(),
        }
    }

    /// The cohort, unless the model refuses one of its values.
    pub fn into_whole_cohort(self) -> Result<Cohort> {
        let Some(RowProblem { row, problem }) = self.problems.first() else { return Ok(self.cohort) };
        let place = self.place.row(self.row_numbers[*row]).column(problem.field.as_deref().unwrap_or_default());
        Err(place.error(&problem.message))
    }
}
