//! What is written to the log.

use std::sync::Arc;

use uuid::Uuid;

/// A model file, as it is archived.
pub struct ModelFile {
    pub name: String,
    pub digest: String,
    pub bytes: Vec<u8>,
}

/// Who made a request, and by which route.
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
    pub(super) fn name(self) -> &'static str {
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
