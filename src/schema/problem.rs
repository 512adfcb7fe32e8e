//! What is wrong with a patient, or worth a warning.

use serde::Serialize;

/// A reason to refuse a patient, or a warning beside an answer.
#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[error("{}{message}", field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default())]
pub struct Problem {
    /// A stable name for the kind of problem.
    pub code: &'static str,
    /// The field that it is about, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// A sentence for people.
    pub message: String,
}

impl Problem {
    #[doc(hidden)]
    pub fn new(code: &'static str, field: Option<&str>, message: impl Into<String>) -> Self {
        Self { code, field: field.map(str::to_owned), message: message.into() }
    }

    pub(crate) fn required(field: &str) -> Self {
        Self::new("required_field", Some(field), "the model cannot answer without this field")
    }

    /// Whether more data would mend it, rather than other data.
    pub fn asks_for_data(&self) -> bool {
        matches!(self.code, "too_incomplete" | "would_help" | "required_field")
    }

    /// The problems on one line. The fields that would help are in the message before them already.
    pub fn summary(problems: &[Self]) -> String {
        let distinct = problems.iter().filter(|problem| problem.code != "would_help");
        distinct.map(Self::to_string).collect::<Vec<_>>().join("; ")
    }
}
