//! The audit records of one request, which are collected while it is answered and committed before the answer is sent.

use std::sync::Arc;

use uuid::Uuid;

use super::models::ServedModel;
use crate::audit::{Kind, Record};
use crate::predict::Patient;

pub struct PendingAudit {
    pub served: Arc<ServedModel>,
    pub subject: Option<String>,
    pub exploratory: bool,
    /// `None` if the audit log is off.
    pub records: Option<Vec<Record>>,
}

impl PendingAudit {
    pub fn add(&mut self, id: Uuid, kind: Kind, patient: &Patient, result: &str) {
        self.extend(self.record(id, kind, patient, result));
    }

    /// Makes a record without adding it, so that the threads of a batch can each make their own. `None` if the audit
    /// log is off.
    pub fn record(&self, id: Uuid, kind: Kind, patient: &Patient, result: &str) -> Option<Record> {
        let values = || self.served.patient_writer.write(patient.values());
        self.records.as_ref().map(|_| Record { id, kind, patient: values(), result: result.to_owned() })
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Record>) {
        if let Some(records) = &mut self.records {
            records.extend(more);
        }
    }
}
