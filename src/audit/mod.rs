//! The log of every prediction that a server has answered, with the models that made them.

mod database;
mod log;
mod query;
mod replay;
mod writer;

use std::sync::Arc;

pub use database::Database;
pub use log::AuditLog;
pub use query::{Filter, Reader, Stored};
pub use replay::Replayer;
use uuid::Uuid;

#[derive(Debug, Clone, thiserror::Error)]
#[error("audit log: {0}")]
pub struct AuditError(String);

impl From<sqlx::Error> for AuditError {
    fn from(cause: sqlx::Error) -> Self {
        Self(cause.to_string())
    }
}

/// A model file, as it is archived.
pub struct ModelFile {
    pub name: String,
    pub digest: String,
    pub bytes: Vec<u8>,
}

/// Who asked, and how.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub route: String,
    pub client: Option<String>,
    pub request_id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Prediction,
    Explanation,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Prediction => "prediction",
            Self::Explanation => "explanation",
        }
    }
}

/// One answer.
pub struct Record {
    pub id: Uuid,
    pub kind: Kind,
    /// The values used, as a JSON patient.
    pub patient: String,
    /// The JSON that was sent.
    pub result: String,
}

/// The answers to one request, or a part of them.
pub struct Entry {
    pub model: Arc<ModelFile>,
    pub call: Arc<Call>,
    pub subject: Option<String>,
    pub exploratory: bool,
    pub records: Vec<Record>,
}
