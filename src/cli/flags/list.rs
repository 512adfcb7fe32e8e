//! Lists in the config file, which may be written as loosely as on the command line.

use serde::{Deserialize, Deserializer};

/// Reads a list of names or values. Numbers need no quotes, and a single value or `"a,b"` also counts as a list.
pub fn lenient<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(match toml::Value::deserialize(source)? {
        toml::Value::Array(items) => items.iter().map(as_text).collect(),
        single => as_text(&single).split(',').map(str::to_owned).collect(),
    }))
}

/// A TOML value as it would be written in a cell of a table.
fn as_text(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
