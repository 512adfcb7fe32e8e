//! The trees' splits, three levels to a cache line, and the loop that takes many patients down many trees.
//!
//! Walking a tree mostly waits for memory. Packing three levels into a cache line makes one wait serve three steps,
//! and moving hundreds of cursors together lets the waits overlap.
//!
//! An *offset* is the position of a subtree or a leaf in the forest's one array, counted in [`Quad`]s.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::encoding::{EncodedBlock, SplitEncoding, SplitTest};
use super::leaf_layout::{LeafOffset, Quad};
use super::tree_graph::TreeGraph;
use crate::memory::prefetch;
use crate::model::{Node, Tree};

/// The bit that marks the offset of a leaf.
pub const LEAF: u32 = 1 << 31;
pub const SUBTREE_QUADS: usize = size_of::<PackedSubtree>() / size_of::<Quad>();

/// Three levels of a tree in one cache line: seven tests as a complete binary tree, and where its eight exits lead.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PackedSubtree {
    /// The first is unused, so that test i leads to 2i and 2i + 1.
    tests: [SplitTest; 8],
    exits: [u32; 8],
}

/// One patient's place in one tree.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Cursor {
    pub offset: u32,
    /// The position in the block.
    pub patient: u32,
}

/// Packs one tree at a time. Offsets count from the tree's own start.
#[derive(Default)]
pub struct SubtreePacker {
    graph: TreeGraph,
    /// By vertex, the offset of its leaf, or of the subtree that starts with it.
    offsets: Vec<u32>,
    /// The vertex at the top of each subtree.
    tops: Vec<u32>,
    subtrees: Vec<PackedSubtree>,
}

impl SubtreePacker {
    const NO_OFFSET: u32 = 0;

    /// The most quads that a tree's subtrees can take.
    pub fn most_quads(encoding: &SplitEncoding, tree: &Tree) -> usize {
        let tests = |node: &Node| match *node {
            Node::Split { field, cut, .. } => encoding.tests(tree, field, cut, false).len(),
            Node::Leaf { .. } => 0,
        };
        SUBTREE_QUADS * tree.nodes.iter().map(tests).sum::<usize>().max(1)
    }

    /// Packs the subtrees from offset `first` on, the root's first, and returns their quads.
    /// A leaf that ends a subtree early is repeated down to the exits.
    pub fn pack(&mut self, encoding: &SplitEncoding, tree: &Tree, leaves: &[LeafOffset], first: usize) -> usize {
        self.graph.rebuild(encoding, tree);
        self.offsets.clear();
        self.offsets.resize(self.graph.vertices.len(), Self::NO_OFFSET);
        leaves.iter().for_each(|leaf| self.offsets[leaf.node] = LEAF | leaf.offset);
        self.subtrees.clear();
        self.tops.resize(self.graph.vertices.len() + 1, 0);
        self.tops[0] = 0;
        let mut count = 1;
        while self.subtrees.len() < count {
            let (mut subtree, mut reached) = (PackedSubtree::default(), [self.tops[self.subtrees.len()]; 16]);
            for at in 1..8 {
                let vertex = &self.graph.vertices[reached[at] as usize];
                (subtree.tests[at], [reached[2 * at], reached[2 * at + 1]]) = (vertex.test, vertex.children);
            }
            // An exit that leads to neither a leaf nor a known subtree starts a new subtree.
            for (exit, &vertex) in subtree.exits.iter_mut().zip(&reached[8..]) {
                let offset = &mut self.offsets[vertex as usize];
                let is_new = *offset == Self::NO_OFFSET;
                *offset = std::hint::select_unpredictable(is_new, (first + SUBTREE_QUADS * count) as u32, *offset);
                (*exit, self.tops[count]) = (*offset, vertex);
                count += usize::from(is_new);
            }
            self.subtrees.push(subtree);
        }
        SUBTREE_QUADS * count
    }

    /// Writes the subtrees of a tree that starts at offset `start` of the forest.
    pub fn write(&self, start: u32, quads: &mut [Quad]) {
        for (target, subtree) in cast_slice_mut::<_, PackedSubtree>(quads).iter_mut().zip(&self.subtrees) {
            *target = PackedSubtree { tests: subtree.tests, exits: subtree.exits.map(|offset| offset + start) };
        }
    }
}

/// Takes every cursor to its leaf. They arrive, in no particular order, at the front of `arrived`.
///
/// Stepping and removing are separate loops, because a store whose address waits for a cache miss holds up later loads.
#[inline(always)]
pub fn descend<S: Simd>(
    simd: S,
    forest: &[Quad],
    encoded: EncodedBlock<'_>,
    mut cursors: &mut [Cursor],
    arrived: &mut Vec<Cursor>,
) {
    // Cursors are written eight at a time, whether or not so many have arrived.
    arrived.resize(arrived.len().max(cursors.len() + 8), Cursor::default());
    let mut arrived: &mut [u64] = cast_slice_mut(arrived.as_mut_slice());
    let step = match (encoded.patients == 1, encoded.has_sets) {
        (true, true) => step::<true, true>,
        (true, false) => step::<true, false>,
        (false, true) => step::<false, true>,
        (false, false) => step::<false, false>,
    };
    while !cursors.is_empty() {
        step(forest, encoded, cursors);
        let walking = remove_arrived(simd, cast_slice_mut(cursors), arrived);
        arrived = &mut arrived[cursors.len() - walking..];
        cursors = &mut cursors[..walking];
    }
}

/// Takes each cursor through one subtree, four side by side so that their loads overlap. `ALONE` says that there is one
/// patient.
fn step<const ALONE: bool, const SETS: bool>(forest: &[Quad], encoded: EncodedBlock<'_>, cursors: &mut [Cursor]) {
    let (fours, rest) = cursors.as_chunks_mut::<4>();
    fours.iter_mut().for_each(|four| step_together::<4, ALONE, SETS>(forest, encoded, four));
    rest.as_chunks_mut().0.iter_mut().for_each(|one| step_together::<1, ALONE, SETS>(forest, encoded, one));
}

#[inline(always)]
fn step_together<const COUNT: usize, const ALONE: bool, const SETS: bool>(
    forest: &[Quad],
    encoded: EncodedBlock<'_>,
    cursors: &mut [Cursor; COUNT],
) {
    let subtrees: &[PackedSubtree] = cast_slice(forest);
    let starts = cursors.map(
        #[inline(always)]
        |cursor| {
            (&subtrees[cursor.offset as usize / SUBTREE_QUADS], encoded.of(if ALONE { 0 } else { cursor.patient }))
        },
    );
    let mut reached = [1; COUNT];
    for _ in 0..3 {
        for (reached, (subtree, encoded)) in reached.iter_mut().zip(starts) {
            *reached = 2 * *reached + usize::from(subtree.tests[*reached].goes_right::<SETS>(encoded));
        }
    }
    for ((cursor, reached), (subtree, _)) in cursors.iter_mut().zip(reached).zip(starts) {
        cursor.offset = subtree.exits[reached - 8];
        prefetch(forest, (cursor.offset & !LEAF) as usize);
    }
}

/// Moves the cursors that are at a leaf to `arrived` and the others to the front, and returns the others' number.
#[inline(always)]
fn remove_arrived<S: Simd>(simd: S, cursors: &mut [u64], arrived: &mut [u64]) -> usize {
    let leaf_bit: u64 = bytemuck::cast(Cursor { offset: LEAF, patient: 0 });
    let (mut done, mut walking) = (0, 0);
    for first in (0..cursors.len() / 8).map(|eights| 8 * eights) {
        let eight = u64x8::from_slice(simd, &cursors[first..first + 8]);
        let at_leaf = (eight & leaf_bit).simd_ne(0);
        eight.compress(at_leaf).store_slice(&mut arrived[done..done + 8]);
        eight.compress(!at_leaf).store_slice(&mut cursors[walking..walking + 8]);
        let count = at_leaf.to_bitmask().count_ones() as usize;
        (done, walking) = (done + count, walking + 8 - count);
    }
    for at in cursors.len() / 8 * 8..cursors.len() {
        let cursor = cursors[at];
        (cursors[walking], arrived[done]) = (cursor, cursor);
        let count = usize::from(cursor & leaf_bit != 0);
        (done, walking) = (done + count, walking + 1 - count);
    }
    walking
}
