//! Follow-up from a column of start dates and a column of end dates.

use jiff::civil::Date;

use super::cells::{Cells, Origin};
use super::options::DateOrder;
use crate::error::Result;
use crate::schema::text;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The first three runs of digits or of letters. A time of day that follows them is dropped.
fn parts(cell: &str) -> Option<[String; 3]> {
    let cell = text::key(cell);
    let runs = cell.as_bytes().chunk_by(|a, b| {
        a.is_ascii_digit() == b.is_ascii_digit() && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
    });
    let runs = runs.filter(|run| {
        run[0].is_ascii_alphanumeric() && ![b"st", b"nd", b"rd", b"th"].iter().any(|suffix| suffix == run)
    });
    match runs.take(3).map(|run| String::from_utf8_lossy(run).into_owned()).collect::<Vec<_>>() {
        compact if compact.first().is_some_and(|run| run.len() == 8 && run.parse::<u32>().is_ok()) => {
            Some([0..4, 4..6, 6..8].map(|part| compact[0][part].to_owned()))
        }
        three => three.try_into().ok(),
    }
}

fn month_named(word: &str) -> Option<i8> {
    MONTHS.iter().position(|month| word.len() >= 3 && month.starts_with(word)).map(|at| at as i8 + 1)
}

/// What a cell means if the day comes before the month, and if it comes after.
fn readings(cell: &str) -> [Option<Date>; 2] {
    let Some([first, second, third]) = parts(cell) else { return [None; 2] };
    let date = |year: &str, month: &str, day: &str| {
        Date::new(
            year.parse().ok().filter(|_| year.len() == 4)?,
            month_named(month).or(month.parse().ok())?,
            day.parse().ok()?,
        )
        .ok()
    };
    let (day_first, month_first) = (date(&third, &second, &first), date(&third, &first, &second));
    match date(&first, &second, &third) {
        Some(year_first) => [Some(year_first); 2],
        None if month_named(&first).or(month_named(&second)).is_some() => [day_first.or(month_first); 2],
        None => [day_first, month_first],
    }
}

/// Whether a cell is a date, its year perhaps of two digits, or a month with its year.
pub fn looks_like_date(cell: &str) -> bool {
    let short_year = |[first, second, year]: [String; 3]| {
        year.len() == 2 && readings(&format!("{first} {second} 20{year}")) != [None; 2]
    };
    let month_first = cell.starts_with(char::is_alphabetic).then(|| format!("1 {cell}"));
    let cell = month_first.as_deref().filter(|_| parts(cell).is_none()).unwrap_or(cell);
    readings(cell) != [None; 2] || parts(cell).is_some_and(short_year)
}

/// The days from each row's start to its end.
pub fn days_between(columns: [&Cells; 2], stated: Option<DateOrder>, origin: &Origin) -> Result<Vec<f64>> {
    let read = columns.map(|cells| cells.texts().map(readings).collect::<Vec<_>>());
    let cells = || {
        (0..2).flat_map(|column| {
            columns[column].texts().zip(&read[column]).enumerate().map(move |(code, cell)| (column, code, cell))
        })
    };
    let refuse = |holds: &dyn Fn(&[Option<Date>; 2]) -> bool, fault: &str| match cells()
        .find(|(_, _, (_, dates))| holds(dates))
    {
        Some((column, code, (cell, _))) => {
            Err(origin.first(columns[column], code).error(format!("{} {fault}", text::quoted(cell))))
        }
        None => Ok(()),
    };
    refuse(&|dates| *dates == [None; 2], "is not a date with a four-digit year, such as 2020-01-31")?;
    // One date that can be read only one way settles them all.
    let proven = cells().find_map(|(_, _, (_, dates))| dates.contains(&None).then(|| usize::from(dates[0].is_none())));
    let order = stated.map(|order| order as usize).or(proven);
    match order {
        Some(order) => {
            refuse(&|dates| dates[order].is_none(), "does not have its day and month in the order of the other dates")?
        }
        None => refuse(
            &|dates| dates[0] != dates[1],
            "could have its day or its month first; say which with --date-order dmy or mdy",
        )?,
    }
    let days = |row: usize| {
        let [start, end] = [0, 1]
            .map(|column| read[column][columns[column].codes[row] as usize][order.unwrap_or(0)].unwrap_or_default());
        let fault = || {
            origin.column(columns[1]).row(origin.row_numbers[row]).error(format!("{end} is before the start, {start}"))
        };
        (end >= start).then(|| end.duration_since(start).as_hours() as f64 / 24.0).ok_or_else(fault)
    };
    (0..origin.row_numbers.len()).map(days).collect()
}
