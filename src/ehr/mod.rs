//! FHIR R4 and CDS Hooks: from a patient's chart to a model's values, and from a prediction to what an EHR shows.

mod capability;
mod card;
mod chart;
mod clinical;
mod dates;
mod hook;
mod mapping;
mod observations;
mod outcome;
mod parameters;
mod prefetch;
mod reading;
mod risk_assessment;
mod source;
mod starter;

pub use capability::{capability_statement, operation_definition};
pub use card::{needs_card, risk_card};
pub use chart::Chart;
pub use dates::Assessment;
pub use hook::{HookCall, feedback_outcomes, service};
pub use mapping::Mapping;
pub use outcome::operation_outcome;
pub use parameters::Request;
pub use reading::{Eligibility, Finding, Reading};
pub use risk_assessment::risk_assessment;
pub use starter::starter;

/// Why a chart or a call is refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The request does not have the shape that the specification gives.
    #[error("{0}")]
    Malformed(String),
    /// The chart is understood, and must not be scored.
    #[error("{0}")]
    Rule(String),
    /// Data that is needed was not sent, or only in part.
    #[error("{0}")]
    Incomplete(String),
}
