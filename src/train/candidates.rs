//! Gathers candidate fields for a node: fills their gaps, orders their levels and draws their cut points.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, mask32x16, u32x16};

use super::level_order::{LevelOrder, SlotCodes};
use super::node::{NodeSamples, PADDING, SLOTS, SplitCandidate};
use super::node_codes::{NodeCodes, slot_codes};
use super::ranked_cohort::{GAP, RankedCohort};
use crate::seed::{Purpose, SeededRng, TreeSeeds};

/// The random streams of one tree. Gaps have their own, so that they do not disturb the other draws.
pub struct TreeRngs {
    pub splitting: SeededRng,
    pub gaps: SeededRng,
}

impl TreeRngs {
    pub fn new(seeds: TreeSeeds) -> Self {
        Self {
            splitting: SeededRng::new(seeds.growing, Purpose::Splitting),
            gaps: SeededRng::new(seeds.imputation, Purpose::TrainingGaps),
        }
    }
}

/// The samples that had a gap in one slot.
#[derive(Default)]
struct SlotGaps {
    /// Positions in the node. Only the first `count` are in use.
    samples: Vec<u32>,
    count: usize,
}

/// How a split divides the samples that had a gap.
pub struct GapCounts {
    pub all: usize,
    pub left: usize,
}

/// Up to eight candidates' codes for the samples of one node.
#[derive(Default)]
pub struct CandidateFields {
    pub codes: NodeCodes,
    slots: usize,
    pub fields: [u16; SLOTS],
    distinct: [u16; SLOTS],
    /// For the fields that split by set.
    pub levels: [LevelOrder; SLOTS],
    gaps: [SlotGaps; SLOTS],
    /// The codes that gaps are being filled from.
    observed: Vec<u16>,
}

impl CandidateFields {
    /// Each slot's number of codes.
    pub fn distinct(&self) -> &[u16] {
        &self.distinct[..self.slots]
    }

    /// Makes these fields the candidates. `all_cuts` says whether every cut of them will be tried.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        ranked: &RankedCohort<'_>,
        fields: &[u16],
        node: NodeSamples<'_>,
        all_cuts: bool,
        rngs: &mut TreeRngs,
    ) {
        self.slots = fields.len();
        self.codes.gather(simd, &ranked.store, fields, node);
        for (slot, &field) in fields.iter().enumerate() {
            let ranked_field = &ranked.fields[usize::from(field)];
            (self.fields[slot], self.distinct[slot], self.gaps[slot].count) = (field, ranked_field.distinct, 0);
            let filled = !ranked_field.has_gaps || self.fill_gaps(simd, slot, &mut rngs.gaps);
            if !filled {
                self.distinct[slot] = 1;
            } else if ranked_field.splits_by_set {
                let codes = SlotCodes { rows: self.codes.rows_mut(), slot, levels: ranked_field.distinct };
                self.distinct[slot] = self.levels[slot].recode(codes, node, all_cuts, &mut rngs.splitting);
            }
        }
    }

    /// The paper's rule: gives each gap the value of a random patient of the node who has one. False if there is none.
    #[inline(always)]
    fn fill_gaps<S: Simd>(&mut self, simd: S, slot: usize, rng: &mut SeededRng) -> bool {
        let (slot, room) = (slot % SLOTS, self.codes.rows().len() + PADDING);
        let (gaps, observed) = (&mut self.gaps[slot].samples, &mut self.observed);
        gaps.resize(gaps.len().max(room), 0);
        observed.resize(observed.len().max(room), 0);
        let (mut missing, mut seen, mut positions) = (0, 0, u32x16::from_fn(simd, |lane| lane as u32));
        for (group, inside) in self.codes.groups_of_32() {
            let codes = slot_codes(simd, group, slot);
            let is_gap = codes.simd_eq(GAP).to_bitmask() & inside;
            codes.compress(mask16x32::from_bitmask(simd, !is_gap)).store_slice(&mut observed[seen..][..32]);
            seen += (inside ^ is_gap).count_ones() as usize;
            for half in [is_gap & 0xffff, is_gap >> 16] {
                positions.compress(mask32x16::from_bitmask(simd, half)).store_slice(&mut gaps[missing..][..16]);
                (missing, positions) = (missing + half.count_ones() as usize, positions + 16);
            }
        }
        let (rows, observed) = (self.codes.rows_mut(), &observed[..seen]);
        if seen == 0 {
            rows.iter_mut().for_each(|row| row[slot] = 0);
            return false;
        }
        gaps[..missing].iter().for_each(|&at| rows[at as usize][slot] = observed[rng.below(seen)]);
        self.gaps[slot].count = missing;
        true
    }

    #[inline(always)]
    pub fn count_gaps(&self, SplitCandidate { slot, cut }: SplitCandidate) -> GapCounts {
        let (slot, rows) = (usize::from(slot) % SLOTS, self.codes.rows());
        let gaps = &self.gaps[slot].samples[..self.gaps[slot].count];
        GapCounts { all: gaps.len(), left: gaps.iter().filter(|&&at| rows[at as usize][slot] <= cut).count() }
    }

    /// Lists the splits to try: for each candidate the values of `cuts` random samples, or every cut if there are no more.
    #[inline(always)]
    pub fn draw_splits(&self, cuts: usize, rng: &mut SeededRng, splits: &mut Vec<SplitCandidate>) {
        splits.clear();
        let rows = self.codes.rows();
        for (slot, &distinct) in self.distinct[..self.slots].iter().enumerate() {
            let split = |cut: u16| SplitCandidate { slot: slot as u8, cut };
            if usize::from(distinct) <= cuts + 1 {
                splits.extend((0..distinct - 1).map(split));
            } else if cuts == 0 || cuts >= 4 * rows.len() {
                splits.extend(self.codes.distinct(slot).into_iter().map(split));
            } else {
                splits.extend((0..cuts).map(|_| split(rows[rng.below(rows.len())][slot % SLOTS])));
            }
        }
    }
}
