//! The limits on work in progress and on its memory. docs/operating.md adds them up to the server's bound.
//!
//! Each kind of work has its own turns, so that a queue of one kind never stands before another.

use std::sync::atomic::{AtomicBool, Ordering};

use super::fair_share::FairShare;
use super::outbox::Outbox;

/// A body up to this size is an ordinary patient's or chart's. Larger ones have memory and turns apart from those.
pub const MAX_SMALL_BODY_BYTES: usize = 2 << 20;
const SMALL_BODIES_BYTES: usize = 32 << 20;
const LARGE_BODIES_BYTES: usize = 192 << 20;
/// One batch is scored, on all cores, while another is read or recorded.
const BULK_TURNS: usize = 2;
/// So many requests of one lane may wait for each prediction that may be in progress.
const WAITING_PER_TURN: usize = 4;
const MAX_WAITING_OFF_THREAD: usize = 256;

pub struct Capacity {
    /// Single predictions, and whatever else is brief but waits for the audit log.
    pub predictions: FairShare,
    pub explanations: FairShare,
    pub charts: FairShare,
    /// Batches, and charts that are not small.
    pub bulk: FairShare,
    /// In bytes.
    pub small_bodies: FairShare,
    pub large_bodies: FairShare,
    pub outbox: Outbox,
    was_used: AtomicBool,
}

impl Capacity {
    pub fn new(max_in_flight: usize) -> Self {
        let cores = rayon::current_num_threads();
        let off_thread =
            |turns: usize| FairShare::new(turns, turns, MAX_WAITING_OFF_THREAD.min(WAITING_PER_TURN * max_in_flight));
        let memory = |bytes: usize| FairShare::new(bytes, bytes / 3 * 2, 0);
        Self {
            // One client has two lanes, and both together leave a quarter for the others.
            predictions: FairShare::new(
                max_in_flight,
                (max_in_flight * 3 / 8).max(1),
                WAITING_PER_TURN * max_in_flight,
            ),
            explanations: off_thread(cores),
            charts: off_thread(cores),
            bulk: off_thread(BULK_TURNS),
            small_bodies: memory(SMALL_BODIES_BYTES),
            large_bodies: memory(LARGE_BODIES_BYTES),
            outbox: Outbox::default(),
            was_used: AtomicBool::new(false),
        }
    }

    /// Notes work that takes much memory.
    pub fn note_use(&self) {
        self.was_used.store(true, Ordering::Relaxed);
    }

    /// Whether there was any since this was last asked.
    pub fn take_use(&self) -> bool {
        self.was_used.swap(false, Ordering::Relaxed)
    }
}
