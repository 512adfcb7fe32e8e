//! The rows of an xlsx workbook.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};
use foldhash::{HashMap, HashSet};

use super::compression::check_expansion;
use super::reader_thread::{read_in_thread, unreadable};
use super::row::{HEADER_ROWS, Row, Rows};
use super::typed::Typed;
use crate::limits::MAX_COLUMNS;
use crate::schema::{text, wording};

const FORMAT: &str = "xlsx workbook";

/// The name of the sheet to read. That of a model's training file is only a preference.
#[derive(Clone)]
pub struct SheetChoice {
    pub name: String,
    pub is_required: bool,
}

struct Workbook {
    sheets: Xlsx<BufReader<File>>,
    /// A program that cannot calculate stores 0 for each formula, and asks Excel to calculate them on opening.
    awaits_calculation: bool,
}

pub fn rows(file: File, expected: &[&str], choice: Option<SheetChoice>) -> io::Result<Rows> {
    let expected: HashSet<String> = expected.iter().map(|name| text::key(name).into_owned()).collect();
    read_in_thread(move |sink| {
        let mut workbook = Workbook::open(file)?;
        let Some(name) = workbook.choose_sheet(&expected, choice)? else { return Ok(()) };
        let merged = workbook.sheets.merge_cells_by_sheet_name(&name).map_err(unreadable(FORMAT))?;
        let mut merged =
            MergedCells { by_corner: merged.into_iter().map(|own| (own.start, own)).collect(), open: BTreeMap::new() };
        workbook.read_sheet(&name, usize::MAX, &mut merged, &mut |row| sink.push(row))
    })
}

impl Workbook {
    fn open(file: File) -> io::Result<Self> {
        let (packed, mut unpacked, mut awaits_calculation) = (file.metadata()?.len(), 0, false);
        let (mut archive, mut buffer) =
            (zip::ZipArchive::new(BufReader::new(&file)).map_err(unreadable(FORMAT))?, Vec::new());
        // The sizes that an archive states may be absent or wrong, so every part is unpacked once to measure it.
        for part in 0..archive.len() {
            let is_index = archive.index_for_name("xl/workbook.xml") == Some(part);
            let mut part = archive.by_index(part).map_err(unreadable(FORMAT))?;
            while part.by_ref().take(1 << 20).read_to_end(&mut buffer).map_err(unreadable(FORMAT))? > 0 {
                unpacked += buffer.len() as u64;
                check_expansion(packed, unpacked)?;
                awaits_calculation |= is_index && String::from_utf8_lossy(&buffer).contains("fullCalcOnLoad=\"1\"");
                buffer.clear();
            }
        }
        let mut file = file;
        io::Seek::rewind(&mut file)?;
        Ok(Self { sheets: Xlsx::new(BufReader::new(file)).map_err(unreadable(FORMAT))?, awaits_calculation })
    }

    /// Unless one is named, it is the visible sheet with a row that holds the most of the expected names.
    fn choose_sheet(&mut self, expected: &HashSet<String>, choice: Option<SheetChoice>) -> io::Result<Option<String>> {
        let names = self.sheets.sheet_names();
        if let Some(SheetChoice { name, is_required }) = choice {
            let found = names.iter().find(|own| text::same(own, &name));
            if found.is_some() || is_required {
                let absent = || {
                    io::Error::other(format!("there is no sheet {name:?}; the sheets are {}", wording::listed(&names)))
                };
                return found.cloned().ok_or_else(absent).map(Some);
            }
        }
        let visible = self
            .sheets
            .sheets_metadata()
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        let mut sheets: Vec<(usize, String)> = visible.map(|sheet| (0, sheet.name.clone())).collect();
        for (matches, name) in &mut sheets {
            self.read_sheet(name, HEADER_ROWS, &mut MergedCells::default(), &mut |row| {
                *matches = row.cells.iter().filter(|cell| expected.contains(&*text::key(cell))).count().max(*matches);
                Ok(())
            })?;
        }
        sheets.sort_by_key(|(matches, _)| std::cmp::Reverse(*matches));
        match sheets.as_slice() {
            [(most, first), (next, second), ..] if most == next && *most > 0 => Err(io::Error::other(format!(
                "the sheets {first:?} and {second:?} both have the columns; choose one with --sheet"
            ))),
            sheets => Ok(sheets.first().map(|(_, name)| name.clone())),
        }
    }

    fn read_sheet(
        &mut self,
        name: &str,
        max_rows: usize,
        merged: &mut MergedCells,
        push: &mut dyn FnMut(Row) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut cells = self.sheets.worksheet_cells_reader(name).map_err(unreadable(FORMAT))?;
        let (mut row, mut width, mut rows) = (Row::default(), 0, 0);
        while rows < max_rows {
            let cell = cells.next_cell_with_formula().map_err(unreadable(FORMAT))?;
            let place = cell.as_ref().map(|cell| (u64::from(cell.pos.0) + 1, cell.pos.1 as usize));
            if place.is_none_or(|(number, _)| number != row.number) && !row.cells.is_empty() {
                // A sheet does not store the empty cells at the end of a row.
                width = width.max(row.cells.len());
                row.pad_to(width);
                push(merged.fill(std::mem::take(&mut row)))?;
                rows += 1;
            }
            let Some((cell, (number, column))) = cell.zip(place) else { break };
            if column >= MAX_COLUMNS || column < row.cells.len() {
                return Err(unreadable(FORMAT)(format!("row {number} has a cell out of place")));
            }
            let is_placeholder =
                cell.value == DataRef::Empty || (self.awaits_calculation && cell.value == DataRef::Float(0.0));
            let value = if cell.formula.is_some() && is_placeholder {
                DataRef::SharedString(text::UNCALCULATED)
            } else {
                cell.value
            };
            if value != DataRef::Empty {
                row.number = number;
                row.pad_to(column);
                write_value(&value, &mut row);
                merged.note(cell.pos, &row, matches!(value, DataRef::Float(_)));
            }
        }
        Ok(())
    }
}

fn write_value(value: &DataRef<'_>, row: &mut Row) {
    match value {
        DataRef::Float(number) => row.push(Typed::Number(*number)),
        DataRef::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}");
            row.push(Typed::Text(date.trim_end_matches("T00:00:00")));
        }
        other => row.push(Typed::Text(&calamine::Data::from(other.clone()).to_string())),
    }
}

/// A sheet stores a merged range's value only in its top left corner.
#[derive(Default)]
struct MergedCells {
    by_corner: HashMap<(u32, u32), Dimensions>,
    /// By its first column, each range that the rows have reached, with its value as a row of one cell.
    open: BTreeMap<usize, (Dimensions, Row)>,
}

impl MergedCells {
    /// Text that spans one row is a title or a heading, and stays in its corner.
    fn note(&mut self, place: (u32, u32), row: &Row, is_number: bool) {
        if let Some(&range) = self.by_corner.get(&place).filter(|range| is_number || range.end.0 > range.start.0) {
            let mut value = Row::default();
            value.push_copy(row, place.1 as usize);
            self.open.insert(place.1 as usize, (range, value));
        }
    }

    fn fill(&mut self, row: Row) -> Row {
        self.open.retain(|_, (range, _)| row.number <= u64::from(range.end.0) + 1);
        if self.open.is_empty() {
            return row;
        }
        let mut filled = Row::of_texts(row.number, csv::StringRecord::new());
        for column in 0..row.cells.len() {
            match self.open.range(..=column).next_back() {
                Some((_, (range, value))) if column <= range.end.1 as usize => filled.push_copy(value, 0),
                _ => filled.push_copy(&row, column),
            }
        }
        filled
    }
}
