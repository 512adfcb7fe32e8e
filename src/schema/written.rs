//! Reads the values of a TOML config or mapping as text, so that people need not put numbers in quotes.

/// A TOML value as the text that a table's cell would hold: `1` and `"1"` both give `1`.
pub fn spelled(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
