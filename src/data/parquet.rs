//! The rows of a Parquet file, decoded a column at a time.

use std::fs::File;
use std::io;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::arrow_cells::{self, ArrowColumn, is_readable};
use super::reader_thread::{read_in_thread, unreadable};
use super::row::Rows;

const FORMAT: &str = "Parquet file";
/// The reader unpacks a whole page at once. Page sizes are not in the metadata, so the limit is on the column chunk,
/// which contains the pages.
const MAX_CHUNK_BYTES: i64 = 1 << 30;

pub fn rows(file: File) -> io::Result<Rows> {
    read_in_thread(move |sink| {
        let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(unreadable(FORMAT))?;
        let mut chunks = builder.metadata().row_groups().iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| chunk.uncompressed_size() > MAX_CHUNK_BYTES) {
            return Err(io::Error::other("a column of one row group unpacks to more than the limit of 1 GiB"));
        }
        let fields = builder.schema().fields().clone();
        sink.header(fields.iter().map(|field| arrow_cells::variable(field, "")).collect())?;
        let readable = (0..fields.len()).filter(|&at| is_readable(fields[at].data_type()));
        let projection = ProjectionMask::roots(builder.parquet_schema(), readable);
        let batches =
            builder.with_projection(projection).with_batch_size(arrow_cells::batch_rows(fields.len())).build();
        for batch in batches.map_err(unreadable(FORMAT))? {
            let batch = batch.map_err(unreadable(FORMAT))?;
            let mut arrays = batch.columns().iter();
            let columns = fields.iter().map(|field| {
                let array = is_readable(field.data_type()).then(|| arrays.next()).flatten();
                array.map_or_else(|| Ok(ArrowColumn::unreadable(field.data_type())), ArrowColumn::new)
            });
            arrow_cells::write_rows(&columns.collect::<io::Result<Vec<_>>>()?, batch.num_rows(), |_, _| false, sink)?;
        }
        Ok(())
    })
}
