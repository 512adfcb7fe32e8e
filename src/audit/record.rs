//! What is written to the log.

use std::sync::Arc;

use uuid::Uuid;

use super::archive::ModelFile;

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
    /// A patient who got no number: one who was refused, or whom the model is not for.
    Refusal,
    /// What a clinician did with a card.
    Feedback,
    /// A card's link to the calculator was followed.
    CardOpened,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prediction => "prediction",
            Self::Explanation => "explanation",
            Self::Refusal => "refusal",
            Self::Feedback => "feedback",
            Self::CardOpened => "card_opened",
        }
    }
}

/// One answer.
pub struct Record {
    pub id: Uuid,
    pub kind: Kind,
    pub subject: Option<String>,
    /// The values used, as a JSON patient.
    pub patient: String,
    /// The JSON that was sent, without the lists of its curve if those are in `curve`.
    pub result: String,
    pub curve: Option<Vec<u8>>,
}

/// The answers to one request, or a part of them.
pub struct Entry {
    pub model: Arc<ModelFile>,
    pub call: Arc<Call>,
    /// JSON about the chart that the answers are from.
    pub context: Option<String>,
    pub exploratory: bool,
    pub records: Vec<Record>,
}
