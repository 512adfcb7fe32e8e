//! What a key or a token may be used for.

use axum::http::{Extensions, StatusCode};

use crate::server::error::ApiError;

const METRICS: &str = "riskforest:metrics";
const MODEL: &str = "riskforest:model:";

/// The words that limit a caller. One without any may do everything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope(Vec<String>);

impl Scope {
    /// From a token's `scope`, or the end of a key's line. Words for other services are passed over.
    pub fn parse(words: &str) -> Self {
        Self(words.split_whitespace().filter(|word| word.starts_with("riskforest:")).map(str::to_owned).collect())
    }

    pub fn new(metrics: bool, models: &[String]) -> Self {
        Self(
            metrics
                .then(|| METRICS.into())
                .into_iter()
                .chain(models.iter().map(|name| format!("{MODEL}{name}")))
                .collect(),
        )
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// That of a request's caller.
    pub fn of(request: &Extensions) -> &Self {
        static UNLIMITED: Scope = Scope(Vec::new());
        request.get().unwrap_or(&UNLIMITED)
    }

    pub fn has_metrics(&self) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| word == METRICS)
    }

    pub fn has_any_model(&self) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| word.starts_with(MODEL))
    }

    pub fn has_model(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| word.strip_prefix(MODEL) == Some(name))
    }

    pub(in crate::server) fn require_model(&self, name: &str) -> Result<(), ApiError> {
        require(self.has_model(name))
    }
}

pub(in crate::server) fn require(is_allowed: bool) -> Result<(), ApiError> {
    if is_allowed {
        Ok(())
    } else {
        Err(ApiError::new(StatusCode::FORBIDDEN, "out_of_scope", "this key or token is not for that"))
    }
}
