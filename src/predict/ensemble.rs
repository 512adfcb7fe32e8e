//! A forest in the form that scores patients, and its raw ensemble values.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::forks::{FORK_QUADS, LEAF, Packer, Walker, descend};
use super::leaves::{Form, Quad};
use super::probes::{Block, Layout, Probe};
use super::sums::{RawPrediction, Sums};
use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::memory::Arena;
use crate::model::{ForestKind, Model, Tree};

/// Walkers that step together: enough to hide a cache miss, few enough for the first-level cache.
const WALKERS: usize = 512;

/// Some patients of a block, as a bit set.
pub type Chosen = [u64; Ensemble::BLOCK / 64];

pub struct Ensemble {
    layout: Layout,
    form: Form,
    /// Each tree's leaves, and then its forks.
    forest: Arena<Quad>,
    roots: Vec<u32>,
    level: Level,
}

#[derive(Default)]
struct Scratch {
    walkers: Vec<Walker>,
    arrived: Vec<Walker>,
    /// By patient, the trees that have scored them.
    trees: Vec<u32>,
    sums: Sums,
}

thread_local! {
    static SCRATCH: RefCell<(Vec<Probe>, Scratch)> = RefCell::default();
}

impl Ensemble {
    /// The most patients to score in one call.
    pub const BLOCK: usize = 256;

    /// An ensemble for any timeline.
    pub fn new(model: &Model) -> Result<Self> {
        Self::compile(model, Form::Jumps)
    }

    /// An ensemble for one timeline only, which gives the same survival faster, and may give no cumulative hazard.
    pub fn for_timeline(model: &Model, timeline: &Timeline) -> Result<Self> {
        let table = Form::Table(timeline.clone());
        let quads = |form: &Form| model.trees.iter().take(8).map(|tree| form.tree_quads(tree)).sum::<usize>();
        // A table is the quicker to add, until it has much more to fetch.
        Self::compile(model, if 2 * quads(&table) <= 3 * quads(&Form::Jumps) { table } else { Form::Jumps })
    }

    fn compile(model: &Model, form: Form) -> Result<Self> {
        let form = if model.card.settings.forest == ForestKind::RelativeRisk { Form::Risk } else { form };
        let layout = Layout::new(model)?;
        let most_quads =
            |tree: &Tree| form.tree_quads(tree).next_multiple_of(FORK_QUADS) + Packer::most_quads(&layout, tree);
        let most: usize = model.trees.par_iter().map(most_quads).sum();
        if most >= LEAF as usize {
            return Err(Error::Model("the forest is too large to use; grow fewer trees or larger leaves".into()));
        }
        let mut forest = Arena::zeroed(most)?;
        // A tree's size is known only once it is packed, so trees take their room in the order in which they finish.
        let room = Mutex::new((0, &mut *forest));
        let take_room = |quads: usize| {
            let (used, free) = &mut *room.lock().unwrap_or_else(PoisonError::into_inner);
            (std::mem::replace(used, *used + quads) as u32, free.split_off_mut(..quads).unwrap_or_default())
        };
        let add_tree = |(packer, leaves, places): &mut (Packer, Vec<Quad>, Vec<_>), (number, tree)| {
            leaves.clear();
            places.clear();
            form.write(tree, number as u32, leaves, places);
            let first_fork = leaves.len().next_multiple_of(FORK_QUADS);
            let (start, own) = take_room(first_fork + packer.pack(&layout, tree, places, first_fork));
            own[..leaves.len()].copy_from_slice(leaves);
            packer.write(start, &mut own[first_fork..]);
            start + first_fork as u32
        };
        let roots = model.trees.par_iter().enumerate().map_init(Default::default, add_tree).collect();
        Ok(Self { layout, form, forest, roots, level: Level::new() })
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
        if let Form::Table(own) = &self.form {
            assert_eq!(own.steps, timeline.steps, "this ensemble is for another timeline");
        }
        // Taken rather than borrowed, so that `take` may score again.
        let (mut probes, mut scratch) = SCRATCH.take();
        let block = dispatch!(self.level, simd => self.layout.probe(simd, patients, value, &mut probes));
        dispatch!(self.level, simd => self.sum(simd, block, chosen, timeline, &mut scratch));
        for (patient, &trees) in scratch.trees.iter().enumerate() {
            take(patient, scratch.sums.finish(patient, trees, &self.form, timeline));
        }
        SCRATCH.set((probes, scratch));
    }

    #[inline(always)]
    fn sum<S: Simd>(
        &self,
        simd: S,
        probes: Block<'_>,
        chosen: Option<&dyn Fn(usize) -> Chosen>,
        timeline: &Timeline,
        Scratch { walkers, arrived, trees, sums }: &mut Scratch,
    ) {
        let patients = probes.patients;
        sums.start(patients, &self.form, timeline);
        trees.clear();
        trees.resize(patients, if chosen.is_some() { 0 } else { self.roots.len() as u32 });
        // A tree leaves out about a third of the rows.
        let together = WALKERS.div_ceil(if chosen.is_some() { patients / 3 } else { patients }.max(1));
        for (first_tree, roots) in (0..).step_by(together).zip(self.roots.chunks(together)) {
            walkers.clear();
            let walker = |place: u32, patient: u32| Walker { place, patient };
            match chosen {
                None if patients == 1 => walkers.extend(roots.iter().map(|&root| walker(root, 0))),
                None => roots.iter().for_each(|&root| walkers.extend((0..patients as u32).map(|at| walker(root, at)))),
                Some(chosen) => {
                    for (tree, &root) in (first_tree..).zip(roots) {
                        for patient in members(chosen(tree)) {
                            walkers.push(walker(root, patient));
                            trees[patient as usize] += 1;
                        }
                    }
                }
            }
            arrived.resize(arrived.len().max(walkers.len() + 8), Walker::default());
            descend(simd, &self.forest, probes, walkers, arrived);
            sums.add(simd, &self.forest, &self.form, &mut arrived[..walkers.len()], timeline);
        }
    }
}

#[inline(always)]
pub(super) fn members(chosen: Chosen) -> impl Iterator<Item = u32> {
    (0..).step_by(64).zip(chosen).flat_map(|(first, word)| {
        let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
        rest.take(word.count_ones() as usize).map(move |word| first + word.trailing_zeros())
    })
}
