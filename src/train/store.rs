//! Every row's codes, laid out for gathering a few fields of scattered rows.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64, u16x32};
use rayon::prelude::*;

use super::node::{Codes, SLOTS, Sample};
use crate::error::Result;
use crate::memory::{Arena, prefetch};

const LINE: usize = 64;
/// With fewer fields, a line for each row would be mostly empty.
const FEWEST_IN_LINES: usize = 12;
/// Lines are fetched this many samples ahead.
const AHEAD: usize = 64;
const FILLED_TOGETHER: usize = 512;

pub enum Store {
    /// Field after field.
    Columns { codes: Arena<u16>, rows: usize },
    /// A cache line for each row, where that holds its codes and one instruction can pick them out.
    Lines {
        lines: Arena<[u8; LINE]>,
        /// By field, the positions of its code's two bytes. A narrow field's second is the last, which is zero.
        bytes: Vec<[u8; 2]>,
    },
}

impl Store {
    /// `narrow` tells which fields' codes fit a byte, and `code_of` takes a field and a row.
    pub fn new(
        rows: usize,
        narrow: &[bool],
        code_of: impl Fn(usize, usize) -> u16 + Sync,
        level: Level,
    ) -> Result<Self> {
        let width: usize = narrow.iter().map(|&narrow| if narrow { 1 } else { 2 }).sum();
        if narrow.len() < FEWEST_IN_LINES || width >= LINE || !picks_from_lines(level) {
            let mut codes = Arena::zeroed(rows * narrow.len())?;
            codes.par_chunks_mut(rows).take(narrow.len()).enumerate().for_each(|(field, column)| {
                column.iter_mut().enumerate().for_each(|(row, code)| *code = code_of(field, row));
            });
            return Ok(Self::Columns { codes, rows });
        }
        let place = |next: &mut u8, &narrow: &bool| {
            let low = std::mem::replace(next, *next + if narrow { 1 } else { 2 });
            Some([low, if narrow { LINE as u8 - 1 } else { low + 1 }])
        };
        let bytes: Vec<[u8; 2]> = narrow.iter().scan(0, place).collect();
        let mut lines = Arena::<[u8; LINE]>::zeroed(rows)?;
        lines[..rows].par_chunks_mut(FILLED_TOGETHER).enumerate().for_each(|(part, lines)| {
            for (field, &[low, high]) in bytes.iter().enumerate() {
                for (line, row) in lines.iter_mut().zip(part * FILLED_TOGETHER..) {
                    [line[usize::from(low)], line[usize::from(high)]] = code_of(field, row).to_le_bytes();
                }
            }
        });
        Ok(Self::Lines { lines, bytes })
    }

    /// Copies up to eight fields' codes for the first `count` of the padded samples.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, fields: &[u16], (padded, count): (&[Sample], usize), codes: &mut [Codes]) {
        match self {
            Self::Columns { codes: all, rows } => {
                let copy = [copy::<1>, copy::<2>, copy::<3>, copy::<4>, copy::<5>, copy::<6>, copy::<7>, copy::<8>];
                copy[fields.len() - 1](all, *rows, fields, &padded[..count], codes);
            }
            Self::Lines { lines, bytes } => {
                let pick =
                    |picks: u128, &field: &u16| picks << 16 | u128::from(u16::from_le_bytes(bytes[usize::from(field)]));
                let picks = fields.iter().rev().fold(0, pick);
                let picks = u8x64::block_splat(u8x16::load_array(simd, picks.to_le_bytes()));
                let fours = padded[..count.next_multiple_of(4)].as_chunks::<4>().0;
                for (at, (four, codes)) in fours.iter().zip(codes.as_chunks_mut::<4>().0).enumerate() {
                    if let Some(later) = fours.get(at + AHEAD / 4) {
                        later.iter().for_each(|sample| prefetch(lines, sample.row()));
                    }
                    for (sample, codes) in four.iter().zip(codes) {
                        let picked = u8x64::load_array_ref(simd, &lines[sample.row()]).swizzle_dyn(picks);
                        picked.bitcast::<u16x32<S>>().split().0.split().0.store_array(codes);
                    }
                }
            }
        }
    }
}

/// One pass for all the candidates, so that each sample's row number is read once.
fn copy<const COUNT: usize>(all: &[u16], rows: usize, fields: &[u16], samples: &[Sample], codes: &mut [Codes]) {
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

fn picks_from_lines(level: Level) -> bool {
    fn vector_bytes<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    dispatch!(level, simd => vector_bytes(simd)) >= LINE
}
