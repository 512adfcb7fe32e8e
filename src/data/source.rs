//! Where a table comes from, and which reader its first bytes call for.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::sync::mpsc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::table::{Row, RowReader};
use super::{delimited, json_lines, parquet, workbook};
use crate::error::{Error, Result};
use crate::limits::{FREE_UNPACKED_BYTES, MAX_EXPANSION};

const ENCODING_SAMPLE_BYTES: u64 = 1 << 20;
/// The name of the threads in which other libraries read files. A panic there is reported as a damaged file.
pub const READER_THREAD: &str = "table reader";

type Stream = Box<dyn Read + Send>;

pub(super) struct Rows {
    pub next: RowReader,
    /// Semicolons between cells go with decimal commas, unless the numbers show otherwise.
    pub decimal_comma_likely: bool,
}

impl From<RowReader> for Rows {
    fn from(next: RowReader) -> Self {
        Self { next, decimal_comma_likely: false }
    }
}

/// A file or stream that holds a table: delimited text or JSON Lines, plain or gzipped; xlsx; or Parquet.
pub struct Source {
    pub(super) name: String,
    bytes: Stream,
    /// The same bytes, for a format that is not read from start to end.
    file: Option<File>,
}

impl Source {
    /// A file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        Ok(Self {
            file: file.try_clone().ok().filter(|_| path.is_file()),
            ..Self::new(&path.display().to_string(), file)
        })
    }

    /// Any stream. `name` stands for it in messages.
    pub fn new(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.to_owned(), bytes: Box::new(bytes), file: None }
    }

    /// `expected` are column names, by which the header, and a workbook's sheet, are found.
    pub(super) fn rows(self, expected: &[&str]) -> io::Result<Rows> {
        let (head, bytes) = peek(self.bytes, 4)?;
        let whole = |mut bytes: Stream| -> io::Result<File> {
            let spool = || tempfile::tempfile().and_then(|mut file| io::copy(&mut bytes, &mut file).map(|_| file));
            let mut file = self.file.map_or_else(spool, Ok)?;
            file.rewind().map(|()| file)
        };
        match head.as_slice() {
            b"PK\x03\x04" => workbook::rows(whole(bytes)?, expected).map(Rows::from),
            b"PAR1" => parquet::rows(whole(bytes)?).map(Rows::from),
            [0xd0, 0xcf, 0x11, 0xe0] => {
                Err(io::Error::other("this is an old or password-protected Excel file; save it as xlsx or CSV"))
            }
            [0x1f, 0x8b, ..] => text_rows(
                Box::new(Unpacked { decoder: MultiGzDecoder::new(bytes.take(u64::MAX)), unpacked: 0 }),
                expected,
            ),
            _ => text_rows(bytes, expected),
        }
    }
}

/// The first bytes of a stream, and the whole stream again.
pub(super) fn peek(mut stream: Stream, bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

fn text_rows(bytes: Stream, expected: &[&str]) -> io::Result<Rows> {
    let (head, bytes) = peek(bytes, ENCODING_SAMPLE_BYTES)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&head, (head.len() as u64) < ENCODING_SAMPLE_BYTES);
    let encoding = Some(detector.guess(None, Utf8Detection::Allow));
    let (head, text) = peek(
        Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).strip_bom(true).build(bytes)),
        4096,
    )?;
    match head.trim_ascii_start() {
        _ if head.contains(&0) => {
            Err(io::Error::other("this is not text, or is UTF-16 without a byte order mark; save it as CSV in UTF-8"))
        }
        [] if head.len() < 4096 => Ok(Rows { next: Box::new(|_| Ok(false)), decimal_comma_likely: false }),
        [b'{', ..] => json_lines::rows(text).map(Rows::from),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(io::Error::other("this is a JSON array; write one object to a line"))
        }
        _ => delimited::rows(text, expected),
    }
}

pub(super) fn check_expansion(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > FREE_UNPACKED_BYTES && unpacked / MAX_EXPANSION > packed {
        return Err(io::Error::other(format!(
            "the file unpacks to more than the limit of {MAX_EXPANSION} times its size"
        )));
    }
    Ok(())
}

struct Unpacked {
    decoder: MultiGzDecoder<io::Take<Stream>>,
    unpacked: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .decoder
            .read(buffer)
            .map_err(|cause| io::Error::other(format!("the gzip data is damaged: {cause}")))?;
        self.unpacked += count as u64;
        check_expansion(u64::MAX - self.decoder.get_ref().limit(), self.unpacked).map(|()| count)
    }
}

/// Rows from a reader that pushes them. It runs in its own thread, a little ahead of whoever takes the rows.
pub(super) fn pushed(
    read: impl FnOnce(&mut dyn FnMut(Row) -> io::Result<()>) -> io::Result<()> + Send + 'static,
) -> io::Result<RowReader> {
    let (sender, receiver) = mpsc::sync_channel::<io::Result<Option<Row>>>(256);
    std::thread::Builder::new().name(READER_THREAD.into()).spawn(move || {
        let outcome = read(&mut |row| sender.send(Ok(Some(row))).map_err(io::Error::other));
        drop(sender.send(outcome.map(|()| None)));
    })?;
    let mut ended = false;
    Ok(Box::new(move |row| {
        let damaged =
            |_| io::Error::other("the file is damaged, or uses a feature that cannot be read; save it as CSV");
        let next = if ended { None } else { receiver.recv().map_err(damaged)?? };
        ended = next.map(|next| *row = next).is_none();
        Ok(!ended)
    }))
}
