//! Reads and prunes the log, a page at a time.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row};

use super::database::Database;
use super::error::AuditError;
use super::record_id::first_id_at;

/// The records that are read, or deleted, in one statement.
const PAGE_RECORDS: usize = 1000;
/// The pause between deletions, in which a running server can write.
const PRUNE_PAUSE: Duration = Duration::from_millis(30);

/// Which records to read.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub subject: Option<String>,
    /// A model's name or digest.
    pub model: Option<String>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

/// One record, as it is exported.
#[derive(Debug, Serialize)]
pub struct Stored {
    pub id: String,
    pub time: String,
    pub kind: String,
    pub route: String,
    pub client: Option<String>,
    pub subject: Option<String>,
    pub request_id: String,
    pub model: String,
    pub model_digest: String,
    pub exploratory: bool,
    pub patient: Box<RawValue>,
    pub result: Box<RawValue>,
}

pub struct Reader {
    connection: AnyConnection,
    sqlite: bool,
}

impl Reader {
    pub async fn open(database: &Database) -> Result<Self, AuditError> {
        Ok(Self { connection: database.open().await?, sqlite: database.is_sqlite() })
    }

    /// The next records, oldest first, after the one with id `after`. It is empty at the end.
    pub async fn page(&mut self, filter: &Filter, after: Option<&str>) -> Result<Vec<Stored>, AuditError> {
        let conditions = [
            ("id > ?", after.map(str::to_owned)),
            ("id >= ?", filter.since.map(first_id_at)),
            ("id < ?", filter.before.map(first_id_at)),
            ("subject = ?", filter.subject.clone()),
            ("? IN (model_name, model_digest)", filter.model.clone()),
        ];
        let given: Vec<_> = conditions.into_iter().filter_map(|(test, value)| Some((test, value?))).collect();
        let tests =
            given.iter().zip(1..).map(|((test, _), at)| format!(" AND {}", test.replace('?', &format!("${at}"))));
        let sql = format!(
            "SELECT * FROM predictions WHERE TRUE{} ORDER BY id LIMIT {PAGE_RECORDS}",
            tests.collect::<String>()
        );
        let query = given.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, (_, value)| query.bind(value));
        query.fetch_all(&mut self.connection).await?.iter().map(stored).collect()
    }

    pub async fn model_file(&mut self, digest: &str) -> Result<Option<Vec<u8>>, AuditError> {
        let query = sqlx::query_scalar("SELECT file FROM models WHERE digest = $1").bind(digest);
        Ok(query.fetch_optional(&mut self.connection).await?)
    }

    /// Deletes the records made before a time, and returns their number. Archived models stay.
    pub async fn prune(&mut self, before: Timestamp) -> Result<u64, AuditError> {
        if self.sqlite {
            // Otherwise the values would stay in the file's free pages.
            self.connection.execute("PRAGMA secure_delete = ON").await?;
        }
        let mut deleted = 0;
        loop {
            let query = sqlx::query(AssertSqlSafe(format!(
                "DELETE FROM predictions WHERE id IN (SELECT id FROM predictions WHERE id < $1 LIMIT {PAGE_RECORDS})"
            )));
            match query.bind(first_id_at(before)).execute(&mut self.connection).await?.rows_affected() {
                0 => break,
                count => deleted += count,
            }
            tokio::time::sleep(PRUNE_PAUSE).await;
        }
        if self.sqlite {
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(deleted)
    }
}

fn stored(row: &AnyRow) -> Result<Stored, AuditError> {
    let id: String = row.try_get("id")?;
    let damaged = |column: &str| AuditError(format!("record {id}: its {column} is damaged"));
    let json = |column: &str| RawValue::from_string(row.try_get(column)?).map_err(|_| damaged(column));
    let time = Timestamp::from_microsecond(row.try_get("recorded_at")?).map_err(|_| damaged("time"))?;
    Ok(Stored {
        time: format!("{time:.3}"),
        kind: row.try_get("kind")?,
        route: row.try_get("route")?,
        client: row.try_get("client")?,
        subject: row.try_get("subject")?,
        request_id: row.try_get("request_id")?,
        model: row.try_get("model_name")?,
        model_digest: row.try_get("model_digest")?,
        exploratory: row.try_get::<i64, _>("exploratory")? != 0,
        patient: json("patient")?,
        result: json("result")?,
        id,
    })
}
