//! Grows one tree from its seeds.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::candidates::{CandidateFields, TreeRngs};
use super::leaves::LeafFitter;
use super::node::{BestSplit, EXPOSURE_UNIT, NodeCounts, NodeSamples, PADDING, SLOTS, Sample};
use super::partition::{Partition, partition};
use super::ranked_cohort::{GAP, RankedCohort};
use super::row_design::Weighing;
use super::split_rule::SplitRule;
use crate::model::{CandidateDraw, Node, Settings, Tree};
use crate::seed::{SeededRng, TreeSeeds};

/// Grows trees one after another, reusing its buffers. A split's `cut` is a code here, and not yet a threshold.
pub struct TreeGrower<'a> {
    settings: &'a Settings,
    weighing: Weighing<'a>,
    /// The forced fields, and then the others.
    all_fields: &'a [u16],
    /// `all_fields`, with the present candidates shuffled to the front.
    fields: Vec<u16>,
    /// The in-bag rows, followed by padding. Each node owns a range of them.
    samples: Vec<Sample>,
    /// Room for the right side of a split while the samples are being partitioned.
    spare_samples: Vec<u64>,
    /// See [`NodeSamples::exposures`].
    exposures: Vec<u64>,
    /// The group of candidates that is being searched.
    candidates: CandidateFields,
    /// The group that holds the node's best split so far.
    best_candidates: CandidateFields,
    rule: SplitRule,
    leaves: LeafFitter<'a>,
}

/// A node that has not been split or made a leaf yet.
struct PendingNode {
    samples: Range<usize>,
    counts: NodeCounts,
}

/// A tree whose leaves are still to be filled in.
#[derive(Default)]
struct TreeShape {
    nodes: Vec<Node>,
    level_sets: Vec<u16>,
    /// Each leaf's range of samples.
    leaves: Vec<Range<usize>>,
}

impl<'a> TreeGrower<'a> {
    pub fn new(settings: &'a Settings, all_fields: &'a [u16], weighing: Weighing<'a>) -> Self {
        Self {
            settings,
            weighing,
            all_fields,
            fields: all_fields.to_vec(),
            samples: Vec::new(),
            spare_samples: Vec::new(),
            exposures: Vec::new(),
            candidates: CandidateFields::default(),
            best_candidates: CandidateFields::default(),
            rule: SplitRule::new(settings, weighing),
            leaves: LeafFitter::new(weighing, settings.curve_share),
        }
    }

    /// Grows a tree on the sample in which each row has so many `copies`.
    pub fn grow(&mut self, level: Level, ranked: &RankedCohort<'_>, seeds: TreeSeeds, copies: &[u8]) -> Tree {
        let count = self.take_sample(ranked, copies);
        let TreeShape { mut nodes, level_sets, leaves } =
            dispatch!(level, simd => self.grow_nodes(simd, ranked, count, seeds));
        let curves = self.leaves.finish(
            &mut nodes,
            self.settings.forest.curve_kind(self.weighing.has_delayed_entry()),
            &self.samples,
            &leaves,
        );
        nodes.shrink_to_fit();
        Tree { seeds, nodes, level_sets, curves }
    }

    /// Lists the rows that have copies, and returns their number.
    fn take_sample(&mut self, ranked: &RankedCohort<'_>, copies: &[u8]) -> usize {
        self.samples.resize(copies.len() + PADDING, Sample::default());
        let mut count = 0;
        // Every row is written and only those in the bag are kept, which needs no branch.
        for (row, &own) in copies.iter().enumerate() {
            self.samples[count] = Sample::new(row, own, ranked.packed_outcomes[row]);
            count += usize::from(own > 0);
        }
        let nelson_aalen = self.leaves.start(&self.samples[..count], ranked.event_times);
        self.exposures.clear();
        self.exposures.extend(nelson_aalen.iter().map(|hazard| (hazard * EXPOSURE_UNIT) as i64 as u64));
        count
    }

    /// Splits the first `count` samples until no node can be split. Nodes are made in preorder.
    #[inline(always)]
    fn grow_nodes<S: Simd>(&mut self, simd: S, ranked: &RankedCohort<'_>, count: usize, seeds: TreeSeeds) -> TreeShape {
        let (mut rngs, mut shape) = (TreeRngs::new(seeds), TreeShape::default());
        self.fields.copy_from_slice(self.all_fields);
        self.draw_fields(&mut rngs.splitting);
        let mut pending =
            vec![PendingNode { samples: 0..count, counts: NodeCounts::of(&self.samples[..count], self.weighing) }];
        while let Some(node) = pending.pop() {
            let best = if self.rule.can_split(node.counts) {
                self.search(simd, ranked, &node, &mut rngs)
            } else {
                BestSplit::default()
            };
            if best.score > 0.0 {
                let middle = self.split(simd, ranked, &node, best, &mut shape);
                pending.push(PendingNode { samples: middle..node.samples.end, counts: node.counts.less(best.left) });
                pending.push(PendingNode { samples: node.samples.start..middle, counts: best.left });
            } else {
                shape.nodes.push(Node::Leaf { rows: node.counts.rows, risk: 1.0, jumps: 0 });
                shape.leaves.push(node.samples);
            }
        }
        shape
    }

    #[inline(always)]
    fn draw_fields(&mut self, rng: &mut SeededRng) {
        rng.choose(&mut self.fields[self.settings.force.len()..], self.settings.mtry as usize);
    }

    /// Finds the node's best split, and leaves its group of candidates in `best_candidates`.
    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        ranked: &RankedCohort<'_>,
        node: &PendingNode,
        rngs: &mut TreeRngs,
    ) -> BestSplit {
        if self.settings.forest.design().candidate_draw == CandidateDraw::AtEachNode {
            self.draw_fields(&mut rngs.splitting);
        }
        let node = NodeSamples {
            padded: &self.samples[node.samples.start..],
            len: node.samples.len(),
            counts: node.counts,
            exposures: &self.exposures,
            weighing: self.weighing,
        };
        self.rule.start_node(simd, node);
        let mut best = BestSplit::default();
        for fields in self.fields[..self.settings.force.len() + self.settings.mtry as usize].chunks(SLOTS) {
            self.candidates.gather(simd, ranked, fields, node, self.settings.cuts == 0, rngs);
            let found = self.rule.best(simd, node, &self.candidates, &mut rngs.splitting);
            if found.score > best.score {
                best = found;
                std::mem::swap(&mut self.candidates, &mut self.best_candidates);
            }
        }
        best
    }

    /// Adds the split to the tree, partitions the node's samples, and returns where those of the right side start.
    #[inline(always)]
    fn split<S: Simd>(
        &mut self,
        simd: S,
        ranked: &RankedCohort<'_>,
        node: &PendingNode,
        best: BestSplit,
        shape: &mut TreeShape,
    ) -> usize {
        let (candidates, slot) = (&self.best_candidates, usize::from(best.split.slot) % SLOTS);
        let field = candidates.fields[slot];
        let samples = &mut self.samples[node.samples.start..];
        let Partition { left, centred_cut } =
            partition(simd, samples, &candidates.codes, best.split, &mut self.spare_samples);
        let gaps = candidates.count_gaps(best.split);
        let share = (left - gaps.left) as f64 / (node.samples.len() - gaps.all) as f64;
        let left_share = (share * f64::from(Node::WHOLE_SHARE) + 0.5) as u16;
        // For now a cut is a code, or an offset into the sets of levels. `keep_used_thresholds` turns codes into positions.
        let cut = if ranked.fields[usize::from(field)].splits_by_set {
            // A level that is absent from the node goes with the larger side.
            let absent_go_left = best.left.rows * 2 >= node.counts.rows;
            let goes_left = |&code: &u16| u16::from(if code == GAP { absent_go_left } else { code <= best.split.cut });
            let first_word = shape.level_sets.len() as u32;
            let word = |codes: &[u16]| codes.iter().rev().fold(0, |word, code| word << 1 | goes_left(code));
            shape.level_sets.extend(candidates.levels[slot].codes.chunks(16).map(word));
            first_word
        } else {
            centred_cut
        };
        shape.nodes.push(Node::Split { field, cut, left_share });
        node.samples.start + left
    }
}
