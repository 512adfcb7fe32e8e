//! Splits a batch's JSON into its patients and its other members. The patients stay unparsed, so that they can be
//! parsed in parallel and a bad one does not spoil the rest.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits::MAX_BATCH_PATIENTS;

/// More members than any request has.
const MAX_MEMBERS: usize = 16;

pub struct BatchJson<'a> {
    pub patients: Patients<'a>,
    pub rest: Rest<'a>,
}

#[derive(Default)]
pub struct Patients<'a> {
    /// Patients beyond the limit are only counted, so that a body of millions of tiny items cannot fill the memory.
    pub within_limit: Vec<&'a RawValue>,
    pub count: usize,
}

/// The members of a batch, with no patients left in them.
pub struct Rest<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Rest<'a> {
    pub fn read<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        T::deserialize(MapDeserializer::new(self.0.into_iter()))
    }
}

impl<'de> Deserialize<'de> for BatchJson<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(BatchVisitor)
    }
}

struct BatchVisitor;

impl<'de> Visitor<'de> for BatchVisitor {
    type Value = BatchJson<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let (mut patients, mut rest) = (Patients::default(), Vec::new());
        while let Some(name) = map.next_key::<String>()? {
            if rest.len() == MAX_MEMBERS {
                return Err(M::Error::custom("the body has unknown or repeated members"));
            }
            let value = if name == "patients" {
                patients = map.next_value()?;
                // An empty list takes their place, so that reading the rest notices a missing or repeated member.
                serde_json::from_str("[]").map_err(M::Error::custom)?
            } else {
                map.next_value()?
            };
            rest.push((name, value));
        }
        Ok(BatchJson { patients, rest: Rest(rest) })
    }
}

impl<'de> Deserialize<'de> for Patients<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Patients<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of patients")
    }

    fn visit_seq<L: SeqAccess<'de>>(mut self, mut list: L) -> Result<Self, L::Error> {
        while let Some(patient) = list.next_element()? {
            if self.count < MAX_BATCH_PATIENTS {
                self.within_limit.push(patient);
            }
            self.count += 1;
        }
        Ok(self)
    }
}
