//! A value that is read from files, and read again when they change.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use arc_swap::ArcSwap;

use crate::error::Result;

type Load<T> = Box<dyn Fn() -> Result<T> + Send + Sync>;

/// The metadata that shows whether a file has changed.
#[derive(Clone, PartialEq)]
struct FileStamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time. A copy can keep a file's length and modification time, but not these.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

pub struct Watched<T> {
    value: ArcSwap<T>,
    files: Vec<PathBuf>,
    /// One for each file, `None` while it does not exist.
    stamps: Mutex<Vec<Option<FileStamp>>>,
    load: Load<T>,
}

impl<T> Watched<T> {
    pub fn new(files: Vec<PathBuf>, load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let stamps = Mutex::new(stamps(&files));
        Ok(Self { value: ArcSwap::from_pointee(load()?), files, stamps, load: Box::new(load) })
    }

    pub fn get(&self) -> Arc<T> {
        self.value.load_full()
    }

    /// `None` if no file has changed. A value that fails to load leaves the old one in place.
    pub fn reload(&self) -> Option<Result<Arc<T>>> {
        Some(self.load_changed()?.map(Arc::new).inspect(|value| drop(self.replace(value.clone()))))
    }

    /// Returns the old value.
    pub fn replace(&self, value: Arc<T>) -> Arc<T> {
        self.value.swap(value)
    }

    /// The new value, if a file has changed. It is not yet in place.
    pub fn load_changed(&self) -> Option<Result<T>> {
        let now = stamps(&self.files);
        if std::mem::replace(&mut *self.stamps.lock().unwrap_or_else(PoisonError::into_inner), now.clone()) == now {
            return None;
        }
        Some((self.load)())
    }
}

fn stamps(files: &[PathBuf]) -> Vec<Option<FileStamp>> {
    let stamp = |file: fs::Metadata| FileStamp {
        length: file.len(),
        modified: file.modified().ok(),
        #[cfg(unix)]
        inode: (file.ino(), file.ctime(), file.ctime_nsec()),
    };
    files.iter().map(|path| fs::metadata(path).ok().map(stamp)).collect()
}
