//! One request's answers on their way to the audit log.

use std::sync::Arc;

use uuid::Uuid;

use super::models::Served;
use crate::audit::{Kind, Record};
use crate::predict::Patient;

pub struct Ledger {
    pub served: Arc<Served>,
    pub subject: Option<String>,
    pub exploratory: bool,
    /// `None` if there is no log.
    pub(super) records: Option<Vec<Record>>,
}

impl Ledger {
    pub fn add(&mut self, id: Uuid, kind: Kind, patient: &Patient, result: &str) {
        self.extend(self.record(id, kind, patient, result));
    }

    /// A record to be added later, if there is a log.
    pub fn record(&self, id: Uuid, kind: Kind, patient: &Patient, result: &str) -> Option<Record> {
        let values = || self.served.writer.write(patient.values());
        self.records.as_ref().map(|_| Record { id, kind, patient: values(), result: result.to_owned() })
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Record>) {
        if let Some(records) = &mut self.records {
            records.extend(more);
        }
    }
}
