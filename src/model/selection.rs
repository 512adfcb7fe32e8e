//! What a selected model keeps of its selection, so that the selection can be run again to verify it.

use crate::schema::Field;

#[derive(Debug, Clone, PartialEq)]
pub struct SelectionInputs {
    /// Every field that could have been chosen.
    pub candidates: Vec<Field>,
    pub max_fields: u32,
    /// The sizes that the user stated. Those left unset follow from the data, and so differ between the nested models.
    pub mtry: Option<u32>,
    pub min_leaf_rows: Option<u32>,
    pub min_leaf_events: Option<u32>,
}
