//! Stops a small compressed file from unpacking to an enormous one.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use super::stream::Stream;
use crate::limits::{FREE_UNPACKED_BYTES, MAX_EXPANSION};

/// Refuses `unpacked` bytes if they are too many to have come from `packed` bytes of a real table.
pub fn check_expansion(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > FREE_UNPACKED_BYTES && unpacked / MAX_EXPANSION > packed {
        return Err(io::Error::other(format!(
            "the file unpacks to more than the limit of {MAX_EXPANSION} times its size"
        )));
    }
    Ok(())
}

/// Unpacks gzip data, and checks its expansion as it goes.
pub struct LimitedGzip {
    /// `Take` is here only to count the packed bytes: its limit falls by one for each byte that is read.
    decoder: MultiGzDecoder<io::Take<Stream>>,
    unpacked: u64,
}

impl LimitedGzip {
    pub fn new(packed: Stream) -> Self {
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), unpacked: 0 }
    }
}

impl Read for LimitedGzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .decoder
            .read(buffer)
            .map_err(|cause| io::Error::other(format!("the gzip data is damaged: {cause}")))?;
        self.unpacked += count as u64;
        check_expansion(u64::MAX - self.decoder.get_ref().limit(), self.unpacked).map(|()| count)
    }
}
