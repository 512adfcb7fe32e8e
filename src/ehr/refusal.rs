//! The error of everything that reads a chart.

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
