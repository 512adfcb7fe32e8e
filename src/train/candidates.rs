//! Gathers candidate fields for a node: fills their gaps, orders their levels and draws their cut points.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, mask32x16, u32x16};

use super::codes::{NodeCodes, column};
use super::design::{Design, GAP};
use super::levels::LevelOrder;
use super::node::{Members, PADDING, SLOTS, Trial};
use crate::memory::in_fours;
use crate::seed::Draws;

/// The draws of one tree.
pub struct Chance {
    pub splitting: Draws,
    pub gaps: Draws,
}

/// Up to eight candidates' codes for the samples of one node.
#[derive(Default)]
pub struct Gathered {
    pub codes: NodeCodes,
    slots: usize,
    pub fields: [u16; SLOTS],
    distinct: [u16; SLOTS],
    /// For the fields that split by set.
    pub levels: [LevelOrder; SLOTS],
    /// By slot, the samples that had a gap, and their number.
    gaps: [(Vec<u32>, usize); SLOTS],
    observed: Vec<u16>,
}

impl Gathered {
    /// Each slot's number of codes.
    pub fn distinct(&self) -> &[u16] {
        &self.distinct[..self.slots]
    }

    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        design: &Design,
        fields: &[u16],
        (node, exposures): (Members<'_>, &[u64]),
        all_cuts: bool,
        chance: &mut Chance,
    ) {
        self.slots = fields.len();
        self.codes.gather(simd, &design.store, fields, node);
        for (slot, &field) in fields.iter().enumerate() {
            let coded = &design.fields[usize::from(field)];
            (self.fields[slot], self.distinct[slot], self.gaps[slot].1) = (field, coded.distinct, 0);
            let filled = !coded.has_gaps || self.fill_gaps(simd, slot, &mut chance.gaps);
            if !filled {
                self.distinct[slot] = 1;
            } else if coded.splits_by_set {
                let codes = (self.codes.rows_mut(), slot, coded.distinct);
                self.distinct[slot] =
                    self.levels[slot].recode(codes, (node, exposures), all_cuts, &mut chance.splitting);
            }
        }
    }

    /// Gives each gap the value of a random patient of the node who has one. False if there is none.
    #[inline(always)]
    fn fill_gaps<S: Simd>(&mut self, simd: S, slot: usize, draws: &mut Draws) -> bool {
        let (slot, room) = (slot % SLOTS, self.codes.rows().len() + PADDING);
        let (gaps, observed) = (&mut self.gaps[slot].0, &mut self.observed);
        gaps.resize(gaps.len().max(room), 0);
        observed.resize(observed.len().max(room), 0);
        let (mut missing, mut seen, mut positions) = (0, 0, u32x16::from_fn(simd, |lane| lane as u32));
        for (group, inside) in self.codes.thirty_twos() {
            let codes = column(simd, group, slot);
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
        in_fours!(gaps[..missing], |&at| (at, observed[draws.below(seen)]), |_, (at, code)| {
            rows[at as usize][slot] = code;
        });
        self.gaps[slot].1 = missing;
        true
    }

    /// The gaps in a trial's slot, and those of them that it sends left.
    #[inline(always)]
    pub fn count_gaps(&self, Trial { slot, cut }: Trial) -> (usize, usize) {
        let (slot, rows) = (usize::from(slot) % SLOTS, self.codes.rows());
        let (gaps, count) = &self.gaps[slot];
        (*count, gaps[..*count].iter().filter(|&&at| rows[at as usize][slot] <= cut).count())
    }

    /// Lists the trials: for each candidate the values of `cuts` random samples, or every cut if there are no more.
    #[inline(always)]
    pub fn draw_trials(&mut self, cuts: usize, draws: &mut Draws, trials: &mut Vec<Trial>) {
        trials.clear();
        let rows = self.codes.rows();
        for (slot, &distinct) in self.distinct[..self.slots].iter().enumerate() {
            let trial = |cut: u16| Trial { slot: slot as u8, cut };
            if usize::from(distinct) <= cuts + 1 {
                trials.extend((0..distinct - 1).map(trial));
            } else if cuts == 0 || cuts >= 4 * rows.len() {
                trials.extend(self.codes.distinct(slot).into_iter().map(trial));
            } else {
                trials.extend((0..cuts).map(|_| trial(rows[draws.below(rows.len())][slot % SLOTS])));
            }
        }
    }
}
