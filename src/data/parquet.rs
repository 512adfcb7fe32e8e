//! The rows of a Parquet file, read a page at a time.

use std::fmt::Write;
use std::fs::File;
use std::io;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::reader_thread::read_in_thread;
use super::row::{Row, RowReader};

/// The reader unpacks a whole page at once. Page sizes are not in the metadata, so the limit is on the column chunk,
/// which contains the pages.
const MAX_CHUNK_BYTES: i64 = 1 << 30;

fn unreadable(cause: parquet::errors::ParquetError) -> io::Error {
    io::Error::other(format!("this is not a readable Parquet file: {cause}"))
}

/// The header counts as row 1, as it would in a text file.
pub fn rows(file: File) -> io::Result<RowReader> {
    read_in_thread(move |push| {
        let reader = SerializedFileReader::new(file).map_err(unreadable)?;
        if reader
            .metadata()
            .row_groups()
            .iter()
            .flat_map(|group| group.columns())
            .any(|chunk| chunk.uncompressed_size() > MAX_CHUNK_BYTES)
        {
            return Err(io::Error::other("a column of one row group unpacks to more than the limit of 1 GiB"));
        }
        let names = reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name());
        push(Row { number: 1, cells: names.collect() })?;
        let mut text = String::new();
        for (record, number) in reader.get_row_iter(None).map_err(unreadable)?.zip(2..) {
            let record = record.map_err(unreadable)?;
            let mut cells = csv::StringRecord::with_capacity(8 * record.len(), record.len());
            for (_, value) in record.get_column_iter() {
                text.clear();
                write_cell(value, &mut text).map_err(io::Error::other)?;
                cells.push_field(&text);
            }
            push(Row { number, cells })?;
        }
        Ok(())
    })
}

fn write_cell(value: &Field, text: &mut String) -> std::fmt::Result {
    match value {
        // A null becomes "NA" and not an empty cell, so that a row of nulls is not skipped as a blank row.
        Field::Null => text.write_str("NA"),
        Field::Str(own) => text.write_str(own),
        Field::Bytes(own) => text.write_str(&String::from_utf8_lossy(own.data())),
        Field::Float(number) => write!(text, "{number}"),
        Field::Double(number) => write!(text, "{number}"),
        other => write!(text, "{other}"),
    }
}
