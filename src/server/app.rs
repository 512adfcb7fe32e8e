//! What all requests share.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::access::Access;
use super::error::ApiError;
use super::ledger::Ledger;
use super::metrics::Metrics;
use super::models::{ModelSource, Models, Served};
use super::{ServeOptions, StartError};
use crate::audit::{AuditLog, Call, Entry};

const RELOAD_INTERVAL: Duration = Duration::from_millis(500);
/// Request bodies in memory, all together.
const BODY_BUDGET_BYTES: usize = 256 << 20;
/// Batches being answered or waiting to be read, each of which can take a hundred megabytes.
const MAX_BATCHES: usize = 8;

pub struct App {
    pub options: ServeOptions,
    pub access: Access,
    pub models: Models,
    pub audit: Option<AuditLog>,
    pub metrics: Metrics,
    pub body_budget: Arc<Semaphore>,
    pub batches: Arc<Semaphore>,
    in_flight: Arc<Semaphore>,
    /// Turns at work that is done aside: one for each core beside the batches', which cannot then take them all.
    cores: Arc<Semaphore>,
}

impl App {
    pub async fn start(sources: Vec<ModelSource>, options: ServeOptions) -> Result<Self, StartError> {
        let access = Access::new(&options)?;
        let database = (!options.audit.eq_ignore_ascii_case("off")).then(|| options.audit.parse()).transpose();
        let database = database.map_err(|fault| crate::Error::Options(format!("{fault}, or off")))?;
        let models = Models::load(sources)?;
        let mut audit = None;
        if let Some(database) = database {
            let log = audit.insert(AuditLog::open(database).await?);
            for served in models.all() {
                log.archive(served.file.clone()).await?;
            }
        }
        Ok(Self {
            access,
            models,
            audit,
            metrics: Metrics::new(),
            body_budget: Arc::new(Semaphore::new(BODY_BUDGET_BYTES)),
            batches: Arc::new(Semaphore::new(MAX_BATCHES)),
            in_flight: Arc::new(Semaphore::new(options.max_in_flight as usize)),
            cores: Arc::new(Semaphore::new(rayon::current_num_threads() + MAX_BATCHES)),
            options,
        })
    }

    /// A place among the predictions in progress, or a refusal at once.
    pub fn admit(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.check_ready()?;
        self.in_flight.clone().try_acquire_owned().map_err(|_| ApiError::busy())
    }

    pub fn check_ready(&self) -> Result<(), ApiError> {
        if self.audit.as_ref().is_none_or(AuditLog::is_writable) { Ok(()) } else { Err(audit_unavailable()) }
    }

    pub fn ledger(&self, served: Arc<Served>, subject: Option<String>, exploratory: bool) -> Ledger {
        Ledger { served, subject, exploratory, records: self.audit.as_ref().map(|_| Vec::new()) }
    }

    /// Returns once the answers are durably logged. Only then may they be sent.
    pub async fn commit(&self, call: Arc<Call>, ledger: Ledger) -> Result<(), ApiError> {
        let Some((audit, records)) = self.audit.as_ref().zip(ledger.records) else { return Ok(()) };
        let mut records = records.into_iter();
        // A large batch goes in parts, so that other requests' records get in between.
        while records.len() > 0 {
            let entry = Entry {
                model: ledger.served.file.clone(),
                call: call.clone(),
                subject: ledger.subject.clone(),
                exploratory: ledger.exploratory,
                records: records.by_ref().take(AuditLog::GROUP).collect(),
            };
            audit.record(entry).await.map_err(|_| audit_unavailable())?;
        }
        Ok(())
    }

    /// Does work that takes milliseconds away from the threads that serve connections, and commits its ledger.
    pub async fn answer_aside<T: Send + 'static>(
        &self,
        call: Arc<Call>,
        work: impl FnOnce() -> Result<(T, Ledger), ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let place = self.admit()?;
        let core = self.cores.clone().acquire_owned().await;
        // The work holds its place even if the request is given up.
        let work = move || {
            let outcome = work();
            drop(core);
            outcome.map(|outcome| (outcome, place))
        };
        let ((answer, ledger), _place) = tokio::task::spawn_blocking(work).await??;
        self.commit(call, ledger).await.map(|()| answer)
    }

    pub async fn reload_changed_files(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let app = self.clone();
            let reload = move || {
                app.access.reload();
                app.models.reload(&app.metrics)
            };
            for served in tokio::task::spawn_blocking(reload).await.unwrap_or_default() {
                // Should this fail, the model is archived together with its first record.
                if let Some(audit) = &self.audit {
                    drop(audit.archive(served.file.clone()).await);
                }
            }
        }
    }
}

fn audit_unavailable() -> ApiError {
    let detail = "the audit log cannot be written, so no prediction is given";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "audit_unavailable", detail)
}
