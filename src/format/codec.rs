//! Records to bytes and back. This is the only file that calls bincode.

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Caps what a damaged length can make bincode allocate for a string.
const MAX_DECODED_BYTES: usize = 256 << 20;

pub fn encode(record: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(record, standard()).expect("records hold only what bincode can write to memory")
}

/// The record that takes up exactly these bytes.
pub fn decode<R: DeserializeOwned>(bytes: &[u8]) -> Option<R> {
    decode_with(bytes, standard().with_limit::<MAX_DECODED_BYTES>())
}

/// The same, and faster, for a record without strings. It needs no cap, since its lists grow only as they are read.
pub fn decode_numbers<R: DeserializeOwned>(bytes: &[u8]) -> Option<R> {
    decode_with(bytes, standard())
}

fn decode_with<R: DeserializeOwned>(bytes: &[u8], config: impl Config) -> Option<R> {
    let (record, used) = bincode::serde::decode_from_slice(bytes, config).ok()?;
    (used == bytes.len()).then_some(record)
}

/// Takes a 4-byte length, and that many bytes, off the front of `body`.
pub fn take_length_prefixed<'a>(body: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = body.split_first_chunk()?;
    let (taken, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *body = rest;
    Some(taken)
}
