//! Runs the reader of a binary format in a thread of its own.
//!
//! Such readers borrow from the open file, so it is simpler for them to push rows than to be asked for the next. They can
//! also panic on a damaged file, and the thread turns that into an ordinary error.

use std::io;
use std::sync::{Arc, OnceLock, mpsc};

use super::row::{Row, Rows, Variable};
use super::typed::Typed;
use crate::limits::MAX_COLUMNS;

/// The thread's name, by which a program's panic hook can tell that the panic will be reported as a damaged file.
pub const READER_THREAD: &str = "table reader";
/// Rows are handed over in parcels of about this many bytes. The thread waits once it is some parcels ahead.
const PARCEL_BYTES: usize = 256 << 10;
const PARCELS_AHEAD: usize = 8;

/// Where a reader puts its cells, row by row.
pub struct RowSink {
    sender: mpsc::SyncSender<io::Result<Vec<Row>>>,
    /// Parcels come back once they are read, so that their rows' memory is used again.
    returned: mpsc::Receiver<Vec<Row>>,
    spare_rows: Vec<Row>,
    variables: Arc<OnceLock<Vec<Variable>>>,
    parcel: Vec<Row>,
    parcel_bytes: usize,
    row: Row,
}

impl RowSink {
    /// Starts a table whose columns the file describes. Their names count as row 1, as they would in a text file.
    pub fn header(&mut self, variables: Vec<Variable>) -> io::Result<()> {
        check_columns(variables.len())?;
        variables.iter().for_each(|variable| self.row.push(Typed::Text(&variable.name)));
        self.variables.get_or_init(|| variables);
        self.end_row()
    }

    #[inline]
    pub fn cell(&mut self, value: Typed<'_>) {
        self.row.push(value);
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        let mut next = self.spare_rows.pop().unwrap_or_default();
        next.clear();
        next.number = self.row.number + 1;
        let row = std::mem::replace(&mut self.row, next);
        self.push(row)
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        self.parcel_bytes += size_of::<Row>() + row.bytes();
        self.parcel.push(row);
        if self.parcel_bytes < PARCEL_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> io::Result<()> {
        self.parcel_bytes = 0;
        self.spare_rows.extend(self.returned.try_iter().flatten());
        self.spare_rows.truncate(self.parcel.len() * PARCELS_AHEAD);
        self.sender.send(Ok(std::mem::take(&mut self.parcel))).map_err(io::Error::other)
    }
}

pub fn check_columns(columns: usize) -> io::Result<()> {
    if columns > MAX_COLUMNS {
        return Err(io::Error::other(format!("more than the limit of {MAX_COLUMNS} columns")));
    }
    Ok(())
}

/// The fault of a file that starts as `format` does, but cannot be read.
pub fn unreadable<Cause: std::fmt::Display>(format: &'static str) -> impl Fn(Cause) -> io::Error {
    move |cause| io::Error::other(format!("this is not a readable {format}: {cause}"))
}

/// Starts `read` in a new thread, and returns the rows that it writes.
pub fn read_in_thread(read: impl FnOnce(&mut RowSink) -> io::Result<()> + Send + 'static) -> io::Result<Rows> {
    let ((sender, receiver), variables) = (mpsc::sync_channel(PARCELS_AHEAD), Arc::new(OnceLock::new()));
    let ((give_back, returned), row) = (mpsc::channel(), Row::of_texts(1, csv::StringRecord::new()));
    let mut sink = RowSink {
        sender,
        returned,
        spare_rows: Vec::new(),
        variables: variables.clone(),
        parcel: Vec::new(),
        parcel_bytes: 0,
        row,
    };
    std::thread::Builder::new().name(READER_THREAD.into()).spawn(move || {
        let outcome = read(&mut sink);
        // An empty parcel marks the end.
        if sink.parcel.is_empty() || sink.send().is_ok() {
            drop(sink.sender.send(outcome.map(|()| Vec::new())));
        }
    })?;
    let (mut parcel, mut taken, mut ended) = (Vec::new(), 0, false);
    let next = move |row: &mut Row| {
        if taken == parcel.len() && !ended {
            let damaged =
                |_| io::Error::other("the file is damaged, or uses a feature that cannot be read; save it as CSV");
            drop(give_back.send(std::mem::take(&mut parcel)));
            taken = 0;
            parcel = receiver.recv().map_err(damaged)??;
            ended = parcel.is_empty();
        }
        let Some(next) = parcel.get_mut(taken) else { return Ok(false) };
        std::mem::swap(row, next);
        taken += 1;
        Ok(true)
    };
    Ok(Rows { variables, ..Rows::of(Box::new(next)) })
}
