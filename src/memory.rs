//! How the kernels keep from waiting on memory.

/// Starts to bring an item into the cache. Unlike a load, it does not hold up what follows.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "safe Rust has no prefetch"))]
pub fn prefetch<T>(items: &[T], at: usize) {
    let _address = items.as_ptr().wrapping_add(at);
    // SAFETY: every x86-64 processor has the instruction, which reads nothing and cannot fault at any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Reads four items, and then writes for each, given its position among the four and what was read.
///
/// Many hosts turn off speculative store bypass, and there a load waits until every earlier store's address is known.
/// A loop that reads where to write then takes one item at a time. This is a macro because a closure that is called
/// five times is not inlined, and would lose the vector instructions of its caller.
macro_rules! in_fours {
    ($items:expr, |$item:pat_param| $read:expr, |$lane:pat_param, $found:pat_param| $write:block) => {{
        let (fours, rest) = $items.as_chunks::<4>();
        for four in fours {
            let found = [
                {
                    let $item = &four[0];
                    $read
                },
                {
                    let $item = &four[1];
                    $read
                },
                {
                    let $item = &four[2];
                    $read
                },
                {
                    let $item = &four[3];
                    $read
                },
            ];
            {
                let ($lane, $found) = (0usize, found[0]);
                $write
            }
            {
                let ($lane, $found) = (1usize, found[1]);
                $write
            }
            {
                let ($lane, $found) = (2usize, found[2]);
                $write
            }
            {
                let ($lane, $found) = (3usize, found[3]);
                $write
            }
        }
        for $item in rest {
            let ($lane, $found) = (0usize, $read);
            $write
        }
    }};
}
pub(crate) use in_fours;
