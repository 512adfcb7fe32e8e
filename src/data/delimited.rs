//! Rows of a delimited text file, in whatever encoding and dialect the libraries find.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv_nose::{Quote, SampleSize, Sniffer};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::table::{Row, RowReader};
use crate::limits::MAX_ROW_BYTES;

const ENCODING_SAMPLE_BYTES: u64 = 1 << 20;
const DIALECT_SAMPLE_BYTES: u64 = 256 << 10;
const DIALECT_SAMPLE_ROWS: usize = 30;

/// The first bytes of a stream, and the whole stream again.
pub fn peek(mut stream: impl Read, bytes: u64) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(stream)))
}

/// Bytes as UTF-8 text.
pub fn decode(bytes: impl Read) -> io::Result<impl Read> {
    let (head, bytes) = peek(bytes, ENCODING_SAMPLE_BYTES)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&head, (head.len() as u64) < ENCODING_SAMPLE_BYTES);
    let encoding = detector.guess(None, Utf8Detection::Allow);
    Ok(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).strip_bom(true).build(bytes))
}

pub fn rows(text: impl Read + Send + 'static) -> io::Result<RowReader> {
    let (head, text) = peek(text, DIALECT_SAMPLE_BYTES)?;
    let sample: Vec<&[u8]> = head.split_inclusive(|&byte| byte == b'\n').take(DIALECT_SAMPLE_ROWS).collect();
    let mut sniffer = Sniffer::new();
    sniffer.sample_size(SampleSize::Records(DIALECT_SAMPLE_ROWS));
    let dialect = sniffer.sniff_bytes(&sample.concat()).map_err(io::Error::other)?.dialect;
    // A sample without quotes says nothing about the rest of the file.
    let quote = if let Quote::Some(quote) = dialect.quote { quote } else { b'"' };
    let row_bytes = Arc::new(AtomicU64::new(0));
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(dialect.delimiter)
        .quote(quote)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(64 << 10)
        .from_reader(RowLimit { text, row_bytes: row_bytes.clone() });
    Ok(Box::new(move |row: &mut Row| {
        row_bytes.store(0, Ordering::Relaxed);
        let more = reader.read_record(&mut row.cells)?;
        row.number = row.cells.position().map_or(0, csv::Position::line);
        Ok(more)
    }))
}

/// Stops an endless row, such as one with a quote that never closes, before it fills the memory.
struct RowLimit<R> {
    text: R,
    row_bytes: Arc<AtomicU64>,
}

impl<R: Read> Read for RowLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        if self.row_bytes.fetch_add(count as u64, Ordering::Relaxed) > MAX_ROW_BYTES {
            return Err(io::Error::other(format!("a row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)));
        }
        Ok(count)
    }
}
