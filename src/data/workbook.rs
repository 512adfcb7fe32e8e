//! The rows of an xlsx workbook.

use std::fs::File;
use std::io::{self, BufReader};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::compression::check_expansion;
use super::reader_thread::read_in_thread;
use super::row::{HEADER_ROWS, Row, RowReader};
use crate::limits::MAX_COLUMNS;
use crate::schema::text;

type Workbook = Xlsx<BufReader<File>>;

fn unreadable(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("this is not a readable xlsx workbook: {cause}"))
}

pub fn rows(file: File, expected: &[&str]) -> io::Result<RowReader> {
    let expected: foldhash::HashSet<String> = expected.iter().map(|name| text::key(name).into_owned()).collect();
    read_in_thread(move |push| {
        let unpacked =
            zip::ZipArchive::new(BufReader::new(&file)).map_err(unreadable)?.decompressed_size().unwrap_or(0);
        check_expansion(file.metadata()?.len(), u64::try_from(unpacked).unwrap_or(u64::MAX))?;
        let mut workbook: Workbook = Xlsx::new(BufReader::new(file)).map_err(unreadable)?;
        let visible = workbook
            .sheets_metadata()
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        // The cohort's sheet is the one with a row that holds the most of the expected names.
        let mut sheets: Vec<(usize, String)> = visible.map(|sheet| (0, sheet.name.clone())).collect();
        for (matches, name) in &mut sheets {
            read_sheet(&mut workbook, name, HEADER_ROWS, &mut |row| {
                *matches = row.cells.iter().filter(|cell| expected.contains(&*text::key(cell))).count().max(*matches);
                Ok(())
            })?;
        }
        sheets.sort_by_key(|(matches, _)| std::cmp::Reverse(*matches));
        match sheets.as_slice() {
            [(most, first), (next, second), ..] if most == next && *most > 0 => Err(io::Error::other(format!(
                "the sheets {first:?} and {second:?} both have the columns; hide or remove one"
            ))),
            [(_, name), ..] => read_sheet(&mut workbook, name, usize::MAX, push),
            [] => Ok(()),
        }
    })
}

fn read_sheet(
    workbook: &mut Workbook,
    name: &str,
    max_rows: usize,
    push: &mut dyn FnMut(Row) -> io::Result<()>,
) -> io::Result<()> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let (mut row, mut width, mut rows) = (Row::default(), 0, 0);
    while rows < max_rows {
        let cell = cells.next_cell().map_err(unreadable)?;
        let place = cell.as_ref().map(|cell| (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize));
        if place.is_none_or(|(number, _)| number != row.number) && !row.cells.is_empty() {
            // A sheet does not store the empty cells at the end of a row.
            width = width.max(row.cells.len());
            row.cells.extend(std::iter::repeat_n("", width - row.cells.len()));
            push(std::mem::take(&mut row))?;
            rows += 1;
        }
        let Some((cell, (number, column))) = cell.zip(place) else { break };
        if column >= MAX_COLUMNS || column < row.cells.len() {
            return Err(unreadable(format!("row {number} has a cell out of place")));
        }
        if *cell.get_value() != DataRef::Empty {
            row.number = number;
            row.cells.extend(std::iter::repeat_n("", column - row.cells.len()));
            row.cells.push_field(&cell_text(cell.get_value()));
        }
    }
    Ok(())
}

fn cell_text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(time) if time.is_datetime() => {
            let (year, month, day, ..) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02}")
        }
        other => calamine::Data::from(other.clone()).to_string(),
    }
}
