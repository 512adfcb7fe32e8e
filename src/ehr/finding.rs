//! What a chart yields for one field.

use serde::Serialize;

use crate::schema::Input;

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
    /// Whether older records could not change it, were there any.
    #[serde(skip)]
    pub is_settled_by_newest: bool,
    /// Whether a newer result may have been withheld.
    #[serde(skip)]
    pub may_be_outdated: bool,
    /// What the lack of a value says about the field.
    #[serde(skip)]
    pub gap: Input<'static>,
}

impl Finding {
    /// The chart has a record on the matter, but it gives no value.
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { remarks: vec![reason.into()], recorded: true, ..Self::default() }
    }

    /// The field was measured, but the result cannot be used.
    pub(super) fn unreadable(reason: String) -> Self {
        Self { gap: Input::Unreadable, ..Self::unknown(reason) }
    }

    /// What the model is given.
    pub(super) fn input(&self) -> Input<'_> {
        self.value.as_deref().map_or(self.gap, Input::from)
    }

    /// The same as a table's cell.
    pub fn cell(&self) -> &str {
        self.value.as_deref().unwrap_or(self.gap.gap_cell())
    }

    /// The chart has no record on the matter.
    pub(super) fn not_recorded(reason: &str) -> Self {
        Self { recorded: false, ..Self::unknown(reason) }
    }

    /// The chart cannot say.
    pub(super) fn unavailable(reason: impl Into<String>) -> Self {
        Self { gap: Input::Unavailable, ..Self::unknown(reason) }
    }

    pub(super) fn known(value: String, basis: Option<String>) -> Self {
        Self { value: Some(value), basis, recorded: true, ..Self::default() }
    }
}
