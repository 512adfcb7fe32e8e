//! A patient as a JSON object, read and written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::number::Notation;
use super::{Detail, Encoder, Input, PatientBuilder};

/// This only sizes a buffer, which grows if a patient needs more.
const TYPICAL_MEMBERS: usize = 64;

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// A patient's names and unparsed values, in the order given. Unlike a map, it keeps a name that is given twice, so
/// that the repetition can be refused.
pub struct PatientJson<'a>(Vec<(JsonString<'a>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for PatientJson<'a> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = PatientJson<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a patient: an object of field names and values")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut members = Vec::with_capacity(TYPICAL_MEMBERS);
                while let Some(member) = map.next_entry()? {
                    if members.len() == crate::limits::MAX_COLUMNS {
                        return Err(serde::de::Error::custom("a patient has more members than any model has fields"));
                    }
                    members.push(member);
                }
                Ok(PatientJson(members))
            }
        }
        source.deserialize_map(Members)
    }
}

/// A value with its unit, such as `{"value": 3.1, "unit": "g/dL"}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quantity<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    #[serde(borrow)]
    unit: JsonString<'a>,
}

/// A gap, with whether the field was measured all the same: `{"measured": true}`. Null says that nobody knows.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Gap {
    #[serde(deserialize_with = "Option::deserialize")]
    measured: Option<bool>,
}

impl PatientJson<'_> {
    /// Each member's name, and its value as a table's cell would hold it.
    pub fn cells(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().map(|(name, value)| {
            let text = value
                .get()
                .starts_with('"')
                .then(|| serde_json::from_str::<JsonString<'_>>(value.get()).ok())
                .flatten();
            (&*name.0, text.map_or(Cow::Borrowed(value.get()), |text| text.0))
        })
    }

    /// Encodes each member for a model. The builder collects whatever is wrong with them.
    pub fn encode<'e>(&self, encoder: &'e Encoder) -> PatientBuilder<'e> {
        self.encode_with(encoder, Detail::EveryProblem)
    }

    pub fn encode_with<'e>(&self, encoder: &'e Encoder, detail: Detail) -> PatientBuilder<'e> {
        let mut builder = encoder.patient();
        builder.detail = detail;
        for (name, value) in &self.0 {
            if builder.has_said_enough() {
                break;
            }
            let Some(position) = builder.claim(&name.0) else { continue };
            let understood = if value.get().starts_with('{') {
                serde_json::from_str::<Quantity<'_>>(value.get())
                    .ok()
                    .and_then(|quantity| {
                        with_input(quantity.value, |input| builder.set_in_unit(position, input, &quantity.unit.0))
                    })
                    .or_else(|| {
                        let Gap { measured } = serde_json::from_str(value.get()).ok()?;
                        builder.set(position, Input::gap(measured));
                        Some(())
                    })
            } else {
                with_input(value, |input| builder.set(position, input))
            };
            if understood.is_none() {
                let message = r#"a value is a number, a string, true, false, null or {"value": ..., "unit": "..."}"#;
                builder.refuse(position, "wrong_type", message.into());
            }
        }
        builder
    }
}

/// Calls `take` with a JSON number, string, boolean or null. It returns `None` for an array or an object.
fn with_input(value: &RawValue, take: impl FnOnce(Input<'_>)) -> Option<()> {
    let json = value.get();
    match json.as_bytes().first()? {
        b'n' => take(Input::Missing),
        b't' => take(Input::Flag(true)),
        b'f' => take(Input::Flag(false)),
        b'"' => take(Input::Text(&serde_json::from_str::<JsonString<'_>>(json).ok()?.0, Notation::Plain)),
        // Many values are whole numbers, and parsing an integer is faster than parsing a float.
        _ => take(Input::Number(json.parse::<i32>().map(f64::from).or_else(|_| json.parse()).ok()?)),
    }
    Some(())
}
