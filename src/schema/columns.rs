//! What became of a cohort file's columns that are not predictors.

use std::fmt;

use crate::survival::Status;

/// How the outcome was written in the cohort file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OutcomeCoding {
    /// The columns of times or of end dates, of which the first with a value counts. Dates have the start's before them.
    pub time_columns: Vec<String>,
    pub time_source: TimeSource,
    /// Empty if the event is having a date in the first column of end dates.
    pub event_column: String,
    pub event_values: Vec<String>,
    pub censored_values: Vec<String>,
    pub competing_values: Vec<String>,
    pub entry_column: Option<String>,
    pub weight_column: Option<String>,
    pub cluster_column: Option<String>,
    pub rows: RowChoice,
}

/// What the columns of follow-up held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TimeSource {
    #[default]
    Numbers,
    /// Spans of time in a typed file, which are read in days.
    Durations,
    Dates,
}

/// Which rows of a file make the cohort.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RowChoice {
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// Each is `COL=VALUE`. A row has to meet one of them for each column that they name.
    pub conditions: Vec<String>,
    /// The column that names the patient, where a patient's rows repeat one another and count once.
    pub one_row_per: Option<String>,
    /// Whether to leave out the rows whose time or status is missing or negative.
    pub drop_bad_outcomes: bool,
    /// More words or numbers that mean a gap, in any column.
    pub na: Vec<String>,
}

impl OutcomeCoding {
    /// Each status of the file, after what it means.
    pub fn meanings(&self) -> impl Iterator<Item = (Status, &String)> {
        let lists = [
            (Status::Event, &self.event_values),
            (Status::Competing, &self.competing_values),
            (Status::Censored, &self.censored_values),
        ];
        lists.into_iter().flat_map(|(meaning, values)| values.iter().map(move |value| (meaning, value)))
    }

    /// Every column that is a part of the outcome or of the study's design.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let of_design = [&self.entry_column, &self.weight_column, &self.cluster_column].into_iter().flatten();
        self.time_columns.iter().chain([&self.event_column]).chain(of_design)
    }

    /// Whether the times are known to be in days.
    pub fn is_in_days(&self) -> bool {
        self.time_source != TimeSource::Numbers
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
