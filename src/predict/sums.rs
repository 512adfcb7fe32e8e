//! Adds up the leaves that a block of patients has reached.
//!
//! The sums are in fixed point, so they do not depend on the order in which leaves are reached. That is what makes an
//! answer the same, to the bit, alone and in any batch.

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{u32x4, u32x8, u64x2, u64x4, u64x8};

use super::exponential::exp;
use super::forks::{LEAF, Walker};
use super::leaves::{Form, HEAD_WORDS, LOG_ONE, LOG_ZERO, ONE, Quad, RUN_QUADS, STRIP, table_words};
use super::timeline::Timeline;
use crate::memory::{in_fours, prefetch};
use crate::schema::number::ROUNDER;

/// Runs are listed this many at a time, whether or not a leaf has so many, which spares most leaves a branch.
const LISTED: usize = 8;
/// Runs are fetched this far ahead, and their buckets looked up this many at a time.
const AHEAD: usize = 96;
const LOOKED_UP: usize = 32;
/// Additions to one sum wait for each other, so up to this many sums are kept four times over, in *strands*.
const MOST_STRANDED: usize = 8192;

/// One patient's uncalibrated ensemble values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RawPrediction {
    /// The trees that were averaged. With none, the other values are NaN.
    pub trees: u32,
    /// The mean of theta.
    pub risk: f64,
    /// The mean of ln(theta).
    pub log_risk: f64,
    pub survival: Vec<f64>,
    /// NaN from tables.
    pub hazard: Vec<f64>,
}

/// A leaf or a run, and where its patient's sums start.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
struct Part {
    place: u32,
    owner: u32,
}

#[derive(Default)]
pub struct Sums {
    /// By patient and strand, `width` sums: the heads', and then by bucket the falls and, but for tables, the rises.
    totals: Vec<u64>,
    width: usize,
    strands: usize,
    runs: Vec<Part>,
    raw: RawPrediction,
}

impl Sums {
    pub fn start(&mut self, patients: usize, form: &Form, timeline: &Timeline) {
        let curves = HEAD_WORDS + 2 * (timeline.steps.len() + 1);
        self.width = if matches!(form, Form::Table(_)) { table_words(timeline) } else { curves.next_multiple_of(4) };
        self.strands = if matches!(form, Form::Jumps) && patients * self.width <= MOST_STRANDED { 4 } else { 1 };
        self.totals.clear();
        self.totals.resize(patients * self.strands * self.width, 0);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, forest: &[Quad], form: &Form, arrived: &mut [Walker], timeline: &Timeline) {
        let stride = (self.strands * self.width) as u32;
        for walker in &mut *arrived {
            *walker = cast(Part { place: walker.place & !LEAF, owner: walker.patient * stride });
        }
        let leaves = cast_slice_mut(arrived);
        match form {
            Form::Jumps => {
                let runs = self.add_heads_and_list_runs(simd, forest, leaves);
                self.add_runs(simd, forest, runs, &timeline.first_buckets);
            }
            Form::Table(_) => self.add_tables(simd, forest, leaves),
            Form::Risk => self.add_risks(simd, forest, leaves, timeline),
        }
    }

    #[inline(always)]
    fn add_tables<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Part]) {
        let (words, width, totals) = (forest.as_flattened(), self.width, self.totals.as_mut_slice());
        for last in (2 * STRIP - 1..width).step_by(2 * STRIP) {
            leaves.iter().for_each(|leaf| prefetch(words, 4 * leaf.place as usize + last));
        }
        in_fours!(leaves, |leaf| *leaf, |_, leaf| {
            let totals = totals[leaf.owner as usize..][..width].as_chunks_mut::<STRIP>().0;
            for (totals, strip) in totals.iter_mut().zip(words[4 * leaf.place as usize..][..width].as_chunks().0) {
                let (low, high) = u32x8::load_array_ref(simd, strip).widen();
                (u64x8::load_array_ref(simd, totals) + low.combine(high)).store_array(totals);
            }
        });
    }

    #[inline(always)]
    fn add_risks<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Part], timeline: &Timeline) {
        let buckets = timeline.steps.len();
        for leaf in leaves {
            let (place, owner) = (leaf.place as usize, leaf.owner as usize);
            add_head(simd, &forest[place], &mut self.totals.as_chunks_mut().0[owner / HEAD_WORDS]);
            let (tree, risk) = (forest[place][3] as usize, f64::from(f32::from_bits(forest[place + 1][0])));
            let curve = self.totals[owner + HEAD_WORDS..][..2 * buckets].as_chunks_mut::<2>().0;
            let fixed = |value: f64| (value * ONE + ROUNDER).to_bits() - ROUNDER.to_bits();
            for (sums, baseline) in curve.iter_mut().zip(&timeline.baselines[tree * buckets..][..buckets]) {
                let hazard = if risk * baseline < 1e4 { risk * baseline } else { 1e4 };
                *sums = [sums[0] + fixed(1.0 - exp(-hazard)), sums[1] + fixed(hazard)];
            }
        }
    }

    /// The distance from one strand to the next.
    fn strand_stride(&self) -> usize {
        if self.strands > 1 { self.width } else { 0 }
    }

    /// Returns the number of runs.
    #[inline(always)]
    fn add_heads_and_list_runs<S: Simd>(&mut self, simd: S, forest: &[Quad], leaves: &[Part]) -> usize {
        let (stride, mut filled) = (self.strand_stride(), 0);
        let later = |quads: usize| cast::<_, u64>(Part { place: quads as u32, owner: 0 });
        let offsets = u64x8::from_fn(simd, |run| later(1 + RUN_QUADS * run));
        let totals = self.totals.as_chunks_mut().0;
        in_fours!(leaves, |leaf| (*leaf, forest[leaf.place as usize][3] as usize), |strand, (leaf, count)| {
            let owner = leaf.owner as usize + strand * stride;
            add_head(simd, &forest[leaf.place as usize], &mut totals[owner / HEAD_WORDS]);
            let (mut runs, end) = (offsets + cast::<_, u64>(leaf), filled + count);
            if self.runs.len() < end + AHEAD {
                self.runs.resize(2 * end + AHEAD, Part::default());
            }
            loop {
                runs.store_slice(cast_slice_mut(&mut self.runs[filled..filled + LISTED]));
                (runs, filled) = (runs + later(RUN_QUADS * LISTED), filled + LISTED);
                if filled >= end {
                    break;
                }
            }
            filled = end;
        });
        filled
    }

    /// Looking up and adding are separate loops, for the reason that [`in_fours`] gives.
    #[inline(always)]
    fn add_runs<S: Simd>(&mut self, simd: S, forest: &[Quad], count: usize, first_buckets: &[u16]) {
        let starts = [0, 1, 2, 3].map(|strand| ((strand * self.strand_stride() + HEAD_WORDS) / 2) as u32);
        let (totals, mut pairs) = (self.totals.as_chunks_mut::<2>().0, [[0; 4]; LOOKED_UP]);
        for (first, runs) in (0..).step_by(LOOKED_UP).zip(self.runs[..count].chunks(LOOKED_UP)) {
            for ((pairs, run), ahead) in pairs.iter_mut().zip(runs).zip(&self.runs[first + AHEAD..]) {
                prefetch(forest, ahead.place as usize + RUN_QUADS - 1);
                for ((pair, &step), start) in pairs.iter_mut().zip(&forest[run.place as usize]).zip(starts) {
                    *pair = run.owner / 2 + start + u32::from(first_buckets[step as usize]);
                }
            }
            for (&[a, b, c, d], run) in pairs.iter().zip(runs) {
                let values = &forest[run.place as usize + 1..][..2];
                let early = u32x4::load_array_ref(simd, &values[0]).widen();
                let late = u32x4::load_array_ref(simd, &values[1]).widen();
                for (pair, jump) in [(a, early.0), (b, early.1), (c, late.0), (d, late.1)] {
                    let sums = &mut totals[pair as usize];
                    (u64x2::load_array_ref(simd, sums) + jump).store_array(sums);
                }
            }
        }
    }

    /// The means of a patient whom so many trees have scored.
    pub fn finish(&mut self, patient: usize, trees: u32, form: &Form, timeline: &Timeline) -> &RawPrediction {
        let stride = self.strands * self.width;
        let (totals, strands) = self.totals[patient * stride..][..stride].split_at_mut(self.width);
        for strand in strands.chunks(self.width) {
            totals.iter_mut().zip(strand).for_each(|(total, part)| *total += part);
        }
        let (head, curves) = totals.split_at_mut(HEAD_WORDS);
        let outputs = if matches!(form, Form::Table(_)) { 1 } else { 2 };
        if !matches!(form, Form::Risk) {
            (outputs..curves.len()).for_each(|at| curves[at] += curves[at - outputs]);
        }
        let mean = |sum: u64| sum as i64 as f64 / (f64::from(trees) * ONE);
        let raw = &mut self.raw;
        (raw.trees, raw.risk) = (trees, mean(head[0].wrapping_add(head[1] << 32)));
        raw.log_risk = (head[2] as i64 - i64::from(trees) * LOG_ZERO) as f64 / (f64::from(trees) * LOG_ONE);
        raw.survival.clear();
        raw.survival.extend(timeline.buckets.iter().map(|bucket| 1.0 - mean(curves[outputs * bucket])));
        raw.hazard.clear();
        let hazard = |bucket: &usize| if outputs == 2 { mean(curves[2 * bucket + 1]) } else { f64::NAN };
        raw.hazard.extend(timeline.buckets.iter().map(hazard));
        raw
    }
}

#[inline(always)]
fn add_head<S: Simd>(simd: S, head: &Quad, totals: &mut [u64; HEAD_WORDS]) {
    let (low, high) = u32x4::load_array_ref(simd, head).widen();
    (u64x4::load_array_ref(simd, totals) + low.combine(high)).store_array(totals);
}
