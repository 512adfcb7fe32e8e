//! The codes of one node's samples, eight slots to a sample.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, u8x64, u16x32};

use super::code_store::CodeStore;
use super::node::{Codes, NodeSamples, PADDING, SLOTS, lane_mask};

/// The candidates' codes, copied next to each other so that the split search reads them in order.
#[derive(Default)]
pub struct NodeCodes {
    /// As long as the largest node so far, and its padding.
    buffer: Vec<[u64; 2]>,
    count: usize,
}

impl NodeCodes {
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, store: &CodeStore, fields: &[u16], node: NodeSamples<'_>) {
        if self.buffer.len() < node.len + PADDING {
            self.buffer.resize(node.len + PADDING, [0; 2]);
        }
        self.count = node.len;
        store.gather(simd, fields, node, bytemuck::cast_slice_mut(&mut self.buffer));
    }

    #[inline(always)]
    pub fn rows(&self) -> &[Codes] {
        bytemuck::cast_slice(&self.buffer[..self.count])
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> &mut [Codes] {
        bytemuck::cast_slice_mut(&mut self.buffer[..self.count])
    }

    /// The same, and their padding, as two words each.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        self.buffer.as_flattened()
    }

    /// The samples 32 at a time, each time with the bits of those that belong to the node.
    #[inline(always)]
    pub fn groups_of_32(&self) -> impl Iterator<Item = (&[Codes; 32], u64)> {
        let groups =
            bytemuck::cast_slice(&self.buffer[..self.count.next_multiple_of(32)]).as_chunks().0.iter().enumerate();
        groups.map(|(at, group)| (group, lane_mask(self.count - 32 * at, 32)))
    }

    /// The distinct codes in one slot, in rising order.
    pub fn distinct(&self, slot: usize) -> Vec<u16> {
        let mut codes: Vec<u16> = self.rows().iter().map(|row| row[slot]).collect();
        codes.sort_unstable();
        codes.dedup();
        codes
    }
}

/// One slot's codes of 32 samples.
#[inline(always)]
pub fn slot_codes<S: Simd>(simd: S, group: &[Codes; 32], slot: usize) -> u16x32<S> {
    // Byte positions that pick the slot's code from each of eight samples.
    let picks = u8x64::from_fn(simd, |byte| (byte % 16 / 2 * 2 * SLOTS + byte % 2) as u8) + 2 * slot as u8;
    let mut column = u16x32::splat(simd, 0);
    for (quarter, eight) in group.as_chunks::<8>().0.iter().enumerate() {
        let (low, high) = eight.as_flattened().split_at(32);
        let own = u16x32::from_slice(simd, low).concat_swizzle_dyn(u16x32::from_slice(simd, high), picks);
        column = mask16x32::from_bitmask(simd, 0xff << (8 * quarter)).select(own, column);
    }
    column
}

#[cfg(test)]
impl From<&[Codes]> for NodeCodes {
    fn from(rows: &[Codes]) -> Self {
        Self {
            buffer: rows.iter().chain(&[[7; SLOTS]; PADDING]).map(|&row| bytemuck::cast(row)).collect(),
            count: rows.len(),
        }
    }
}
