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

/// A month's name may be cut to this many letters, which is enough to tell all twelve apart.
const MIN_MONTH_LETTERS: usize = 3;
const HOURS_PER_DAY: f64 = 24.0;

/// What a cell means under each order of day and month. The two agree for a date such as 2020-01-31.
#[derive(Clone, Copy, Default)]
struct Readings {
    day_first: Option<Date>,
    month_first: Option<Date>,
}

impl Readings {
    fn unambiguous(date: Option<Date>) -> Self {
        Self { day_first: date, month_first: date }
    }

    fn is_date(self) -> bool {
        self.day_first.is_some() || self.month_first.is_some()
    }

    fn in_order(self, order: DateOrder) -> Option<Date> {
        match order {
            DateOrder::Dmy => self.day_first,
            DateOrder::Mdy => self.month_first,
        }
    }

    /// The order of day and month, if only one of them gives a valid date, as for 31/01/2020.
    fn only_order(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Some(DateOrder::Dmy),
            (None, Some(_)) => Some(DateOrder::Mdy),
            _ => None,
        }
    }
}

/// Splits a date into its first three runs of digits or of letters, or YYYYMMDD into its three parts. Ordinal endings
/// such as "th", and a time of day, are dropped.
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
    MONTHS.iter().position(|month| word.len() >= MIN_MONTH_LETTERS && month.starts_with(word)).map(|at| at as i8 + 1)
}

fn readings(cell: &str) -> Readings {
    let Some([first, second, third]) = parts(cell) else { return Readings::default() };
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
        Some(year_first) => Readings::unambiguous(Some(year_first)),
        None if month_named(&first).or(month_named(&second)).is_some() => {
            Readings::unambiguous(day_first.or(month_first))
        }
        None => Readings { day_first, month_first },
    }
}

/// Whether a cell is a date in a loose sense, which includes a two-digit year and a month without a day.
pub fn looks_like_date(cell: &str) -> bool {
    let short_year = |[first, second, year]: [String; 3]| {
        year.len() == 2 && readings(&format!("{first} {second} 20{year}")).is_date()
    };
    let month_first = cell.starts_with(char::is_alphabetic).then(|| format!("1 {cell}"));
    let cell = month_first.as_deref().filter(|_| parts(cell).is_none()).unwrap_or(cell);
    readings(cell).is_date() || parts(cell).is_some_and(short_year)
}

/// The days from each row's start to its end.
pub fn days_between(start: &Cells, end: &Cells, stated: Option<DateOrder>, origin: &Origin) -> Result<Vec<f64>> {
    let [starts, ends] = [start, end].map(|cells| cells.texts().map(readings).collect::<Vec<_>>());
    let refuse_any = |is_faulty: &dyn Fn(Readings) -> bool, fault: &str| {
        for (cells, dates) in [(start, &starts), (end, &ends)] {
            if let Some((code, cell)) = cells.texts().enumerate().find(|&(code, _)| is_faulty(dates[code])) {
                return Err(origin.first(cells, code).error(format!("{} {fault}", text::quoted(cell))));
            }
        }
        Ok(())
    };
    refuse_any(&|date| !date.is_date(), "is not a date with a four-digit year, such as 2020-01-31")?;
    // One date that can be read only one way settles the order for both columns.
    let order = stated.or_else(|| starts.iter().chain(&ends).find_map(|date| date.only_order()));
    match order {
        Some(order) => refuse_any(
            &|date| date.in_order(order).is_none(),
            "does not have its day and month in the order of the other dates",
        )?,
        None => refuse_any(
            &|date| date.day_first != date.month_first,
            "could have its day or its month first; say which with --date-order dmy or mdy",
        )?,
    }
    // If the order is still open, every date reads the same either way.
    let order = order.unwrap_or(DateOrder::Dmy);
    let days = |row: usize| {
        let first = starts[start.codes[row] as usize].in_order(order).unwrap_or_default();
        let last = ends[end.codes[row] as usize].in_order(order).unwrap_or_default();
        if last < first {
            let place = origin.column(end).row(origin.row_numbers[row]);
            return Err(place.error(format!("{last} is before the start, {first}")));
        }
        Ok(last.duration_since(first).as_hours() as f64 / HOURS_PER_DAY)
    };
    (0..origin.row_numbers.len()).map(days).collect()
}
