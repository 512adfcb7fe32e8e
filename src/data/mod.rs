//! From a file to a [`Cohort`]. Every command reads through [`Table`].

mod cells;
mod cohort;
mod column;
mod dates;
mod delimited;
mod infer;
mod json_lines;
mod leaks;
mod levels;
mod options;
mod outcome;
mod parquet;
mod read;
mod roles;
mod source;
mod table;
mod workbook;

pub use cohort::Cohort;
pub use column::Column;
pub use options::{DateOrder, FieldOptions, OutcomeOptions, ReadOptions};
pub use read::{read_cohort, read_cohort_for};
pub use roles::identifier_columns;
pub use source::{READER_THREAD, Source};
pub use table::{Row, Table};
