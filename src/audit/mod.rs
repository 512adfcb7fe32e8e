//! The log of every prediction that a server has answered, with the models that made them.

mod archive;
mod database;
mod error;
mod log;
mod open_file;
mod packed_curve;
mod query;
mod record;
mod record_id;
mod replay;
mod schema;
mod writer;

pub use archive::ModelFile;
pub use database::Database;
pub use error::AuditError;
pub use log::AuditLog;
pub use packed_curve::{pack, unpack};
pub use query::{Faulty, Filter, Page, Reader, Stored};
pub use record::{Call, Entry, Kind, Record};
pub use replay::{Replayer, archived};
pub use writer::GROUP_RECORDS;
