//! The cells of Arrow's columns, in which Parquet and SPSS files are read.

use std::io;

use arrow::array::{Array, ArrayRef, AsArray, Float32Array, Float64Array, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::reader_thread::RowSink;
use super::row::Variable;
use super::typed::{SECONDS_PER_DAY, Typed};
use crate::schema::text;

/// One column of a batch, in one of the few forms that all of Arrow's types are brought to.
pub enum ArrowColumn {
    Wholes(Int64Array),
    Numbers(Float64Array),
    Singles(Float32Array),
    Texts(StringArray),
    /// Ticks from 1970, and the seconds in one.
    Moments(Int64Array, f64),
    /// Ticks, and how many of them make a day.
    Durations(Int64Array, f64),
    /// What each cell says instead, so that the column is refused only if it is used.
    Unreadable(String),
}

pub fn variable(field: &Field, label: &str) -> Variable {
    Variable {
        is_duration: matches!(field.data_type(), DataType::Duration(_)),
        ..Variable::labelled(field.name(), label)
    }
}

/// Whether a column of this type holds one plain value in each row.
pub fn is_readable(kind: &DataType) -> bool {
    !kind.is_nested() && !matches!(kind, DataType::Interval(_) | DataType::FixedSizeBinary(_))
}

impl ArrowColumn {
    pub fn unreadable(kind: &DataType) -> Self {
        Self::Unreadable(format!("{}{kind}", text::UNREADABLE_TYPE))
    }

    pub fn new(array: &ArrayRef) -> io::Result<Self> {
        let to = |kind: &DataType| cast(array, kind).map_err(io::Error::other);
        let wholes = || to(&DataType::Int64).map(|own| own.as_primitive().clone());
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::Second => 1.0,
            TimeUnit::Millisecond => 1e3,
            TimeUnit::Microsecond => 1e6,
            TimeUnit::Nanosecond => 1e9,
        };
        Ok(match array.data_type() {
            DataType::Dictionary(_, values) => Self::new(&to(values)?)?,
            DataType::Date32 => Self::Moments(wholes()?, SECONDS_PER_DAY),
            DataType::Date64 => Self::Moments(wholes()?, 1e-3),
            DataType::Timestamp(unit, _) => Self::Moments(wholes()?, 1.0 / per_second(unit)),
            DataType::Duration(unit) => Self::Durations(wholes()?, per_second(unit) * SECONDS_PER_DAY),
            DataType::Float16 | DataType::Float32 => Self::Singles(to(&DataType::Float32)?.as_primitive().clone()),
            kind if kind.is_integer() && *kind != DataType::UInt64 => Self::Wholes(wholes()?),
            kind if kind.is_numeric() && !kind.is_integer() => {
                Self::Numbers(to(&DataType::Float64)?.as_primitive().clone())
            }
            _ => Self::Texts(to(&DataType::Utf8)?.as_string().clone()),
        })
    }

    #[inline]
    pub fn value(&self, row: usize) -> Typed<'_> {
        match self {
            Self::Wholes(own) if own.is_valid(row) => Typed::Whole(own.value(row)),
            Self::Numbers(own) if own.is_valid(row) => Typed::Number(own.value(row)),
            Self::Singles(own) if own.is_valid(row) => Typed::Single(own.value(row)),
            Self::Texts(own) if own.is_valid(row) => Typed::Text(own.value(row)),
            Self::Moments(own, seconds) if own.is_valid(row) => Typed::Moment(own.value(row) as f64 * seconds),
            Self::Durations(own, per_day) if own.is_valid(row) => Typed::Number(own.value(row) as f64 / per_day),
            Self::Unreadable(text) => Typed::Text(text),
            _ => Typed::Gap,
        }
    }
}

/// Writes so many rows. `is_missing` takes a column's position and one of its values.
pub fn write_rows(
    columns: &[ArrowColumn],
    rows: usize,
    is_missing: impl Fn(usize, &Typed<'_>) -> bool,
    sink: &mut RowSink,
) -> io::Result<()> {
    for row in 0..rows {
        for (position, column) in columns.iter().enumerate() {
            let value = column.value(row);
            sink.cell(if is_missing(position, &value) { Typed::Gap } else { value });
        }
        sink.end_row()?;
    }
    Ok(())
}

/// The rows in a batch of so many columns, which keeps a batch to a few megabytes.
pub fn batch_rows(columns: usize) -> usize {
    ((1 << 18) / columns.max(1)).clamp(16, 4096)
}
