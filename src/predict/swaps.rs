//! What happens to patients' relative risks when one field at a time takes a donor's value.
//!
//! A swap can change a tree's leaf only from the first test on the patient's own path that the donor's value would
//! answer otherwise. A *detour* starts there.

use std::cell::Cell;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::ensemble::{Chosen, members};
use super::probes::{Block, Layout};
use super::vertices::{Vertex, list_vertices};
use crate::error::Result;
use crate::memory::in_fours;
use crate::model::{Model, Node, Tree};

/// Walkers take so many steps together before those at a leaf are set aside.
const STEPS: usize = 3;

pub struct Swaps<'a> {
    model: &'a Model,
    layout: Layout,
    fields_by_slot: Vec<u16>,
    graphs: Vec<Vec<Vertex>>,
}

/// One patient's sums over the trees that scored them.
#[derive(Debug, Clone)]
pub struct Swapped {
    pub trees: u32,
    pub risk: f64,
    /// By field, the change in `risk`.
    pub changes: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Walker {
    vertex: u32,
    patient: u16,
    /// The field that a detour takes from the donor.
    field: u16,
}

impl<'a> Swaps<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let layout = Layout::new(model)?;
        let graph = |tree: &Tree| {
            let mut vertices = Vec::new();
            list_vertices(&layout, tree, &mut vertices);
            vertices
        };
        let graphs = model.trees.par_iter().map(graph).collect();
        Ok(Self { model, fields_by_slot: layout.fields_by_slot(), graphs, layout })
    }

    /// Scores a block of patients. `own` and `donated` take a patient and a field, and `chosen` a tree.
    pub fn score(
        &self,
        patients: usize,
        own: impl Fn(usize, usize) -> f64,
        donated: impl Fn(usize, usize) -> f64,
        chosen: impl Fn(usize) -> Chosen,
    ) -> Vec<Swapped> {
        let (fields, mut buffers) = (self.model.card.fields.len(), (Vec::new(), Vec::new()));
        let probes = [
            dispatch!(Level::new(), simd => self.layout.probe(simd, patients, own, &mut buffers.0)),
            dispatch!(Level::new(), simd => self.layout.probe(simd, patients, donated, &mut buffers.1)),
        ];
        let mut sums = vec![Swapped { trees: 0, risk: 0.0, changes: vec![0.0; fields] }; patients];
        // By patient and field, the last tree in which a detour was taken.
        let (mut last_detours, mut own_risks) = (vec![usize::MAX; patients * fields], vec![0.0; patients]);
        let (mut walkers, mut detours, mut arrived) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (tree, graph)) in self.model.trees.iter().zip(&self.graphs).enumerate() {
            let risk = |walker: &Walker| match tree.nodes[walker.vertex as usize] {
                Node::Leaf { risk, .. } => f64::from(risk),
                Node::Split { .. } => unreachable!("a walker stops only at a leaf"),
            };
            walkers
                .extend(members(chosen(number)).map(|patient| Walker { patient: patient as u16, ..Walker::default() }));
            walk(graph, &mut walkers, &mut arrived, |walkers| self.step_own(graph, probes, walkers, &mut detours));
            for walker in &arrived {
                let patient = usize::from(walker.patient);
                own_risks[patient] = risk(walker);
                (sums[patient].trees, sums[patient].risk) =
                    (sums[patient].trees + 1, sums[patient].risk + risk(walker));
            }
            walkers.extend(detours.drain(..).filter(|detour| {
                let last = &mut last_detours[usize::from(detour.patient) * fields + usize::from(detour.field)];
                std::mem::replace(last, number) != number
            }));
            walk(graph, &mut walkers, &mut arrived, |walkers| self.step_swapped(graph, probes, walkers));
            for detour in &arrived {
                let patient = usize::from(detour.patient);
                sums[patient].changes[usize::from(detour.field)] += risk(detour) - own_risks[patient];
            }
        }
        sums
    }

    fn step_own(&self, graph: &[Vertex], probes: [Block<'_>; 2], walkers: &mut [Walker], detours: &mut Vec<Walker>) {
        let first = detours.len();
        detours.extend(walkers.iter_mut().map(|walker| {
            let Vertex { test, children } = &graph[walker.vertex as usize];
            let child =
                |probes: Block<'_>| children[usize::from(test.goes_right::<true>(probes.of(walker.patient.into())))];
            let (own, donated) = (child(probes[0]), child(probes[1]));
            walker.vertex = own;
            // The root is no one's child, so it marks a walker that has no detour here.
            Walker { vertex: donated * u32::from(donated != own), field: self.fields_by_slot[test.slot()], ..*walker }
        }));
        keep(detours, first, |detour| detour.vertex != 0);
    }

    fn step_swapped(&self, graph: &[Vertex], probes: [Block<'_>; 2], walkers: &mut [Walker]) {
        for walker in walkers {
            let Vertex { test, children } = &graph[walker.vertex as usize];
            let probes = probes[usize::from(self.fields_by_slot[test.slot()] == walker.field)];
            walker.vertex = children[usize::from(test.goes_right::<true>(probes.of(walker.patient.into())))];
        }
    }
}

/// Steps until all the walkers have moved to `arrived`.
fn walk(graph: &[Vertex], walkers: &mut Vec<Walker>, arrived: &mut Vec<Walker>, mut step: impl FnMut(&mut [Walker])) {
    let at_leaf = |walker: &Walker| graph[walker.vertex as usize].children[0] == walker.vertex;
    arrived.clear();
    while !walkers.is_empty() {
        (0..STEPS).for_each(|_| step(walkers));
        arrived.extend_from_slice(walkers);
        keep(arrived, arrived.len() - walkers.len(), at_leaf);
        keep(walkers, 0, |walker| !at_leaf(walker));
    }
}

/// Like `retain` from position `first` on, without a branch for each walker.
#[inline(always)]
fn keep(walkers: &mut Vec<Walker>, first: usize, wanted: impl Fn(&Walker) -> bool) {
    let (cells, mut kept) = (Cell::from_mut(&mut walkers[first..]).as_slice_of_cells(), 0);
    in_fours!(cells, |cell| (cell.get(), wanted(&cell.get())), |_, (walker, wanted)| {
        cells[kept].set(walker);
        kept += usize::from(wanted);
    });
    walkers.truncate(first + kept);
}
