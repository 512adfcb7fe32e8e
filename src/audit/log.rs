//! The log as a server sees it: hand in an entry, and wait until it is committed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};

use super::archive::ModelFile;
use super::database::Database;
use super::error::AuditError;
use super::record::Entry;
use super::writer::{Job, Outcome, Writer};

/// The entries that can wait for the writer. Beyond this many, a request waits to hand in its own.
const QUEUED_ENTRIES: usize = 1024;

pub struct AuditLog {
    /// Sending `None` tells the writer to stop.
    jobs: mpsc::Sender<Option<Job>>,
    writable: Arc<AtomicBool>,
    database: Database,
    /// Only one reader is open at a time.
    reading: tokio::sync::Mutex<()>,
}

impl AuditLog {
    pub async fn open(database: Database) -> Result<Self, AuditError> {
        let writable = Arc::new(AtomicBool::new(true));
        let writer = Writer::open(database.clone(), writable.clone()).await?;
        let (jobs, queue) = mpsc::channel(QUEUED_ENTRIES);
        tokio::spawn(writer.run(queue));
        Ok(Self { jobs, writable, database, reading: Default::default() })
    }

    /// False from a failed write until the log can be written again.
    pub fn is_writable(&self) -> bool {
        self.writable.load(Ordering::Relaxed)
    }

    /// Returns once the entry is durably committed.
    pub async fn record(&self, entry: Entry) -> Outcome {
        self.submit(entry, None).await
    }

    async fn submit(&self, entry: Entry, model_part: Option<usize>) -> Outcome {
        let unavailable = || AuditError("it cannot be written".into());
        if !self.is_writable() {
            return Err(unavailable());
        }
        let (done, outcome) = oneshot::channel();
        self.jobs.send(Some(Job { entry, model_part, done })).await.map_err(|_| unavailable())?;
        outcome.await.map_err(|_| unavailable())?
    }

    /// The records with these ids, whichever server wrote them.
    pub async fn find(&self, ids: &[uuid::Uuid]) -> Result<Vec<Option<super::Stored>>, AuditError> {
        let _turn = self.reading.lock().await;
        let (mut reader, mut found) = (super::Reader::open(&self.database).await?, Vec::new());
        for id in ids {
            let filter = super::Filter { id: Some(id.to_string()), with_refusals: true, ..Default::default() };
            found.push(reader.page(&filter, None).await?.into_iter().flatten().next());
        }
        reader.close().await;
        Ok(found)
    }

    /// Stores a model file, unless the log already has it.
    pub async fn archive(&self, model: &Arc<ModelFile>) -> Outcome {
        for part in (0..model.parts()).take_while(|_| !model.is_archived()) {
            let entry = Entry {
                model: model.clone(),
                call: Arc::default(),
                context: None,
                exploratory: false,
                records: Vec::new(),
            };
            self.submit(entry, Some(part)).await?;
        }
        if model.is_archived() {
            Ok(())
        } else {
            Err(AuditError("it was replaced while a model was being archived".into()))
        }
    }

    /// Commits what is queued and closes the connection, at which SQLite merges its write-ahead log into the file.
    pub async fn close(&self) {
        if self.jobs.send(None).await.is_ok() {
            self.jobs.closed().await;
        }
    }
}
