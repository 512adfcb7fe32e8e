//! A supply, of turns at some work or of memory, that is shared out so that no one caller can take all of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::ApiError;

/// Callers are dealt into this many lanes by a hash, which needs no table of callers. Two of them rarely share one.
const LANES: usize = 1024;

/// The callers that have one share together.
#[derive(Clone, Copy)]
pub struct Lane(usize);

impl Lane {
    /// Behind a gateway, many programs can be one client. The connections that it keeps busy therefore have a lane apart from
    /// those that call now and then.
    pub fn new(client_hash: u64, is_quiet: bool) -> Self {
        Self((client_hash as usize % (LANES / 2)) * 2 + usize::from(is_quiet))
    }
}

pub struct FairShare {
    whole: Arc<Semaphore>,
    lanes: Vec<LaneState>,
    max_waiting: usize,
}

struct LaneState {
    share: Arc<Semaphore>,
    waiting: AtomicUsize,
}

/// A part of the supply, which goes back when this is dropped.
pub struct Taken([OwnedSemaphorePermit; 2]);

impl Taken {
    pub fn merge(&mut self, more: Self) {
        self.0.iter_mut().zip(more.0).for_each(|(own, more)| own.merge(more));
    }
}

/// Counts a request as waiting for as long as it lives, which may end at any moment if the caller hangs up.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl FairShare {
    /// One lane may hold `share` of the `whole`, with `max_waiting` requests waiting for more.
    pub fn new(whole: usize, share: usize, max_waiting: usize) -> Self {
        let lane = |_| LaneState { share: Arc::new(Semaphore::new(share)), waiting: AtomicUsize::new(0) };
        Self { whole: Arc::new(Semaphore::new(whole)), lanes: (0..LANES).map(lane).collect(), max_waiting }
    }

    /// Takes an amount at once, or refuses.
    pub fn take(&self, Lane(lane): Lane, amount: u32) -> Result<Taken, ApiError> {
        let take =
            |supply: &Arc<Semaphore>| supply.clone().try_acquire_many_owned(amount).map_err(|_| ApiError::busy());
        Ok(Taken([take(&self.lanes[lane].share)?, take(&self.whole)?]))
    }

    /// Waits for one turn. A request first waits in its own lane, so that however many are waiting there, at most one share of
    /// them stand before a request from another.
    pub async fn turn(&self, Lane(lane): Lane) -> Result<Taken, ApiError> {
        let LaneState { share, waiting } = &self.lanes[lane];
        let (ahead, _waiting) = (waiting.fetch_add(1, Ordering::Relaxed), Waiting(waiting));
        if ahead >= self.max_waiting {
            return Err(ApiError::busy());
        }
        let wait = async |supply: &Arc<Semaphore>| supply.clone().acquire_owned().await.map_err(|_| ApiError::busy());
        Ok(Taken([wait(share).await?, wait(&self.whole).await?]))
    }
}
