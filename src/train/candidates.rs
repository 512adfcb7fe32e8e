//! Gathers candidate fields for a node: fills their gaps, orders their levels and draws their cut points.

use super::design::{Design, GAP};
use super::node::{Codes, SLOTS, Sample, Size, Trial, distinct_codes};
use crate::seed::Draws;

/// With fewer events than this for each level present, an order by risk would mostly fit noise.
const EVENTS_TO_ORDER_A_LEVEL: usize = 10;

/// The draws of one tree.
pub struct Chance {
    pub splitting: Draws,
    pub gaps: Draws,
}

/// Up to eight candidates' codes for the samples of one node.
#[derive(Default)]
pub struct Gathered {
    /// As long as the largest node so far.
    buffer: Vec<Codes>,
    samples: usize,
    slots: usize,
    pub fields: [u16; SLOTS],
    distinct: [u16; SLOTS],
    /// For a field that splits by set, the code given to each level at this node; [`GAP`] if the level is absent.
    pub level_codes: [Vec<u16>; SLOTS],
    observed: Vec<u16>,
    gaps: Vec<u32>,
}

impl Gathered {
    pub fn codes(&self) -> &[Codes] {
        &self.buffer[..self.samples]
    }

    /// Each slot's number of codes.
    pub fn distinct(&self) -> &[u16] {
        &self.distinct[..self.slots]
    }

    #[inline(always)]
    pub fn gather(
        &mut self,
        design: &Design,
        fields: &[u16],
        (samples, size): (&[Sample], Size),
        exposures: &[u64],
        all_cuts: bool,
        chance: &mut Chance,
    ) {
        (self.samples, self.slots) = (samples.len(), fields.len());
        if self.buffer.len() < samples.len() {
            self.buffer.resize(samples.len(), Codes::default());
        }
        let copy = [copy::<1>, copy::<2>, copy::<3>, copy::<4>, copy::<5>, copy::<6>, copy::<7>, copy::<8>];
        copy[fields.len() - 1](design, fields, samples, &mut self.buffer);
        for (slot, &field) in fields.iter().enumerate() {
            let coded = &design.fields[usize::from(field)];
            (self.fields[slot], self.distinct[slot]) = (field, coded.distinct);
            let filled = !coded.has_gaps || self.fill_gaps(slot, &mut chance.gaps);
            if !filled {
                self.distinct[slot] = 1;
            } else if coded.splits_by_set {
                self.order_levels(slot, (samples, size), exposures, all_cuts, &mut chance.splitting);
            }
        }
    }

    /// Gives each gap the value of a random patient of the node who has one. False if there is none.
    fn fill_gaps(&mut self, slot: usize, draws: &mut Draws) -> bool {
        let codes = &mut self.buffer[..self.samples];
        if self.observed.len() < codes.len() {
            self.observed.resize(codes.len(), 0);
            self.gaps.resize(codes.len(), 0);
        }
        let (slot, mut gaps) = (slot % SLOTS, 0);
        for (at, row) in codes.iter().enumerate() {
            self.observed[at - gaps] = row[slot];
            self.gaps[gaps] = at as u32;
            gaps += usize::from(row[slot] == GAP);
        }
        let observed = &self.observed[..codes.len() - gaps];
        for &at in &self.gaps[..gaps] {
            codes[at as usize][slot] = if observed.is_empty() { 0 } else { observed[draws.below(observed.len())] };
        }
        !observed.is_empty()
    }

    /// Recodes levels so that cutting the codes splits them into two sets: in order of their risk in the node if
    /// there are events enough to tell, and otherwise in random order.
    fn order_levels(
        &mut self,
        slot: usize,
        (samples, size): (&[Sample], Size),
        exposures: &[u64],
        all_cuts: bool,
        draws: &mut Draws,
    ) {
        let codes = &mut self.buffer[..self.samples];
        // Exposure, events and samples.
        let mut levels = vec![(0u64, 0u32, 0u32); usize::from(self.distinct[slot])];
        for (sample, row) in samples.iter().zip(&*codes) {
            let level = &mut levels[usize::from(row[slot])];
            level.0 += u64::from(sample.weight) * exposures[sample.row as usize];
            level.1 += u32::from(sample.weight * sample.event);
            level.2 += 1;
        }
        let mut order: Vec<usize> = (0..levels.len()).filter(|&level| levels[level].2 > 0).collect();
        draws.shuffle(&mut order);
        if all_cuts || size.events as usize >= EVENTS_TO_ORDER_A_LEVEL * order.len() {
            let rate = f64::from(size.events) / levels.iter().map(|level| level.0).sum::<u64>().max(1) as f64;
            let prior = if all_cuts { 1e-9 } else { 1.0 };
            let risk = |level: usize| (f64::from(levels[level].1) + prior) / (levels[level].0 as f64 * rate + prior);
            order.sort_by(|&a, &b| risk(a).total_cmp(&risk(b)));
        }
        let level_codes = &mut self.level_codes[slot];
        level_codes.clear();
        level_codes.resize(levels.len(), GAP);
        order.iter().zip(0..).for_each(|(&level, code)| level_codes[level] = code);
        codes.iter_mut().for_each(|row| row[slot] = level_codes[usize::from(row[slot])]);
        self.distinct[slot] = order.len() as u16;
    }

    /// Lists the trials: for each candidate the values of `cuts` random samples, or every cut if there are no more.
    #[inline(always)]
    pub fn draw_trials(&mut self, cuts: usize, draws: &mut Draws, trials: &mut Vec<Trial>) {
        trials.clear();
        let codes = &self.buffer[..self.samples];
        for (slot, &distinct) in self.distinct[..self.slots].iter().enumerate() {
            let trial = |cut: u16| Trial { slot: slot as u8, cut };
            if usize::from(distinct) <= cuts + 1 {
                trials.extend((0..distinct - 1).map(trial));
            } else if cuts == 0 || cuts >= 4 * codes.len() {
                let mut present = Vec::new();
                distinct_codes(codes, slot, &mut present);
                trials.extend(present.into_iter().map(trial));
            } else {
                trials.extend((0..cuts).map(|_| trial(codes[draws.below(codes.len())][slot % SLOTS])));
            }
        }
    }
}

/// One pass for all the candidates, so that each sample's row number is read once.
fn copy<const COUNT: usize>(design: &Design, fields: &[u16], samples: &[Sample], codes: &mut [Codes]) {
    let rows = design.steps.len();
    let mut columns = [&design.fields[0].codes[..rows]; COUNT];
    for slot in 0..COUNT {
        columns[slot] = &design.fields[usize::from(fields[slot])].codes[..rows];
    }
    for (sample, codes) in samples.iter().zip(codes) {
        // Joined in two ordinary registers, which is faster than a store for each code.
        let mut halves = [0u64; 2];
        for (slot, column) in columns.iter().enumerate() {
            halves[slot / 4] |= u64::from(column[sample.row as usize]) << (16 * (slot % 4));
        }
        *codes = bytemuck::cast(halves);
    }
}
