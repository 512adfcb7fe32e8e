//! The prediction kernel: a forest laid out so that many patients can go down many trees at once.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::encoding::{EncodedBlock, EncodedValue, SplitEncoding};
use super::leaf_layout::{LeafLayout, LeafOffset, Quad};
use super::leaf_sums::{ForestMeans, LeafSums};
use super::patient_set::PatientSet;
use super::subtrees::{Cursor, LEAF, SUBTREE_QUADS, SubtreePacker, descend};
use super::time_grid::TimeGrid;
use crate::error::{Error, Result};
use crate::memory::Arena;
use crate::model::{CurveKind, Model, Tree};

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
}

thread_local! {
    static SCRATCH: RefCell<(Vec<EncodedValue>, Scratch)> = RefCell::default();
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
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        grid: &TimeGrid,
        mut take: impl FnMut(usize, &ForestMeans),
    ) {
        if let LeafLayout::Table(own) = &self.layout {
            assert_eq!(own.steps, grid.steps, "this forest was compiled for other times");
        }
        // Taken rather than borrowed, so that `take` may score again.
        let (mut buffer, mut scratch) = SCRATCH.take();
        let encoded =
            dispatch!(self.level, simd => self.encoding.encode(simd, block.patients, &block.value, &mut buffer));
        self.sum_leaves(encoded, block.scored_by, grid, &mut scratch);
        for (patient, &trees) in scratch.trees.iter().enumerate() {
            take(patient, scratch.sums.finish(patient, trees, &self.layout, grid));
        }
        SCRATCH.set((buffer, scratch));
    }

    /// It is not generic, so that the kernel is compiled once for each instruction set and not for each caller too.
    fn sum_leaves(
        &self,
        encoded: EncodedBlock<'_>,
        scored_by: Option<&dyn Fn(usize) -> PatientSet>,
        grid: &TimeGrid,
        scratch: &mut Scratch,
    ) {
        dispatch!(self.level, simd => self.sum_leaves_with(simd, encoded, scored_by, grid, scratch));
    }

    #[inline(always)]
    fn sum_leaves_with<S: Simd>(
        &self,
        simd: S,
        encoded: EncodedBlock<'_>,
        scored_by: Option<&dyn Fn(usize) -> PatientSet>,
        grid: &TimeGrid,
        Scratch { cursors, arrived, trees, sums }: &mut Scratch,
    ) {
        let patients = encoded.patients;
        sums.start(patients, &self.layout, grid);
        trees.clear();
        trees.resize(patients, if scored_by.is_some() { 0 } else { self.roots.len() as u32 });
        // Out of bag, a tree scores about a third of the rows.
        let trees_at_once = CURSORS.div_ceil(if scored_by.is_some() { patients / 3 } else { patients }.max(1));
        for (first_tree, roots) in (0..).step_by(trees_at_once).zip(self.roots.chunks(trees_at_once)) {
            cursors.clear();
            let cursor = |offset: u32, patient: u32| Cursor { offset, patient };
            match scored_by {
                None if patients == 1 => cursors.extend(roots.iter().map(|&root| cursor(root, 0))),
                None => roots.iter().for_each(|&root| cursors.extend((0..patients as u32).map(|at| cursor(root, at)))),
                Some(scored_by) => {
                    for (tree, &root) in (first_tree..).zip(roots) {
                        for patient in scored_by(tree).members() {
                            cursors.push(cursor(root, patient));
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
