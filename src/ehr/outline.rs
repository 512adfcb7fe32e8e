//! Reads FHIR JSON in one pass, down to the members of each resource, which stay unparsed text until a mapping asks for them.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::MAX_CHART_MEMBERS;

/// Parsed JSON takes many times the room of its text, so a part that is parsed may have only so many members.
const MAX_PARSED_MEMBERS: usize = 20_000;
/// An object takes about as much room as this many members, and counts as so many toward the limit.
const MEMBERS_PER_OBJECT: usize = 4;
/// A resource has about this many members that are kept.
const USUAL_MEMBERS: usize = 8;

/// A resource, an entry of a Bundle, or one of the Parameters.
#[derive(Default)]
pub struct Outline<'a> {
    members: Vec<(Cow<'a, str>, &'a RawValue)>,
    /// A resource's entries or parameters. In one of those, its resource if it has one.
    pub children: Vec<Outline<'a>>,
}

/// The bulky members of a resource that no rule reads.
fn is_unread(name: &str) -> bool {
    matches!(
        name,
        "text"
            | "category"
            | "encounter"
            | "performer"
            | "requester"
            | "recorder"
            | "referenceRange"
            | "interpretation"
            | "note"
    )
}

/// A text of the JSON, which is borrowed from it unless it has escapes.
#[derive(Deserialize, Default)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Outline<'a> {
    pub fn of(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// The JSON of a member. Of two with one name, the later counts, as it does in [`Outline::parse`].
    pub fn json(&self, name: &str) -> Option<&'a str> {
        self.members.iter().rfind(|(own, _)| own == name).map(|(_, json)| json.get()).filter(|&json| json != "null")
    }

    /// A member, or its default if it is absent. `None` if it is not what it should be, or is absurdly large.
    pub fn part<T: Deserialize<'a> + Default>(&self, name: &str) -> Option<T> {
        self.json(name).map_or_else(|| Some(T::default()), parse_bounded)
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        parse_bounded(self.json(name)?).map(|Text(text)| text)
    }

    pub fn kind(&self) -> Option<Cow<'a, str>> {
        self.text("resourceType")
    }

    /// All the members as values, but those that are `known` already. `None` as for [`Outline::part`].
    pub fn parse(&self, known: &[&str]) -> Option<Value> {
        let wanted = self.members.iter().filter(|(name, _)| !known.contains(&name.as_ref()));
        is_bounded(wanted.clone().map(|(_, json)| json.get())).then_some(())?;
        let parse =
            |(name, json): &(Cow<'_, str>, &RawValue)| Some((name.to_string(), serde_json::from_str(json.get()).ok()?));
        wanted.map(parse).collect::<Option<_>>().map(Value::Object)
    }
}

fn is_bounded<'j>(parts: impl Iterator<Item = &'j str> + Clone) -> bool {
    parts.clone().map(str::len).sum::<usize>() < MAX_PARSED_MEMBERS
        || parts.map(|json| 1 + json.matches([',', '{', '[']).count()).sum::<usize>() < MAX_PARSED_MEMBERS
}

fn parse_bounded<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    is_bounded([json].into_iter()).then(|| serde_json::from_str(json).ok()).flatten()
}

impl<'de> Deserialize<'de> for Outline<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Object { is_resource: true, counted: &Cell::new(0) })
    }
}

/// Reads one object. `counted` has the members of the whole document so far.
#[derive(Clone, Copy)]
struct Object<'c> {
    is_resource: bool,
    counted: &'c Cell<usize>,
}

impl Object<'_> {
    fn count<E: Error>(self, members: usize) -> Result<(), E> {
        self.counted.set(self.counted.get() + members);
        match self.counted.get() > MAX_CHART_MEMBERS {
            true => {
                Err(E::custom(format!("the chart's resources have more than the limit of {MAX_CHART_MEMBERS} members")))
            }
            false => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Object<'_> {
    type Value = Outline<'de>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Outline<'de>, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = Outline<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E: Error>(self) -> Result<Outline<'de>, E> {
        self.count(MEMBERS_PER_OBJECT).map(|()| Outline::default())
    }

    /// A gateway's error page can stand where a resource should. It gives a resource of no kind.
    fn visit_str<E: Error>(self, _: &str) -> Result<Outline<'de>, E> {
        self.visit_unit()
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Outline<'de>, M::Error> {
        let mut outline = Outline::default();
        outline.members.reserve_exact(if self.is_resource { USUAL_MEMBERS } else { 1 });
        self.count(MEMBERS_PER_OBJECT)?;
        let inner = Object { is_resource: !self.is_resource, ..self };
        while let Some(Text(name)) = map.next_key()? {
            match (name.as_ref(), self.is_resource) {
                ("entry" | "parameter", true) => outline.children.append(&mut map.next_value_seed(List(inner))?),
                ("resource", false) => {
                    let resource = map.next_value_seed(inner)?;
                    outline.children = vec![resource];
                }
                (name, _) if is_unread(name) => drop(map.next_value::<IgnoredAny>()?),
                _ => {
                    self.count(1)?;
                    outline.members.push((name, map.next_value()?));
                }
            }
        }
        Ok(outline)
    }
}

struct List<'c>(Object<'c>);

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = Vec<Outline<'de>>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = Vec<Outline<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<L: SeqAccess<'de>>(self, mut list: L) -> Result<Self::Value, L::Error> {
        std::iter::from_fn(|| list.next_element_seed(self.0).transpose()).collect()
    }
}
