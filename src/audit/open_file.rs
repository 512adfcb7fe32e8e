//! Follows the SQLite file that a connection has open, so that no record is lost if it is moved, replaced or deleted.
//!
//! SQLite keeps the latest commits in a write-ahead log that goes by the file's name. If the file leaves that name, they
//! have to be copied into it before a new file takes the name.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use sqlx::{AnyConnection, Connection};

use super::database::empty_write_ahead_log;
use super::error::AuditError;

pub struct OpenFile {
    path: PathBuf,
    /// Closing any handle of a file drops the process's locks on it, so this is closed only after the connection.
    handle: File,
    identities: [Option<u64>; 2],
}

#[cfg(unix)]
fn inode_and_links(file: &Metadata) -> (u64, u64) {
    (std::os::unix::fs::MetadataExt::ino(file), std::os::unix::fs::MetadataExt::nlink(file))
}

/// Elsewhere an open file cannot be moved.
#[cfg(not(unix))]
fn inode_and_links(_: &Metadata) -> (u64, u64) {
    (0, 1)
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Those of the file and of its write-ahead log.
fn identities(path: &Path) -> [Option<u64>; 2] {
    [path, &beside(path, "-wal")].map(|path| fs::metadata(path).ok().map(|own| inode_and_links(&own).0))
}

impl OpenFile {
    pub fn new(path: &Path) -> Result<Self, AuditError> {
        let path = fs::canonicalize(path)?;
        Ok(Self { handle: File::open(&path)?, identities: identities(&path), path })
    }

    pub fn has_moved(&self) -> bool {
        identities(&self.path) != self.identities
    }

    /// Puts every record into the file, wherever it now is, or into a copy if it is nowhere. On failure the connection
    /// has to stay open, and this has to be tried again.
    pub async fn save(&mut self, connection: &mut AnyConnection) -> Result<(), AuditError> {
        empty_write_ahead_log(connection).await?;
        if inode_and_links(&self.handle.metadata()?).1 > 0 {
            tracing::warn!("the audit log's file was moved; it has all the records so far");
            return Ok(());
        }
        let copy = beside(&self.path, &format!(".rescued-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")));
        let mut staged = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        self.handle.rewind()?;
        io::copy(&mut self.handle, &mut staged)?;
        staged.as_file().sync_all()?;
        staged.persist(&copy).map_err(|fault| fault.error)?;
        tracing::error!(copy = %copy.display(), "the audit log's file was deleted or replaced; its records are saved in a copy");
        Ok(())
    }

    /// Closes the connection after [`OpenFile::save`], and frees the name.
    pub async fn release(self, connection: AnyConnection) {
        drop(connection.close().await);
        if identities(&self.path)[1] == self.identities[1] && identities(&self.path)[0] != self.identities[0] {
            ["-wal", "-shm"].into_iter().for_each(|ending| drop(fs::remove_file(beside(&self.path, ending))));
        }
    }
}
