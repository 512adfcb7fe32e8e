//! Reads and prunes the log, a page at a time.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::any::{AnyQueryResult, AnyRow};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};

use super::database::{Database, empty_write_ahead_log};
use super::error::AuditError;
use super::packed_curve::unpack;
use super::record_id::first_id_at;

/// The records that are read, or deleted, in one statement.
const PAGE_RECORDS: usize = 1000;
/// The pause between deletions, in which a running server can write.
const PRUNE_PAUSE: Duration = Duration::from_millis(30);

/// Which records to read.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub id: Option<String>,
    pub subject: Option<String>,
    /// A model's name or digest.
    pub model: Option<String>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub with_refusals: bool,
    /// Leaves the lists of a packed curve out of `result`, which is faster.
    pub skips_curves: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Box<RawValue>>,
    pub patient: Box<RawValue>,
    pub result: Box<RawValue>,
}

/// A record that cannot be read, or that does not replay. The reason never names a patient's value.
#[derive(Debug, Clone)]
pub struct Faulty {
    pub id: String,
    pub reason: String,
}

pub type Page = Vec<Result<Stored, Faulty>>;

pub struct Reader {
    connection: AnyConnection,
    sqlite: bool,
}

impl Reader {
    pub async fn open(database: &Database) -> Result<Self, AuditError> {
        Ok(Self { connection: database.open().await?, sqlite: database.is_sqlite() })
    }

    pub async fn close(self) {
        drop(self.connection.close().await);
    }

    /// The id as it has to be compared: byte by byte, whatever the database's language, even before migration 2.
    fn id(&self) -> &'static str {
        if self.sqlite { "id" } else { r#"id COLLATE "C""# }
    }

    /// The tests of a filter as SQL, and the values of their parameters.
    fn conditions(&self, filter: &Filter, after: Option<&str>) -> (String, Vec<String>) {
        let conditions = [
            (format!("{} > ?", self.id()), after.map(str::to_owned)),
            (format!("{} >= ?", self.id()), filter.since.map(first_id_at)),
            (format!("{} < ?", self.id()), filter.before.map(first_id_at)),
            ("id = ?".into(), filter.id.clone()),
            ("subject = ?".into(), filter.subject.clone()),
            ("? IN (model_name, model_digest)".into(), filter.model.clone()),
            ("kind <> ?".into(), (!filter.with_refusals).then(|| super::Kind::Refusal.name().into())),
        ];
        let (tests, values): (Vec<String>, _) =
            conditions.into_iter().filter_map(|(test, value)| Some((test, value?))).unzip();
        (
            tests
                .iter()
                .zip(1..)
                .fold("TRUE".into(), |sql, (test, at)| format!("{sql} AND {}", test.replace('?', &format!("${at}")))),
            values,
        )
    }

    /// Runs one statement in a transaction and without a name, as a pooler such as PgBouncer needs.
    async fn fetch(&mut self, sql: String, values: Vec<String>) -> Result<Vec<AnyRow>, AuditError> {
        let mut transaction = self.connection.begin().await?;
        let query = values
            .into_iter()
            .fold(sqlx::query(AssertSqlSafe(sql)).persistent(false), |query, value| query.bind(value));
        let rows = query.fetch_all(&mut *transaction).await?;
        Ok(transaction.commit().await.map(|()| rows)?)
    }

    /// The next records, oldest first, after the last of the page `before`. It is empty at the end.
    pub async fn page(&mut self, filter: &Filter, before: Option<&Page>) -> Result<Page, AuditError> {
        let after =
            before.and_then(|page| page.last()).map(|last| last.as_ref().map_or_else(|own| &own.id, |own| &own.id));
        let (tests, values) = self.conditions(filter, after.map(String::as_str));
        let rows = self
            .fetch(
                format!("SELECT * FROM predictions WHERE {tests} ORDER BY {} LIMIT {PAGE_RECORDS}", self.id()),
                values,
            )
            .await?;
        let read = |row: &AnyRow| {
            let id: String = row.try_get("id")?;
            Ok(stored(row, id.clone(), filter.skips_curves)
                .map_err(|column| Faulty { id, reason: format!("its {column} is damaged") }))
        };
        rows.iter().map(read).collect()
    }

    /// The archived model with this digest, or the last one that was archived under this name.
    pub async fn model_file(&mut self, model: &str) -> Result<Option<Vec<u8>>, AuditError> {
        let newest = "SELECT digest FROM models WHERE $1 IN (digest, name) ORDER BY archived_at DESC LIMIT 1";
        let rows = self
            .fetch(format!("SELECT digest, file FROM models WHERE digest = ({newest})"), vec![model.into()])
            .await?;
        let Some(row) = rows.first() else { return Ok(None) };
        let (digest, mut file): (String, Vec<u8>) = (row.try_get(0)?, row.try_get(1)?);
        for part in 0..if file.is_empty() { u32::MAX } else { 0 } {
            let sql = format!("SELECT bytes FROM model_parts WHERE digest = $1 AND part = {part}");
            let Some(row) = self.fetch(sql, vec![digest.clone()]).await?.pop() else { break };
            file.append(&mut row.try_get(0)?);
        }
        Ok(Some(file))
    }

    /// Deletes the records of a filter, and returns their number. Archived models stay.
    pub async fn prune(&mut self, filter: &Filter) -> Result<u64, AuditError> {
        let mut deleted = 0;
        loop {
            let (tests, values) = self.conditions(filter, None);
            let sql = format!(
                "DELETE FROM predictions WHERE id IN (SELECT id FROM predictions WHERE {tests} LIMIT {PAGE_RECORDS}) RETURNING id"
            );
            match self.fetch(sql, values).await?.len() {
                0 => break,
                count => deleted += count as u64,
            }
            tokio::time::sleep(PRUNE_PAUSE).await;
        }
        let left_behind = |cause: AuditError| {
            AuditError(format!(
                "{deleted} records are deleted, but can still be read from its files: {}. Run the command again",
                cause.0
            ))
        };
        if self.sqlite {
            // Earlier writes leave copies of records in the unused parts of pages, and only rewriting the file clears those.
            let _: AnyQueryResult =
                self.connection.execute("VACUUM").await.map_err(|cause| left_behind(cause.into()))?;
            empty_write_ahead_log(&mut self.connection).await.map_err(left_behind)?;
        }
        Ok(deleted)
    }
}

/// The record, or the name of a column that is damaged.
fn stored(row: &AnyRow, id: String, skips_curves: bool) -> Result<Stored, &'static str> {
    let text = |column: &'static str| row.try_get::<String, _>(column).map_err(|_| column);
    let optional = |column: &'static str| row.try_get::<Option<String>, _>(column).map_err(|_| column);
    let json = |text: String, column: &'static str| RawValue::from_string(text).map_err(|_| column);
    let time =
        row.try_get("recorded_at").ok().and_then(|micros| Timestamp::from_microsecond(micros).ok()).ok_or("time")?;
    // A log that has not had migration 2 has neither of these columns.
    let has_second = row.try_column("curve").is_ok();
    let curve: Option<Vec<u8>> =
        if has_second && !skips_curves { row.try_get("curve").map_err(|_| "curve")? } else { None };
    let context = if has_second { optional("context")? } else { None };
    let result = curve.map_or_else(|| text("result"), |packed| unpack(&text("result")?, &packed).ok_or("result"))?;
    Ok(Stored {
        id,
        time: format!("{time:.3}"),
        kind: text("kind")?,
        route: text("route")?,
        client: optional("client")?,
        subject: optional("subject")?,
        request_id: text("request_id")?,
        model: text("model_name")?,
        model_digest: text("model_digest")?,
        exploratory: row.try_get::<i64, _>("exploratory").map_err(|_| "exploratory mark")? != 0,
        context: context.map(|own| json(own, "context")).transpose()?,
        patient: json(text("patient")?, "patient")?,
        result: json(result, "result")?,
    })
}
