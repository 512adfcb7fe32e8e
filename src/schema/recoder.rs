//! Finds the values that a field reads as something else.

use foldhash::HashMap;

use super::levels::LevelKey;
use super::{Input, Recoding};

/// A field's [`Recoding`]s, by any spelling of what is written.
#[derive(Debug, Default)]
pub struct Recoder(HashMap<LevelKey, String>);

impl Recoder {
    /// Of two recodings of one value, the later counts.
    pub fn new(recodings: &[Recoding]) -> Self {
        Self(recodings.iter().map(|own| (LevelKey::plain(&own.written), own.meant.clone())).collect())
    }

    /// Reads each of these words as a gap.
    pub fn of_gaps<'a>(words: impl IntoIterator<Item = &'a String>) -> Self {
        Self::new(&words.into_iter().map(|word| Recoding::gap(word)).collect::<Vec<_>>())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn recode<'a>(&'a self, input: Input<'a>) -> Input<'a> {
        let meant = match input {
            _ if self.is_empty() => None,
            Input::Text(cell, _) => self.0.get(&LevelKey::new(cell, input.number().ok())),
            Input::Number(_) => self.0.get(&LevelKey::new("", input.number().ok())),
            _ => None,
        };
        meant.map_or(input, |meant| Input::from(meant.as_str()))
    }
}

impl Recoding {
    pub fn gap(written: &str) -> Self {
        Self { written: written.to_owned(), meant: String::new() }
    }
}
