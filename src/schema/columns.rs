//! What became of a cohort file's columns that are not predictors.

use std::fmt;

/// How the outcome was written in the cohort file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OutcomeCoding {
    /// The column of times, or those of the start and end dates.
    pub time_columns: Vec<String>,
    pub event_column: String,
    pub event_values: Vec<String>,
    pub censored_values: Vec<String>,
}

impl OutcomeCoding {
    /// Whether the times are the days between two dates.
    pub fn is_dated(&self) -> bool {
        self.time_columns.len() == 2
    }
}

/// A column that the model does not use.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeftOut {
    pub name: String,
    pub reason: Reason,
}

/// Why a column is not a predictor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Identifier,
    /// Ignored by the user, or dropped by selection.
    NotChosen,
    Unnamed,
    Empty,
    Constant,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name.is_empty() { "an unnamed column" } else { &self.name };
        let reason = match self.reason {
            Reason::Identifier => "identifier",
            Reason::NotChosen => "not chosen",
            Reason::Unnamed => "no header",
            Reason::Empty => "empty",
            Reason::Constant => "constant",
        };
        write!(f, "{name} ({reason})")
    }
}
