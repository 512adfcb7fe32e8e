//! Reads each row's times, from numbers or from dates. A row whose time cannot be used gets NaN, and a fault.

use super::cells::Cells;
use super::dates::{self, DateCell, Moment};
use super::missing_codes;
use super::objection::{Checked, Remedy};
use super::options::DateOrder;
use super::row_faults::RowFaults;
use crate::cohort::Column;
use crate::schema::{number, text, wording};

/// A smaller time than this is not taken for a placeholder: follow-up may well stop at 99 months.
pub const MIN_PLACEHOLDER: f64 = 900.0;

pub struct FollowUp {
    pub times: Vec<f64>,
    pub entries: Option<Vec<f64>>,
    /// By row, whether its time is from the first of several columns.
    pub is_from_first: Vec<bool>,
}

/// Each row's number from the first of the columns that has one. It must not be negative.
pub fn read_numbers(columns: &[&Cells], what: &str, remedy: &Remedy, faults: &mut RowFaults<'_>) -> Vec<f64> {
    let parse = |cells: &&Cells| cells.numbers().map(|number| number.unwrap_or(f64::NAN)).collect();
    let (by_text, texts): (Vec<Vec<f64>>, Vec<Vec<&str>>) =
        columns.iter().map(|cells| (parse(cells), cells.texts().collect())).unzip();
    let of_row = |row: usize| {
        let code = |at: usize| columns[at].codes[row] as usize;
        let has_value =
            |&at: &usize| !by_text[at][code(at)].is_nan() || !text::is_gap_among_numbers(texts[at][code(at)]);
        let Some(at) = (0..columns.len()).find(has_value) else {
            return faults.add(columns[0], row, "missing value", || (format!("the {what} is missing"), remedy.clone()));
        };
        let (cells, cell) = (columns[at], texts[at][code(at)]);
        match by_text[at][code(at)] {
            number @ 0.0.. => number,
            number @ ..0.0 => faults
                .add(cells, row, "negative value", || (format!("the {what} {number} is negative"), remedy.clone())),
            _ => faults.add(cells, row, "text", || (why_no_number(cell, cells), Remedy::Stated)),
        }
    };
    (0..columns[0].codes.len()).map(of_row).collect()
}

fn why_no_number(cell: &str, cells: &Cells) -> String {
    let unreadable = number::parse(cell, cells.notation).err().unwrap_or(number::Unreadable::NotANumber);
    match text::why_no_value(cell) {
        Some(why) => why,
        None if dates::looks_like_date(cell) => {
            "this is a date; name two columns of dates with --start and --end".into()
        }
        None if cell.contains(char::is_numeric) => unreadable.explain(cell),
        None => format!("{}; if it means a gap, pass --na {}", unreadable.explain(cell), wording::typed(cell)),
    }
}

/// `are_real` says that no time is a placeholder such as 9999.
pub fn from_numbers(columns: &[&Cells], entry: Option<&Cells>, are_real: bool, faults: &mut RowFaults<'_>) -> FollowUp {
    let times = read_numbers(columns, "time", &Remedy::DropRows, faults);
    let codes =
        missing_codes::find(&Column::from_dictionary(&times, (0..times.len() as u32).collect()).counted_values());
    let is_placeholder =
        |time: f64| !are_real && time >= MIN_PLACEHOLDER && codes.iter().any(|&(code, _)| code == time);
    for (row, &time) in times.iter().enumerate().filter(|(_, time)| is_placeholder(**time)) {
        faults.add(columns[0], row, "placeholder", || {
            let keep = wording::typed(&columns[0].name);
            (format!("the time {time} stands apart from the others, as a placeholder does; --na {time} makes it a gap, and --keep {keep} says that it is real"), Remedy::Stated)
        });
    }
    let entries = entry.map(|cells| read_numbers(&[cells], "entry time", &Remedy::DropRows, faults));
    FollowUp { times, entries, is_from_first: Vec::new() }
}

/// The days from `start` to the first of the `ends` that has a date. `entry` holds dates too, or else days from the start.
pub fn from_dates(
    start: &Cells,
    ends: &[&Cells],
    entry: Option<&Cells>,
    order: Option<DateOrder>,
    faults: &mut RowFaults<'_>,
) -> Checked<FollowUp> {
    let entry_dates = entry.filter(|cells| cells.texts().any(dates::looks_like_date));
    let columns: Vec<&Cells> = [start].into_iter().chain(ends.iter().copied()).chain(entry_dates).collect();
    let (read, rows) = (dates::read_dates(&columns, order, faults.origin)?, 0..start.codes.len());
    let moment = |at: usize, row: usize, faults: &mut RowFaults<'_>| -> Option<Moment> {
        let (kind, describe): (_, &dyn Fn() -> String) = match read[at][row] {
            DateCell::Known(moment) => return Some(moment),
            DateCell::Gap => ("missing value", &|| "the date is missing".to_owned()),
            DateCell::Placeholder => ("placeholder", &|| {
                let cell = columns[at].rows()[row];
                format!(
                    "{} is a placeholder, and not a real date; --na {} makes it a gap, and a second column for --end can then give the last contact",
                    wording::quoted(cell),
                    wording::typed(cell)
                )
            }),
        };
        faults.add(columns[at], row, kind, || {
            (describe(), if kind == "placeholder" { Remedy::Stated } else { Remedy::DropRows })
        });
        None
    };
    let starts: Vec<Option<Moment>> = rows.clone().map(|row| moment(0, row, faults)).collect();
    let mut days = |at: usize, row: usize| match (starts[row], moment(at, row, faults)) {
        (Some(first), Some(last)) if last.days_since(first) < 0.0 => {
            faults.add(columns[at], row, "date before the start", || {
                (format!("{} is before the start, {}", last.date, first.date), Remedy::DropRows)
            })
        }
        (Some(first), Some(last)) => last.days_since(first),
        _ => f64::NAN,
    };
    let end_of =
        |row: usize| (1..=ends.len()).find(|&at| !matches!(read[at][row], DateCell::Gap)).unwrap_or(ends.len());
    let times = rows.clone().map(|row| days(end_of(row), row)).collect();
    let entries = match entry_dates {
        Some(_) => Some(rows.clone().map(|row| days(columns.len() - 1, row)).collect()),
        None => entry.map(|cells| read_numbers(&[cells], "entry time", &Remedy::DropRows, faults)),
    };
    Ok(FollowUp { times, entries, is_from_first: rows.map(|row| end_of(row) == 1).collect() })
}
