//! Flags that several commands share. Each group converts to the library's plain options.
//!
//! A group that derives `Deserialize` is also a part of the config file, with a key for each flag. Its members are all
//! optional, so that a flag which was not given leaves the file's key in force.

mod about;
mod list;
mod read;
mod study;
mod threads;
mod train;

pub use about::{AboutFlags, TimeUnitFlag};
pub use read::{OutcomeFlags, ReadFlags, TableFlags};
pub use study::StudyFlags;
pub use threads::Threads;
pub use train::TrainFlags;
