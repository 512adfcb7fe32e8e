//! The library's error type.

use std::fmt;
use std::path::Path;

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why the library could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Options that are out of range or do not fit together.
    #[error("{0}")]
    Options(String),
    /// One training option that is out of range, or does not fit the others or the cohort.
    #[error("{name} {fault}")]
    Setting {
        /// The name of the member of [`TrainOptions`](crate::TrainOptions) or [`About`](crate::About).
        name: &'static str,
        /// The rest of the sentence that starts with that name.
        fault: String,
    },
    /// Something wrong in a table.
    #[error("{place}: {message}")]
    Data { place: Place, message: String },
    /// More than one thing wrong in a table.
    #[error("{0}")]
    Several(String),
    /// A cohort that cannot support what was asked of it.
    #[error("{0}")]
    Cohort(String),
    /// A file that is not a model this release can use.
    #[error("{0}")]
    Model(String),
    /// A file that could not be read or written.
    #[error("{path}: {cause}")]
    Io { path: String, cause: std::io::Error },
}

impl Error {
    pub(crate) fn setting(name: &'static str, fault: impl Into<String>) -> Self {
        Self::Setting { name, fault: fault.into() }
    }

    /// Names the file that a fault in a model was found in.
    #[doc(hidden)]
    pub fn in_file(self, path: &Path) -> Self {
        Self::Model(format!("{}: {self}", path.display()))
    }

    #[doc(hidden)]
    pub fn io(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { path: path.display().to_string(), cause }
    }
}

/// Where in a table a fault lies. Rows are numbered as an editor shows them, header included.
#[derive(Debug, Clone, Default)]
pub struct Place {
    /// The name of the file.
    pub file: String,
    /// The row, if the fault is in one.
    pub row: Option<u64>,
    /// The name of the column, if the fault is in one.
    pub column: Option<String>,
}

#[doc(hidden)]
impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: file.to_owned(), ..Self::default() }
    }

    pub fn row(self, row: u64) -> Self {
        Self { row: Some(row), ..self }
    }

    pub fn column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::Data { place: self, message: message.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(row) = self.row {
            write!(f, ", row {row}")?;
        }
        match &self.column {
            Some(column) => write!(f, ", column {column:?}"),
            None => Ok(()),
        }
    }
}
