//! Which spellings are one level, and the order that levels are put in.

use std::collections::BTreeMap;

use super::number::{self, Notation};
use super::{Level, text};

/// Numbers that are spelled as codes are levels if each has this many rows on average.
const MIN_ROWS_PER_CODE: usize = 5;

/// A level in the form in which its spellings are equal, and by which levels are sorted.
#[derive(Debug, Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum LevelKey {
    Truth(bool),
    /// The bits of the number, flipped so that they sort as the number does.
    Number(i64),
    Word(String),
}

impl LevelKey {
    /// The key of a text, given the `number` that it reads as, if any.
    pub fn new(spelling: &str, number: Option<f64>) -> Self {
        match number.map(|number| number.to_bits() as i64) {
            Some(bits) => Self::Number(if bits < 0 { bits ^ i64::MAX } else { bits }),
            None => Self::Word(text::key(spelling).into_owned()),
        }
    }

    /// The key of a label such as a record number. One with too many digits to be held exactly stays text.
    pub fn of_label(spelling: &str, notation: Notation) -> Self {
        Self::new(spelling, number::parse(spelling, notation).ok().filter(|number| number.abs() < 1e14))
    }

    /// The key of a text in which a number would have a decimal point.
    pub fn plain(spelling: &str) -> Self {
        Self::new(spelling, number::parse(spelling, Notation::Plain).ok())
    }
}

/// One distinct text of a category.
pub struct Spelling<'a> {
    pub text: &'a str,
    /// The number that it reads as, if any.
    pub number: Option<f64>,
    pub rows: u32,
}

/// The levels, in an order that does not depend on the rows', each in its commonest spelling.
pub fn levels_of(spellings: &[Spelling<'_>]) -> Vec<Level> {
    let are_codes = are_padded_codes(spellings) || has_twin_codes(spellings);
    let yes_or_no = text::are_yes_or_no(spellings.iter().map(|spelling| spelling.text));
    let mut rows_by_level: BTreeMap<LevelKey, BTreeMap<String, u32>> = BTreeMap::new();
    for spelling in spellings {
        let number = spelling.number.filter(|_| !are_codes);
        let key = match text::truth(spelling.text) {
            Some(truth) if yes_or_no => LevelKey::Truth(truth),
            _ => LevelKey::new(spelling.text, number),
        };
        let tidied = number.map_or_else(|| text::tidy(spelling.text), |number| number.to_string());
        *rows_by_level.entry(key).or_default().entry(tidied).or_default() += spelling.rows;
    }
    let level = |rows_by_text: BTreeMap<String, u32>| Level {
        rows: rows_by_text.values().sum(),
        value: rows_by_text.into_iter().max_by_key(|(_, rows)| *rows).map(|(text, _)| text).unwrap_or_default(),
        label: None,
    };
    rows_by_level.into_values().map(level).collect()
}

/// No measurement is written as 008.45 unless all are padded to one width, so such a column holds codes.
pub fn are_padded_codes(seen: &[Spelling<'_>]) -> bool {
    let is_padded = |cell: &Spelling<'_>| {
        cell.number.is_some()
            && cell.text.contains('.')
            && matches!(text::trim(cell.text).as_bytes(), [b'0', b'0'..=b'9', ..])
    };
    let width = |cell: &Spelling<'_>| text::trim(cell.text).len();
    seen.iter().any(is_padded)
        && seen.iter().any(|cell| width(cell) != width(&seen[0]))
        && seen.len() * MIN_ROWS_PER_CODE <= seen.iter().map(|cell| cell.rows as usize).sum()
}

/// Whether two codes differ only by a last zero, as 250.0 and 250.00 do.
fn has_twin_codes(seen: &[Spelling<'_>]) -> bool {
    let decimals = seen.iter().filter(|cell| cell.number.is_some() && cell.text.contains('.'));
    let texts: foldhash::HashSet<&str> = decimals.map(|cell| text::trim(cell.text)).collect();
    texts.iter().any(|own| own.strip_suffix('0').is_some_and(|shorter| texts.contains(shorter)))
}
