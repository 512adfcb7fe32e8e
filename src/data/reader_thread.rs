//! Runs the reader of a binary format in a thread of its own, and turns its typed values into cells.
//!
//! Such readers borrow from the open file, so it is simpler for them to push rows than to be asked for the next. They can
//! also panic on a damaged file, and the thread turns that into an ordinary error.

use std::io;
use std::sync::{Arc, OnceLock, mpsc};

use csv::StringRecord;
use jiff::civil::Time;
use jiff::tz::Offset;

use super::row::{Row, Rows, Variable};
use crate::limits::MAX_COLUMNS;
use crate::schema::number;

/// The thread's name, by which a program's panic hook can tell that the panic will be reported as a damaged file.
pub const READER_THREAD: &str = "table reader";
/// Rows are handed over in parcels of about this many bytes. The thread waits once it is some parcels ahead.
const PARCEL_BYTES: usize = 256 << 10;
const PARCELS_AHEAD: usize = 8;

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// Stata and SAS count from 1 January 1960, which is this many seconds before 1970.
pub const SECONDS_FROM_1960: f64 = 3653.0 * SECONDS_PER_DAY;

/// A value as a binary format holds it.
pub enum Typed<'a> {
    Gap,
    Text(&'a str),
    Whole(i64),
    Number(f64),
    /// A number of single precision, which is written with only the digits that it has.
    Single(f32),
    /// A date or a date and time, in seconds from 1970.
    Moment(f64),
}

/// Where a reader puts its cells, row by row.
pub struct RowSink {
    sender: mpsc::SyncSender<io::Result<Vec<Row>>>,
    variables: Arc<OnceLock<Vec<Variable>>>,
    parcel: Vec<Row>,
    parcel_bytes: usize,
    row: Row,
}

impl RowSink {
    /// Starts a table whose columns the file describes. Their names count as row 1, as they would in a text file.
    pub fn header(&mut self, variables: Vec<Variable>) -> io::Result<()> {
        if variables.len() > MAX_COLUMNS {
            return Err(io::Error::other(format!("more than the limit of {MAX_COLUMNS} columns")));
        }
        variables.iter().for_each(|variable| self.row.cells.push_field(&variable.name));
        self.variables.get_or_init(|| variables);
        self.end_row()
    }

    #[inline]
    pub fn cell(&mut self, value: Typed<'_>) {
        write_cell(value, &mut self.row.cells);
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        let cells = StringRecord::with_capacity(self.row.cells.as_slice().len() + 32, self.row.cells.len());
        let next = Row { number: self.row.number + 1, cells };
        let row = std::mem::replace(&mut self.row, next);
        self.push(row)
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        self.parcel_bytes += size_of::<Row>() + row.cells.as_slice().len() + size_of::<usize>() * row.cells.len();
        self.parcel.push(row);
        if self.parcel_bytes < PARCEL_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> io::Result<()> {
        self.parcel_bytes = 0;
        self.sender.send(Ok(std::mem::take(&mut self.parcel))).map_err(io::Error::other)
    }
}

/// Writes a value so that it has one reading, whatever notation the table's texts turn out to have.
#[inline]
pub fn write_cell(value: Typed<'_>, cells: &mut StringRecord) {
    let mut write_number = |text: &str| match text.strip_suffix(".0") {
        Some(whole) => cells.push_field(whole),
        None if number::has_two_readings(text) => cells.push_field(&format!("{text}0")),
        None => cells.push_field(text),
    };
    match value {
        Typed::Number(number) => write_number(zmij::Buffer::new().format(number)),
        Typed::Single(number) => write_number(zmij::Buffer::new().format(number)),
        Typed::Whole(number) => cells.push_field(itoa::Buffer::new().format(number)),
        Typed::Text(text) => cells.push_field(text),
        // A gap is not an empty cell, so that a row of gaps is not skipped as a blank row.
        Typed::Gap => cells.push_field("NA"),
        Typed::Moment(seconds) if seconds.is_nan() => cells.push_field("NA"),
        Typed::Moment(seconds) => cells.push_field(&moment_text(seconds)),
    }
}

fn moment_text(seconds: f64) -> String {
    match jiff::Timestamp::from_second(seconds.round() as i64).map(|moment| Offset::UTC.to_datetime(moment)) {
        Ok(moment) if moment.time() == Time::midnight() => moment.date().to_string(),
        Ok(moment) => moment.to_string(),
        Err(_) => "9999-12-31".to_owned(),
    }
}

/// The fault of a file that starts as `format` does, but cannot be read.
pub fn unreadable<Cause: std::fmt::Display>(format: &'static str) -> impl Fn(Cause) -> io::Error {
    move |cause| io::Error::other(format!("this is not a readable {format}: {cause}"))
}

/// Starts `read` in a new thread, and returns the rows that it writes.
pub fn read_in_thread(read: impl FnOnce(&mut RowSink) -> io::Result<()> + Send + 'static) -> io::Result<Rows> {
    let ((sender, receiver), variables) = (mpsc::sync_channel(PARCELS_AHEAD), Arc::new(OnceLock::new()));
    let row = Row { number: 1, ..Row::default() };
    let mut sink = RowSink { sender, variables: variables.clone(), parcel: Vec::new(), parcel_bytes: 0, row };
    std::thread::Builder::new().name(READER_THREAD.into()).spawn(move || {
        let outcome = read(&mut sink);
        // An empty parcel marks the end.
        if sink.parcel.is_empty() || sink.send().is_ok() {
            drop(sink.sender.send(outcome.map(|()| Vec::new())));
        }
    })?;
    let (mut parcel, mut ended) = (Vec::new().into_iter(), false);
    let next = move |row: &mut Row| {
        if parcel.len() == 0 && !ended {
            let damaged =
                |_| io::Error::other("the file is damaged, or uses a feature that cannot be read; save it as CSV");
            parcel = receiver.recv().map_err(damaged)??.into_iter();
            ended = parcel.len() == 0;
        }
        Ok(parcel.next().map(|next| *row = next).is_some())
    };
    Ok(Rows { variables, ..Rows::of(Box::new(next)) })
}
