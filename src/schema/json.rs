//! A patient as a JSON object, read and written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::number::Notation;
use super::{Encoder, Field, Input, Kind, PatientBuilder};

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in the order given. Unlike a map, it keeps a name that is given twice.
pub struct PatientJson<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for PatientJson<'a> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = PatientJson<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a patient: an object of field names and values")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut members = Vec::with_capacity(64);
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quantity<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    #[serde(borrow)]
    unit: Text<'a>,
}

impl PatientJson<'_> {
    /// Each member's name, and its value as a table's cell would hold it.
    pub fn cells(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().map(|(name, value)| {
            let text =
                value.get().starts_with('"').then(|| serde_json::from_str::<Text<'_>>(value.get()).ok()).flatten();
            (&*name.0, text.map_or(Cow::Borrowed(value.get()), |text| text.0))
        })
    }

    pub fn encode<'e>(&self, encoder: &'e Encoder) -> PatientBuilder<'e> {
        let mut builder = encoder.patient();
        for (name, value) in &self.0 {
            let Some(position) = builder.claim(&name.0) else { continue };
            let understood = if value.get().starts_with('{') {
                serde_json::from_str::<Quantity<'_>>(value.get()).ok().and_then(|quantity| {
                    with_input(quantity.value, |input| builder.set_in_unit(position, input, &quantity.unit.0))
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

/// Hands a JSON scalar to `take`. `None` if the value is no scalar.
fn with_input(value: &RawValue, take: impl FnOnce(Input<'_>)) -> Option<()> {
    let json = value.get();
    match json.as_bytes().first()? {
        b'n' => take(Input::Missing),
        b't' => take(Input::Flag(true)),
        b'f' => take(Input::Flag(false)),
        b'"' => take(Input::Text(&serde_json::from_str::<Text<'_>>(json).ok()?.0, Notation::Plain)),
        // Reading a whole number as one is quicker.
        _ => take(Input::Number(json.parse::<i32>().map(f64::from).or_else(|_| json.parse()).ok()?)),
    }
    Some(())
}

/// Writes encoded values as the patient object that encodes to them again.
#[derive(Debug)]
pub struct PatientWriter(Vec<Written>);

/// A field's key with its colon, and a category's levels, as JSON.
#[derive(Debug)]
struct Written {
    key: String,
    levels: Vec<String>,
}

impl PatientWriter {
    pub fn new(fields: &[Field]) -> Self {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let written = |field: &Field| Written {
            key: quoted(&field.name) + ":",
            levels: field
                .levels
                .iter()
                .filter(|_| field.kind != Kind::Numeric)
                .map(|level| quoted(&level.value))
                .collect(),
        };
        Self(fields.iter().map(written).collect())
    }

    /// Gaps are left out.
    pub fn write(&self, values: &[f64]) -> String {
        let mut json = String::with_capacity(24 * values.len());
        for (field, &value) in self.0.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
            json.push(if json.is_empty() { '{' } else { ',' });
            json += &field.key;
            match field.levels.get(value as usize) {
                Some(level) => json += level,
                None if f64::from(value as i32) == value => json += itoa::Buffer::new().format(value as i32),
                None => json += zmij::Buffer::new().format(value),
            }
        }
        json + if values.iter().all(|value| value.is_nan()) { "{}" } else { "}" }
    }
}
