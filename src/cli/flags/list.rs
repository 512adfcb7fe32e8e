//! Lists in the config file, which may be written as loosely as on the command line.

use riskforest::schema::written::spelled;
use serde::{Deserialize, Deserializer};

/// Reads a list of names or values. Numbers need no quotes, and a single value or `"a,b"` also counts as a list.
pub fn lenient<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(match toml::Value::deserialize(source)? {
        toml::Value::Array(items) => items.iter().map(spelled).collect(),
        single => spelled(&single).split(',').map(str::to_owned).collect(),
    }))
}

/// The same, for columns that a flag takes as one text with commas.
pub fn joined<'de, D: Deserializer<'de>>(source: D) -> Result<Option<String>, D::Error> {
    Ok(lenient(source)?.map(|names| names.join(",")))
}

/// The same, where a single value is one item even if it holds commas.
pub fn unsplit<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(match toml::Value::deserialize(source)? {
        toml::Value::Array(items) => items.iter().map(spelled).collect(),
        single => vec![spelled(&single)],
    }))
}
