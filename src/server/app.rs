//! The state that all requests share: the models, the audit log, and the limits on work in progress.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::StatusCode;

use super::access::Access;
use super::caller::Caller;
use super::capacity::{Capacity, MAX_SMALL_BODY_BYTES};
use super::error::ApiError;
use super::fair_share::{FairShare, Taken};
use super::metrics::Metrics;
use super::models::{ModelSource, Models, ServedModel};
use super::options::ServeOptions;
use super::pending_audit::PendingAudit;
use crate::audit::{AuditError, AuditLog, Call, Entry, GROUP_RECORDS};

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Library(#[from] crate::Error),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
}

pub(super) struct App {
    pub options: ServeOptions,
    pub access: Access,
    pub models: Models,
    pub audit: Option<AuditLog>,
    pub metrics: Metrics,
    pub capacity: Capacity,
    pub client_hasher: foldhash::fast::RandomState,
}

impl App {
    pub async fn start(sources: Vec<ModelSource>, options: ServeOptions) -> Result<Self, StartError> {
        let access = Access::new(&options)?;
        let database = options.audit.as_deref().map(str::parse).transpose();
        let database = database.map_err(|fault| crate::Error::Options(format!("{fault}, or off")))?;
        let models = Models::load(sources)?;
        let audit = match database {
            Some(database) => Some(AuditLog::open(database).await?),
            None => None,
        };
        let capacity = Capacity::new(options.max_in_flight as usize);
        let app = Self {
            access,
            models,
            audit,
            metrics: Metrics::new(),
            capacity,
            client_hasher: Default::default(),
            options,
        };
        for served in app.models.all() {
            app.archive(&served).await?;
        }
        app.capacity.note_use();
        Ok(app)
    }

    /// Returns once the audit log, if there is one, has the model.
    pub async fn archive(&self, served: &ServedModel) -> Result<(), AuditError> {
        let Some(audit) = &self.audit else { return Ok(()) };
        audit.archive(&served.file).await
    }

    /// Waits for a turn at some work. If too many of the caller's requests are waiting already, this one is refused.
    pub async fn turn(&self, work: &FairShare, caller: &Caller) -> Result<Taken, ApiError> {
        self.check_ready()?;
        work.turn(caller.lane).await
    }

    /// The turns for a chart of so many bytes.
    pub fn chart_turns(&self, bytes: usize) -> &FairShare {
        if bytes <= MAX_SMALL_BODY_BYTES { &self.capacity.charts } else { &self.capacity.bulk }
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

    /// Runs slow work (milliseconds or more) off the threads that serve connections, when its turn comes. The work keeps its turn
    /// until it ends, even if the caller has gone or the deadline has passed.
    pub async fn off_thread<T: Send + 'static>(
        &self,
        turns: &FairShare,
        caller: &Caller,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<(T, Taken), ApiError> {
        let turn = self.turn(turns, caller).await?;
        tokio::task::spawn_blocking(move || work().map(|done| (done, turn))).await?
    }

    /// The same for work with a small answer. It gives up its turn before its records are committed.
    pub async fn answer_off_thread<T: Send + 'static>(
        &self,
        turns: &FairShare,
        caller: Caller,
        work: impl FnOnce() -> Result<(T, PendingAudit), ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (answer, pending) = self.off_thread(turns, &caller, work).await?.0;
        self.commit(caller.call, pending).await.map(|()| answer)
    }
}

pub(super) fn audit_unavailable() -> ApiError {
    let detail = "the audit log cannot be written, so no prediction is given";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "audit_unavailable", detail)
}
