//! A table as people save it: finds the header, skips empty rows and hands out the rest in batches.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::conditions::Conditions;
use super::identifiers::is_identifier_name;
use super::row::{HEADER_ROWS, Row, RowReader, Rows, Variable};
use super::source::Source;
use super::workbook::SheetChoice;
use crate::error::{Place, Result};
use crate::limits::{MAX_CELL_BYTES, MAX_COLUMNS};
use crate::schema::number::{self, Notation};
use crate::schema::{RowChoice, text, wording};

/// A batch ends at this many rows or this many bytes, whichever comes first, so that memory stays bounded. The preview
/// is the first batch.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 1 << 20;
/// However wide the rows are, the preview has to reach past a title to the header and some data.
const MIN_BATCH_ROWS: usize = 8;

/// A table that is read once, from top to bottom.
pub struct Table {
    pub name: String,
    pub header: Vec<String>,
    /// How each column writes its decimal mark and its thousands.
    pub notations: Vec<Notation>,
    /// What the file says about each column, if anything.
    pub variables: Vec<Variable>,
    conditions: Conditions,
    /// Rows so far that did not meet them.
    pub unchosen_rows: u64,
    /// Rows read ahead, to find the header and the notation of numbers.
    preview: VecDeque<Row>,
    reader: RowReader,
    last_row: u64,
    /// Rows so far that had cells, all of them empty.
    pub blank_rows: u64,
}

impl Table {
    /// Opens a table. Its header is the first row that holds the most of the `expected` names. It has the rows that are `given`,
    /// and where that is silent, those that a model was `trained` on.
    pub fn open(source: Source, expected: &[&str], given: &RowChoice, trained: Option<&RowChoice>) -> Result<Self> {
        let sheet = given
            .sheet
            .clone()
            .or_else(|| trained?.sheet.clone())
            .map(|name| SheetChoice { name, is_required: given.sheet.is_some() });
        let name = source.name.clone();
        let Rows { next: reader, decimal_comma_likely, variables } =
            source.rows(expected, sheet).map_err(|cause| Place::file(&name).error(cause.to_string()))?;
        let mut table = Self {
            name,
            header: Vec::new(),
            notations: Vec::new(),
            variables: Vec::new(),
            conditions: Conditions::default(),
            unchosen_rows: 0,
            preview: VecDeque::new(),
            reader,
            last_row: 0,
            blank_rows: 0,
        };
        let mut preview = Vec::new();
        table.read_batch(&mut preview)?;
        table.preview = preview.into();
        table.take_header(expected)?;
        table.notations = notations(&table.preview, table.header.len(), decimal_comma_likely);
        table.variables = variables.get().cloned().unwrap_or_default();
        table.variables.resize(table.header.len(), Variable::default());
        table.conditions = Conditions::new(&table, &given.conditions, trained.map_or(&[], |own| &own.conditions))?;
        let previewed = table.preview.len();
        table.preview.retain(|row| table.conditions.hold_for(row));
        table.unchosen_rows = (previewed - table.preview.len()) as u64;
        Ok(table)
    }

    pub fn place(&self) -> Place {
        Place::file(&self.name)
    }

    /// The first rows under the header. It is empty once a batch has been taken.
    pub fn preview(&self) -> impl ExactSizeIterator<Item = &Row> + Clone {
        self.preview.iter()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let key = text::key(name);
        self.header.iter().position(|column| text::key(column) == key)
    }

    /// The position of a column that has to be there.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let nearest = wording::nearest(name, self.header.iter().map(String::as_str)).unwrap_or("");
            self.place().error(format!("there is no column {name:?}; the nearest is {}", wording::quoted(nearest)))
        })
    }

    /// Replaces `batch` with the next rows that are not empty. It is left empty at the end of the table.
    pub fn next_batch(&mut self, batch: &mut Vec<Row>) -> Result<()> {
        if self.preview.is_empty() {
            return self.read_batch(batch);
        }
        *batch = std::mem::take(&mut self.preview).into();
        Ok(())
    }

    fn read_batch(&mut self, batch: &mut Vec<Row>) -> Result<()> {
        let (mut rows, mut bytes) = (0, 0);
        while rows < BATCH_ROWS && (bytes < BATCH_BYTES || rows < MIN_BATCH_ROWS) {
            if rows == batch.len() {
                batch.push(Row::default());
            }
            let row = &mut batch[rows];
            match (self.reader)(row) {
                Ok(true) => self.last_row = row.number,
                Ok(false) => break,
                Err(cause) => return Err(self.place().row(row.number.max(self.last_row + 1)).error(cause.to_string())),
            }
            self.check_limits(row)?;
            if row.filled_width() > 0 && !self.conditions.hold_for(row) {
                self.unchosen_rows += 1;
            } else if row.filled_width() > 0 {
                bytes += row.bytes();
                rows += 1;
            } else if !row.cells.is_empty() {
                self.blank_rows += 1;
            }
        }
        batch.truncate(rows);
        Ok(())
    }

    fn check_limits(&self, row: &Row) -> Result<()> {
        if row.cells.len() > MAX_COLUMNS {
            return Err(self.place().row(row.number).error(format!("more than the limit of {MAX_COLUMNS} columns")));
        }
        if row.cells.as_slice().len() > MAX_CELL_BYTES
            && let Some(column) = row.cells.iter().position(|cell| cell.len() > MAX_CELL_BYTES)
        {
            let name = self.header.get(column).cloned().unwrap_or_else(|| (column + 1).to_string());
            let message = format!("a cell is over the limit of {} KiB; is a quote left open?", MAX_CELL_BYTES >> 10);
            return Err(self.place().row(row.number).column(&name).error(message));
        }
        Ok(())
    }

    fn take_header(&mut self, expected: &[&str]) -> Result<()> {
        let expected: HashSet<_> = expected.iter().map(|name| text::key(name)).collect();
        // If no row has an expected name, the widest is taken, so that the error can suggest the nearest column.
        let header_likeness = |(position, row): &(usize, &Row)| {
            let matches = row.cells.iter().filter(|cell| expected.contains(&text::key(cell))).count();
            (matches, if matches == 0 { row.filled_width() } else { 0 }, std::cmp::Reverse(*position))
        };
        let Some((position, row)) = self.preview.iter().take(HEADER_ROWS).enumerate().max_by_key(header_likeness)
        else {
            return Err(self.place().error("the file is empty"));
        };
        let header_row = row.number;
        self.header = (0..row.filled_width()).map(|column| text::tidy(&row.cell(column))).collect();
        self.preview.drain(..=position);
        if self.has_row_names() {
            self.header.insert(0, String::new());
        }

        let mut seen = HashMap::default();
        for (column, name) in self.header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if let Some(first) = seen.insert(text::key(name), column) {
                let message =
                    format!("columns {} and {} have the same name; rename or remove one", first + 1, column + 1);
                return Err(self.place().row(header_row).column(name).error(message));
            }
        }
        Ok(())
    }

    /// R's `write.table` starts each row with its name, and gives that column no cell in the header.
    fn has_row_names(&self) -> bool {
        let (mut names, mut rows) = (HashSet::default(), self.preview.iter());
        let is_measurement = |cell: &str| cell.parse::<f64>().is_ok() && cell.parse::<u64>().is_err();
        !self.header.first().is_some_and(|name| is_identifier_name(name, 0))
            && rows.clone().any(|row| row.filled_width() > self.header.len())
            && rows.all(|row| {
                row.cells.len() == self.header.len() + 1 && !is_measurement(&row.cell(0)) && names.insert(row.cell(0))
            })
    }

    /// The positions of columns that were given as a list, whose names may hold commas.
    pub fn require_all(&self, names: &[String]) -> Result<Vec<usize>> {
        text::rejoin(names, |name| self.position(name).is_some()).iter().map(|name| self.require(name)).collect()
    }

    /// Why a row's cells do not line up with a header of `width` cells, if they do not.
    pub fn width_mismatch(row: &Row, width: usize) -> Option<String> {
        let count = row.cells.len();
        (count < width || (count > width && row.filled_width() > width)).then(|| {
            format!("the row has {count} cells but the header has {width}; look for a stray separator or quote, or a column without a name")
        })
    }
}

/// Decides how each column writes its numbers. A column whose own cells do not show it has decimal commas if the rest
/// of the file does. Thousands marks are accepted only in a column that shows them itself.
fn notations(preview: &VecDeque<Row>, width: usize, decimal_comma_likely: bool) -> Vec<Notation> {
    if !decimal_comma_likely && !preview.iter().any(|row| row.cells.as_slice().contains(',')) {
        return vec![Notation::Plain; width];
    }
    let evidence: Vec<Vec<Notation>> = (0..width)
        .map(|column| preview.iter().filter_map(|row| number::evidence(row.cells.get(column)?)).collect())
        .collect();
    let decimal_comma = |seen: &Notation| matches!(seen, Notation::DecimalComma | Notation::PointGroups);
    let mut all = evidence.iter().flatten().peekable();
    let file_has_decimal_commas = (decimal_comma_likely || all.peek().is_some()) && all.all(decimal_comma);
    let choose = |seen: &Vec<Notation>| {
        let commas = seen.iter().filter(|seen| decimal_comma(seen)).count();
        match (commas, seen.len() - commas) {
            (0, 0) if file_has_decimal_commas => Notation::DecimalComma,
            (0, _) if seen.contains(&Notation::CommaGroups) => Notation::CommaGroups,
            (1.., 0) if seen.contains(&Notation::PointGroups) => Notation::PointGroups,
            (1.., 0) => Notation::DecimalComma,
            _ => Notation::Plain,
        }
    };
    evidence.iter().map(choose).collect()
}
