//! One request's answers on their way to the audit log.

use std::sync::Arc;

use super::error::ApiError;
use super::models::Served;
use crate::audit::{Kind, Record};
use crate::predict::Patient;
use crate::schema::json::ValuesJson;

pub struct Ledger {
    pub served: Arc<Served>,
    pub subject: Option<String>,
    pub exploratory: bool,
    /// `None` if there is no log.
    pub(super) records: Option<Vec<Record>>,
}

impl Ledger {
    pub fn add(&mut self, id: uuid::Uuid, kind: Kind, patient: &Patient, result: &str) -> Result<(), ApiError> {
        let record = self.record(id, kind, patient, result)?;
        self.extend(record);
        Ok(())
    }

    /// A record to be added later, if there is a log.
    pub fn record(
        &self,
        id: uuid::Uuid,
        kind: Kind,
        patient: &Patient,
        result: &str,
    ) -> Result<Option<Record>, ApiError> {
        let Some(_) = self.records else { return Ok(None) };
        let values = ValuesJson { fields: &self.served.predictor.card().fields, values: patient.values() };
        Ok(Some(Record { id, kind, patient: serde_json::to_string(&values)?, result: result.to_owned() }))
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Record>) {
        if let Some(records) = &mut self.records {
            records.extend(more);
        }
    }
}
