//! Reads the values of a TOML config or mapping as text, so that people need not put numbers in quotes.

use serde::{Deserialize, Deserializer};

/// Reads a list of names or values. It accepts a TOML array, a single value, or a string with commas such as `"a,b"`.
pub fn listed<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(match toml::Value::deserialize(source)? {
        toml::Value::Array(items) => items.iter().map(spelled).collect(),
        one => spelled(&one).split(',').map(str::to_owned).collect(),
    }))
}

/// A TOML value as the text that a table's cell would hold: `1` and `"1"` both give `1`.
pub fn spelled(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
