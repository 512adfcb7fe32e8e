//! Connecting to the audit database.

use std::fs;
use std::path::PathBuf;
use std::str::FromStr;

use sqlx::any::AnyConnectOptions;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Executor};

use super::error::AuditError;

/// Where the log is kept. It is not `Debug`, because a URL can hold a password.
#[derive(Clone)]
pub struct Database {
    options: AnyConnectOptions,
    /// The file, for SQLite.
    pub(super) file: Option<PathBuf>,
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
    pub async fn create(&self) -> Result<AnyConnection, AuditError> {
        if let Some(file) = self.file.as_ref().filter(|file| !file.exists()) {
            // SQLite gives its write-ahead log and its index the permissions of this one.
            let mut options = fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let created = options.append(true).create(true).open(file);
            created.map_err(|cause| AuditError(format!("{}: {cause}", file.display())))?;
        }
        let mut connection = self.open().await?;
        if self.is_sqlite() {
            // Large pages save system calls, since records are kilobytes long. An existing log keeps its page size.
            connection
                .execute("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
                .await?;
        }
        super::schema::migrate(&mut connection, self.is_sqlite()).await?;
        Ok(connection)
    }

    /// Connects to a log that exists.
    pub(super) async fn open(&self) -> Result<AnyConnection, AuditError> {
        if let Some(file) = self.file.as_ref().filter(|file| !file.exists()) {
            return Err(AuditError(format!("{} does not exist", file.display())));
        }
        Ok(self.options.connect().await?)
    }

    pub(super) fn is_sqlite(&self) -> bool {
        self.file.is_some()
    }
}

/// Copies SQLite's write-ahead log into the main file, and empties it. That fails while another program is reading.
pub(super) async fn empty_write_ahead_log(connection: &mut AnyConnection) -> Result<(), AuditError> {
    let is_blocked =
        sqlx::Row::try_get::<i64, _>(&connection.fetch_one("PRAGMA wal_checkpoint(TRUNCATE)").await?, 0)? != 0;
    if is_blocked {
        Err(AuditError("another program is reading it, so its write-ahead log cannot be emptied".into()))
    } else {
        Ok(())
    }
}
