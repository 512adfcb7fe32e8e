//! Values as they are written in a config or a mapping.

use serde::{Deserialize, Deserializer};

/// A list of names or values, in which numbers need no quotes. A lone value or `"a,b"` does as well.
pub fn listed<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(match toml::Value::deserialize(source)? {
        toml::Value::Array(items) => items.iter().map(spelled).collect(),
        one => spelled(&one).split(',').map(str::to_owned).collect(),
    }))
}

/// A value as a cell would hold it.
pub fn spelled(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
