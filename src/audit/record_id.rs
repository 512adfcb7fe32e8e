//! A record's id is a version 7 UUID, which starts with its time. Sorting or filtering by id therefore does so by time.

use jiff::Timestamp;
use uuid::Uuid;

/// The first 48 of the UUID's 128 bits are the milliseconds since 1970 (RFC 9562).
const BITS_AFTER_TIME: u32 = 128 - 48;

/// The time at which a record was made, in microseconds since 1970.
pub fn time_of(id: Uuid) -> i64 {
    (id.as_u128() >> BITS_AFTER_TIME) as i64 * 1000
}

/// The lowest id that a record made at or after this time can have.
pub fn first_id_at(time: Timestamp) -> String {
    Uuid::from_u128((time.as_microsecond().max(0) as u128).div_ceil(1000) << BITS_AFTER_TIME).to_string()
}
