//! The named sections that make up the body of a format 2 file.
//!
//! A section is a 1-byte length and its name, a byte that says whether it is required, and a 4-byte length and its
//! content. A later release can therefore add a part without a new format version: a reader passes over an optional
//! section that it does not know, and refuses a file with a required one.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Unreadable;
use super::codec::{decode, encode, take_length_prefixed};
use crate::limits::MAX_TREES;

/// Room for the most trees that a model can have, and for everything else.
const MAX_SECTIONS: usize = 2 * MAX_TREES as usize + 1_000;

/// Whether a reader that does not know a section can still give the right predictions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Optional = 0,
    Required = 1,
}

/// One section, as it stands in the file.
pub fn section(name: &str, need: Need, record: &impl Serialize) -> Vec<u8> {
    let content = encode(record);
    [&[name.len() as u8], name.as_bytes(), &[need as u8], &(content.len() as u32).to_le_bytes(), &content].concat()
}

/// The sections of a body that have not been taken yet.
pub struct Sections<'a> {
    by_name: BTreeMap<&'a str, Named<'a>>,
}

/// The sections of one name.
#[derive(Default)]
struct Named<'a> {
    required: bool,
    contents: Vec<&'a [u8]>,
}

impl<'a> Sections<'a> {
    pub fn split(mut body: &'a [u8]) -> Option<Self> {
        let mut by_name: BTreeMap<&str, Named<'_>> = BTreeMap::new();
        for _ in 0..MAX_SECTIONS {
            let Some(&name_length) = body.split_off_first() else { return Some(Self { by_name }) };
            let named = by_name.entry(str::from_utf8(body.split_off(..usize::from(name_length))?).ok()?).or_default();
            named.required |= *body.split_off_first()? != Need::Optional as u8;
            named.contents.push(take_length_prefixed(&mut body)?);
        }
        None
    }

    /// The content of every section of this name, in order.
    pub fn take_all(&mut self, name: &str) -> Vec<&'a [u8]> {
        self.by_name.remove(name).unwrap_or_default().contents
    }

    /// The record of a section that is there at most once.
    pub fn take_optional<R: DeserializeOwned>(&mut self, name: &str) -> Result<Option<R>, Unreadable> {
        match self.take_all(name)[..] {
            [] => Ok(None),
            [content] => decode(content).map(Some).ok_or(Unreadable::Corrupt),
            _ => Err(Unreadable::Corrupt),
        }
    }

    /// The record of a section that is there exactly once.
    pub fn take<R: DeserializeOwned>(&mut self, name: &str) -> Result<R, Unreadable> {
        self.take_optional(name)?.ok_or(Unreadable::Corrupt)
    }

    /// Refuses the file if one of its required sections is not among the `known` ones.
    pub fn refuse_unknown(&self, known: &[&str]) -> Result<(), Unreadable> {
        let unknown = self.by_name.iter().find(|(name, named)| named.required && !known.contains(name));
        unknown.map_or(Ok(()), |(name, _)| Err(Unreadable::UnknownSection((*name).to_owned())))
    }
}
