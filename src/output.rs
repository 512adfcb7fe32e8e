//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const STAGED_PREFIX: &str = ".riskforest";

/// The temporary files that are being written.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every half-written file, and calls `end` before another can be begun. It is for a program that is interrupted.
pub fn discard_unfinished(end: impl FnOnce()) {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    end();
}

/// The permissions that a file at this path has, or that a new one would get.
fn usual_permissions(path: &Path) -> io::Result<fs::Permissions> {
    let create = |probe: &Path| File::options().write(true).create_new(true).open(probe);
    let of_new = |_| {
        tempfile::Builder::new()
            .prefix(STAGED_PREFIX)
            .make_in(path.parent().unwrap_or(path), create)?
            .as_file()
            .metadata()
    };
    Ok(fs::metadata(path).or_else(of_new)?.permissions())
}

/// New contents for a path. Until [`Replacement::commit`], whatever is there stays as it is.
pub struct Replacement {
    path: PathBuf,
    target: Target,
}

enum Target {
    /// A temporary file beside the path, which only its owner can read until it is renamed over it on commit.
    Staged(NamedTempFile),
    /// A device or a pipe, such as /dev/stdout, which must not be renamed over.
    Stream(File),
}

impl Replacement {
    pub fn begin(path: &Path) -> Result<Self> {
        let begin = || {
            let existing = fs::metadata(path).ok();
            if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
                return Ok(Self { path: path.into(), target: Target::Stream(File::create(path)?) });
            }
            // Through a link, it is the file that is replaced.
            let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
            let mut paths = unfinished();
            let staged = NamedTempFile::with_prefix_in(STAGED_PREFIX, path.parent().unwrap_or(&path))?;
            paths.retain(|path| path.exists());
            paths.push(staged.path().into());
            Ok(Self { path, target: Target::Staged(staged) })
        };
        begin().map_err(|cause| Error::io(path, cause))
    }

    pub fn commit(self) -> Result<()> {
        let Target::Staged(staged) = self.target else { return Ok(()) };
        let persist = || -> io::Result<()> {
            staged.as_file().sync_all()?;
            let mut paths = unfinished();
            staged.as_file().set_permissions(usual_permissions(&self.path)?)?;
            paths.retain(|path| path != staged.path());
            staged.persist(&self.path).map(drop).map_err(|failure| failure.error)
        };
        persist().map_err(|cause| Error::io(&self.path, cause))
    }

    pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
        let mut replacement = Self::begin(path)?;
        replacement.file().write_all(bytes).map_err(|cause| Error::io(path, cause))?;
        replacement.commit()
    }

    pub fn file(&mut self) -> &mut File {
        match &mut self.target {
            Target::Staged(staged) => staged.as_file_mut(),
            Target::Stream(file) => file,
        }
    }
}
