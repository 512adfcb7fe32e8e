//! The values of the formats that know a number from a text.

use jiff::civil::Time;
use jiff::tz::Offset;

use crate::schema::number;

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// Stata and SAS count from 1 January 1960, which is this many seconds before 1970.
pub const SECONDS_FROM_1960: f64 = 3653.0 * SECONDS_PER_DAY;

/// A value as a binary format holds it.
pub enum Typed<'a> {
    Gap,
    Text(&'a str),
    Whole(i64),
    Number(f64),
    /// A number of single precision, which counts with only the digits that it has.
    Single(f32),
    /// A date or a date and time, in seconds from 1970.
    Moment(f64),
}

/// The decimal number that was meant: 0.1, and not the 0.100000001490116 that single precision stores for it.
#[inline]
pub fn widened(single: f32) -> f64 {
    if single == single as i16 as f32 {
        return single.into();
    }
    zmij::Buffer::new().format(single).parse().unwrap_or(f64::NAN)
}

/// Gives `take` a number as a level or a message shows it. It has one reading, whatever the notation of the texts around it.
#[inline]
pub fn spell<T>(number: f64, take: impl FnOnce(&str) -> T) -> T {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number);
    match text.strip_suffix(".0") {
        Some(whole) => take(whole),
        None if number::has_two_readings(text) => take(&format!("{text}0")),
        None => take(text),
    }
}

pub fn moment_text(seconds: f64) -> String {
    match jiff::Timestamp::from_second(seconds.round() as i64).map(|moment| Offset::UTC.to_datetime(moment)) {
        Ok(moment) if moment.time() == Time::midnight() => moment.date().to_string(),
        Ok(moment) => moment.to_string(),
        Err(_) => "9999-12-31".to_owned(),
    }
}
