//! The prediction kernel: a forest laid out so that many patients can go down many trees at once.

use std::cell::RefCell;
use std::iter::StepBy;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::encoding::{EncodedBlock, EncodedBuffer, SplitEncoding};
use super::leaf_layout::{LeafLayout, LeafOffset, ONE, Quad, risk_and_group};
use super::leaf_sums::{ForestMeans, LeafSums};
use super::patient_set::PatientSet;
use super::subtrees::{Cursor, LEAF, SUBTREE_QUADS, SubtreePacker, descend};
use super::time_grid::TimeGrid;
use crate::error::{Error, Result};
use crate::impute::{FilledGap, Imputer};
use crate::memory::Arena;
use crate::model::{CurveKind, DRAWS, GROUPS, Model, Tree};
use crate::vectors;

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

impl<'a> BlockGaps<'a> {
    pub fn of(self, patient: usize) -> &'a [FilledGap] {
        let first = |patient: usize| self.gaps.partition_point(|gap| (gap.patient as usize) < patient);
        &self.gaps[first(patient)..first(patient + 1)]
    }

    /// The gap in one field, if these are all one patient's.
    pub fn in_field(self, field: u32) -> Option<&'a FilledGap> {
        self.gaps.binary_search_by_key(&field, |gap| gap.field).ok().map(|at| &self.gaps[at])
    }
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

/// A block of patients who have been taken down every tree.
pub struct ScoredBlock<'f> {
    forest: &'f CompiledForest,
    encoded: EncodedBuffer,
    scratch: Scratch,
}

/// The relative risks of one patient's leaves: their sum and number in each group of trees, and the sum of all their squares.
pub struct GroupTotals {
    pub risks: [f64; GROUPS],
    pub trees: [f64; GROUPS],
    pub squares: f64,
}

/// Buffers that each thread keeps from one block to the next.
#[derive(Default)]
struct Scratch {
    cursors: Vec<Cursor>,
    /// The cursors that have just reached their leaves.
    arrived: Vec<Cursor>,
    /// All that have, unless only some trees score each patient.
    reached: Vec<Cursor>,
    /// The same leaves, patient after patient. It is filled when it is first needed.
    leaves_by_patient: Vec<u32>,
    /// By patient, the number of trees that have scored them.
    trees: Vec<u32>,
    sums: LeafSums,
    /// For adding up one patient's leaves again, at other times.
    second_sums: LeafSums,
    /// By patient who has draws, their totals after each draw's trees.
    after_draws: Vec<Option<[RiskTotal; DRAWS]>>,
}

/// The sum of the relative risks of the leaves that a patient has reached so far, and their number.
#[derive(Clone, Copy, Default)]
struct RiskTotal {
    risk: f64,
    trees: u32,
}

thread_local! {
    static SPARE_BUFFERS: RefCell<Vec<(EncodedBuffer, Scratch)>> = RefCell::default();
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
        let layout = match model.card.curve_kind() {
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
        Ok(Self { encoding, layout, quads, roots, level: vectors::level() })
    }

    pub(super) fn encoding(&self) -> &SplitEncoding {
        &self.encoding
    }

    /// Takes the patients down the trees, and adds up the leaves that they reach.
    ///
    /// Tree number t sees the `gaps` as draw t mod [`DRAWS`] fills them. Without them, it sends a gap down a random side.
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        gaps: Option<BlockGaps<'_>>,
        grid: &TimeGrid,
    ) -> ScoredBlock<'_> {
        if let LeafLayout::Table(own) = &self.layout {
            assert_eq!(own.steps, grid.steps, "this forest was compiled for other times");
        }
        let (mut encoded, mut scratch) = SPARE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default();
        dispatch!(self.level, simd => self.encoding.encode(simd, block.patients, &block.value, &mut encoded));
        self.sum_leaves(&mut encoded, block.scored_by, gaps, grid, &mut scratch);
        ScoredBlock { forest: self, encoded, scratch }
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
        scratch.reached.clear();
        scratch.leaves_by_patient.clear();
        scratch.after_draws.clear();
        scratch.after_draws.resize(if gaps.is_some() { patients } else { 0 }, None);
        for own in gaps.iter().flat_map(|own| own.gaps.chunk_by(|a, b| a.patient == b.patient)) {
            scratch.after_draws[own[0].patient as usize] = Some(Default::default());
        }
        // The sums are exact, so a patient without gaps gets the same answer from one pass over the trees as from many.
        let passes = if gaps.is_some() { DRAWS } else { 1 };
        for pass in 0..passes {
            if let Some(gaps) = gaps {
                dispatch!(self.level, simd => self.encoding.set_draw(simd, gaps.imputer, gaps.gaps, pass, encoded));
            }
            let trees = (pass..self.roots.len()).step_by(passes);
            dispatch!(self.level, simd => self.add_trees(simd, trees, encoded.block(), scored_by, grid, scratch));
            for (patient, totals) in scratch.after_draws.iter_mut().enumerate() {
                let Some(totals) = totals else { continue };
                totals[pass] = RiskTotal { risk: scratch.sums.risk_so_far(patient), trees: scratch.trees[patient] };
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
        Scratch { cursors, arrived, reached, trees, sums, .. }: &mut Scratch,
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
            if scored_by.is_none() {
                reached.extend_from_slice(&arrived[..cursors.len()]);
            }
            sums.add(simd, &self.quads, &self.layout, &mut arrived[..cursors.len()], grid);
        }
    }
}

impl ScoredBlock<'_> {
    /// A patient's means over the trees, on the grid that the block was scored for. It can be called once for each.
    pub fn means(&mut self, patient: usize, grid: &TimeGrid) -> &ForestMeans {
        let Scratch { sums, trees, after_draws, .. } = &mut self.scratch;
        let means = sums.finish(patient, trees[patient], &self.forest.layout, grid);
        means.draw_risks =
            after_draws.get(patient).and_then(Option::as_ref).map(|totals| draw_risks(totals, means.risk));
        means
    }

    /// The same on another grid, without going down the trees again. Every tree has to have scored the patient.
    pub fn means_again(&mut self, patient: usize, grid: &TimeGrid) -> &ForestMeans {
        let (forest, leaves) = (self.forest, self.leaves_of(patient));
        let Scratch { cursors, leaves_by_patient, second_sums: sums, .. } = &mut self.scratch;
        cursors.clear();
        cursors.extend(leaves_by_patient[leaves].iter().map(|&offset| Cursor { offset, patient: 0 }));
        sums.start(1, &forest.layout, grid);
        dispatch!(forest.level, simd => sums.add(simd, &forest.quads, &forest.layout, cursors, grid));
        sums.finish(0, forest.roots.len() as u32, &forest.layout, grid)
    }

    /// Every tree has to have scored the patient.
    pub fn group_totals(&mut self, patient: usize) -> GroupTotals {
        let (mut risks, mut trees, mut squares, leaves) =
            ([0u64; GROUPS], [0u32; GROUPS], 0u128, self.leaves_of(patient));
        // The sums are of whole numbers, so the order in which the leaves were reached does not matter.
        for &offset in &self.scratch.leaves_by_patient[leaves] {
            let (risk, group) = risk_and_group(&self.forest.quads[offset as usize]);
            (risks[group], trees[group]) = (risks[group].wrapping_add(risk), trees[group] + 1);
            squares = squares.wrapping_add(u128::from(risk) * u128::from(risk));
        }
        GroupTotals {
            risks: risks.map(|risk| risk as f64 / ONE),
            trees: trees.map(f64::from),
            squares: squares as f64 / (ONE * ONE),
        }
    }

    /// Where a patient's leaves are in `leaves_by_patient`.
    fn leaves_of(&mut self, patient: usize) -> Range<usize> {
        let (count, Scratch { reached, leaves_by_patient: leaves, trees, .. }) =
            (self.forest.roots.len(), &mut self.scratch);
        if leaves.is_empty() && trees.len() == 1 {
            leaves.extend(reached.iter().map(|cursor| cursor.offset & !LEAF));
        } else if leaves.is_empty() {
            leaves.resize(reached.len(), 0);
            let mut next: Vec<usize> = (0..trees.len()).map(|patient| patient * count).collect();
            for cursor in &*reached {
                leaves[next[cursor.patient as usize]] = cursor.offset & !LEAF;
                next[cursor.patient as usize] += 1;
            }
        }
        patient * count..(patient + 1) * count
    }
}

impl Drop for ScoredBlock<'_> {
    fn drop(&mut self) {
        let buffers = (std::mem::take(&mut self.encoded), std::mem::take(&mut self.scratch));
        SPARE_BUFFERS.with_borrow_mut(|spare| spare.push(buffers));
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
