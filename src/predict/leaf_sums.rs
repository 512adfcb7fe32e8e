//! Adds up the leaves that a block of patients has reached.
//!
//! The sums are in fixed point, so they do not depend on the order in which leaves are reached. That is what makes an
//! answer the same, to the bit, alone and in any batch.

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{u32x4, u32x8, u64x2, u64x4, u64x8};

use super::leaf_layout::{
    HEAD_WORDS, LOG_ONE, LOG_ZERO, LeafLayout, ONE, Quad, RUN_QUADS, TABLE_STRIP, layout_word, table_words,
};
use super::subtrees::{Cursor, LEAF};
use super::time_grid::TimeGrid;
use crate::memory::prefetch;
use crate::model::DRAWS;
use crate::vector_math::{ROUNDER, exp};

/// Runs are listed this many at a time, whether or not a leaf has so many, which spares most leaves a branch.
const RUNS_LISTED_AT_ONCE: usize = 8;
/// Runs are fetched this far ahead of the one that is being added.
const RUNS_PREFETCHED: usize = 96;
const RUNS_LOOKED_UP_AT_ONCE: usize = 32;
/// Additions to one sum wait for each other. So where there are no more sums than this, each is kept in several
/// copies, which take turns and are added up at the end.
const MOST_COPIED_SUMS: usize = 8192;
const COPIES: usize = 4;
/// A scaled baseline counts as no more than this, so that its sum over the trees cannot overflow.
const MAX_LEAF_HAZARD: f64 = 1e4;

/// The means of the leaves that one patient reached: the forest's own, uncalibrated values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ForestMeans {
    /// The trees that were averaged. With none, the other values are NaN.
    pub trees: u32,
    /// The mean of the leaves' relative risks.
    pub risk: f64,
    /// The mean of their logarithms.
    pub log_risk: f64,
    /// At each time of the grid.
    pub survival: Vec<f64>,
    /// NaN if the leaves are tables, which do not hold it.
    pub cumulative_hazard: Vec<f64>,
    /// For a patient whose gaps were filled by draws, `risk` among each draw's trees.
    pub draw_risks: Option<[f64; DRAWS]>,
}

/// A leaf or a run that is still to be added, and where its patient's sums start.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
struct Addend {
    offset: u32,
    sums_start: u32,
}

/// The running sums of a block of patients.
#[derive(Default)]
pub struct LeafSums {
    /// By patient and copy, `width` sums. First come those of the heads. Then, for each bucket, comes the fall in
    /// survival and, unless the leaves are tables, the rise in cumulative hazard.
    totals: Vec<u64>,
    width: usize,
    copies: usize,
    runs: Vec<Addend>,
    means: ForestMeans,
}

impl LeafSums {
    /// Empties the sums, for a new block.
    pub fn start(&mut self, patients: usize, layout: &LeafLayout, grid: &TimeGrid) {
        let curves = HEAD_WORDS + 2 * (grid.steps.len() + 1);
        self.width =
            if matches!(layout, LeafLayout::Table(_)) { table_words(grid) } else { curves.next_multiple_of(4) };
        self.copies =
            if matches!(layout, LeafLayout::Jumps) && patients * self.width <= MOST_COPIED_SUMS { COPIES } else { 1 };
        self.totals.clear();
        self.totals.resize(patients * self.copies * self.width, 0);
    }

    /// Adds the leaves at which some cursors have arrived. The cursors are overwritten.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        forest: &[Quad],
        layout: &LeafLayout,
        arrived: &mut [Cursor],
        grid: &TimeGrid,
    ) {
        let stride = (self.copies * self.width) as u32;
        for cursor in &mut *arrived {
            *cursor = cast(Addend { offset: cursor.offset & !LEAF, sums_start: cursor.patient * stride });
        }
        let leaves = cast_slice_mut(arrived);
        match layout {
            LeafLayout::Jumps => {
                let runs = self.add_heads_and_list_runs(simd, forest, leaves);
                self.add_runs(simd, forest, runs, &grid.bucket_of_step);
            }
            LeafLayout::Table(_) => self.add_tables(simd, forest, leaves),
            LeafLayout::ScaledBaseline => self.add_scaled_baselines(simd, forest, leaves, grid),
        }
    }

    #[inline(always)]
    fn add_tables<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Addend]) {
        let (words, width, totals) = (forest.as_flattened(), self.width, self.totals.as_mut_slice());
        for last in (2 * TABLE_STRIP - 1..width).step_by(2 * TABLE_STRIP) {
            leaves.iter().for_each(|leaf| prefetch(words, 4 * leaf.offset as usize + last));
        }
        for leaf in leaves {
            let totals = totals[leaf.sums_start as usize..][..width].as_chunks_mut::<TABLE_STRIP>().0;
            for (totals, strip) in totals.iter_mut().zip(words[4 * leaf.offset as usize..][..width].as_chunks().0) {
                let (low, high) = u32x8::load_array_ref(simd, strip).widen();
                (u64x8::load_array_ref(simd, totals) + low.combine(high)).store_array(totals);
            }
        }
    }

    #[inline(always)]
    fn add_scaled_baselines<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Addend], grid: &TimeGrid) {
        let buckets = grid.steps.len();
        for leaf in leaves {
            let (offset, sums_start) = (leaf.offset as usize, leaf.sums_start as usize);
            add_head(simd, &forest[offset], &mut self.totals.as_chunks_mut().0[sums_start / HEAD_WORDS]);
            let (tree, risk) = (layout_word(&forest[offset]), f64::from(f32::from_bits(forest[offset + 1][0])));
            let curve = self.totals[sums_start + HEAD_WORDS..][..2 * buckets].as_chunks_mut::<2>().0;
            let fixed = |value: f64| (value * ONE + ROUNDER).to_bits() - ROUNDER.to_bits();
            for (sums, baseline) in curve.iter_mut().zip(&grid.baselines[tree * buckets..][..buckets]) {
                let hazard = if risk * baseline < MAX_LEAF_HAZARD { risk * baseline } else { MAX_LEAF_HAZARD };
                *sums = [sums[0] + fixed(1.0 - exp(-hazard)), sums[1] + fixed(hazard)];
            }
        }
    }

    /// The distance from one copy to the next.
    fn copy_stride(&self) -> usize {
        if self.copies > 1 { self.width } else { 0 }
    }

    /// Adds the leaves' heads, and lists all their runs, so that the loop over the runs has no branch on a leaf's
    /// length. Returns the number of runs.
    #[inline(always)]
    fn add_heads_and_list_runs<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Addend]) -> usize {
        let (stride, mut filled) = (self.copy_stride(), 0);
        let later = |quads: usize| cast::<_, u64>(Addend { offset: quads as u32, sums_start: 0 });
        let offsets = u64x8::from_fn(simd, |run| later(1 + RUN_QUADS * run));
        let totals = self.totals.as_chunks_mut().0;
        for (at, &leaf) in leaves.iter().enumerate() {
            let (copy, count) = (at % COPIES, layout_word(&forest[leaf.offset as usize]));
            let sums_start = leaf.sums_start as usize + copy * stride;
            add_head(simd, &forest[leaf.offset as usize], &mut totals[sums_start / HEAD_WORDS]);
            let (mut runs, end) = (offsets + cast::<_, u64>(leaf), filled + count);
            if self.runs.len() < end + RUNS_PREFETCHED {
                self.runs.resize(2 * end + RUNS_PREFETCHED, Addend::default());
            }
            loop {
                runs.store_slice(cast_slice_mut(&mut self.runs[filled..filled + RUNS_LISTED_AT_ONCE]));
                (runs, filled) = (runs + later(RUN_QUADS * RUNS_LISTED_AT_ONCE), filled + RUNS_LISTED_AT_ONCE);
                if filled >= end {
                    break;
                }
            }
            filled = end;
        }
        filled
    }

    /// Looking up and adding are separate loops, so that no addition waits for its place to be looked up.
    #[inline(always)]
    fn add_runs<S: Simd>(&mut self, simd: S, forest: &[Quad], count: usize, bucket_of_step: &[u16]) {
        let starts = [0, 1, 2, 3].map(|copy| ((copy * self.copy_stride() + HEAD_WORDS) / 2) as u32);
        let (totals, mut pairs) = (self.totals.as_chunks_mut::<2>().0, [[0; 4]; RUNS_LOOKED_UP_AT_ONCE]);
        for (first, runs) in
            (0..).step_by(RUNS_LOOKED_UP_AT_ONCE).zip(self.runs[..count].chunks(RUNS_LOOKED_UP_AT_ONCE))
        {
            for ((pairs, run), ahead) in pairs.iter_mut().zip(runs).zip(&self.runs[first + RUNS_PREFETCHED..]) {
                prefetch(forest, ahead.offset as usize + RUN_QUADS - 1);
                for ((pair, &step), start) in pairs.iter_mut().zip(&forest[run.offset as usize]).zip(starts) {
                    *pair = run.sums_start / 2 + start + u32::from(bucket_of_step[step as usize]);
                }
            }
            for (&[a, b, c, d], run) in pairs.iter().zip(runs) {
                let values = &forest[run.offset as usize + 1..][..2];
                let early = u32x4::load_array_ref(simd, &values[0]).widen();
                let late = u32x4::load_array_ref(simd, &values[1]).widen();
                for (pair, jump) in [(a, early.0), (b, early.1), (c, late.0), (d, late.1)] {
                    let sums = &mut totals[pair as usize];
                    (u64x2::load_array_ref(simd, sums) + jump).store_array(sums);
                }
            }
        }
    }

    /// The sum of the relative risks of the leaves that a patient has reached so far.
    pub fn risk_so_far(&self, patient: usize) -> f64 {
        let copies = self.totals[patient * self.copies * self.width..].chunks(self.width).take(self.copies);
        copies.map(|head| head[0].wrapping_add(head[1] << 32)).fold(0, u64::wrapping_add) as f64 / ONE
    }

    /// The means of a patient, given the number of trees that scored them.
    pub fn finish(&mut self, patient: usize, trees: u32, layout: &LeafLayout, grid: &TimeGrid) -> &mut ForestMeans {
        let stride = self.copies * self.width;
        let (totals, copies) = self.totals[patient * stride..][..stride].split_at_mut(self.width);
        for copy in copies.chunks(self.width) {
            totals.iter_mut().zip(copy).for_each(|(total, part)| *total += part);
        }
        let (head, curves) = totals.split_at_mut(HEAD_WORDS);
        let outputs = if matches!(layout, LeafLayout::Table(_)) { 1 } else { 2 };
        // Falls and rises are turned into curves. Scaled baselines were added as curves already.
        if !matches!(layout, LeafLayout::ScaledBaseline) {
            (outputs..curves.len()).for_each(|at| curves[at] += curves[at - outputs]);
        }
        let mean = |sum: u64| sum as i64 as f64 / (f64::from(trees) * ONE);
        let means = &mut self.means;
        (means.trees, means.risk) = (trees, mean(head[0].wrapping_add(head[1] << 32)));
        means.log_risk = (head[2] as i64 - i64::from(trees) * LOG_ZERO) as f64 / (f64::from(trees) * LOG_ONE);
        means.survival.clear();
        means.survival.extend(grid.buckets.iter().map(|bucket| 1.0 - mean(curves[outputs * bucket])));
        means.cumulative_hazard.clear();
        let hazard = |bucket: &usize| if outputs == 2 { mean(curves[2 * bucket + 1]) } else { f64::NAN };
        means.cumulative_hazard.extend(grid.buckets.iter().map(hazard));
        means
    }
}

#[inline(always)]
fn add_head<S: Simd>(simd: S, head: &Quad, totals: &mut [u64; HEAD_WORDS]) {
    let (low, high) = u32x4::load_array_ref(simd, head).widen();
    (u64x4::load_array_ref(simd, totals) + low.combine(high)).store_array(totals);
}
