//! The forest's raw ensemble values.
//!
//! Sums over trees are in fixed point, so they do not depend on the order in which leaves are reached. That is what
//! makes an answer the same, to the bit, alone and in any batch.

use std::cell::RefCell;

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::arena::Arena;
use super::exponential::{ROUNDER, exp};
use super::splits::{LEAF, Layout, Probe, Split, Walker, descend};
use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::model::{ForestKind, Model, Tree};

/// The fixed-point 1 of a curve and of a relative risk, and that of its logarithm.
const ONE: f64 = (1u64 << 31) as f64;
const LOG_ONE: f64 = (1u64 << 26) as f64;
/// Walkers that step together: enough to hide a cache miss, few enough for the first-level cache.
const WALKERS: usize = 512;

/// A leaf is a header and then its jumps.
/// - Header: the relative risk's bits, its logarithm, and the number of jumps (or, with none, the tree's number).
/// - Jump: the fall in survival, the rise in cumulative hazard, and the step.
type Entry = [u32; 3];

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

    /// An ensemble for one timeline only. Jumps between two of its times are merged, which is faster and exact.
    pub fn for_timeline(model: &Model, timeline: &Timeline) -> Result<Self> {
        Self::compile(model, Some(&timeline.first_buckets))
    }

    fn compile(model: &Model, buckets: Option<&[u16]>) -> Result<Self> {
        let layout = Layout::new(model)?;
        let forest = model.card.settings.forest;
        let count = |tree: &Tree| {
            let mut entries = tree.nodes.len().div_ceil(2) + tree.jumps.len();
            if buckets.is_some() {
                entries = leaf_entries(tree, None, buckets).0.len();
            }
            (layout.count_splits(tree), entries)
        };
        let counts: Vec<(usize, usize)> = model.trees.par_iter().map(count).collect();
        let totals = counts.iter().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
        if totals.0.max(totals.1) >= LEAF as usize {
            return Err(Error::Model("the forest is too large to use; grow fewer trees or larger leaves".into()));
        }
        let (mut splits, mut entries) = (Arena::zeroed(totals.0)?, Arena::zeroed(totals.1)?);
        let (mut splits_left, mut entries_left) = (&mut *splits, &mut *entries);
        let mut parts = Vec::new();
        for &(split_count, entry_count) in &counts {
            let firsts = (totals.0 - splits_left.len(), totals.1 - entries_left.len());
            let own_splits = splits_left.split_off_mut(..split_count).unwrap_or_default();
            parts.push((firsts, own_splits, entries_left.split_off_mut(..entry_count).unwrap_or_default()));
        }
        let roots = (parts.into_par_iter().zip(&model.trees).enumerate())
            .map(|(number, ((firsts, splits, entries), tree))| {
                let number = (forest == ForestKind::RelativeRisk).then_some(number as u32);
                let (own, mut places) = leaf_entries(tree, number, buckets);
                entries.copy_from_slice(&own);
                places.iter_mut().for_each(|place| *place += firsts.1 as u32);
                layout.flatten(tree, places, firsts.0, splits)
            })
            .collect();
        Ok(Self { forest, layout, splits, roots, entries, level: Level::new() })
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
                self.add_leaves(walkers.len(), timeline, scratch);
                walkers.clear();
            }
        }
        scratch.walkers = walkers;
    }

    #[inline(always)]
    fn add_leaves(&self, count: usize, timeline: &Timeline, scratch: &mut Scratch) {
        let (shift, buckets) = (self.layout.patient_shift(), timeline.steps.len());
        let (arrived, entries) = (&scratch.arrived[..count], &*self.entries);
        // The headers first, in a loop without branches, so that the leaves' cache misses overlap.
        for walker in arrived {
            let [risk, log_risk, _] = entries[(walker.at & !LEAF) as usize];
            let sums = &mut scratch.risks[(walker.first_probe >> shift) as usize];
            let risk = (f64::from(f32::from_bits(risk)) * ONE) as i64;
            *sums = [sums[0].wrapping_add(risk), sums[1] + i64::from(log_risk as i32), sums[2] + 1];
        }
        if self.forest == ForestKind::Survival && scratch.risks.len() < 16 {
            // With few patients no leaf is in the cache yet, so its last jump is fetched ahead as well.
            let last_step = |header: usize| entries[header + entries[header][2] as usize][2];
            std::hint::black_box(arrived.iter().fold(0, |all, walker| all | last_step((walker.at & !LEAF) as usize)));
        }
        for walker in arrived {
            let header = (walker.at & !LEAF) as usize;
            let [risk, _, count] = entries[header];
            let curve = &mut scratch.curves[(walker.first_probe >> shift) as usize * (buckets + 1)..][..=buckets];
            if self.forest == ForestKind::Survival {
                for &[fall, rise, step] in &entries[header + 1..][..count as usize] {
                    let sums = &mut curve[usize::from(timeline.first_buckets[step as usize])];
                    *sums = [sums[0] + u64::from(fall), sums[1] + u64::from(rise)];
                }
            } else {
                let fixed = |value: f64| (value * ONE + ROUNDER).to_bits() - ROUNDER.to_bits();
                let risk = f64::from(f32::from_bits(risk));
                for (sums, baseline) in curve.iter_mut().zip(&timeline.baselines[count as usize * buckets..][..buckets])
                {
                    let hazard = if risk * baseline < 1e4 { risk * baseline } else { 1e4 };
                    *sums = [sums[0] + fixed(1.0 - exp(-hazard)), sums[1] + fixed(hazard)];
                }
            }
        }
    }
}

/// A tree's entries, and the place of each leaf's header at its node's position.
fn leaf_entries(tree: &Tree, number: Option<u32>, buckets: Option<&[u16]>) -> (Vec<Entry>, Vec<u32>) {
    let mut entries: Vec<Entry> = Vec::with_capacity(tree.nodes.len().div_ceil(2) + tree.jumps.len());
    let mut places = vec![0; tree.nodes.len()];
    for (at, risk, jumps) in tree.leaves() {
        let header = entries.len();
        places[at] = header as u32;
        entries.push([risk.to_bits(), (f64::from(libm::logf(risk)) * LOG_ONE) as i32 as u32, 0]);
        let (mut step, mut survival, mut fixed_survival) = (0, 1.0, ONE as u32);
        for jump in jumps {
            let hazard = jump.hazard();
            survival *= 1.0 - hazard;
            let fall = fixed_survival - (survival * ONE + 0.5) as u32;
            fixed_survival -= fall;
            let rise = (hazard * ONE + 0.5) as u32;
            let merges = step > 0 && buckets.is_some_and(|of| of[step as usize] == of[(step + jump.steps) as usize]);
            step += jump.steps;
            match entries.last_mut() {
                Some(last) if merges && last[1] <= u32::MAX - rise => *last = [last[0] + fall, last[1] + rise, step],
                _ => entries.push([fall, rise, step]),
            }
        }
        entries[header][2] = number.unwrap_or((entries.len() - header - 1) as u32);
    }
    (entries, places)
}
