//! A stream of bytes whose start can be looked at without being used up, even if it is a pipe.

use std::io::{self, Cursor, Read};

pub type Stream = Box<dyn Read + Send>;

/// The first bytes of a stream, and the whole stream again.
pub fn peek(mut stream: Stream, bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}
