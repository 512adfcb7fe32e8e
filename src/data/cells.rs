//! A table's columns in memory, dictionary-encoded: each distinct text is stored once, and so is parsed only once.

use rayon::prelude::*;
use string_interner::backend::StringBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

use super::row::{Row, Variable};
use super::table::Table;
use crate::error::{Place, Result};
use crate::limits::MAX_ROWS;
use crate::schema::number::Notation;

/// One column, as text.
#[derive(Clone)]
pub struct Cells {
    pub name: String,
    /// The position of the column in the table.
    pub position: usize,
    pub notation: Notation,
    pub variable: Variable,
    texts: StringInterner<StringBackend<SymbolU32>>,
    /// For each row, the position of its text among the distinct ones.
    pub codes: Vec<u32>,
}

impl Cells {
    /// The distinct texts, in order of first appearance.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(|(_, text)| text)
    }

    /// How many rows hold each distinct text.
    pub fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.texts.len()];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts
    }

    /// Gives each row what its text has in `by_text`.
    pub fn by_row<T: Copy>(&self, by_text: &[T]) -> Vec<T> {
        self.codes.iter().map(|&code| by_text[code as usize]).collect()
    }

    /// Each row's text.
    pub fn rows(&self) -> Vec<&str> {
        self.by_row(&self.texts().collect::<Vec<_>>())
    }

    /// Keeps these rows alone.
    pub fn retain(&mut self, rows: &[usize]) {
        let (old, mut texts) = (self.rows(), StringInterner::new());
        let codes = rows.iter().map(|&row| Symbol::to_usize(texts.get_or_intern(old[row])) as u32).collect();
        (self.codes, self.texts) = (codes, texts);
    }

    /// Puts another text in the place of each one for which `meant` gives one.
    pub fn recode<'m>(&mut self, meant: impl Fn(&str) -> Option<&'m str>) {
        let mut texts = StringInterner::new();
        let by_text: Vec<u32> =
            self.texts().map(|own| Symbol::to_usize(texts.get_or_intern(meant(own).unwrap_or(own))) as u32).collect();
        (self.codes, self.texts) = (self.by_row(&by_text), texts);
    }

    fn extend(&mut self, rows: &[Row]) {
        self.codes.extend(rows.iter().map(|row| self.texts.get_or_intern(row.cell(self.position)).to_usize() as u32));
    }
}

/// Says where in the file a cell came from.
pub struct Origin {
    pub file: Place,
    pub row_numbers: Vec<u64>,
    /// What a user should know about rows that are not among these.
    pub notes: Vec<String>,
}

impl Origin {
    pub fn column(&self, cells: &Cells) -> Place {
        self.file.clone().column(&cells.name)
    }

    pub fn cell(&self, cells: &Cells, row: usize) -> Place {
        self.column(cells).row(self.row_numbers[row])
    }

    /// The place of the first cell in a column that holds the text with this code.
    pub fn first(&self, cells: &Cells, code: usize) -> Place {
        let row = cells.codes.iter().position(|&held| held as usize == code).unwrap_or(0);
        self.column(cells).row(self.row_numbers[row])
    }
}

/// Reads the columns at `positions`, in that order.
pub fn load(mut table: Table, positions: &[usize]) -> Result<(Vec<Cells>, Origin)> {
    let start = |&position: &usize| Cells {
        name: table.header[position].clone(),
        position,
        notation: table.notations[position],
        variable: table.variables[position].clone(),
        texts: StringInterner::new(),
        codes: Vec::new(),
    };
    let mut columns: Vec<Cells> = positions.iter().map(start).collect();
    let mut origin = Origin { file: table.place(), row_numbers: Vec::new(), notes: Vec::new() };
    let (mut batch, mut next) = (Vec::new(), Vec::new());
    table.next_batch(&mut batch)?;
    while !batch.is_empty() {
        for row in &batch {
            if let Some(fault) = Table::width_mismatch(row, table.header.len()) {
                return Err(table.place().row(row.number).error(fault));
            }
            origin.row_numbers.push(row.number);
        }
        if origin.row_numbers.len() > MAX_ROWS {
            return Err(table.place().error(format!("more than the limit of {MAX_ROWS} rows")));
        }
        // One batch is added to the columns while the next is read.
        let intern = || columns.par_iter_mut().for_each(|column| column.extend(&batch));
        rayon::join(|| table.next_batch(&mut next), intern).0?;
        std::mem::swap(&mut batch, &mut next);
    }
    if origin.row_numbers.is_empty() {
        let fault = if table.unchosen_rows > 0 { "no row meets --where" } else { "there are no rows under the header" };
        return Err(table.place().error(fault));
    }
    if table.unchosen_rows > 0 {
        origin.notes.push(format!("rows that do not meet --where are left out: {}", table.unchosen_rows));
    }
    Ok((columns, origin))
}
