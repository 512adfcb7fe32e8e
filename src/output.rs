//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// New contents for a path. Until [`Replacement::commit`], whatever is there stays as it is.
pub struct Replacement {
    path: PathBuf,
    target: Target,
}

enum Target {
    /// A temporary file beside the path, which is renamed over it on commit.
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
            let create = |staged: &Path| File::options().write(true).create_new(true).open(staged);
            let staged =
                tempfile::Builder::new().prefix(".riskforest").make_in(path.parent().unwrap_or(&path), create)?;
            if let Some(existing) = existing {
                staged.as_file().set_permissions(existing.permissions())?;
            }
            Ok(Self { path, target: Target::Staged(staged) })
        };
        begin().map_err(|cause| Error::io(path, cause))
    }

    pub fn commit(self) -> Result<()> {
        let Target::Staged(staged) = self.target else { return Ok(()) };
        let persist = || -> io::Result<()> {
            staged.as_file().sync_all()?;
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
