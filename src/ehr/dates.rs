//! FHIR's dates and times, which may be as vague as a year.

use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp};

use super::refusal::Refusal;

/// FHIR allows a time zone up to 14 hours from UTC.
const MAX_OFFSET_SECONDS: i32 = 14 * 3600;

/// An assessment this recent is taken for the present.
const PRESENT: SignedDuration = SignedDuration::from_hours(1);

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
    /// Whether it is the present, for which the chart's statuses hold as they stand.
    pub is_present: bool,
    /// Whether it is for the moment of the call, wherever the caller is. A date may then be a day ahead of that in UTC.
    is_in_any_zone: bool,
}

impl Assessment {
    pub fn now() -> Self {
        Self { time: Timestamp::now(), offset: Offset::UTC, is_present: true, is_in_any_zone: true }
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
        let Interval { first, last } = interval.ok_or_else(fault)?;
        let is_present = Timestamp::now().duration_since(last) < PRESENT;
        Ok(Self {
            time: last,
            offset,
            is_present,
            is_in_any_zone: is_present && first == last && offset == Offset::UTC,
        })
    }

    /// Whether something certainly happens after the assessment.
    pub fn is_before(&self, when: Interval) -> bool {
        let grace = if self.is_in_any_zone && when.first != when.last { MAX_OFFSET_SECONDS } else { 0 };
        when.first.duration_since(self.time) > SignedDuration::from_secs(grace.into())
    }

    /// The first of these members that is a date or a time.
    pub fn first_of<'v>(&self, members: impl IntoIterator<Item = &'v serde_json::Value>) -> Option<Interval> {
        members.into_iter().find_map(|member| self.interval(member.as_str()?))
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
        // ISO 8601 has other spellings of these lengths, which FHIR does not take.
        let day = Some([written, rest].concat())
            .filter(|day| matches!(day.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]))?;
        let start = day.parse::<Date>().ok().filter(|day| day.year() > 0)?;
        let midnight = |day: Date| self.offset.to_timestamp(day.into()).ok();
        let last = midnight(start.checked_add(length).ok()?)?.checked_sub(SignedDuration::from_nanos(1)).ok()?;
        Some(Interval { first: midnight(start)?, last })
    }

    /// Whole days from the day of `time` to that of the assessment.
    pub fn days_since(&self, time: Timestamp) -> i64 {
        self.day().duration_since(self.day_of(time)).as_hours() / 24
    }
}
