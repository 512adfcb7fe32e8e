//! FHIR's dates and times, which may be as vague as a year.

use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp};

use super::refusal::Refusal;

/// FHIR allows a time zone up to 14 hours from UTC.
const MAX_OFFSET_SECONDS: i32 = 14 * 3600;

/// The first and last instant that a date or time can stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub first: Timestamp,
    pub last: Timestamp,
}

/// The moment for which a chart is read. A date in the chart that has no time is taken in this moment's zone.
#[derive(Debug, Clone, Copy)]
pub struct Assessment {
    pub time: Timestamp,
    offset: Offset,
}

impl Assessment {
    pub fn now() -> Self {
        Self { time: Timestamp::now(), offset: Offset::UTC }
    }

    /// A time, or the end of a day in UTC.
    pub fn at(written: &str) -> Result<Self, Refusal> {
        let offset = Pieces::parse(written)
            .ok()
            .and_then(|pieces| pieces.to_numeric_offset())
            .filter(|offset| offset.seconds().abs() <= MAX_OFFSET_SECONDS && offset.seconds() % 60 == 0)
            .unwrap_or(Offset::UTC);
        let interval = Self::now().interval(written).filter(|_| written.len() >= "2000-01-01".len());
        let fault = || Refusal::Malformed("the assessment time has to be a day, or a time with its zone".into());
        interval.map(|interval| Self { time: interval.last, offset }).ok_or_else(fault)
    }

    pub fn day(&self) -> Date {
        self.day_of(self.time)
    }

    pub fn day_of(&self, time: Timestamp) -> Date {
        self.offset.to_datetime(time).date()
    }

    /// As a FHIR dateTime.
    pub fn written(&self) -> String {
        format!("{:.0}", self.time.display_with_offset(self.offset))
    }

    /// `None` if the text is not a FHIR date, dateTime or instant.
    pub fn interval(&self, written: &str) -> Option<Interval> {
        // The length tells a year (2026), a month (2026-01) and a day (2026-01-31) from a full time.
        let (rest, length) = match written.len() {
            4 => ("-01-01", Span::new().years(1)),
            7 => ("-01", Span::new().months(1)),
            10 => ("", Span::new().days(1)),
            _ => return written.parse().ok().map(|time| Interval { first: time, last: time }),
        };
        let start = Date::strptime("%Y-%m-%d", format!("{written}{rest}")).ok().filter(|day| day.year() > 0)?;
        let midnight = |day: Date| self.offset.to_timestamp(day.into()).ok();
        let last = midnight(start.checked_add(length).ok()?)?.checked_sub(SignedDuration::from_nanos(1)).ok()?;
        Some(Interval { first: midnight(start)?, last })
    }

    /// Whole days from the day of `time` to that of the assessment.
    pub fn days_since(&self, time: Timestamp) -> i64 {
        self.day().duration_since(self.day_of(time)).as_hours() / 24
    }
}
