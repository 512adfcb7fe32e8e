//! A patient's values, as the audit log stores them.

use crate::schema::{Field, Kind, was_measured};

/// This only sizes a buffer, which grows if a patient needs more.
const TYPICAL_MEMBER_BYTES: usize = 24;

/// Writes a patient's encoded values as JSON. Reading that JSON gives the same values again, which a replay relies on.
#[derive(Debug)]
pub struct PatientWriter(Vec<FieldJson>);

/// A field's name, with its colon, and its levels. They are quoted once here rather than for every patient.
#[derive(Debug)]
struct FieldJson {
    key: String,
    levels: Vec<String>,
}

impl PatientWriter {
    pub fn new(fields: &[Field]) -> Self {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let written = |field: &Field| FieldJson {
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

    /// A field that was not measured is left out.
    pub fn write(&self, values: &[f64]) -> String {
        let mut json = String::with_capacity(TYPICAL_MEMBER_BYTES * values.len());
        for (field, &value) in self.0.iter().zip(values).filter(|(_, value)| was_measured(**value) != Some(false)) {
            json.push(if json.is_empty() { '{' } else { ',' });
            json += &field.key;
            match field.levels.get(value as usize) {
                _ if value.is_nan() && was_measured(value).is_some() => json += r#"{"measured":true}"#,
                _ if value.is_nan() => json += r#"{"measured":null}"#,
                Some(level) => json += level,
                None if f64::from(value as i32) == value => json += itoa::Buffer::new().format(value as i32),
                None => json += zmij::Buffer::new().format(value),
            }
        }
        if json.is_empty() { "{}".into() } else { json + "}" }
    }
}
