//! The forest's one large array, which is read at random, on huge pages where the system gives them.
//!
//! On small pages, nearly every step down a large forest also misses the cache of addresses.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

use super::leaves::Quad;
use crate::error::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Pages that are never written take no memory.
pub struct Arena(MmapMut);

impl Arena {
    pub fn zeroed(quads: usize) -> Result<Self> {
        let bytes = quads * size_of::<Quad>();
        let bytes = bytes.next_multiple_of(if bytes > HUGE_PAGE / 2 { HUGE_PAGE } else { 64 });
        let memory =
            MmapMut::map_anon(bytes).map_err(|cause| Error::Model(format!("no memory for the forest: {cause}")))?;
        #[cfg(target_os = "linux")]
        drop(memory.advise(memmap2::Advice::HugePage));
        Ok(Self(memory))
    }
}

impl Deref for Arena {
    type Target = [Quad];

    #[inline(always)]
    fn deref(&self) -> &[Quad] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Arena {
    fn deref_mut(&mut self) -> &mut [Quad] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
