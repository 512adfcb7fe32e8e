//! From a file to a [`Cohort`]. Every command reads through [`Table`].

mod cells;
mod cohort;
mod delimited;
mod infer;
mod leaks;
mod options;
mod outcome;
mod read;
mod roles;
mod table;

pub use cohort::{Cohort, Column};
pub use options::{FieldOptions, ReadOptions};
pub(crate) use options::{list, spelled};
pub use read::{read_cohort, read_cohort_for};
pub use roles::identifier_columns;
pub use table::{Row, Source, Table};
