//! The audit records of one request, which are collected while it is answered and committed before the answer is sent.

use std::sync::Arc;

use serde_json::json;
use uuid::Uuid;

use super::models::ServedModel;
use crate::audit::{Kind, Record};
use crate::predict::Patient;
use crate::schema::Problem;

/// A refusal's record lists at most this many problems.
const MAX_RECORDED_PROBLEMS: usize = 20;

pub struct PendingAudit {
    pub served: Arc<ServedModel>,
    pub subject: Option<String>,
    pub exploratory: bool,
    /// JSON about the chart that is being answered.
    pub context: Option<String>,
    /// `None` if the audit log is off.
    pub records: Option<Vec<Record>>,
}

impl PendingAudit {
    /// Makes a record without adding it, so that the threads of a batch can each make their own. `None` if the audit
    /// log is off, in which case `result` is not called.
    pub fn record(
        &self,
        id: Uuid,
        kind: Kind,
        patient: Option<&Patient>,
        result: impl FnOnce() -> (String, Option<Vec<u8>>),
    ) -> Option<Record> {
        let (result, curve) = self.records.as_ref().map(|_| result())?;
        let patient = patient.map_or_else(|| "{}".into(), |own| self.served.patient_writer.write(own.values()));
        Some(Record { id, kind, subject: self.subject.clone(), patient, result, curve })
    }

    /// The record of a patient who got no number. It names the reasons and the model's fields, and holds no value. A
    /// what-if gets none.
    pub fn refusal(&self, id: Uuid, reason: &str, problems: &[Problem]) -> Option<Record> {
        let is_field = |name: &&String| self.served.predictor.encoder().position(name).is_some();
        let errors = problems
            .iter()
            .take(MAX_RECORDED_PROBLEMS)
            .map(|own| json!({"code": own.code, "field": own.field.as_ref().filter(is_field)}));
        let result = || (json!({"id": id, "reason": reason, "errors": errors.collect::<Vec<_>>()}).to_string(), None);
        self.record(id, Kind::Refusal, None, result).filter(|_| !self.exploratory)
    }

    /// Adds such a record, and returns its id.
    pub fn refuse(&mut self, reason: &str, problems: &[Problem]) -> Uuid {
        let id = Uuid::now_v7();
        self.extend(self.refusal(id, reason, problems));
        id
    }

    /// A part of the same request, to be committed on its own.
    pub fn with_records(&self, records: Vec<Record>) -> Self {
        let (served, subject, context) = (self.served.clone(), self.subject.clone(), self.context.clone());
        Self { served, subject, exploratory: self.exploratory, context, records: Some(records) }
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Record>) {
        if let Some(records) = &mut self.records {
            records.extend(more);
        }
    }
}
