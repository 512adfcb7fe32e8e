//! The rows of a delimited text file, such as CSV or TSV. The delimiter is found from the header line. It may be
//! a comma, a semicolon, a tab, a bar, a space, or one of `^ ~ # & /`.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use csv_nose::{Quote, Sniffer};
use foldhash::HashSet;

use super::row::{HEADER_ROWS, Row, Rows, row_too_long};
use super::stream::peek;
use crate::limits::MAX_ROW_BYTES;
use crate::schema::text;

/// The header line is looked for in this much of the text.
const HEAD_BYTES: u64 = 256 << 10;
/// The start of a wide header shows its delimiter as well as the whole line does.
const SNIFFED_CHARS: usize = 600;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// The line that is most like a header. The real rows are kept from the delimiter sniffer,
/// because titles, decimal commas and very wide rows mislead it.
fn header_line(head: &str, expected: &[&str]) -> String {
    let wanted: HashSet<String> =
        expected.iter().flat_map(|name| text::words(name)).filter(|word| word.parse::<u32>().is_err()).collect();
    let likeness = |line: &&str| {
        let words = if line.contains(char::is_alphabetic) { text::words(line) } else { Vec::new() };
        let found: HashSet<String> = words.into_iter().filter(|word| wanted.contains(word)).collect();
        (found.len(), line.split([',', ';', '\t', '|']).filter(|cell| cell.contains(char::is_alphabetic)).count())
    };
    let lines: Vec<&str> =
        head.split(['\n', '\r']).filter(|line| line.contains(char::is_alphanumeric)).take(HEADER_ROWS).collect();
    let line = lines.into_iter().rev().max_by_key(likeness).unwrap_or("-");
    // Quoted names may hold delimiters, and runs of spaces only align the columns.
    let unquoted: String = line
        .split('"')
        .zip([false, true].into_iter().cycle())
        .map(|(part, is_quoted)| if is_quoted { "name" } else { part })
        .collect();
    let words: Vec<&str> = unquoted.split(' ').filter(|word| !word.is_empty()).collect();
    words.join(" ") + "\n"
}

pub fn rows(text: impl Read + Send + 'static, expected: &[&str]) -> io::Result<Rows> {
    let (head, text) = peek(Box::new(text), HEAD_BYTES)?;
    let head = String::from_utf8_lossy(&head);
    let header = header_line(&head, expected);
    let sample = (header.trim_end_matches('\n').chars().take(SNIFFED_CHARS).collect::<String>() + "\n").repeat(3);
    let names = header.split(' ').count();
    let delimiter =
        Sniffer::new().quote(Quote::None).sniff_bytes(sample.as_bytes()).map_err(io::Error::other)?.dialect.delimiter;
    let row_bytes = Arc::new(AtomicU64::new(0));
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(READ_BUFFER_BYTES)
        .from_reader(RowLimit { text, row_bytes: row_bytes.clone() });
    // Row numbers come from the CSV reader's count of line feeds. After a row it has read the row's own line feed,
    // unless lines end in CRLF, in which case it has stopped at the carriage return.
    let (line_feeds_read_past_row, mut last_number) = (u64::from(!head.contains("\r\n")), 0);
    let next = move |row: &mut Row| {
        row_bytes.store(0, Ordering::Relaxed);
        let more = reader.read_record(&mut row.cells)?;
        let all = row.cells.as_slice();
        let breaks_in_cells = if all.contains('\n') { all.matches('\n').count() as u64 } else { 0 };
        row.number =
            reader.position().line().saturating_sub(line_feeds_read_past_row + breaks_in_cells).max(last_number + 1);
        last_number = row.number + breaks_in_cells;
        // A quoted cell may hold line breaks, but not lines that have as many delimiters as a whole row.
        let like_a_row = |line: &str| line.matches(char::from(delimiter)).count() + 1 >= row.cells.len().max(2);
        if breaks_in_cells > 0 && row.cells.iter().any(|cell| cell.lines().skip(1).any(like_a_row)) {
            return Err(io::Error::other("a quote is left open, and has taken in the rows after it"));
        }
        // A row may have a name before its cells. With fewer cells than that, its empty ones are gaps and not padding.
        if delimiter == b' '
            && row.cells.len() > names
            && row.cells.iter().filter(|cell| !cell.is_empty()).count() >= names
        {
            row.cells = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(more)
    };
    Ok(Rows { decimal_comma_likely: delimiter == b';', ..Rows::of(Box::new(next)) })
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
            Err(row_too_long())
        } else {
            Ok(count)
        }
    }
}
