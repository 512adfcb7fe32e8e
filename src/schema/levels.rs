//! Which spellings are one level, and the order that levels are put in.

use std::collections::BTreeMap;

use super::number::{self, Notation};
use super::{Level, text};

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
    let yes_or_no = text::are_yes_or_no(spellings.iter().map(|spelling| spelling.text));
    let mut rows_by_level: BTreeMap<LevelKey, BTreeMap<String, u32>> = BTreeMap::new();
    for spelling in spellings {
        let key = match text::truth(spelling.text) {
            Some(truth) if yes_or_no => LevelKey::Truth(truth),
            _ => LevelKey::new(spelling.text, spelling.number),
        };
        let tidied = spelling.number.map_or_else(|| text::tidy(spelling.text), |number| number.to_string());
        *rows_by_level.entry(key).or_default().entry(tidied).or_default() += spelling.rows;
    }
    let level = |rows_by_text: BTreeMap<String, u32>| Level {
        rows: rows_by_text.values().sum(),
        value: rows_by_text.into_iter().max_by_key(|(_, rows)| *rows).map(|(text, _)| text).unwrap_or_default(),
        label: None,
    };
    rows_by_level.into_values().map(level).collect()
}
