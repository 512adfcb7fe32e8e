//! A table's columns in memory, dictionary-encoded: each distinct text is stored once, and so is parsed only once.

use foldhash::HashMap;
use rayon::prelude::*;
use string_interner::backend::StringBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

use super::row::{Row, Variable};
use super::table::Table;
use super::typed;
use crate::error::{Place, Result};
use crate::limits::MAX_ROWS;
use crate::schema::number::{self, Notation, Unreadable};
use crate::schema::{Input, Recoder};

/// One column.
#[derive(Clone)]
pub struct Cells {
    pub name: String,
    /// The position of the column in the table.
    pub position: usize,
    pub notation: Notation,
    pub variable: Variable,
    texts: StringInterner<StringBackend<SymbolU32>>,
    /// By the position of its text, each number that the file held as a number. It ends with the last of them.
    typed_numbers: Vec<Option<f64>>,
    /// For each row, the position of its text among the distinct ones.
    pub codes: Vec<u32>,
}

impl Cells {
    /// The distinct texts, in order of first appearance.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(|(_, text)| text)
    }

    /// The distinct values, in the same order. A typed number is itself, and is not read back from its text.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        self.texts().enumerate().map(|(code, text)| match self.typed_numbers.get(code) {
            Some(&Some(number)) => Input::Number(number),
            _ => Input::Text(text, self.notation),
        })
    }

    /// The distinct values as numbers.
    pub fn numbers(&self) -> impl Iterator<Item = std::result::Result<f64, Unreadable>> {
        self.inputs().map(Input::number)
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
        let (inputs, mut kept): (Vec<Input<'_>>, _) = (self.inputs().collect(), self.emptied());
        kept.codes = rows.iter().map(|&row| kept.intern(inputs[self.codes[row] as usize])).collect();
        *self = kept;
    }

    /// Puts another text in the place of each value that `recoder` has one for.
    pub fn recode(&mut self, recoder: &Recoder) {
        let mut recoded = self.emptied();
        let meant = |input| match recoder.recode(input) {
            // A stand-in has a decimal point, whatever this column has.
            own @ Input::Text(text, notation) if notation != self.notation && number::has_two_readings(text) => {
                own.number().map_or(own, Input::Number)
            }
            own => own,
        };
        let by_text: Vec<u32> = self.inputs().map(|input| recoded.intern(meant(input))).collect();
        recoded.codes = self.by_row(&by_text);
        *self = recoded;
    }

    fn emptied(&self) -> Self {
        Self {
            name: self.name.clone(),
            variable: self.variable.clone(),
            texts: StringInterner::new(),
            typed_numbers: Vec::new(),
            codes: Vec::new(),
            ..*self
        }
    }

    /// The code of a value, which is added if it is new.
    #[inline]
    fn intern(&mut self, input: Input<'_>) -> u32 {
        let mut code_of = |text: &str| self.texts.get_or_intern(text).to_usize();
        let code = match input {
            Input::Text(text, _) => code_of(text),
            Input::Number(number) => {
                let code = typed::spell(number, code_of);
                self.typed_numbers.resize(self.typed_numbers.len().max(code + 1), None);
                self.typed_numbers[code] = Some(number);
                code
            }
            _ => code_of(""),
        };
        code as u32
    }

    /// `known` has the code of each typed number so far, by its bits, so that a number is spelled only once.
    fn extend(&mut self, rows: &[Row], known: &mut HashMap<u64, u32>) {
        for row in rows {
            let code = match row.input(self.position, self.notation) {
                input @ Input::Number(number) => *known.entry(number.to_bits()).or_insert_with(|| self.intern(input)),
                input => self.intern(input),
            };
            self.codes.push(code);
        }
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
        typed_numbers: Vec::new(),
        codes: Vec::new(),
    };
    let mut columns: Vec<Cells> = positions.iter().map(start).collect();
    let mut origin = Origin { file: table.place(), row_numbers: Vec::new(), notes: Vec::new() };
    let (mut batch, mut next) = (Vec::new(), Vec::new());
    let mut codes_of_numbers = vec![HashMap::default(); columns.len()];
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
        let intern = || {
            columns.par_iter_mut().zip(&mut codes_of_numbers).for_each(|(column, known)| column.extend(&batch, known))
        };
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
