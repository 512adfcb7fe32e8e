//! The one task that owns the connection, and commits whatever has queued up as one group.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::database::Database;
use super::error::AuditError;
use super::open_file::OpenFile;
use super::record::Entry;
use super::record_id::time_of;

/// The most records in one entry. The writer stops collecting entries for a commit once it has this many records.
pub const GROUP_RECORDS: usize = 256;
/// The columns that `insert` fills for each record.
const COLUMNS: usize = 14;
/// A write that takes longer than this counts as failed.
const WRITE_DEADLINE: Duration = Duration::from_secs(5);
/// How often an idle log is checked, and a failed one is tried again.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);

/// A checkpoint copies SQLite's write-ahead log into the main file. It is due when both this many bytes of records and
/// this many commits have built up. Answers wait during a checkpoint, so the byte limit keeps it short. It also costs
/// three disk syncs, so the commit limit keeps it from following every large commit.
const CHECKPOINT_BYTES: usize = 192 << 10;
const CHECKPOINT_COMMITS: u64 = 4;

const BEGIN_DURABLY: &str =
    "BEGIN; SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

pub type Outcome = Result<(), AuditError>;

pub struct Job {
    pub entry: Entry,
    /// A part of the entry's model to archive.
    pub model_part: Option<usize>,
    pub done: oneshot::Sender<Outcome>,
}

pub struct Writer {
    database: Database,
    connection: Option<AnyConnection>,
    /// For SQLite, the file of the connection.
    file: Option<OpenFile>,
    /// The digests that are known, on this connection, to be archived.
    archived: HashSet<String>,
    writable: Arc<AtomicBool>,
}

impl Writer {
    /// Connects, so that a log that cannot be written is found at the start.
    pub async fn open(database: Database, writable: Arc<AtomicBool>) -> Result<Self, AuditError> {
        let mut writer = Self { database, connection: None, file: None, archived: HashSet::new(), writable };
        writer.write_with_retry(&[]).await.map(|()| writer)
    }

    pub async fn run(mut self, mut queue: mpsc::Receiver<Option<Job>>) {
        let (mut open, mut bytes_since_checkpoint, mut commits) = (true, 0, 0);
        while open {
            let (mut jobs, mut records) = (Vec::new(), 0);
            let mut next = timeout(PROBE_INTERVAL, queue.recv()).await.ok().map(Option::flatten);
            while let Some(job) = next {
                open &= job.is_some();
                records += job.as_ref().map_or(0, |job| job.entry.records.len());
                jobs.extend(job);
                next = if open && records < GROUP_RECORDS { queue.try_recv().ok() } else { None };
            }

            // Entries that queued up behind a failure are refused at once, rather than each waiting for its own.
            let outcome = match self.writable.load(Ordering::Relaxed) || jobs.is_empty() {
                true => self.write_with_retry(&jobs).await,
                false => Err(AuditError("it cannot be written".into())),
            };
            match (self.writable.swap(outcome.is_ok(), Ordering::Relaxed), &outcome) {
                (true, Err(fault)) => tracing::error!(%fault, "refusing predictions"),
                (false, Ok(())) => tracing::info!("the audit log can be written again"),
                _ => {}
            }
            let records_written = records;
            let (records, has_part) =
                (jobs.iter().flat_map(|job| &job.entry.records), jobs.iter().any(|job| job.model_part.is_some()));
            bytes_since_checkpoint += records
                .map(|record| record.patient.len() + record.result.len() + record.curve.as_ref().map_or(0, Vec::len))
                .sum::<usize>();
            jobs.into_iter().for_each(|job| drop(job.done.send(outcome.clone())));
            commits += 1;
            let is_idle = records_written == 0 && bytes_since_checkpoint > 0;
            if is_idle || has_part || (bytes_since_checkpoint >= CHECKPOINT_BYTES && commits >= CHECKPOINT_COMMITS) {
                (bytes_since_checkpoint, commits) = (0, 0);
                self.checkpoint().await;
            }
        }
        if let Err(fault) = self.follow_file().await {
            tracing::error!(%fault, "the file has moved, and its latest records are still in the write-ahead log under its old name");
        }
        if let Some(connection) = self.connection {
            drop(timeout(WRITE_DEADLINE, connection.close()).await);
        }
    }

    /// Makes a checkpoint between commits. SQLite's automatic one runs inside a commit, and delays that commit's answers.
    async fn checkpoint(&mut self) {
        if let Some(connection) = self.connection.as_mut().filter(|_| self.database.is_sqlite()) {
            drop(timeout(WRITE_DEADLINE, connection.execute("PRAGMA wal_checkpoint(PASSIVE)")).await);
        }
    }

    /// A connection can have died while idle, so a failure is tried once more on a new one. No row is written twice.
    async fn write_with_retry(&mut self, jobs: &[Job]) -> Outcome {
        let attempts = async {
            if self.write(jobs).await.is_ok() {
                return Ok(());
            }
            self.write(jobs).await
        };
        timeout(WRITE_DEADLINE, attempts)
            .await
            .unwrap_or_else(|_| Err(AuditError("the database did not answer in time".into())))
    }

    /// If SQLite's file has left its name, saves its records and lets it go, so that the next write starts a new one.
    async fn follow_file(&mut self) -> Outcome {
        let Some((file, connection)) = self.file.as_mut().filter(|own| own.has_moved()).zip(self.connection.as_mut())
        else {
            return Ok(());
        };
        file.save(connection).await?;
        if let Some((file, connection)) = self.file.take().zip(self.connection.take()) {
            file.release(connection).await;
        }
        Ok(())
    }

    /// A connection to Postgres is kept only if everything succeeds. One to SQLite is always kept, since only it can reach
    /// a file that has moved.
    async fn write(&mut self, jobs: &[Job]) -> Outcome {
        self.follow_file().await?;
        if self.connection.is_none() {
            self.connect().await?;
        }
        let (is_sqlite, mut of_postgres) =
            (self.database.is_sqlite(), self.connection.take_if(|_| self.file.is_none()));
        let connection =
            of_postgres.as_mut().or(self.connection.as_mut()).ok_or_else(|| AuditError("it is not open".into()))?;
        // A pooler such as PgBouncer keeps one server, and its settings, only for the length of a transaction.
        if !is_sqlite {
            connection.execute(BEGIN_DURABLY).await?;
        }
        if !self.writable.load(Ordering::Relaxed) {
            beat(connection, is_sqlite).await?;
        }
        let mut archived = Vec::new();
        for Job { entry: Entry { model, .. }, model_part, .. } in jobs {
            let is_known = self.archived.contains(&model.digest) || archived.contains(&&model.digest);
            if !is_known && model.store(*model_part, connection, is_sqlite).await? {
                archived.push(&model.digest);
            }
        }
        insert(connection, is_sqlite, jobs).await?;
        if !is_sqlite {
            connection.execute("COMMIT").await?;
            self.connection = of_postgres;
        }
        self.archived.extend(archived.into_iter().cloned());
        jobs.iter().for_each(|job| job.entry.model.set_archived(self.archived.contains(&job.entry.model.digest)));
        self.follow_file().await
    }

    async fn connect(&mut self) -> Outcome {
        self.archived.clear();
        let mut connection = self.database.create().await?;
        let mut transaction = connection.begin().await?;
        beat(&mut transaction, self.database.is_sqlite()).await?;
        transaction.commit().await?;
        self.file = self.database.file.as_deref().map(OpenFile::new).transpose()?;
        self.connection = Some(connection);
        Ok(())
    }
}

/// A real write, which fails on a full disk where an empty one would not.
async fn beat(connection: &mut AnyConnection, sqlite: bool) -> Outcome {
    let query =
        sqlx::query("INSERT INTO heartbeat (id, beat_at) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET beat_at = $1");
    Ok(query.persistent(sqlite).bind(jiff::Timestamp::now().as_microsecond()).execute(connection).await.map(drop)?)
}

/// Writes all the records in one statement, and so in one commit. With none, it checks that it could.
async fn insert(connection: &mut AnyConnection, sqlite: bool, jobs: &[Job]) -> Outcome {
    let records = || jobs.iter().flat_map(|Job { entry, .. }| entry.records.iter().map(move |record| (entry, record)));
    if records().next().is_none() {
        return Ok(connection.execute("INSERT INTO predictions (id) SELECT '' WHERE 1 = 0").await.map(drop)?);
    }
    let mut sql = String::from(
        "INSERT INTO predictions (id, recorded_at, kind, route, client, subject, request_id, model_name, model_digest, \
         exploratory, patient, result, context, curve) VALUES ",
    );
    for parameter in 0..records().count() * COLUMNS {
        let before = if parameter == 0 {
            "("
        } else if parameter % COLUMNS == 0 {
            "),("
        } else {
            ","
        };
        // SQLite gets plain `?` parameters, because it finds each numbered one by a slow linear search.
        let _ = if sqlite { write!(sql, "{before}?") } else { write!(sql, "{before}${}", parameter + 1) };
    }
    let mut query = sqlx::query(AssertSqlSafe(sql + ") ON CONFLICT DO NOTHING")).persistent(sqlite);
    for (entry, record) in records() {
        query = query
            .bind(record.id.to_string())
            .bind(time_of(record.id))
            .bind(record.kind.name())
            .bind(&entry.call.route)
            .bind(entry.call.client.as_deref())
            .bind(record.subject.as_deref())
            .bind(&entry.call.request_id)
            .bind(&entry.model.name)
            .bind(&entry.model.digest)
            .bind(i64::from(entry.exploratory))
            .bind(&record.patient)
            .bind(&record.result)
            .bind(entry.context.as_deref())
            .bind(record.curve.as_deref());
    }
    query.execute(connection).await?;
    Ok(())
}
