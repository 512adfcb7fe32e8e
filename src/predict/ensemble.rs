//! The forest's raw ensemble values.
//!
//! Sums over trees are in fixed point, so they do not depend on the order in which leaves are reached. That is what
//! makes an answer the same, to the bit, alone and in any batch.

use std::cell::RefCell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x8, u64x8};
use rayon::prelude::*;

use super::arena::Arena;
use super::entries::{Entry, LOG_ONE, ONE, RUN, leaf_entries, table_entries, table_width};
use super::exponential::{ROUNDER, exp};
use super::splits::{LEAF, Layout, Probe, Split, Walker, descend};
use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::model::{ForestKind, Model, Tree};

/// Walkers that step together: enough to hide a cache miss, few enough for the first-level cache.
const WALKERS: usize = 512;

/// Some patients of a block, as a bit set.
pub type Chosen = [u64; Ensemble::BLOCK / 64];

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
    pub hazard: Vec<f64>,
}

pub struct Ensemble {
    forest: ForestKind,
    layout: Layout,
    splits: Arena<Split>,
    roots: Vec<u32>,
    entries: Arena<Entry>,
    tabulated: bool,
    level: Level,
}

#[derive(Default)]
struct Scratch {
    probes: Vec<Probe>,
    walkers: Vec<Walker>,
    arrived: Vec<Walker>,
    /// By patient: the sums of theta and of its logarithm, and the number of trees.
    risks: Vec<[i64; 3]>,
    /// By patient and bucket: the fall in survival and the cumulative hazard.
    curves: Vec<[u64; 2]>,
    /// The jumps of the leaves just reached, end to end, and for each where its patient's sums start.
    jumps: Vec<Entry>,
    owners: Vec<u32>,
    /// By patient and bucket, the falls of a tabulated ensemble.
    falls: Vec<u64>,
    raw: RawPrediction,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Ensemble {
    /// The most patients to score in one call.
    pub const BLOCK: usize = 256;

    /// An ensemble for any timeline.
    pub fn new(model: &Model) -> Result<Self> {
        Self::compile(model, None)
    }

    /// An ensemble for one timeline only, which gives the same survival faster, and no cumulative hazard.
    pub fn for_timeline(model: &Model, timeline: &Timeline) -> Result<Self> {
        Self::compile(model, Some(timeline).filter(|_| model.card.settings.forest == ForestKind::Survival))
    }

    fn compile(model: &Model, tabulated: Option<&Timeline>) -> Result<Self> {
        let layout = Layout::new(model)?;
        let forest = model.card.settings.forest;
        let count = |tree: &Tree| {
            let leaves = tree.nodes.len().div_ceil(2);
            (
                layout.count_splits(tree),
                leaves + tabulated.map_or(tree.jumps.len(), |timeline| leaves * table_entries(timeline)),
            )
        };
        let counts: Vec<(usize, usize)> = model.trees.par_iter().map(count).collect();
        let totals = counts.iter().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
        if totals.0.max(totals.1) >= LEAF as usize {
            return Err(Error::Model("the forest is too large to use; grow fewer trees or larger leaves".into()));
        }
        let (mut splits, mut entries) = (Arena::zeroed(totals.0)?, Arena::zeroed(totals.1 + RUN)?);
        let (mut splits_left, mut entries_left) = (&mut *splits, &mut *entries);
        let mut parts = Vec::new();
        for &(split_count, entry_count) in &counts {
            let firsts = (totals.0 - splits_left.len(), totals.1 + RUN - entries_left.len());
            let own_splits = splits_left.split_off_mut(..split_count).unwrap_or_default();
            parts.push((firsts, own_splits, entries_left.split_off_mut(..entry_count).unwrap_or_default()));
        }
        let roots = (parts.into_par_iter().zip(&model.trees).enumerate())
            .map(|(number, ((firsts, splits, entries), tree))| {
                let number = (forest == ForestKind::RelativeRisk).then_some(number as u32);
                let (own, mut places) = leaf_entries(tree, number, tabulated);
                entries.copy_from_slice(&own);
                places.iter_mut().for_each(|place| *place += firsts.1 as u32);
                layout.flatten(tree, places, firsts.0, splits)
            })
            .collect();
        Ok(Self { forest, layout, splits, roots, entries, tabulated: tabulated.is_some(), level: Level::new() })
    }

    /// Scores a block of at most [`Ensemble::BLOCK`] patients, and hands each one's values to `take`.
    ///
    /// `value` takes a patient and a field. `chosen` gives, for a tree, the patients that it is to score, as a bit
    /// set; without it every tree scores everyone.
    pub fn score(
        &self,
        patients: usize,
        value: impl Fn(usize, usize) -> f64,
        chosen: Option<&dyn Fn(usize) -> Chosen>,
        timeline: &Timeline,
        mut take: impl FnMut(usize, &RawPrediction),
    ) {
        // Taken rather than borrowed, so that `take` may score again.
        let mut scratch = SCRATCH.take();
        self.layout.probe(patients, value, &mut scratch.probes);
        dispatch!(self.level, simd => self.sum(simd, patients, chosen, timeline, &mut scratch));
        let Scratch { risks, curves, raw, .. } = &mut scratch;
        for (patient, (risks, curve)) in risks.iter().zip(curves.chunks_mut(timeline.steps.len() + 1)).enumerate() {
            if self.forest == ForestKind::Survival {
                for bucket in 1..curve.len() {
                    curve[bucket] = [curve[bucket][0] + curve[bucket - 1][0], curve[bucket][1] + curve[bucket - 1][1]];
                }
            }
            let trees = risks[2] as f64;
            let mean = |bucket: &usize, part: usize| curve[*bucket][part] as i64 as f64 / (trees * ONE);
            (raw.trees, raw.risk) = (risks[2] as u32, risks[0] as f64 / (trees * ONE));
            raw.log_risk = risks[1] as f64 / (trees * LOG_ONE);
            raw.survival.clear();
            raw.survival.extend(timeline.buckets.iter().map(|bucket| 1.0 - mean(bucket, 0)));
            raw.hazard.clear();
            raw.hazard.extend(timeline.buckets.iter().map(|bucket| mean(bucket, 1)));
            take(patient, raw);
        }
        SCRATCH.set(scratch);
    }

    #[inline(always)]
    fn sum<S: Simd>(
        &self,
        simd: S,
        patients: usize,
        chosen: Option<&dyn Fn(usize) -> Chosen>,
        timeline: &Timeline,
        scratch: &mut Scratch,
    ) {
        scratch.risks.clear();
        scratch.risks.resize(patients, [0; 3]);
        scratch.curves.clear();
        scratch.curves.resize(patients * (timeline.steps.len() + 1), [0; 2]);
        scratch.falls.clear();
        scratch.falls.resize(if self.tabulated { patients * table_width(timeline) } else { 0 }, 0);
        scratch.arrived.resize(WALKERS + Self::BLOCK + 8, Walker::default());
        let shift = self.layout.patient_shift();
        let mut walkers = std::mem::take(&mut scratch.walkers);
        for (tree, &root) in self.roots.iter().enumerate() {
            let walker = |patient: u32| Walker { at: root, first_probe: patient << shift };
            match chosen {
                None if patients == 1 => walkers.push(walker(0)),
                None => walkers.extend((0..patients as u32).map(walker)),
                Some(chosen) => {
                    for (first, mut word) in (0..).step_by(64).zip(chosen(tree)) {
                        while word != 0 {
                            walkers.push(walker(first + word.trailing_zeros()));
                            word &= word - 1;
                        }
                    }
                }
            }
            if walkers.len() >= WALKERS || tree + 1 == self.roots.len() {
                descend(simd, &self.splits, &scratch.probes, &mut walkers, &mut scratch.arrived);
                self.add_leaves(simd, walkers.len(), timeline, scratch);
                walkers.clear();
            }
        }
        scratch.walkers = walkers;
        for (curve, falls) in
            scratch.curves.chunks_mut(timeline.steps.len() + 1).zip(scratch.falls.chunks(table_width(timeline)))
        {
            curve.iter_mut().zip(falls).for_each(|(sums, &fall)| sums[0] = fall);
        }
    }

    #[inline(always)]
    fn add_leaves<S: Simd>(&self, simd: S, count: usize, timeline: &Timeline, scratch: &mut Scratch) {
        let (shift, buckets) = (self.layout.patient_shift(), timeline.steps.len());
        let (arrived, entries) = (&scratch.arrived[..count], &*self.entries);
        // The headers first, in a loop without branches, so that the leaves' cache misses overlap.
        for walker in arrived {
            let [risk, log_risk, _] = entries[(walker.at & !LEAF) as usize];
            let sums = &mut scratch.risks[(walker.first_probe >> shift) as usize];
            let risk = (f64::from(f32::from_bits(risk)) * ONE) as i64;
            *sums = [sums[0].wrapping_add(risk), sums[1] + i64::from(log_risk as i32), sums[2] + 1];
        }
        if self.tabulated {
            let (width, words): (usize, &[u32]) = (table_width(timeline), entries.as_flattened());
            for walker in arrived {
                let table = words[3 * ((walker.at & !LEAF) as usize + 1)..][..width].as_chunks::<RUN>().0;
                let sums =
                    scratch.falls[(walker.first_probe >> shift) as usize * width..][..width].as_chunks_mut::<RUN>().0;
                for (sums, falls) in sums.iter_mut().zip(table) {
                    let falls = u32x8::load_array_ref(simd, falls).widen();
                    (u64x8::load_array_ref(simd, sums) + falls.0.combine(falls.1)).store_array(sums);
                }
            }
            return;
        }
        if self.forest == ForestKind::Survival {
            return self.add_jumps(count, timeline, scratch);
        }
        for walker in arrived {
            let [risk, _, tree] = entries[(walker.at & !LEAF) as usize];
            let curve = &mut scratch.curves[(walker.first_probe >> shift) as usize * (buckets + 1)..][..buckets];
            let fixed = |value: f64| (value * ONE + ROUNDER).to_bits() - ROUNDER.to_bits();
            let risk = f64::from(f32::from_bits(risk));
            for (sums, baseline) in curve.iter_mut().zip(&timeline.baselines[tree as usize * buckets..][..buckets]) {
                let hazard = if risk * baseline < 1e4 { risk * baseline } else { 1e4 };
                *sums = [sums[0] + fixed(1.0 - exp(-hazard)), sums[1] + fixed(hazard)];
            }
        }
    }

    /// In short loops of one step each, so that no store's address waits on a chain of loads.
    #[inline(always)]
    fn add_jumps(&self, count: usize, timeline: &Timeline, scratch: &mut Scratch) {
        let (shift, stride, entries) = (self.layout.patient_shift(), timeline.steps.len() as u32 + 1, &*self.entries);
        let Scratch { arrived, jumps, owners, curves, .. } = scratch;
        let arrived = &mut arrived[..count];
        // Each leaf's last jump is read too, to fetch it ahead.
        let (mut total, mut fetched) = (0, 0);
        for header in arrived.iter().map(|walker| (walker.at & !LEAF) as usize) {
            total += entries[header][2] as usize;
            fetched |= entries[header + entries[header][2] as usize][2];
        }
        std::hint::black_box(fetched);
        if jumps.len() < total + RUN {
            jumps.resize(total + RUN, Entry::default());
            owners.resize(total + RUN, 0);
        }
        let mut filled = 0;
        for walker in arrived {
            let header = (walker.at & !LEAF) as usize;
            let (count, mut copied) = (entries[header][2] as usize, 0);
            loop {
                jumps[filled + copied..][..RUN].copy_from_slice(&entries[header + 1 + copied..][..RUN]);
                owners[filled + copied..][..RUN].fill((walker.first_probe >> shift) * stride);
                copied += RUN;
                if copied >= count {
                    break;
                }
            }
            filled += count;
        }
        for (place, jump) in owners[..total].iter_mut().zip(&*jumps) {
            *place += u32::from(timeline.first_buckets[jump[2] as usize]);
        }
        for (&place, &[fall, rise, _]) in owners[..total].iter().zip(&*jumps) {
            let sums = &mut curves[place as usize];
            *sums = [sums[0] + u64::from(fall), sums[1] + u64::from(rise)];
        }
    }
}
