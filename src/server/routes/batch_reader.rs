//! Reads a batch's JSON, and hands over its patients as they pass, so that they can be encoded meanwhile.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// More members than any request has.
const MAX_MEMBERS: usize = 16;

/// Calls the function with each of `patients`, and gives the other members.
pub struct BatchReader<F>(pub F);

/// The members of a batch, with no patients left in them.
pub struct Rest<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Rest<'a> {
    pub fn read<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        T::deserialize(MapDeserializer::new(self.0.into_iter()))
    }
}

impl<'de, F: FnMut(&'de RawValue)> DeserializeSeed<'de> for BatchReader<F> {
    type Value = Rest<'de>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Rest<'de>, D::Error> {
        source.deserialize_map(self)
    }
}

impl<'de, F: FnMut(&'de RawValue)> Visitor<'de> for BatchReader<F> {
    type Value = Rest<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Rest<'de>, M::Error> {
        let mut rest = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if rest.len() == MAX_MEMBERS {
                return Err(M::Error::custom("the body has unknown or repeated members"));
            }
            let value =
                if name == "patients" { map.next_value_seed(Patients(&mut self.0))? } else { map.next_value()? };
            rest.push((name, value));
        }
        Ok(Rest(rest))
    }
}

/// Gives an empty list in place of the one that it has handed over.
struct Patients<F>(F);

impl<'de, F: FnMut(&'de RawValue)> DeserializeSeed<'de> for Patients<F> {
    type Value = &'de RawValue;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        source.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(&'de RawValue)> Visitor<'de> for Patients<F> {
    type Value = &'de RawValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of patients")
    }

    fn visit_seq<L: SeqAccess<'de>>(mut self, mut list: L) -> Result<Self::Value, L::Error> {
        while let Some(patient) = list.next_element()? {
            self.0(patient);
        }
        serde_json::from_str("[]").map_err(L::Error::custom)
    }
}
