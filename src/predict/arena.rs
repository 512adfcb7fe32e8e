//! A large array that is read at random, on huge pages where the system gives them.
//!
//! On small pages, nearly every step down a large forest also misses the cache of addresses.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::error::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

pub struct Arena<T> {
    memory: MmapMut,
    bytes: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Arena<T> {
    pub fn zeroed(count: usize) -> Result<Self> {
        let bytes = count * size_of::<T>();
        let mapped = if bytes > HUGE_PAGE / 4 { bytes.next_multiple_of(HUGE_PAGE) } else { bytes.max(1) };
        let memory =
            MmapMut::map_anon(mapped).map_err(|cause| Error::Model(format!("no memory for the forest: {cause}")))?;
        #[cfg(target_os = "linux")]
        drop(memory.advise(memmap2::Advice::HugePage));
        Ok(Self { memory, bytes, item: PhantomData })
    }
}

impl<T: Pod> Deref for Arena<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[..self.bytes])
    }
}

impl<T: Pod> DerefMut for Arena<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[..self.bytes])
    }
}
