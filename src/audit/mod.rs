//! The log of every prediction that a server has answered, with the models that made them.

mod database;
mod error;
mod log;
mod query;
mod record;
mod record_id;
mod replay;
mod writer;

pub use database::Database;
pub use error::AuditError;
pub use log::AuditLog;
pub use query::{Filter, Reader, Stored};
pub use record::{Call, Entry, Kind, ModelFile, Record};
pub use replay::{Difference, Replayer};
pub use writer::GROUP_RECORDS;
