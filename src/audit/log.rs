//! The log as a server sees it: hand in an entry, and wait until it is safe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};

use super::writer::{Job, Outcome, Writer};
use super::{AuditError, Database, Entry, ModelFile};

pub struct AuditLog {
    jobs: mpsc::Sender<Option<Job>>,
    writable: Arc<AtomicBool>,
}

impl AuditLog {
    /// The most records in one entry. A group is committed once it has this many.
    pub const GROUP: usize = 64;

    pub async fn open(database: Database) -> Result<Self, AuditError> {
        let writable = Arc::new(AtomicBool::new(true));
        let writer = Writer::open(database, writable.clone()).await?;
        let (jobs, queue) = mpsc::channel(1024);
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

    pub async fn archive(&self, model: Arc<ModelFile>) -> Outcome {
        self.record(Entry { model, call: Arc::default(), subject: None, exploratory: false, records: Vec::new() }).await
    }

    /// Commits what is queued and closes the connection, which lets SQLite fold its side files in.
    pub async fn close(&self) {
        if self.jobs.send(None).await.is_ok() {
            self.jobs.closed().await;
        }
    }
}
