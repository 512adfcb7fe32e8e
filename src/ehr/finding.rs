//! What a chart yields for one field.

use serde::Serialize;

/// The words with which a remark says that a result is too old to use.
pub const STALE: &str = "is stale";

/// One field's value, or the lack of one.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Finding {
    /// In the field's unit.
    pub value: Option<String>,
    pub date: Option<String>,
    /// The resource that the value came from.
    pub basis: Option<String>,
    /// Why there is no value, or what else to know about it.
    pub remarks: Vec<String>,
    /// False if the chart has no record on the matter. That shows absence only if the whole chart was sent.
    #[serde(skip)]
    pub recorded: bool,
}

impl Finding {
    /// The chart has a record on the matter, but it gives no value.
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { remarks: vec![reason.into()], recorded: true, ..Self::default() }
    }

    /// The chart has no record on the matter.
    pub(super) fn not_recorded(reason: &str) -> Self {
        Self { recorded: false, ..Self::unknown(reason) }
    }

    /// Whether older results could not change it, because it has a value or the results seen are already too old.
    pub(super) fn is_settled_by_newest(&self) -> bool {
        self.value.is_some() || self.remarks.iter().any(|remark| remark.contains(STALE))
    }

    pub(super) fn known(value: String, basis: Option<String>) -> Self {
        Self { value: Some(value), basis, recorded: true, ..Self::default() }
    }
}
