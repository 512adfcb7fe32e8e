//! Every split of the forest in one flat array, and the loop that takes many patients down many trees.
//!
//! Glossary:
//! - *probe*: a patient's value as a split reads it. One test, `cut & mask < value`, serves thresholds, sets of
//!   levels and gaps, so the loop has no branch.
//! - *slot*: the position of a probe. A field has two, for splits that send gaps left and for those that send them
//!   right. A field that splits by set has two for every sixteen levels, and its split is a chain of that many tests.
//! - *walker*: one patient in one tree. All walkers take a step together, so their cache misses overlap.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use crate::error::{Error, Result};
use crate::model::{Model, Node, Tree};

/// Marks a child that is a leaf. The other bits say where its values are.
pub const LEAF: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Split {
    cut: u16,
    slot: u16,
    children: [u32; 2],
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Probe {
    mask: u16,
    value: u16,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Walker {
    /// A split, or a leaf.
    pub at: u32,
    /// The patient's position in the block, shifted left by [`Layout::patient_shift`].
    pub first_probe: u32,
}

/// How one field is probed.
#[derive(Debug, Clone)]
struct Probed {
    field: usize,
    first_slot: usize,
    /// Words of a set of levels, or 0 for a field that has thresholds.
    words: usize,
    thresholds: Vec<f64>,
}

/// Where each field's probes lie.
#[derive(Debug, Clone)]
pub struct Layout {
    /// Only fields that can be split on.
    probed: Vec<Probed>,
    /// By field, the position in `probed`.
    positions: Vec<usize>,
    slots: usize,
}

impl Layout {
    pub fn new(model: &Model) -> Result<Self> {
        let mut layout = Self { probed: Vec::new(), positions: Vec::new(), slots: 0 };
        for (field, (known, thresholds)) in model.card.fields.iter().zip(&model.thresholds).enumerate() {
            let words = if known.splits_by_set() { known.levels.len().div_ceil(16) } else { 0 };
            layout.positions.push(layout.probed.len());
            if words > 0 || !thresholds.is_empty() {
                layout.probed.push(Probed { field, first_slot: layout.slots, words, thresholds: thresholds.clone() });
                layout.slots += 2 * words.max(1);
            }
        }
        if layout.slots > usize::from(u16::MAX) {
            return Err(Error::Model("the model's fields have too many levels between them".into()));
        }
        Ok(layout)
    }

    /// Patients' probes lie a power of two apart, so that a walker's patient is found by a shift.
    pub fn patient_shift(&self) -> u32 {
        self.slots.next_power_of_two().trailing_zeros()
    }

    /// Fills in the probes of a block of patients. `value` takes a patient and a field.
    #[inline(always)]
    pub fn probe(&self, patients: usize, value: impl Fn(usize, usize) -> f64, probes: &mut Vec<Probe>) {
        const LEFT: Probe = Probe { mask: 0, value: 0 };
        const RIGHT: Probe = Probe { mask: 0, value: 1 };
        let shift = self.patient_shift();
        probes.resize(patients << shift, LEFT);
        for probed in &self.probed {
            for patient in 0..patients {
                let value = value(patient, probed.field);
                let slots = &mut probes[(patient << shift) + probed.first_slot..][..2 * probed.words.max(1)];
                let pairs = slots.as_chunks_mut::<2>().0;
                if value.is_nan() {
                    pairs.fill([LEFT, RIGHT]);
                } else if probed.words == 0 {
                    let below = probed.thresholds.partition_point(|&threshold| threshold < value);
                    pairs[0] = [Probe { mask: u16::MAX, value: below as u16 }; 2];
                } else {
                    pairs.fill([RIGHT; 2]);
                    pairs[value as usize / 16] = [Probe { mask: 1 << (value as usize % 16), value: 1 }; 2];
                }
            }
        }
    }

    /// The number of flat splits that a tree takes.
    pub fn count_splits(&self, tree: &Tree) -> usize {
        tree.nodes.iter().map(|node| self.tests(node)).sum()
    }

    fn tests(&self, node: &Node) -> usize {
        match *node {
            Node::Split { field, .. } => self.probed[self.positions[usize::from(field)]].words.max(1),
            Node::Leaf { .. } => 0,
        }
    }

    /// Writes a tree's splits, which start at position `first` of the forest's, and returns its root.
    /// `places` holds each leaf's place at its node's position.
    pub fn flatten(&self, tree: &Tree, mut places: Vec<u32>, first: usize, splits: &mut [Split]) -> u32 {
        let (spans, gaps_go_left) = (tree.spans(), tree.gaps_go_left());
        // The child that most patients take comes straight after its parent, and so mostly in the same cache line.
        let (mut next, mut pending) = (first, vec![0]);
        while let Some(at) = pending.pop() {
            let tests = self.tests(&tree.nodes[at]);
            places[at] = if tests == 0 { places[at] | LEAF } else { next as u32 };
            next += tests;
            if tests > 0 {
                let (left, right) = (at + 1, spans[at + 1].end as usize);
                pending.extend(if spans[left].rows < spans[right].rows { [left, right] } else { [right, left] });
            }
        }
        for (at, node) in tree.nodes.iter().enumerate() {
            let Node::Split { field, cut, .. } = *node else { continue };
            let probed = &self.probed[self.positions[usize::from(field)]];
            let (left, right) = (places[at + 1], places[spans[at + 1].end as usize]);
            for word in 0..probed.words.max(1) {
                let place = places[at] + word as u32;
                splits[place as usize - first] = Split {
                    cut: if probed.words == 0 { cut as u16 } else { tree.level_sets[cut as usize + word] },
                    slot: (probed.first_slot + 2 * word + usize::from(!gaps_go_left[at])) as u16,
                    children: [left, if word + 1 < probed.words { place + 1 } else { right }],
                };
            }
        }
        places[0]
    }
}

/// Takes every walker to its leaf. They arrive, in no particular order, in `arrived`, which is eight longer.
///
/// Stepping and sorting out are separate loops: a store whose address waits for a cache miss holds up later loads.
#[inline(always)]
pub fn descend<S: Simd>(simd: S, splits: &[Split], probes: &[Probe], walkers: &mut [Walker], arrived: &mut [Walker]) {
    let leaf_bit: u64 = bytemuck::cast(Walker { at: LEAF, first_probe: 0 });
    let (mut walking, mut done) = (walkers.len(), 0);
    while walking > 0 {
        let (words, arrived): (&mut [u64], &mut [u64]) =
            (cast_slice_mut(&mut walkers[..walking]), cast_slice_mut(arrived));
        let mut still = 0;
        for first in (0..walking / 8).map(|eights| 8 * eights) {
            let eight = u64x8::from_slice(simd, &words[first..first + 8]);
            let at_leaf = (eight & leaf_bit).simd_ne(0);
            eight.compress(at_leaf).store_slice(&mut arrived[done..done + 8]);
            eight.compress(!at_leaf).store_slice(&mut words[still..still + 8]);
            let count = at_leaf.to_bitmask().count_ones() as usize;
            (done, still) = (done + count, still + 8 - count);
        }
        for at in walking / 8 * 8..walking {
            let word = words[at];
            (words[still], arrived[done]) = (word, word);
            let count = usize::from(word & leaf_bit != 0);
            (done, still) = (done + count, still + 1 - count);
        }
        walking = still;
        for walker in &mut walkers[..walking] {
            let split = &splits[walker.at as usize];
            let probe = probes[walker.first_probe as usize + usize::from(split.slot)];
            walker.at = split.children[usize::from(split.cut & probe.mask < probe.value)];
        }
    }
}
