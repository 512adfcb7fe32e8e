//! One caller's connection: when it was last used, and the means to close it.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::Instant;

/// A connection that has paused for this long since its last answer is not one that is being kept busy.
const QUIET_PAUSE: Duration = Duration::from_millis(20);

pub struct Connection {
    pub peer: IpAddr,
    activity: Mutex<Activity>,
    task: OnceLock<AbortHandle>,
}

/// What a connection is doing, and since when. The least is the first to be closed for room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Activity {
    in_request: bool,
    since: Instant,
    is_new: bool,
}

/// How a request arrived. Every request has one among its extensions.
#[derive(Clone)]
pub struct Arrival {
    pub connection: Arc<Connection>,
    pub time: Instant,
    /// Whether it is the connection's first request, or follows a pause.
    pub is_quiet: bool,
}

impl Connection {
    pub fn new(peer: IpAddr) -> Arc<Self> {
        let activity = Mutex::new(Activity { in_request: false, since: Instant::now(), is_new: true });
        Arc::new(Self { peer, activity, task: OnceLock::new() })
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_request(self: &Arc<Self>) -> Arrival {
        let time = Instant::now();
        let before =
            std::mem::replace(&mut *self.activity(), Activity { in_request: true, since: time, is_new: false });
        Arrival { connection: self.clone(), time, is_quiet: before.is_new || time - before.since >= QUIET_PAUSE }
    }

    pub fn end_request(&self) {
        *self.activity() = Activity { in_request: false, since: Instant::now(), is_new: false };
    }

    /// Names the task that serves it.
    pub fn set_task(&self, task: AbortHandle) {
        self.task.get_or_init(|| task);
    }

    pub fn is_open(&self) -> bool {
        self.task.get().is_some_and(|task| !task.is_finished())
    }

    pub fn close(&self) {
        self.task.get().into_iter().for_each(AbortHandle::abort);
    }
}
