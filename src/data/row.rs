//! What the reader of every file format produces: rows of text cells.

use std::io;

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
}

impl From<RowReader> for Rows {
    fn from(next: RowReader) -> Self {
        Self { next, decimal_comma_likely: false }
    }
}

pub(super) fn row_too_long() -> io::Error {
    io::Error::other(format!("a row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20))
}
