//! Connecting to the audit database.

use std::fs;
use std::path::PathBuf;
use std::str::FromStr;

use sqlx::any::AnyConnectOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Executor, SqlSafeStr};

use super::error::AuditError;

/// The files in `migrations`. They are listed here because sqlx's `migrate!` macro compiles both drivers a second time.
fn migrations() -> Migrator {
    let sql = include_str!("../../migrations/0001_audit_log.sql").into_sql_str();
    Migrator::with_migrations(vec![Migration::new(1, "audit log".into(), MigrationType::Simple, sql, false)])
}

/// Where the log is kept. It is not `Debug`, because a URL can hold a password.
#[derive(Clone)]
pub struct Database {
    options: AnyConnectOptions,
    /// The file, for SQLite.
    file: Option<PathBuf>,
}

impl FromStr for Database {
    type Err = AuditError;

    fn from_str(url: &str) -> Result<Self, AuditError> {
        sqlx::any::install_default_drivers();
        let wrong = || AuditError("the URL has to be sqlite://PATH or postgres://...".into());
        let (url, file) = match url.split_once(':').ok_or_else(wrong)? {
            ("postgres" | "postgresql", _) => (url.to_owned(), None),
            ("sqlite", rest) if !rest.contains(":memory:") && !rest.contains("mode=memory") => {
                let path = SqliteConnectOptions::from_str(url).map_err(|_| wrong())?.get_filename().to_owned();
                let path = std::path::absolute(path).map_err(|_| wrong())?;
                (SqliteConnectOptions::new().filename(&path).to_url_lossy().to_string(), Some(path))
            }
            _ => return Err(wrong()),
        };
        let options = AnyConnectOptions::from_str(&url).map_err(|_| wrong())?.disable_statement_logging();
        Ok(Self { options, file })
    }
}

impl Database {
    /// Connects to write, creating and migrating the database if need be.
    pub(super) async fn create(&self) -> Result<AnyConnection, AuditError> {
        if let Some(file) = self.file.as_ref().filter(|file| !file.exists()) {
            // SQLite gives its write-ahead log and its index the permissions of this one.
            let mut options = fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let created = options.append(true).create(true).open(file);
            created.map_err(|cause| AuditError(format!("{}: {cause}", file.display())))?;
        }
        let mut connection = self.open().await?;
        let durable = match self.file {
            // Large pages save system calls, since records are kilobytes long. An existing log keeps its page size.
            Some(_) => "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
            None => {
                "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
            }
        };
        connection.execute(durable).await?;
        migrations().run_direct(None, &mut connection, false).await.map_err(|cause| AuditError(cause.to_string()))?;
        Ok(connection)
    }

    /// Connects to a log that exists.
    pub(super) async fn open(&self) -> Result<AnyConnection, AuditError> {
        self.file_identity()?;
        Ok(self.options.connect().await?)
    }

    /// The file's inode, which shows whether it has been replaced. SQLite would go on writing to the deleted file, and
    /// those records would be lost.
    pub(super) fn file_identity(&self) -> Result<u64, AuditError> {
        #[cfg(unix)]
        let identity = |file: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let identity = |_| 0;
        let absent = |file: &PathBuf| AuditError(format!("{} does not exist", file.display()));
        self.file.as_ref().map_or(Ok(0), |file| fs::metadata(file).map(identity).map_err(|_| absent(file)))
    }

    pub(super) fn is_sqlite(&self) -> bool {
        self.file.is_some()
    }
}
