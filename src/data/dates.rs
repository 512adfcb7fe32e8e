//! Reading dates and times of day as people write them.

use jiff::civil::{Date, date};

use super::cells::{Cells, Origin};
use super::objection::{Checked, Remedy};
use super::options::DateOrder;
use crate::schema::{text, wording};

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
/// A date outside these years stands in for one that is not known, as 9999-12-31 does.
const REAL_YEARS: std::ops::RangeInclusive<i16> = 1801..=2090;
/// The days from which programs count, which they also write for a gap. Each is one if no other date is within a year.
const EPOCHS: [Date; 6] =
    [date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1904, 1, 1), date(1960, 1, 1), date(1970, 1, 1)];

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

/// The hours from midnight in a cell such as `2020-01-31 14:30`, less any offset from UTC. `None` without a time of day.
fn hours_of_day(cell: &str) -> Option<f64> {
    let cell = text::key(cell);
    let colon = cell.find(':')?;
    let start = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    // SAS writes a colon between the year and the hour, as in 31JAN2020:14:30:00.
    let time = &cell[if colon - start > 2 { colon + 1 } else { start }..];
    let (clock, rest) = time.split_at(time.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(time.len()));
    let in_hours = |clock: &str| -> Option<f64> {
        clock
            .split(':')
            .zip([1.0, 60.0, 3600.0])
            .map(|(part, per_hour)| Some(part.parse::<f64>().ok()? / per_hour))
            .sum()
    };
    let hours = match rest.trim_start().as_bytes() {
        [b'a', b'm' | b'.', ..] => in_hours(clock)? % 12.0,
        [b'p', b'm' | b'.', ..] => in_hours(clock)? % 12.0 + 12.0,
        _ => in_hours(clock)?,
    };
    let offset = rest.find(['+', '-']).and_then(|sign| {
        let digits: String = rest[sign..].chars().filter(char::is_ascii_digit).collect();
        let size = in_hours(&format!("{}:0{}", digits.get(..2)?, &digits[2..]))?;
        Some(if rest[sign..].starts_with('-') { -size } else { size })
    });
    Some(hours - offset.unwrap_or(0.0))
}

/// A date, and its time of day if it has one.
#[derive(Clone, Copy)]
pub struct Moment {
    pub date: Date,
    hours: Option<f64>,
}

impl Moment {
    /// The days since `start`. A date without a time is its midnight, but is not before a time on the same day.
    pub fn days_since(self, start: Self) -> f64 {
        let of_days = self.date.duration_since(start.date).as_hours() as f64;
        let hours = of_days + self.hours.unwrap_or(0.0) - start.hours.unwrap_or(0.0);
        let days = if self.hours.is_none() && of_days == 0.0 { 0.0 } else { hours / HOURS_PER_DAY };
        crate::schema::number::canonical(days).unwrap_or(days)
    }
}

/// What a cell of a column of dates holds.
#[derive(Clone, Copy)]
pub enum DateCell {
    Gap,
    Placeholder,
    Known(Moment),
}

/// For each of some columns, what each of its rows holds.
pub fn read_dates(columns: &[&Cells], stated: Option<DateOrder>, origin: &Origin) -> Checked<Vec<Vec<DateCell>>> {
    let of_cell = |cell: &str| (!text::is_gap_among_numbers(cell)).then(|| readings(cell));
    let by_text: Vec<Vec<Option<Readings>>> =
        columns.iter().map(|cells| cells.texts().map(of_cell).collect()).collect();
    let refuse_any = |is_faulty: &dyn Fn(Readings) -> bool, fault: &str| {
        for (cells, dates) in columns.iter().zip(&by_text) {
            if let Some((code, cell)) = cells.texts().enumerate().find(|&(code, _)| dates[code].is_some_and(is_faulty))
            {
                return Err(origin
                    .first(cells, code)
                    .objection(format!("{} {fault}", wording::quoted(cell)), Remedy::Stated));
            }
        }
        Ok(())
    };
    refuse_any(
        &|date| !date.is_date(),
        "is not a date with a four-digit year and a day that exists, such as 2020-01-31",
    )?;
    // One date that can be read only one way settles the order for all the columns.
    let all = || by_text.iter().flatten().flatten();
    let order = stated.or_else(|| all().find_map(|date| date.only_order()));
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
    let is_apart = |epoch: &&Date| {
        all()
            .filter_map(|own| own.in_order(order))
            .all(|own| EPOCHS.contains(&own) || (own.year() - epoch.year()).abs() > 1)
    };
    let placeholders: Vec<&Date> = EPOCHS.iter().filter(is_apart).collect();
    let of_column = |(cells, dates): (&&Cells, &Vec<Option<Readings>>)| {
        let read = |(cell, own): (&str, &Option<Readings>)| match own.and_then(|own| own.in_order(order)) {
            None => DateCell::Gap,
            Some(date) if !REAL_YEARS.contains(&date.year()) || placeholders.contains(&&date) => DateCell::Placeholder,
            Some(date) => DateCell::Known(Moment { date, hours: hours_of_day(cell) }),
        };
        cells.by_row(&cells.texts().zip(dates).map(read).collect::<Vec<_>>())
    };
    Ok(columns.iter().zip(&by_text).map(of_column).collect())
}
