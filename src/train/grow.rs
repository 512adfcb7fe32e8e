//! Grows one tree from its link of the seed chain.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::candidates::{Chance, Gathered};
use super::design::{Design, GAP};
use super::leaves::Leaves;
use super::logrank::LogRank;
use super::node::{Best, Members, PADDING, SLOTS, Sample, Size, Trial};
use super::partition::partition;
use super::poisson::{EXPOSURE_UNIT, Poisson};
use crate::memory::in_fours;
use crate::model::{ForestKind, Node, Settings, Tree};
use crate::seed::{Draws, Link, Purpose};

/// Grows trees one after another, reusing its buffers. A split's `cut` is a code here, not yet a threshold.
pub struct Grower<'a> {
    design: &'a Design,
    settings: &'a Settings,
    least: Size,
    /// The forced fields, then the others.
    all_fields: &'a [u16],
    /// `all_fields`, with the candidates shuffled to the front.
    fields: Vec<u16>,
    /// With padding at the end.
    samples: Vec<Sample>,
    spare_samples: Vec<u64>,
    /// By step, the Nelson-Aalen exposure in this bootstrap sample, in fixed point.
    exposures: Vec<u64>,
    gathered: Gathered,
    /// The group of candidates that holds the best trial.
    leading: Gathered,
    trials: Vec<Trial>,
    log_rank: LogRank,
    poisson: Poisson,
    leaves: Leaves,
}

impl<'a> Grower<'a> {
    pub fn new(design: &'a Design, settings: &'a Settings, all_fields: &'a [u16]) -> Self {
        Self {
            design,
            settings,
            least: Size { rows: settings.min_leaf_rows, events: settings.min_leaf_events },
            all_fields,
            fields: all_fields.to_vec(),
            samples: Vec::new(),
            spare_samples: Vec::new(),
            exposures: Vec::new(),
            gathered: Gathered::default(),
            leading: Gathered::default(),
            trials: Vec::new(),
            log_rank: LogRank::new(),
            poisson: Poisson::default(),
            leaves: Leaves::default(),
        }
    }

    /// Grows the tree of `link` on the sample in which each row has so many `copies`.
    pub fn grow(&mut self, level: Level, link: Link, copies: &[u8]) -> Tree {
        let count = self.take_sample(copies);
        let mut tree =
            Tree { link, nodes: Vec::new(), jumps: Vec::new(), level_sets: Vec::new(), baseline: Vec::new() };
        let ranges = dispatch!(level, simd => self.grow_nodes(simd, count, &mut tree));
        self.leaves.finish(&mut tree, self.settings.forest, &self.samples, &ranges);
        tree.nodes.shrink_to_fit();
        tree
    }

    /// Returns the number of samples.
    fn take_sample(&mut self, copies: &[u8]) -> usize {
        self.samples.resize(copies.len() + PADDING, Sample::default());
        let (mut row, mut count) = (0, 0);
        in_fours!(copies, |weight| *weight, |_, weight| {
            self.samples[count] = Sample::new(row, weight, self.design.endings[row]);
            (row, count) = (row + 1, count + usize::from(weight > 0));
        });
        let hazard = self.leaves.start(&self.samples[..count], self.design.life_table.times.len());
        self.exposures.clear();
        self.exposures.extend(hazard.iter().map(|hazard| (hazard * EXPOSURE_UNIT) as i64 as u64));
        count
    }

    /// Adds the nodes in preorder, and returns each leaf's range of samples.
    #[inline(always)]
    fn grow_nodes<S: Simd>(&mut self, simd: S, count: usize, tree: &mut Tree) -> Vec<Range<usize>> {
        let mut chance = Chance {
            splitting: Draws::new(tree.link.growing, Purpose::Splitting),
            gaps: Draws::new(tree.link.imputation, Purpose::TrainingGaps),
        };
        self.fields.copy_from_slice(self.all_fields);
        self.draw_fields(&mut chance.splitting);
        let twice =
            Size { rows: self.least.rows.saturating_mul(2), events: self.least.events.saturating_mul(2).max(1) };
        let mut leaves = Vec::new();
        let mut pending = vec![(0..count, Size::of(&self.samples[..count]))];
        while let Some((range, size)) = pending.pop() {
            let best =
                if size.holds(twice) { self.search(simd, range.clone(), size, &mut chance) } else { Best::default() };
            if best.score > 0.0 {
                let (split, middle) = self.split(simd, range.clone(), size, best, &mut tree.level_sets);
                tree.nodes.push(split);
                pending.extend([(middle..range.end, size.less(best.left)), (range.start..middle, best.left)]);
            } else {
                tree.nodes.push(Node::Leaf { rows: size.rows, risk: 1.0, jumps: 0 });
                leaves.push(range);
            }
        }
        leaves
    }

    #[inline(always)]
    fn draw_fields(&mut self, draws: &mut Draws) {
        draws.choose(&mut self.fields[self.settings.force.len()..], self.settings.mtry as usize);
    }

    /// Finds the node's best trial, and leaves its candidates in `leading`.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, range: Range<usize>, size: Size, chance: &mut Chance) -> Best {
        let by_log_rank = self.settings.forest == ForestKind::Survival;
        if by_log_rank {
            self.draw_fields(&mut chance.splitting);
        }
        let node = Members { padded: &self.samples[range.start..], count: range.len(), size };
        if by_log_rank {
            self.log_rank.prepare(simd, node);
        }
        let cuts = self.settings.cuts as usize;
        let mut best = Best::default();
        for fields in self.fields[..self.settings.force.len() + self.settings.mtry as usize].chunks(SLOTS) {
            self.gathered.gather(simd, self.design, fields, (node, &self.exposures), cuts == 0, chance);
            if by_log_rank || cuts > 0 {
                self.gathered.draw_trials(cuts, &mut chance.splitting, &mut self.trials);
            }
            let codes = &self.gathered.codes;
            let found = if by_log_rank {
                self.log_rank.best(simd, codes.rows(), &self.trials, (size, self.least))
            } else {
                let trials = (cuts > 0).then_some(self.trials.as_slice());
                self.poisson.best(
                    simd,
                    (node.samples(), codes),
                    self.gathered.distinct(),
                    &self.exposures,
                    trials,
                    self.least,
                )
            };
            if found.score > best.score {
                best = found;
                std::mem::swap(&mut self.gathered, &mut self.leading);
            }
        }
        best
    }

    /// Partitions the node's samples, keeping their order, and returns the split and where its right side starts.
    #[inline(always)]
    fn split<S: Simd>(
        &mut self,
        simd: S,
        range: Range<usize>,
        size: Size,
        best: Best,
        level_sets: &mut Vec<u16>,
    ) -> (Node, usize) {
        let (slot, cut) = (usize::from(best.trial.slot) % SLOTS, best.trial.cut);
        let field = self.leading.fields[slot];
        let coded = &self.design.fields[usize::from(field)];
        let samples = &mut self.samples[range.start..];
        let (left, centred_cut) = partition(simd, samples, &self.leading.codes, best.trial, &mut self.spare_samples);
        let (gaps, gaps_left) = self.leading.count_gaps(best.trial);
        let share = (left - gaps_left) as f64 / (range.len() - gaps) as f64;
        let left_share = (share * f64::from(Node::WHOLE_SHARE) + 0.5) as u16;
        let cut = if coded.splits_by_set {
            let absent_go_left = best.left.rows * 2 >= size.rows;
            let goes_left = |&code: &u16| u16::from(if code == GAP { absent_go_left } else { code <= cut });
            let first_word = level_sets.len() as u32;
            let word = |codes: &[u16]| codes.iter().rev().fold(0, |word, code| word << 1 | goes_left(code));
            level_sets.extend(self.leading.levels[slot].codes.chunks(16).map(word));
            first_word
        } else {
            centred_cut
        };
        (Node::Split { field, cut, left_share }, range.start + left)
    }
}
