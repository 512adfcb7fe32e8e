//! Tools that keep the training and prediction loops from waiting on memory.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions};

use crate::error::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// A large array that is read at random. It starts at a cache line, and lies on huge pages where the system gives
/// them: on small ones, nearly every read would also miss the processor's cache of page addresses (the TLB).
pub struct Arena<T> {
    memory: MmapMut,
    item: PhantomData<T>,
}

impl<T: Pod> Arena<T> {
    /// Room for `count` items or more, in whole cache lines. Pages that are never written take no memory.
    pub fn zeroed(count: usize) -> Result<Self> {
        let bytes = count.max(1) * size_of::<T>();
        let bytes = bytes.next_multiple_of(if bytes > HUGE_PAGE / 2 { HUGE_PAGE } else { 64 });
        let memory = MmapOptions::new()
            .len(bytes)
            .no_reserve_swap()
            .map_anon()
            .map_err(|cause| Error::Model(format!("{} MB of memory cannot be had: {cause}", bytes >> 20)))?;
        #[cfg(target_os = "linux")]
        drop(memory.advise(memmap2::Advice::HugePage));
        Ok(Self { memory, item: PhantomData })
    }
}

impl<T: Pod> Deref for Arena<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }
}

impl<T: Pod> DerefMut for Arena<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }
}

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
