//! From a file to a [`Cohort`](crate::Cohort). Every command reads through [`Table`].

mod cells;
mod compression;
mod dates;
mod delimited;
mod identifiers;
mod infer;
mod json_lines;
mod leaks;
mod levels;
mod options;
mod outcome;
mod parquet;
mod read;
mod reader_thread;
mod row;
mod sample;
mod source;
mod status;
mod stream;
mod table;
mod workbook;

pub use identifiers::identifier_columns;
pub use options::{DateOrder, FieldOptions, OutcomeOptions, ReadOptions, rejoin};
pub use read::read_cohort;
pub use reader_thread::READER_THREAD;
pub use row::Row;
pub use sample::{SampleOptions, locate_fields, read_sample};
pub use source::Source;
pub use table::Table;
