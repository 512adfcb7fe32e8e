//! How much more memory the program can take, so that work which cannot fit is refused before it begins.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Needs under this are not checked: no working machine refuses them, and asking takes time.
const UNCHECKED_BYTES: u64 = 64 << 20;
/// Work takes its memory in many pieces, so it is asked for in pieces too.
const PIECE_BYTES: usize = 24 << 20;

/// Says why so many more bytes cannot be had, if they cannot.
pub fn shortage(bytes: u64) -> Option<String> {
    if bytes < UNCHECKED_BYTES {
        return None;
    }
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())).ok()?;
    // A container's cache of files is given up when memory is wanted, so only what its programs hold counts.
    let in_container = system.cgroup_limits().map_or(u64::MAX, |own| own.total_memory.saturating_sub(own.rss));
    let (free, needs) =
        (system.available_memory().min(in_container), format!("needs about {} MB of memory", bytes >> 20));
    if free > 0 && bytes > free {
        return Some(format!("{needs}, and {} MB are free", free >> 20));
    }
    // A limit that is set on the process, as `ulimit` does, shows only when memory is asked for.
    // The allocator is asked, since it may hold addresses already. Pages that are never written take no memory.
    let mut pieces = vec![Vec::<u8>::new(); (bytes / PIECE_BYTES as u64) as usize];
    let is_given = pieces.iter_mut().all(|piece| piece.try_reserve_exact(PIECE_BYTES).is_ok());
    std::hint::black_box(&pieces);
    (!is_given).then(|| format!("{needs}, which is more than this process may take"))
}
