//! The state that all requests share: the models, the audit log, and the limits on work in progress.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::access::Access;
use super::error::ApiError;
use super::metrics::Metrics;
use super::models::{ModelSource, Models};
use super::options::ServeOptions;
use super::pending_audit::PendingAudit;
use crate::audit::{AuditLog, Call, Entry, GROUP_RECORDS};

/// How often the model, mapping and credential files are checked, so that a change is picked up within a second.
const RELOAD_INTERVAL: Duration = Duration::from_millis(500);
/// The most memory that all request bodies together may take.
const BODY_BUDGET_BYTES: usize = 256 << 20;
/// The most batches that are being scored or sent at once. Each can take a hundred megabytes.
const MAX_BATCHES: usize = 8;

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Library(#[from] crate::Error),
    #[error(transparent)]
    Audit(#[from] crate::audit::AuditError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
}

pub(super) struct App {
    pub options: ServeOptions,
    pub access: Access,
    pub models: Models,
    pub audit: Option<AuditLog>,
    pub metrics: Metrics,
    pub body_budget: Arc<Semaphore>,
    pub batches: Arc<Semaphore>,
    in_flight: Arc<Semaphore>,
    /// Limits how many slow jobs run off the request threads at once. There is a permit for each core and one for each
    /// batch, so batches can never hold them all.
    slow_jobs: Arc<Semaphore>,
}

impl App {
    pub async fn start(sources: Vec<ModelSource>, options: ServeOptions) -> Result<Self, StartError> {
        let access = Access::new(&options)?;
        let database = options.audit.as_deref().map(str::parse).transpose();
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
            slow_jobs: Arc::new(Semaphore::new(rayon::current_num_threads() + MAX_BATCHES)),
            options,
        })
    }

    /// Takes one of the slots for predictions in progress. If none is free, the request is refused rather than queued.
    pub fn reserve_slot(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.check_ready()?;
        self.in_flight.clone().try_acquire_owned().map_err(|_| ApiError::busy())
    }

    pub fn check_ready(&self) -> Result<(), ApiError> {
        if self.audit.as_ref().is_none_or(AuditLog::is_writable) { Ok(()) } else { Err(audit_unavailable()) }
    }

    /// Returns once the answers are durably logged. Only then may they be sent.
    pub async fn commit(&self, call: Call, pending: PendingAudit) -> Result<(), ApiError> {
        let Some((audit, records)) = self.audit.as_ref().zip(pending.records) else { return Ok(()) };
        let (call, mut records) = (Arc::new(call), records.into_iter());
        // A large batch is written in parts, so that other requests do not have to wait for all of it.
        while records.len() > 0 {
            let entry = Entry {
                model: pending.served.file.clone(),
                call: call.clone(),
                context: pending.context.clone(),
                exploratory: pending.exploratory,
                records: records.by_ref().take(GROUP_RECORDS).collect(),
            };
            audit.record(entry).await.map_err(|_| audit_unavailable())?;
        }
        Ok(())
    }

    /// Runs slow work (milliseconds or more) off the threads that serve connections, and commits its audit records.
    pub async fn answer_off_thread<T: Send + 'static>(
        &self,
        call: Call,
        work: impl FnOnce() -> Result<(T, PendingAudit), ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let slot = self.reserve_slot()?;
        let job = self.slow_jobs.clone().acquire_owned().await;
        // The work keeps its slot until it ends, even if the caller has gone or the deadline has passed.
        let work = move || {
            let outcome = work();
            drop(job);
            outcome.map(|outcome| (outcome, slot))
        };
        let ((answer, pending), _slot) = tokio::task::spawn_blocking(work).await??;
        self.commit(call, pending).await.map(|()| answer)
    }

    /// A slow issuer must not hold up the reloading of files, so its keys are fetched by a task of their own.
    pub async fn refresh_issuer_keys(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let app = self.clone();
            drop(tokio::task::spawn_blocking(move || app.access.refresh_issuer_keys()).await);
        }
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

pub(super) fn audit_unavailable() -> ApiError {
    let detail = "the audit log cannot be written, so no prediction is given";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "audit_unavailable", detail)
}
