//! Runs the workbook and Parquet readers in a thread of their own.
//!
//! Their row iterators borrow from the open file, so it is simpler for them to push rows than to be asked for the next.
//! They can also panic on a damaged file, and the thread turns that into an ordinary error.

use std::io;
use std::sync::mpsc;

use super::row::{Row, RowReader};

/// The thread's name, by which a program's panic hook can tell that the panic will be reported as a damaged file.
pub const READER_THREAD: &str = "table reader";
/// The thread waits once it is this many rows ahead, which bounds the memory in use.
const ROWS_AHEAD: usize = 256;

/// Starts `read` in a new thread, and returns a reader of the rows that it pushes.
pub fn read_in_thread(
    read: impl FnOnce(&mut dyn FnMut(Row) -> io::Result<()>) -> io::Result<()> + Send + 'static,
) -> io::Result<RowReader> {
    let (sender, receiver) = mpsc::sync_channel::<io::Result<Option<Row>>>(ROWS_AHEAD);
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
