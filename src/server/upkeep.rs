//! The work that goes on beside the requests. Each job has a task of its own, so that a slow one holds up no other.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use super::app::App;

/// How often the files are checked, so that a change is picked up within a second.
const INTERVAL: Duration = Duration::from_millis(500);

/// The jobs end when the set is dropped.
pub fn start(app: &Arc<App>) -> JoinSet<()> {
    let mut jobs = JoinSet::new();
    jobs.spawn(repeat(app.clone(), |app| app.access.reload()));
    jobs.spawn(repeat(app.clone(), |app| app.access.refresh_issuer_keys()));
    jobs.spawn(reload_models(app.clone()));
    jobs.spawn(return_memory(app.clone()));
    jobs
}

async fn repeat(app: Arc<App>, job: fn(&App)) {
    loop {
        sleep(INTERVAL).await;
        let app = app.clone();
        drop(spawn_blocking(move || job(&app)).await);
    }
}

/// A changed model serves only once it is archived. Until then the old one does.
async fn reload_models(app: Arc<App>) {
    let mut loaded = std::collections::BTreeMap::new();
    loop {
        sleep(INTERVAL).await;
        let shared = app.clone();
        let changed = spawn_blocking(move || shared.models.load_changed(&shared.metrics)).await.unwrap_or_default();
        loaded.extend(changed.into_iter().map(|served| (served.name().to_owned(), served)));
        for (name, served) in std::mem::take(&mut loaded) {
            if app.archive(&served).await.is_err() {
                loaded.insert(name, served);
                continue;
            }
            let old = app.models.replace(served, &app.metrics);
            app.capacity.note_use();
            // Freeing a large model takes long enough to be noticed on a thread that serves requests.
            spawn_blocking(move || {
                std::thread::sleep(INTERVAL);
                drop(old);
            });
        }
        archive_served(&app).await;
    }
}

/// After the log has been rotated, the new one lacks the models. A small one comes with its first record, and a large one here.
pub async fn archive_served(app: &App) {
    for served in app.models.all() {
        drop(app.archive(&served).await);
    }
}

/// The allocator keeps freed memory for the next request. Once heavy work has paused, the system gets it back.
async fn return_memory(app: Arc<App>) {
    /// Slow readers hold their answers for a while, so memory is returned at growing intervals after the work.
    const PAUSES: [u32; 6] = [2, 4, 8, 16, 32, 128];
    let mut pause = u32::MAX;
    loop {
        sleep(INTERVAL).await;
        pause = if app.capacity.take_use() { 0 } else { pause.saturating_add(1) };
        if PAUSES.contains(&pause) {
            collect_on_every_thread();
        }
    }
}

/// Each thread keeps memory of its own. Tokio cannot name a thread, so there are more jobs than it has threads at work, and
/// each stays on its thread long enough for the next to need another.
fn collect_on_every_thread() {
    let collect = |stay: Duration| {
        mimalloc::collect(true);
        std::thread::sleep(stay);
    };
    rayon::spawn_broadcast(|_| mimalloc::collect(true));
    for _ in 0..2 * rayon::current_num_threads() + 8 {
        spawn_blocking(move || collect(Duration::from_millis(50)));
        tokio::spawn(async move { collect(Duration::from_micros(200)) });
    }
}
