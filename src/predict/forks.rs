//! The trees' splits, three levels to a cache line, and the loop that takes many patients down many trees.
//!
//! Glossary:
//! - *fork*: seven tests as a complete binary tree, and the places to which its eight exits lead.
//! - *place*: the position of a fork or a leaf in the forest's one array, in [`Quad`]s.
//! - *walker*: one patient in one tree. All walkers take a step together, so their cache misses overlap.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::leaves::Quad;
use super::probes::{Block, Layout, Test};
use super::vertices::{Vertex, list_vertices};
use crate::memory::prefetch;
use crate::model::{Node, Tree};

/// Marks a place that holds a leaf.
pub const LEAF: u32 = 1 << 31;
pub const FORK_QUADS: usize = size_of::<Fork>() / size_of::<Quad>();

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fork {
    /// The first is unused, so that test i leads to 2i and 2i + 1.
    tests: [Test; 8],
    exits: [u32; 8],
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Walker {
    pub place: u32,
    /// The position in the block.
    pub patient: u32,
}

/// Packs one tree at a time. Places count from the tree's own start.
#[derive(Default)]
pub struct Packer {
    vertices: Vec<Vertex>,
    /// By vertex, the place of its leaf, or of the fork that starts with it.
    places: Vec<u32>,
    /// The vertex at the top of each fork.
    tops: Vec<u32>,
    forks: Vec<Fork>,
}

impl Packer {
    const UNPLACED: u32 = 0;

    /// The most quads that a tree's forks can take.
    pub fn most_quads(layout: &Layout, tree: &Tree) -> usize {
        let tests = |node: &Node| match *node {
            Node::Split { field, cut, .. } => layout.tests(tree, field, cut, false).len(),
            Node::Leaf { .. } => 0,
        };
        FORK_QUADS * tree.nodes.iter().map(tests).sum::<usize>().max(1)
    }

    /// Packs the forks from place `first` on, the root's first, and returns their quads.
    /// `leaves` are each leaf's node and place. A leaf that ends a fork early is repeated down to the exits.
    pub fn pack(&mut self, layout: &Layout, tree: &Tree, leaves: &[(usize, u32)], first: usize) -> usize {
        list_vertices(layout, tree, &mut self.vertices);
        self.places.clear();
        self.places.resize(self.vertices.len(), Self::UNPLACED);
        leaves.iter().for_each(|&(node, place)| self.places[node] = LEAF | place);
        self.forks.clear();
        self.tops.resize(self.vertices.len() + 1, 0);
        self.tops[0] = 0;
        let mut count = 1;
        while self.forks.len() < count {
            let (mut fork, mut reached) = (Fork::default(), [self.tops[self.forks.len()]; 16]);
            for at in 1..8 {
                let vertex = &self.vertices[reached[at] as usize];
                (fork.tests[at], [reached[2 * at], reached[2 * at + 1]]) = (vertex.test, vertex.children);
            }
            for (exit, &vertex) in fork.exits.iter_mut().zip(&reached[8..]) {
                let place = &mut self.places[vertex as usize];
                let is_new = *place == Self::UNPLACED;
                *place = std::hint::select_unpredictable(is_new, (first + FORK_QUADS * count) as u32, *place);
                (*exit, self.tops[count]) = (*place, vertex);
                count += usize::from(is_new);
            }
            self.forks.push(fork);
        }
        FORK_QUADS * count
    }

    /// Writes the forks of a tree that starts at place `start` of the forest.
    pub fn write(&self, start: u32, quads: &mut [Quad]) {
        for (target, fork) in cast_slice_mut::<_, Fork>(quads).iter_mut().zip(&self.forks) {
            *target = Fork { tests: fork.tests, exits: fork.exits.map(|place| place + start) };
        }
    }
}

/// Takes every walker to its leaf. They arrive, in no particular order, in `arrived`, which is eight longer.
///
/// Stepping and sorting out are separate loops: a store whose address waits for a cache miss holds up later loads.
#[inline(always)]
pub fn descend<S: Simd>(
    simd: S,
    forest: &[Quad],
    probes: Block<'_>,
    mut walkers: &mut [Walker],
    arrived: &mut [Walker],
) {
    let mut arrived: &mut [u64] = cast_slice_mut(arrived);
    let step = match (probes.patients == 1, probes.has_sets) {
        (true, true) => step::<true, true>,
        (true, false) => step::<true, false>,
        (false, true) => step::<false, true>,
        (false, false) => step::<false, false>,
    };
    while !walkers.is_empty() {
        step(forest, probes, walkers);
        let still = sort_out(simd, cast_slice_mut(walkers), arrived);
        arrived = &mut arrived[walkers.len() - still..];
        walkers = &mut walkers[..still];
    }
}

/// Takes each walker through one fork, four side by side so that their loads overlap. `ALONE` says that there is one
/// patient.
fn step<const ALONE: bool, const SETS: bool>(forest: &[Quad], probes: Block<'_>, walkers: &mut [Walker]) {
    let (fours, rest) = walkers.as_chunks_mut::<4>();
    fours.iter_mut().for_each(|four| step_together::<4, ALONE, SETS>(forest, probes, four));
    rest.as_chunks_mut().0.iter_mut().for_each(|one| step_together::<1, ALONE, SETS>(forest, probes, one));
}

#[inline(always)]
fn step_together<const COUNT: usize, const ALONE: bool, const SETS: bool>(
    forest: &[Quad],
    probes: Block<'_>,
    walkers: &mut [Walker; COUNT],
) {
    let forks: &[Fork] = cast_slice(forest);
    let starts = walkers.map(
        #[inline(always)]
        |walker| (&forks[walker.place as usize / FORK_QUADS], probes.of(if ALONE { 0 } else { walker.patient })),
    );
    let mut reached = [1; COUNT];
    for _ in 0..3 {
        for (reached, (fork, probes)) in reached.iter_mut().zip(starts) {
            *reached = 2 * *reached + usize::from(fork.tests[*reached].goes_right::<SETS>(probes));
        }
    }
    for ((walker, reached), (fork, _)) in walkers.iter_mut().zip(reached).zip(starts) {
        walker.place = fork.exits[reached - 8];
        prefetch(forest, (walker.place & !LEAF) as usize);
    }
}

/// Moves the walkers that are at a leaf to `arrived` and the others to the front, and returns the others' number.
#[inline(always)]
fn sort_out<S: Simd>(simd: S, walkers: &mut [u64], arrived: &mut [u64]) -> usize {
    let leaf_bit: u64 = bytemuck::cast(Walker { place: LEAF, patient: 0 });
    let (mut done, mut still) = (0, 0);
    for first in (0..walkers.len() / 8).map(|eights| 8 * eights) {
        let eight = u64x8::from_slice(simd, &walkers[first..first + 8]);
        let at_leaf = (eight & leaf_bit).simd_ne(0);
        eight.compress(at_leaf).store_slice(&mut arrived[done..done + 8]);
        eight.compress(!at_leaf).store_slice(&mut walkers[still..still + 8]);
        let count = at_leaf.to_bitmask().count_ones() as usize;
        (done, still) = (done + count, still + 8 - count);
    }
    for at in walkers.len() / 8 * 8..walkers.len() {
        let walker = walkers[at];
        (walkers[still], arrived[done]) = (walker, walker);
        let count = usize::from(walker & leaf_bit != 0);
        (done, still) = (done + count, still + 1 - count);
    }
    still
}
