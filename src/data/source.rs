//! Where a table comes from, and which reader its first bytes call for.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::compression::LimitedGzip;
use super::row::Rows;
use super::stream::{Stream, peek};
use super::workbook::{self, SheetChoice};
use super::{delimited, json_lines, parquet, sas, spss, stata};
use crate::error::{Error, Result};

/// The text encoding is guessed from this much of the file, since the first accented letter may come late.
const ENCODING_SAMPLE_BYTES: u64 = 1 << 20;
/// This much of the decoded text is looked at to tell JSON Lines and binary data from delimited text.
const FORMAT_SAMPLE_BYTES: u64 = 4096;

// The bytes with which each format starts, as its specification gives them. An xlsx workbook is a zip archive.
const SIGNATURE_BYTES: u64 = 32;
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const PARQUET_SIGNATURE: &[u8] = b"PAR1";
const GZIP_SIGNATURE: &[u8] = &[0x1f, 0x8b];
const STATA_SIGNATURE: &[u8] = b"<stata_dta>";
const SAS_SIGNATURE: &[u8] = b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60";
const SAS_TRANSPORT_SIGNATURE: &[u8] = b"HEADER RECORD*******LIB";

const R_DATA: &str = "this is an R data file; in R, save the table with write.csv(cohort, \"cohort.csv\")";
/// How the formats that are not read start, and what to tell their users.
const UNREAD_FORMATS: &[(&[u8], &str)] = &[
    (&[0xd0, 0xcf, 0x11, 0xe0], "this is an old or password-protected Excel file; save it as xlsx or CSV"),
    (b"RDX2\n", R_DATA),
    (b"RDX3\n", R_DATA),
    (b"RDA2\n", R_DATA),
    (b"RDA3\n", R_DATA),
    (b"X\n\0\0\0", R_DATA),
    (
        b"BZh91AY",
        "this is packed with bzip2, as some R data files are; unpack it, or in R save the table with write.csv",
    ),
    (b"\xfd7zXZ", "this is packed with xz, as some R data files are; unpack it, or in R save the table with write.csv"),
    (b"**COMPRESSED**", "this file is from SAS's PROC CPORT; save the data set with the XPORT engine, or as CSV"),
];

/// A file or stream that holds a table, in any of the formats that are read.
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

    /// Starts the reader for the format. `expected` holds column names, which help to find the header and the right
    /// sheet of a workbook.
    pub(super) fn rows(self, expected: &[&str], sheet: Option<SheetChoice>) -> io::Result<Rows> {
        let (head, bytes) = peek(self.bytes, SIGNATURE_BYTES)?;
        // The binary formats are not read from start to end, so a pipe is first copied to a temporary file.
        let seekable = |mut bytes: Stream| -> io::Result<File> {
            let spool = || tempfile::tempfile().and_then(|mut file| io::copy(&mut bytes, &mut file).map(|_| file));
            let mut file = self.file.map_or_else(spool, Ok)?;
            file.rewind().map(|()| file)
        };
        match head.as_slice() {
            head if head.starts_with(ZIP_SIGNATURE) => workbook::rows(seekable(bytes)?, expected, sheet),
            _ if sheet.is_some_and(|sheet| sheet.is_required) => {
                Err(io::Error::other("--sheet is for a workbook, and this is none"))
            }
            head if head.starts_with(PARQUET_SIGNATURE) => parquet::rows(seekable(bytes)?),
            head if head.starts_with(STATA_SIGNATURE) => stata::rows(seekable(bytes)?),
            // Before Stata 13, a file starts with its release, its byte order and a 1.
            [102..=115, 1 | 2, 1, ..] => stata::rows(seekable(bytes)?),
            [b'$', b'F', b'L', b'2' | b'3', ..] => spss::rows(seekable(bytes)?),
            head if head.starts_with(SAS_SIGNATURE) => sas::data_set_rows(seekable(bytes)?),
            head if head.starts_with(SAS_TRANSPORT_SIGNATURE) => sas::transport_rows(seekable(bytes)?),
            head if head.starts_with(GZIP_SIGNATURE) => text_rows(Box::new(LimitedGzip::new(bytes)), expected),
            _ => text_rows(bytes, expected),
        }
    }
}

fn text_rows(bytes: Stream, expected: &[&str]) -> io::Result<Rows> {
    let (head, bytes) = peek(bytes, ENCODING_SAMPLE_BYTES)?;
    if let Some((_, advice)) = UNREAD_FORMATS.iter().find(|(signature, _)| head.starts_with(signature)) {
        return Err(io::Error::other(*advice));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&head, (head.len() as u64) < ENCODING_SAMPLE_BYTES);
    let encoding = Some(detector.guess(None, Utf8Detection::Allow));
    let (head, text) = peek(
        Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).strip_bom(true).build(bytes)),
        FORMAT_SAMPLE_BYTES,
    )?;
    match head.trim_ascii_start() {
        _ if head.contains(&0) => {
            Err(io::Error::other("this is not text, or is UTF-16 without a byte order mark; save it as CSV in UTF-8"))
        }
        [] if (head.len() as u64) < FORMAT_SAMPLE_BYTES => Ok(Rows::of(Box::new(|_| Ok(false)))),
        [b'{', ..] => json_lines::rows(text).map(Rows::of),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(io::Error::other("this is a JSON array; write one object to a line"))
        }
        _ => delimited::rows(text, expected),
    }
}
