//! The prediction kernel: a forest laid out so that many patients can go down many trees at once.

use std::cell::RefCell;
use std::iter::StepBy;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::encoding::{EncodedBlock, EncodedBuffer, SplitEncoding};
use super::leaf_layout::{LeafLayout, LeafOffset, Quad};
use super::leaf_sums::{ForestMeans, LeafSums};
use super::patient_set::PatientSet;
use super::subtrees::{Cursor, LEAF, SUBTREE_QUADS, SubtreePacker, descend};
use super::time_grid::TimeGrid;
use crate::error::{Error, Result};
use crate::impute::{FilledGap, Imputer};
use crate::memory::Arena;
use crate::model::{CurveKind, DRAWS, Model, Tree};

/// Cursors that step together: enough to hide a cache miss, and few enough for the first-level cache.
const CURSORS: usize = 512;
/// The trees whose sizes decide between the two layouts of Kaplan-Meier leaves.
const SAMPLED_TREES: usize = 8;
/// Tables are quicker to add up than jumps, until they are this many times as large. It was found by timing both.
const MAX_TABLE_GROWTH: f64 = 1.5;

/// Up to [`PatientSet::CAPACITY`] patients who are scored together.
pub struct PatientBlock<'a, Value> {
    pub patients: usize,
    /// Takes a patient's position and a field, and gives the encoded value.
    pub value: Value,
    /// Takes a tree, and gives the patients that it is to score. Without it, every tree scores everyone.
    pub scored_by: Option<&'a dyn Fn(usize) -> PatientSet>,
}

/// The draws for the gaps of a block's patients, in order of patient.
#[derive(Clone, Copy)]
pub struct BlockGaps<'a> {
    pub imputer: &'a Imputer,
    pub gaps: &'a [FilledGap],
}

pub struct CompiledForest {
    encoding: SplitEncoding,
    layout: LeafLayout,
    /// Tree after tree: its leaves, and then its packed subtrees.
    quads: Arena<Quad>,
    /// The offset of each tree's first subtree.
    roots: Vec<u32>,
    level: Level,
}

/// Buffers that each thread keeps from one block to the next.
#[derive(Default)]
struct Scratch {
    cursors: Vec<Cursor>,
    /// The cursors that have reached their leaves.
    arrived: Vec<Cursor>,
    /// By patient, the number of trees that have scored them.
    trees: Vec<u32>,
    sums: LeafSums,
    /// By patient, their totals after each draw's trees.
    after_draws: Vec<[RiskTotal; DRAWS]>,
}

/// The sum of the relative risks of the leaves that a patient has reached so far, and their number.
#[derive(Clone, Copy, Default)]
struct RiskTotal {
    risk: f64,
    trees: u32,
}

thread_local! {
    static SCRATCH: RefCell<(EncodedBuffer, Scratch)> = RefCell::default();
}

impl CompiledForest {
    /// A forest that can be scored at any times.
    pub fn new(model: &Model) -> Result<Self> {
        Self::compile(model, LeafLayout::Jumps)
    }

    /// A forest for one grid only, which gives the same survival faster, and may give no cumulative hazard.
    pub fn for_grid(model: &Model, grid: &TimeGrid) -> Result<Self> {
        let table = LeafLayout::Table(grid.clone());
        let sampled = || model.trees.iter().take(SAMPLED_TREES);
        let size = |layout: &LeafLayout| sampled().map(|tree| layout.tree_quads(tree)).sum::<usize>() as f64;
        let fits = size(&table) <= MAX_TABLE_GROWTH * size(&LeafLayout::Jumps);
        Self::compile(model, if fits { table } else { LeafLayout::Jumps })
    }

    fn compile(model: &Model, kaplan_meier_layout: LeafLayout) -> Result<Self> {
        let layout = match model.card.settings.forest.design().curves {
            CurveKind::KaplanMeier => kaplan_meier_layout,
            CurveKind::ScaledBaseline => LeafLayout::ScaledBaseline,
        };
        let encoding = SplitEncoding::new(model)?;
        let most_quads = |tree: &Tree| {
            layout.tree_quads(tree).next_multiple_of(SUBTREE_QUADS) + SubtreePacker::most_quads(&encoding, tree)
        };
        let most: usize = model.trees.par_iter().map(most_quads).sum();
        if most >= LEAF as usize {
            return Err(Error::Model("the forest is too large to use; grow fewer trees or larger leaves".into()));
        }
        let mut quads = Arena::zeroed(most)?;
        // A tree's size is known only once it is packed, so trees take their room in the order in which they finish.
        let room = Mutex::new((0, &mut *quads));
        let take_room = |size: usize| {
            let (used, free) = &mut *room.lock().unwrap_or_else(PoisonError::into_inner);
            (std::mem::replace(used, *used + size) as u32, free.split_off_mut(..size).unwrap_or_default())
        };
        let add_tree = |buffers: &mut (SubtreePacker, Vec<Quad>, Vec<LeafOffset>), (number, tree)| {
            let (packer, leaves, offsets) = buffers;
            layout.write(tree, number as u32, leaves, offsets);
            let first_subtree = leaves.len().next_multiple_of(SUBTREE_QUADS);
            let (start, own) = take_room(first_subtree + packer.pack(&encoding, tree, offsets, first_subtree));
            own[..leaves.len()].copy_from_slice(leaves);
            packer.write(start, &mut own[first_subtree..]);
            start + first_subtree as u32
        };
        let roots = model.trees.par_iter().enumerate().map_init(Default::default, add_tree).collect();
        Ok(Self { encoding, layout, quads, roots, level: Level::new() })
    }

    pub(super) fn encoding(&self) -> &SplitEncoding {
        &self.encoding
    }

    /// Hands each patient's position and means over the trees to `take`, in order.
    ///
    /// Tree number t sees the `gaps` as draw t mod [`DRAWS`] fills them. Without them, it sends a gap down a random side.
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        gaps: Option<BlockGaps<'_>>,
        grid: &TimeGrid,
        mut take: impl FnMut(usize, &ForestMeans),
    ) {
        if let LeafLayout::Table(own) = &self.layout {
            assert_eq!(own.steps, grid.steps, "this forest was compiled for other times");
        }
        // Taken rather than borrowed, so that `take` may score again.
        let (mut encoded, mut scratch) = SCRATCH.take();
        dispatch!(self.level, simd => self.encoding.encode(simd, block.patients, &block.value, &mut encoded));
        self.sum_leaves(&mut encoded, block.scored_by, gaps, grid, &mut scratch);
        let mut with_gaps = gaps.map_or(&[][..], |own| own.gaps).chunk_by(|a, b| a.patient == b.patient).peekable();
        for (patient, &trees) in scratch.trees.iter().enumerate() {
            let means = scratch.sums.finish(patient, trees, &self.layout, grid);
            let has_gaps = with_gaps.next_if(|gaps| gaps[0].patient as usize == patient).is_some();
            means.draw_risks = has_gaps.then(|| draw_risks(&scratch.after_draws[patient], means.risk));
            take(patient, means);
        }
        SCRATCH.set((encoded, scratch));
    }

    /// It is not generic, so that the kernel is compiled once for each instruction set and not for each caller too.
    fn sum_leaves(
        &self,
        encoded: &mut EncodedBuffer,
        scored_by: Option<&dyn Fn(usize) -> PatientSet>,
        gaps: Option<BlockGaps<'_>>,
        grid: &TimeGrid,
        scratch: &mut Scratch,
    ) {
        let patients = encoded.block().patients;
        scratch.sums.start(patients, &self.layout, grid);
        scratch.trees.clear();
        scratch.trees.resize(patients, 0);
        scratch.after_draws.resize(patients, Default::default());
        // The sums are exact, so a patient without gaps gets the same answer from one pass over the trees as from many.
        let passes = if gaps.is_some() { DRAWS } else { 1 };
        for pass in 0..passes {
            if let Some(gaps) = gaps {
                dispatch!(self.level, simd => self.encoding.set_draw(simd, gaps.imputer, gaps.gaps, pass, encoded));
            }
            let trees = (pass..self.roots.len()).step_by(passes);
            dispatch!(self.level, simd => self.add_trees(simd, trees, encoded.block(), scored_by, grid, scratch));
            for patient in 0..if gaps.is_some() { patients } else { 0 } {
                let total = RiskTotal { risk: scratch.sums.risk_so_far(patient), trees: scratch.trees[patient] };
                scratch.after_draws[patient][pass] = total;
            }
        }
    }

    #[inline(always)]
    fn add_trees<S: Simd>(
        &self,
        simd: S,
        mut numbers: StepBy<Range<usize>>,
        encoded: EncodedBlock<'_>,
        scored_by: Option<&dyn Fn(usize) -> PatientSet>,
        grid: &TimeGrid,
        Scratch { cursors, arrived, trees, sums, .. }: &mut Scratch,
    ) {
        let patients = encoded.patients;
        if scored_by.is_none() {
            trees.iter_mut().for_each(|trees| *trees += numbers.len() as u32);
        }
        // Out of bag, a tree scores about a third of the rows.
        let trees_at_once = CURSORS.div_ceil(if scored_by.is_some() { patients / 3 } else { patients }.max(1));
        while numbers.len() > 0 {
            cursors.clear();
            let some = numbers.by_ref().take(trees_at_once);
            let cursor = |tree: usize, patient: u32| Cursor { offset: self.roots[tree], patient };
            match scored_by {
                None if patients == 1 => cursors.extend(some.map(|tree| cursor(tree, 0))),
                None => some.for_each(|tree| cursors.extend((0..patients as u32).map(|at| cursor(tree, at)))),
                Some(scored_by) => {
                    for tree in some {
                        for patient in scored_by(tree).members() {
                            cursors.push(cursor(tree, patient));
                            trees[patient as usize] += 1;
                        }
                    }
                }
            }
            descend(simd, &self.quads, encoded, cursors, arrived);
            sums.add(simd, &self.quads, &self.layout, &mut arrived[..cursors.len()], grid);
        }
    }
}

/// The mean relative risk of each draw's trees.
fn draw_risks(after_draws: &[RiskTotal; DRAWS], forest_risk: f64) -> [f64; DRAWS] {
    std::array::from_fn(|draw| {
        let (before, after) =
            (draw.checked_sub(1).map_or_else(RiskTotal::default, |at| after_draws[at]), after_draws[draw]);
        // One more tree, with the forest's own risk, steadies a draw that has few.
        (after.risk - before.risk + forest_risk) / f64::from(after.trees - before.trees + 1)
    })
}
