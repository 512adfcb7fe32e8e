//! What the reader of every file format produces: rows of text cells.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use csv::StringRecord;

use crate::limits::MAX_ROW_BYTES;
use crate::schema::text;

/// The header is looked for in this many rows, which leaves room for a title and notes above it.
pub(super) const HEADER_ROWS: usize = 50;

/// One row of text cells.
#[derive(Debug, Clone, Default)]
pub struct Row {
    /// The line or sheet row, counted from 1.
    pub number: u64,
    pub cells: StringRecord,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("")
    }

    /// The number of cells up to the last that holds anything.
    pub(super) fn filled_width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| text::trim(cell).is_empty()).count()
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
