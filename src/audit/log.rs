//! The log as a server sees it: hand in an entry, and wait until it is committed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};

use super::database::Database;
use super::error::AuditError;
use super::record::{Entry, ModelFile};
use super::writer::{Job, Outcome, Writer};

/// The entries that can wait for the writer. Beyond this many, a request waits to hand in its own.
const QUEUED_ENTRIES: usize = 1024;

pub struct AuditLog {
    /// Sending `None` tells the writer to stop.
    jobs: mpsc::Sender<Option<Job>>,
    writable: Arc<AtomicBool>,
}

impl AuditLog {
    pub async fn open(database: Database) -> Result<Self, AuditError> {
        let writable = Arc::new(AtomicBool::new(true));
        let writer = Writer::open(database, writable.clone()).await?;
        let (jobs, queue) = mpsc::channel(QUEUED_ENTRIES);
        tokio::spawn(writer.run(queue));
        Ok(Self { jobs, writable })
    }

    /// False from a failed write until the log can be written again.
    pub fn is_writable(&self) -> bool {
        self.writable.load(Ordering::Relaxed)
    }

    /// Returns once the entry, and its model, are durably committed.
    pub async fn record(&self, entry: Entry) -> Outcome {
        let unavailable = || AuditError("it cannot be written".into());
        if !self.is_writable() {
            return Err(unavailable());
        }
        let (done, outcome) = oneshot::channel();
        self.jobs.send(Some(Job { entry, done })).await.map_err(|_| unavailable())?;
        outcome.await.map_err(|_| unavailable())?
    }

    /// Stores a model file, unless the log already has it.
    pub async fn archive(&self, model: Arc<ModelFile>) -> Outcome {
        self.record(Entry { model, call: Arc::default(), subject: None, exploratory: false, records: Vec::new() }).await
    }

    /// Commits what is queued and closes the connection, at which SQLite merges its write-ahead log into the file.
    pub async fn close(&self) {
        if self.jobs.send(None).await.is_ok() {
            self.jobs.closed().await;
        }
    }
}
