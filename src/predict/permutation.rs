//! What happens to the forest's relative risk when one field at a time takes another patient's value.
//!
//! Walking every tree again for every field would be slow, and nearly always reach the same leaf. A donated value can
//! change the leaf only from the first test on the patient's own path that it would answer otherwise. So each walk
//! notes those places, and only these *detours* are followed.

use fearless_simd::dispatch;

use super::cause::Cause;
use super::compiled_forest::PatientBlock;
use super::encoding::{EncodedBlock, EncodedBuffer};
use super::tree_graph::TreeGraph;
use crate::model::Node;
use crate::vectors;

/// Cursors take this many steps together before those that are at a leaf are set aside.
const STEPS_BETWEEN_CHECKS: usize = 3;

pub struct PermutationScorer<'a> {
    cause: Cause<'a>,
    fields_by_slot: Vec<u16>,
}

/// One patient's sums over the trees that scored them.
#[derive(Debug, Clone)]
pub struct PermutedSums {
    pub trees: u32,
    /// The sum of the leaves' relative risks, with the patient's own values.
    pub risk: f64,
    /// By field, the change in `risk` when that field takes the donor's value.
    pub changes: Vec<f64>,
}

/// A patient's place in the tree that is being walked.
#[derive(Clone, Copy, Default)]
struct Cursor {
    vertex: u32,
    patient: u16,
    /// On a detour, the field that is taken from the donor.
    field: u16,
}

/// The patients' own values and, in the same order, their donors'.
#[derive(Clone, Copy)]
struct Values<'a> {
    own: EncodedBlock<'a>,
    donated: EncodedBlock<'a>,
}

impl<'a> PermutationScorer<'a> {
    pub fn new(cause: Cause<'a>) -> Self {
        Self { cause, fields_by_slot: cause.forest().encoding().fields_by_slot() }
    }

    /// Scores a block of patients. `donated` takes a patient and a field, and gives the value of that patient's donor.
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        donated: impl Fn(usize, usize) -> f64,
    ) -> Vec<PermutedSums> {
        let (model, encoding, patients) = (self.cause.model, self.cause.forest().encoding(), block.patients);
        let (fields, [mut own, mut of_donors]) = (model.card.fields.len(), [(); 2].map(|()| EncodedBuffer::default()));
        dispatch!(vectors::level(), simd => encoding.encode(simd, patients, &block.value, &mut own));
        dispatch!(vectors::level(), simd => encoding.encode(simd, patients, donated, &mut of_donors));
        let values = Values { own: own.block(), donated: of_donors.block() };
        let mut sums = vec![PermutedSums { trees: 0, risk: 0.0, changes: vec![0.0; fields] }; patients];
        // By patient and field, the last tree in which a detour was taken. Only the first detour in a tree counts.
        let (mut last_detours, mut own_risks) = (vec![usize::MAX; patients * fields], vec![0.0; patients]);
        let (mut cursors, mut detours, mut arrived) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (tree, graph)) in model.trees.iter().zip(self.cause.graphs()).enumerate() {
            let risk = |cursor: &Cursor| match tree.nodes[cursor.vertex as usize] {
                Node::Leaf { risk, .. } => f64::from(risk),
                Node::Split { .. } => unreachable!("a cursor stops only at a leaf"),
            };
            let at_root = |patient: u32| Cursor { patient: patient as u16, ..Cursor::default() };
            match block.scored_by {
                Some(scored_by) => cursors.extend(scored_by(number).members().map(at_root)),
                None => cursors.extend((0..patients as u32).map(at_root)),
            }
            walk(graph, &mut cursors, &mut arrived, |cursors| self.step_own(graph, values, cursors, &mut detours));
            for cursor in &arrived {
                let patient = usize::from(cursor.patient);
                own_risks[patient] = risk(cursor);
                sums[patient].trees += 1;
                sums[patient].risk += risk(cursor);
            }
            cursors.extend(detours.drain(..).filter(|detour| {
                let last = &mut last_detours[usize::from(detour.patient) * fields + usize::from(detour.field)];
                std::mem::replace(last, number) != number
            }));
            walk(graph, &mut cursors, &mut arrived, |cursors| self.step_detours(graph, values, cursors));
            for detour in &arrived {
                let patient = usize::from(detour.patient);
                sums[patient].changes[usize::from(detour.field)] += risk(detour) - own_risks[patient];
            }
        }
        sums
    }

    /// One step by the patients' own values, noting a detour wherever the donor's value would go the other way.
    fn step_own(&self, graph: &TreeGraph, values: Values<'_>, cursors: &mut [Cursor], detours: &mut Vec<Cursor>) {
        let first = detours.len();
        detours.extend(cursors.iter_mut().map(|cursor| {
            let (vertex, patient) = (&graph.vertices[cursor.vertex as usize], cursor.patient.into());
            let (own, donated) = (vertex.next(values.own.of(patient)), vertex.next(values.donated.of(patient)));
            cursor.vertex = own;
            // The root is no one's child, so it marks a cursor that has no detour here.
            let field = self.fields_by_slot[vertex.test.slot()];
            Cursor { vertex: donated * u32::from(donated != own), field, ..*cursor }
        }));
        retain_from(detours, first, |detour| detour.vertex != 0);
    }

    fn step_detours(&self, graph: &TreeGraph, values: Values<'_>, cursors: &mut [Cursor]) {
        let sources = [values.own, values.donated];
        for cursor in cursors {
            let vertex = &graph.vertices[cursor.vertex as usize];
            let source = sources[usize::from(self.fields_by_slot[vertex.test.slot()] == cursor.field)];
            cursor.vertex = vertex.next(source.of(cursor.patient.into()));
        }
    }
}

/// Steps until all the cursors have moved to `arrived`.
fn walk(graph: &TreeGraph, cursors: &mut Vec<Cursor>, arrived: &mut Vec<Cursor>, mut step: impl FnMut(&mut [Cursor])) {
    arrived.clear();
    while !cursors.is_empty() {
        (0..STEPS_BETWEEN_CHECKS).for_each(|_| step(cursors));
        arrived.extend_from_slice(cursors);
        retain_from(arrived, arrived.len() - cursors.len(), |cursor| graph.is_leaf(cursor.vertex));
        retain_from(cursors, 0, |cursor| !graph.is_leaf(cursor.vertex));
    }
}

/// Like `retain` from position `first` on, but without a branch for each cursor, which could not be predicted.
#[inline(always)]
fn retain_from(cursors: &mut Vec<Cursor>, first: usize, wanted: impl Fn(&Cursor) -> bool) {
    let (own, mut kept) = (&mut cursors[first..], 0);
    for at in 0..own.len() {
        let cursor = own[at];
        own[kept] = cursor;
        kept += usize::from(wanted(&cursor));
    }
    cursors.truncate(first + kept);
}
