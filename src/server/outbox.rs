//! The large answers that are on their way to their callers. Slow readers can neither fill the memory nor keep others waiting.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use axum::body::Bytes;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::connection::Connection;

const MAX_BYTES: usize = 192 << 20;
/// An answer that has been on its way for this long is cut off if another needs its room.
const SAFE_TIME: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(10);

/// The oldest comes first.
#[derive(Default)]
pub struct Outbox(Mutex<VecDeque<Weak<Answer>>>);

/// It lives until its last part is sent.
struct Answer {
    bytes: usize,
    since: Instant,
    connection: Arc<Connection>,
    /// The task that closes the connection at the deadline.
    timer: AbortHandle,
}

impl Drop for Answer {
    fn drop(&mut self) {
        self.timer.abort();
    }
}

struct Part {
    json: String,
    _answer: Arc<Answer>,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

impl Outbox {
    fn answers(&self) -> MutexGuard<'_, VecDeque<Weak<Answer>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room, and returns the parts to send. The connection is closed if they are not sent by the `deadline`.
    pub async fn admit(&self, parts: Vec<String>, connection: &Arc<Connection>, deadline: Instant) -> Vec<Bytes> {
        let bytes = parts.iter().map(String::len).sum();
        loop {
            if let Some(answer) = self.try_admit(bytes, connection, deadline) {
                return parts
                    .into_iter()
                    .map(|json| Bytes::from_owner(Part { json, _answer: answer.clone() }))
                    .collect();
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    fn try_admit(&self, bytes: usize, connection: &Arc<Connection>, deadline: Instant) -> Option<Arc<Answer>> {
        let mut answers = self.answers();
        answers.retain(|answer| answer.strong_count() > 0);
        let held: usize = answers.iter().filter_map(Weak::upgrade).map(|answer| answer.bytes).sum();
        if held > 0 && held + bytes > MAX_BYTES {
            let oldest = answers.front()?.upgrade().filter(|oldest| oldest.since.elapsed() > SAFE_TIME)?;
            tracing::warn!(bytes = oldest.bytes, "an answer that is read slowly is cut off, to make room for another");
            oldest.connection.close();
            return None;
        }
        let late = connection.clone();
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            late.close();
        });
        let answer = Arc::new(Answer {
            bytes,
            since: Instant::now(),
            connection: connection.clone(),
            timer: timer.abort_handle(),
        });
        answers.push_back(Arc::downgrade(&answer));
        Some(answer)
    }
}
