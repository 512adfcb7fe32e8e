//! Brings a log's tables up to date.

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, Executor, Row, SqlSafeStr};

use super::error::AuditError;

/// The files in `migrations` are listed here because sqlx's `migrate!` macro compiles both drivers a second time.
const FIRST: &str = include_str!("../../migrations/0001_audit_log.sql");
const SECOND: &str = include_str!("../../migrations/0002_context_and_packed_curves.sql");
const THIRD: &str = include_str!("../../migrations/0003_model_parts.sql");
/// Ids are in order of time only byte by byte, and a Danish collation puts "aa" last. SQLite always compares bytes.
const SECOND_ON_POSTGRES: &str = r#"ALTER TABLE predictions ALTER COLUMN id TYPE TEXT COLLATE "C";"#;
const LATEST: i64 = 3;
/// Release 0.1.0 refuses a log whose table of migrations has one that it does not know, so later ones have their own.
const LATER_MIGRATIONS: &str = "_riskforest_migrations";

/// A log that is up to date, or ahead, is only read, so a server's role needs no right to create tables.
pub async fn migrate(connection: &mut AnyConnection, is_sqlite: bool) -> Result<(), AuditError> {
    let applied = connection
        .fetch_optional("SELECT version FROM _riskforest_migrations WHERE success ORDER BY version DESC")
        .await;
    if applied.ok().flatten().and_then(|row| row.try_get::<i64, _>(0).ok()).is_some_and(|version| version >= LATEST) {
        return Ok(());
    }
    let second = sqlx::AssertSqlSafe([SECOND, if is_sqlite { "" } else { SECOND_ON_POSTGRES }].concat()).into_sql_str();
    let steps = [
        (1, "audit log", FIRST.into_sql_str()),
        (2, "context and packed curves", second),
        (LATEST, "model parts", THIRD.into_sql_str()),
    ];
    for (version, name, sql) in steps {
        let mut migrator =
            Migrator::with_migrations(vec![Migration::new(version, name.into(), MigrationType::Simple, sql, false)]);
        migrator.set_ignore_missing(true);
        if version > 1 {
            migrator.dangerous_set_table_name(LATER_MIGRATIONS);
        }
        let failed =
            |cause| AuditError(format!("{cause}; run `riskforest audit migrate` as a role that may change the tables"));
        migrator.run_direct(None, &mut *connection, false).await.map_err(failed)?;
    }
    Ok(())
}
