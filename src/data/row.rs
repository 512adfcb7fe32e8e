//! What the reader of every file format produces: rows of cells.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use csv::StringRecord;

use super::typed::{self, Typed};
use crate::limits::MAX_ROW_BYTES;
use crate::schema::number::Notation;
use crate::schema::{Input, text};

/// The header is looked for in this many rows, which leaves room for a title and notes above it.
pub(super) const HEADER_ROWS: usize = 50;

/// A whole number with more digits than a spreadsheet keeps is an identifier, and stays text so that it keeps them all.
const LARGEST_WHOLE: u64 = 999_999_999_999_999;

/// One row of cells.
#[derive(Debug, Clone, Default)]
pub struct Row {
    /// The line or sheet row, counted from 1.
    pub number: u64,
    /// Each cell's text. That of a typed number is empty.
    pub(super) cells: StringRecord,
    /// In a format with types, each cell's number, or NaN. It is empty for a text file.
    typed_numbers: Vec<f64>,
}

impl Row {
    pub(super) fn of_texts(number: u64, cells: StringRecord) -> Self {
        Self { number, cells, typed_numbers: Vec::new() }
    }

    /// A cell as text.
    pub fn cell(&self, column: usize) -> Cow<'_, str> {
        match self.typed_number(column) {
            Some(number) => Cow::Owned(typed::spell(number, str::to_owned)),
            None => Cow::Borrowed(self.cells.get(column).unwrap_or("")),
        }
    }

    /// A cell as a value. `notation` is how its column writes the numbers that are text.
    #[inline]
    pub fn input(&self, column: usize, notation: Notation) -> Input<'_> {
        self.typed_number(column)
            .map_or_else(|| Input::Text(self.cells.get(column).unwrap_or(""), notation), Input::Number)
    }

    #[inline]
    fn typed_number(&self, column: usize) -> Option<f64> {
        self.typed_numbers.get(column).copied().filter(|number| !number.is_nan())
    }

    #[inline]
    pub(super) fn push(&mut self, value: Typed<'_>) {
        match value {
            Typed::Number(number) if number.is_finite() => self.push_cell("", number),
            Typed::Number(number) if number.is_infinite() => self.push(Typed::Text(&number.to_string())),
            Typed::Single(number) => self.push(Typed::Number(typed::widened(number))),
            Typed::Whole(number) if number.unsigned_abs() <= LARGEST_WHOLE => self.push_cell("", number as f64),
            Typed::Whole(number) => self.push(Typed::Text(&number.to_string())),
            Typed::Text(text) => self.push_cell(text, f64::NAN),
            Typed::Moment(seconds) if !seconds.is_nan() => self.push(Typed::Text(&typed::moment_text(seconds))),
            // A gap is not an empty cell, so that a row of gaps is not skipped as a blank row.
            Typed::Gap | Typed::Number(_) | Typed::Moment(_) => self.push_cell("NA", f64::NAN),
        }
    }

    #[inline]
    fn push_cell(&mut self, text: &str, number: f64) {
        self.cells.push_field(text);
        self.typed_numbers.push(number);
    }

    /// Adds a cell of another row.
    pub(super) fn push_copy(&mut self, other: &Self, column: usize) {
        self.push_cell(other.cells.get(column).unwrap_or(""), other.typed_number(column).unwrap_or(f64::NAN));
    }

    /// Adds empty cells until there are so many.
    pub(super) fn pad_to(&mut self, width: usize) {
        (self.cells.len()..width).for_each(|_| self.push(Typed::Text("")));
    }

    pub(super) fn clear(&mut self) {
        self.cells.clear();
        self.typed_numbers.clear();
    }

    /// About how much memory its cells take.
    pub(super) fn bytes(&self) -> usize {
        self.cells.as_slice().len() + self.cells.len() + size_of_val(self.typed_numbers.as_slice())
    }

    /// The number of cells up to the last that holds anything.
    pub(super) fn filled_width(&self) -> usize {
        let is_filled =
            |&column: &usize| self.typed_number(column).is_some() || !text::trim(&self.cells[column]).is_empty();
        (0..self.cells.len()).rfind(is_filled).map_or(0, |last| last + 1)
    }
}

/// Overwrites its argument with the next row, reusing the memory. It returns false at the end of the file.
pub(super) type RowReader = Box<dyn FnMut(&mut Row) -> io::Result<bool> + Send>;

/// An opened file: its rows, and what its format suggests about its numbers.
pub(super) struct Rows {
    pub next: RowReader,
    /// True for a file with semicolons between its cells, which spreadsheets write where the decimal mark is a comma.
    pub decimal_comma_likely: bool,
    /// Set before the first row, for a format that describes its columns.
    pub variables: Arc<OnceLock<Vec<Variable>>>,
}

/// What a file says about one of its columns.
#[derive(Debug, Clone, Default)]
pub struct Variable {
    pub name: String,
    pub label: Option<String>,
    /// The label of each code.
    pub value_labels: BTreeMap<String, String>,
    /// Whether it holds spans of time, which its cells then give in days.
    pub is_duration: bool,
}

impl Variable {
    pub(super) fn labelled(name: &str, label: &str) -> Self {
        let label = Some(text::tidy(label)).filter(|label| !label.is_empty() && label != name);
        Self { name: name.to_owned(), label, ..Self::default() }
    }
}

impl Rows {
    pub fn of(next: RowReader) -> Self {
        Self { next, decimal_comma_likely: false, variables: Arc::default() }
    }
}

pub(super) fn row_too_long() -> io::Error {
    io::Error::other(format!("a row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20))
}
