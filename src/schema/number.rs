//! Reading a number as people write it, and refusing one that could be read two ways.

use super::{text, wording};
use crate::vector_math::ROUNDER;

/// What the cells around a number show about its separators. It only settles `1,234` and `1.234`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notation {
    /// A point is decimal, and nothing is known about commas.
    #[default]
    Plain,
    /// As in `1,234.5`.
    CommaGroups,
    /// As in `0,5`, with nothing known about points.
    DecimalComma,
    /// As in `1.234,5`.
    PointGroups,
}

/// Why a text was not read as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    NotANumber,
    /// The separator could be decimal or could mark thousands.
    Ambiguous,
}

impl Unreadable {
    pub fn explain(self, cell: &str) -> String {
        let cell = wording::quoted(cell);
        match self {
            Self::NotANumber => format!("{cell} is not a number"),
            Self::Ambiguous => format!(
                "{cell} could be a decimal or a number of thousands; write numbers without thousands separators, \
                 and with one kind of decimal mark"
            ),
        }
    }
}

/// Larger magnitudes are no measurement, and their sums and squares would overflow.
const LARGEST: f64 = 1e100;

pub fn parse(cell: &str, notation: Notation) -> Result<f64, Unreadable> {
    let points_are_decimal = matches!(notation, Notation::Plain | Notation::CommaGroups);
    let value = match cell.parse() {
        Ok(value) if points_are_decimal => value,
        _ => parse_written(cell, notation)?,
    };
    canonical(value).ok_or(Unreadable::NotANumber)
}

/// The value at the 15 significant digits that survive a spreadsheet, so that re-saving a file changes nothing.
/// `None` for a value that is not finite or is absurdly large.
#[inline]
pub fn canonical(value: f64) -> Option<f64> {
    // Whole numbers and short decimals, which most values are, need no rounding.
    let is_short = f64::from(value as i32) == value || (value.abs() < 1e8 && nearest_whole(value * 1e6) / 1e6 == value);
    if is_short { Some(value + 0.0) } else { round_long(value) }
}

/// The nearest integer to a value under 2^51.
fn nearest_whole(value: f64) -> f64 {
    value + ROUNDER - ROUNDER
}

fn round_long(value: f64) -> Option<f64> {
    // Powers of ten that are exact, so that dividing by one rounds as reading the digits would.
    const POWERS: [f64; 13] = [1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22];
    if let Some(power) = POWERS.into_iter().find(|power| value.abs() * power > 1e14) {
        let (scaled, digits) = (value * power, nearest_whole(value * power));
        // Exactly a half may be the product's own rounding.
        if scaled.abs() < 1e15 && (scaled - digits).abs() < 0.5 {
            return Some(digits / power);
        }
    }
    (value.abs() <= LARGEST).then(|| significant(value, 15))
}

/// The value rounded to so many significant digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// The multiples of a round step that lie from `low` to `high`, with at most `intervals` steps between the two.
pub fn round_ticks(low: f64, high: f64, intervals: u32) -> Vec<f64> {
    let least = (high - low) / f64::from(intervals);
    if !(least.is_finite() && least > 1e-300) {
        return vec![low];
    }
    let power = libm::exp10(libm::log10(least).floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power);
    let first = (low / step - 1e-9).ceil();
    let ticks = (0..=intervals).map(|count| significant((first + f64::from(count)) * step, 12) + 0.0);
    ticks.filter(|&tick| tick <= high).collect()
}

/// The notation that a cell proves by itself, if it is a number with a separator and can be read only one way.
pub fn evidence(cell: &str) -> Option<Notation> {
    let cell = text::trim(cell);
    if !cell.contains([',', '.']) || parse_written(cell, Notation::Plain).is_err() || could_be_grouped(cell, '.') {
        return None;
    }
    Some(match (cell.rfind(','), cell.rfind('.')) {
        (Some(comma), Some(point)) if comma < point => Notation::CommaGroups,
        (Some(_), Some(_)) => Notation::PointGroups,
        (Some(_), None) if cell.matches(',').count() > 1 => Notation::CommaGroups,
        (Some(_), None) => Notation::DecimalComma,
        (None, _) if cell.matches('.').count() > 1 => return None,
        (None, _) => Notation::Plain,
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text)
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let digits = |group: &str| group.bytes().all(|b| b.is_ascii_digit());
    let mut groups = unsigned(whole).split(separator);
    let first_fits = |first: &str| (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0');
    groups.next().is_some_and(first_fits) && groups.all(|group| group.len() == 3 && digits(group))
}

/// Whether the point in a number such as `14.502` could also be taken to mark thousands.
#[inline]
pub fn has_two_readings(text: &str) -> bool {
    text.len() > 4 && text.as_bytes()[text.len() - 4] == b'.' && could_be_grouped(text, '.')
}

fn could_be_grouped(text: &str, separator: char) -> bool {
    text.matches(separator).count() == 1 && is_grouped(text, separator)
}

fn parse_written(cell: &str, notation: Notation) -> Result<f64, Unreadable> {
    let cell = text::trim(cell);
    let decimal = match (cell.rfind([',', '.']).map(|at| char::from(cell.as_bytes()[at])), notation) {
        (Some(','), Notation::Plain) if could_be_grouped(cell, ',') => return Err(Unreadable::Ambiguous),
        (Some('.'), Notation::DecimalComma) if could_be_grouped(cell, '.') => return Err(Unreadable::Ambiguous),
        (Some(','), Notation::CommaGroups) if could_be_grouped(cell, ',') => None,
        (Some('.'), Notation::PointGroups) if could_be_grouped(cell, '.') => None,
        (last, _) => last.filter(|&separator| cell.matches(separator).count() == 1),
    };
    let (whole, fraction) = decimal.and_then(|separator| cell.split_once(separator)).unwrap_or((cell, ""));
    let group = whole.chars().find(|c| matches!(c, ',' | '.' | ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}'));
    if group.is_some_and(|separator| !is_grouped(whole, separator)) {
        return Err(Unreadable::NotANumber);
    }
    let mut plain: String = whole.chars().filter(|&c| Some(c) != group).collect();
    if decimal.is_some() {
        plain = format!("{plain}.{fraction}");
    }
    plain.replace('\u{2212}', "-").parse().map_err(|_| Unreadable::NotANumber)
}

#[cfg(test)]
mod tests {
    use super::Notation::*;
    use super::*;

    #[test]
    fn a_number_with_one_reading_is_read_in_any_notation() {
        let cases = [
            (" 1.5 ", 1.5),
            ("1,5", 1.5),
            ("0,123", 0.123),
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1 234,5", 1234.5),
            ("1,234,567", 1_234_567.0),
            ("\u{2212}2", -2.0),
            ("1,5E+03", 1500.0),
            ("007", 7.0),
        ];
        for notation in [Plain, CommaGroups, DecimalComma, PointGroups] {
            for (cell, value) in cases {
                assert_eq!(parse(cell, notation), Ok(value), "{cell} in {notation:?}");
            }
        }
    }

    #[test]
    fn a_number_with_two_readings_needs_evidence() {
        assert_eq!(parse("1,234", Plain), Err(Unreadable::Ambiguous));
        assert_eq!(parse("1,234", CommaGroups), Ok(1234.0));
        assert_eq!(parse("1,234", DecimalComma), Ok(1.234));
        assert_eq!(parse("1.234", Plain), Ok(1.234));
        assert_eq!(parse("1.234", DecimalComma), Err(Unreadable::Ambiguous));
        assert_eq!(parse("1.234", PointGroups), Ok(1234.0));
        assert_eq!([evidence("1,234"), evidence("1.234"), evidence("a,b")], [None; 3]);
    }

    #[test]
    fn other_text_is_not_a_number() {
        for cell in ["<0.1", "inf", "1e999", "1,2,3", "01.02.2020", "12 mg", "1 2", "-", "nan"] {
            assert_eq!(parse(cell, Plain), Err(Unreadable::NotANumber), "{cell}");
        }
    }

    #[test]
    fn the_quick_roundings_agree_with_printing_and_reading() {
        let mut rng = crate::seed::SeededRng::new(1, crate::seed::Purpose::Sampling);
        for _ in 0..100_000 {
            let size = 10f64.powi(rng.below(30) as i32 - 12);
            let long = (rng.unit() - 0.5 + rng.unit() * 1e-9) * size;
            for value in [long, significant(long, 1 + rng.below(16)), size.next_down(), size, size.next_up()] {
                assert_eq!(canonical(value), Some(significant(value, 15)), "{value:e}");
            }
        }
    }

    #[test]
    fn digits_that_a_spreadsheet_would_drop_do_not_count() {
        assert_eq!(parse("0.30000000000000004", Plain), Ok(0.3));
        assert_eq!(parse("-0", Plain).map(f64::to_bits), Ok(0));
    }
}
