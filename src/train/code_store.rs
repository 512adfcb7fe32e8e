//! Every row's codes, laid out for gathering a few fields of scattered rows.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64};
use rayon::prelude::*;

use super::node::{Codes, NodeSamples, SLOTS, Sample};
use crate::error::Result;
use crate::memory::{Arena, prefetch};

const CACHE_LINE: usize = 64;
/// With fewer fields, a line for each row would be mostly empty.
const FEWEST_FIELDS_BY_ROW: usize = 12;
/// Cache lines are fetched this many samples ahead.
const SAMPLES_PREFETCHED: usize = 64;
const ROWS_FILLED_AT_ONCE: usize = 512;

/// The codes of every row and field.
pub enum CodeStore {
    /// Field after field.
    Columns { codes: Arena<u16>, rows: usize },
    /// A cache line for each row, where that holds its codes.
    Rows {
        lines: Arena<[u8; CACHE_LINE]>,
        /// By field, the positions of its code's two bytes. A narrow field's second is the last, which is zero.
        bytes: Vec<[u8; 2]>,
    },
}

impl CodeStore {
    /// `narrow` tells which fields' codes fit a byte, and `code_of` takes a field and a row.
    pub fn new(rows: usize, narrow: &[bool], code_of: impl Fn(usize, usize) -> u16 + Sync) -> Result<Self> {
        let width: usize = narrow.iter().map(|&narrow| if narrow { 1 } else { 2 }).sum();
        if narrow.len() < FEWEST_FIELDS_BY_ROW || width >= CACHE_LINE {
            let mut codes = Arena::zeroed(rows * narrow.len())?;
            codes.par_chunks_mut(rows).take(narrow.len()).enumerate().for_each(|(field, column)| {
                column.iter_mut().enumerate().for_each(|(row, code)| *code = code_of(field, row));
            });
            return Ok(Self::Columns { codes, rows });
        }
        let place = |next: &mut u8, &narrow: &bool| {
            let low = std::mem::replace(next, *next + if narrow { 1 } else { 2 });
            Some([low, if narrow { CACHE_LINE as u8 - 1 } else { low + 1 }])
        };
        let bytes: Vec<[u8; 2]> = narrow.iter().scan(0, place).collect();
        let mut lines = Arena::<[u8; CACHE_LINE]>::zeroed(rows)?;
        lines[..rows].par_chunks_mut(ROWS_FILLED_AT_ONCE).enumerate().for_each(|(part, lines)| {
            for (field, &[low, high]) in bytes.iter().enumerate() {
                for (line, row) in lines.iter_mut().zip(part * ROWS_FILLED_AT_ONCE..) {
                    [line[usize::from(low)], line[usize::from(high)]] = code_of(field, row).to_le_bytes();
                }
            }
        });
        Ok(Self::Rows { lines, bytes })
    }

    /// Changes one field's code in some rows.
    pub fn set(&mut self, field: usize, codes_by_row: impl Iterator<Item = (usize, u16)>) {
        match self {
            Self::Columns { codes, rows } => {
                let column = &mut codes[field * *rows..];
                codes_by_row.for_each(|(row, code)| column[row] = code);
            }
            Self::Rows { lines, bytes } => {
                let [low, high] = bytes[field].map(usize::from);
                for (row, code) in codes_by_row {
                    let line = &mut lines[row];
                    [line[low], line[high]] = code.to_le_bytes();
                }
            }
        }
    }

    /// Copies up to eight fields' codes for a node's samples.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, fields: &[u16], node: NodeSamples<'_>, codes: &mut [Codes]) {
        match self {
            Self::Columns { codes: all, rows } => {
                let gather_columns = [
                    gather_columns::<1>,
                    gather_columns::<2>,
                    gather_columns::<3>,
                    gather_columns::<4>,
                    gather_columns::<5>,
                    gather_columns::<6>,
                    gather_columns::<7>,
                    gather_columns::<8>,
                ];
                gather_columns[fields.len() - 1](all, *rows, fields, node.samples(), codes);
            }
            Self::Rows { lines, bytes } => {
                let pick =
                    |picks: u128, &field: &u16| picks << 16 | u128::from(u16::from_le_bytes(bytes[usize::from(field)]));
                let picks = fields.iter().rev().fold(0, pick);
                let picks = u8x64::block_splat(u8x16::load_array(simd, picks.to_le_bytes()));
                let blocks = u8x64::from_fn(simd, |byte| byte as u8 >> 4);
                let in_block = (picks >> 4).simd_eq(blocks).select(u8x64::splat(simd, 0xff), u8x64::splat(simd, 0));
                let fours = node.padded[..node.len.next_multiple_of(4)].as_chunks::<4>().0;
                for (at, (four, codes)) in fours.iter().zip(codes.as_chunks_mut::<4>().0).enumerate() {
                    if let Some(later) = fours.get(at + SAMPLES_PREFETCHED / 4) {
                        later.iter().for_each(|sample| prefetch(lines, sample.row()));
                    }
                    for (sample, codes) in four.iter().zip(codes) {
                        *codes = bytemuck::cast(
                            picked(u8x64::load_array_ref(simd, &lines[sample.row()]), picks, in_block).to_array(),
                        );
                    }
                }
            }
        }
    }
}

/// One pass for all the candidates, so that each sample's row number is read once.
fn gather_columns<const COUNT: usize>(
    all: &[u16],
    rows: usize,
    fields: &[u16],
    samples: &[Sample],
    codes: &mut [Codes],
) {
    let mut columns = [&all[..rows]; COUNT];
    for slot in 0..COUNT {
        columns[slot] = &all[usize::from(fields[slot]) * rows..][..rows];
    }
    for (sample, codes) in samples.iter().zip(codes) {
        // Joined in two ordinary registers, which is faster than a store for each code.
        let mut halves = [0u64; 2];
        for (slot, column) in columns.iter().enumerate() {
            halves[slot / (SLOTS / 2)] |= u64::from(column[sample.row()]) << (16 * (slot % (SLOTS / 2)));
        }
        *codes = bytemuck::cast(halves);
    }
}

/// Sixteen bytes of a cache line. `picks` has their positions, once for each block of sixteen, and `in_block` marks those that
/// lie in that block.
#[inline(always)]
fn picked<S: Simd>(line: u8x64<S>, picks: u8x64<S>, in_block: u8x64<S>) -> u8x16<S> {
    if S::u8s::LEN >= CACHE_LINE {
        return line.swizzle_dyn(picks).split().0.split().0;
    }
    // Narrower vectors shuffle quickly only within a block, so each block gives what it has.
    let (low, high) = (line.swizzle_dyn_within_blocks(picks & 15) & in_block).split();
    let (low, high) = (low | high).split();
    low | high
}
