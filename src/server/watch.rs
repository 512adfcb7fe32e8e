//! A value that is read from files, and read again when they change.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;

use crate::error::Result;

type Load<T> = Box<dyn Fn() -> Result<T> + Send + Sync>;
type Stamp = Vec<Option<(u64, Option<std::time::SystemTime>, [i64; 3])>>;

pub struct Watched<T> {
    value: ArcSwap<T>,
    files: Vec<PathBuf>,
    stamp: Mutex<Stamp>,
    load: Load<T>,
}

impl<T> Watched<T> {
    pub fn new(files: Vec<PathBuf>, load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let stamp = Mutex::new(stamp(&files));
        Ok(Self { value: ArcSwap::from_pointee(load()?), files, stamp, load: Box::new(load) })
    }

    pub fn get(&self) -> Arc<T> {
        self.value.load_full()
    }

    /// `None` if no file has changed. A value that fails to load leaves the old one in place.
    pub fn reload(&self) -> Option<Result<Arc<T>>> {
        let now = stamp(&self.files);
        if std::mem::replace(&mut *self.stamp.lock().unwrap_or_else(PoisonError::into_inner), now.clone()) == now {
            return None;
        }
        Some((self.load)().map(Arc::new).inspect(|value| self.value.store(value.clone())))
    }
}

fn stamp(files: &[PathBuf]) -> Stamp {
    // A copy can keep the size and the modification time, but not the inode and its change time.
    #[cfg(unix)]
    let identity = |file: &fs::Metadata| {
        use std::os::unix::fs::MetadataExt;
        [file.ino() as i64, file.ctime(), file.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let identity = |_: &fs::Metadata| [0; 3];
    files
        .iter()
        .map(|path| fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok(), identity(&file))))
        .collect()
}
