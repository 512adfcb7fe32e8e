//! Stores model files in the log. A large one goes in parts, so that no record waits for more than one of them.

use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::{AnyConnection, Row};

use super::error::AuditError;

/// Writing this much takes a few milliseconds.
const PART_BYTES: usize = 2 << 20;

/// A model file, as it is archived.
pub struct ModelFile {
    pub name: String,
    pub digest: String,
    pub bytes: Vec<u8>,
    /// What the writer last found. It turns false again when a log is rotated.
    is_archived: AtomicBool,
}

impl ModelFile {
    pub fn new(name: String, digest: String, bytes: Vec<u8>) -> Self {
        Self { name, digest, bytes, is_archived: AtomicBool::new(false) }
    }

    pub(super) fn parts(&self) -> usize {
        self.bytes.len().div_ceil(PART_BYTES)
    }

    pub(super) fn is_archived(&self) -> bool {
        self.is_archived.load(Ordering::Relaxed)
    }

    pub(super) fn set_archived(&self, is_archived: bool) {
        self.is_archived.store(is_archived, Ordering::Relaxed);
    }

    /// Stores a small model whole, and of a large one the `part`, if one is named. Returns whether the log now has all of it.
    pub(super) async fn store(
        &self,
        part: Option<usize>,
        connection: &mut AnyConnection,
        is_sqlite: bool,
    ) -> Result<bool, AuditError> {
        let query = |sql: &'static str| sqlx::query(sql).persistent(is_sqlite).bind(&self.digest);
        if query("SELECT digest FROM models WHERE digest = $1").fetch_optional(&mut *connection).await?.is_some() {
            return Ok(true);
        }
        let is_whole = self.parts() == 1;
        if !is_whole {
            let Some((part, bytes)) = part.and_then(|part| Some((part, self.bytes.chunks(PART_BYTES).nth(part)?)))
            else {
                return Ok(false);
            };
            let insert =
                query("INSERT INTO model_parts (digest, part, bytes) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
            insert.bind(part as i64).bind(bytes).execute(&mut *connection).await?;
            let stored =
                query("SELECT COUNT(*) FROM model_parts WHERE digest = $1").fetch_one(&mut *connection).await?;
            if stored.try_get::<i64, _>(0)? < self.parts() as i64 {
                return Ok(false);
            }
        }
        query("INSERT INTO models (digest, name, archived_at, file) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(&self.name)
            .bind(jiff::Timestamp::now().as_microsecond())
            .bind(if is_whole { self.bytes.as_slice() } else { &[] })
            .execute(connection)
            .await?;
        Ok(true)
    }
}
