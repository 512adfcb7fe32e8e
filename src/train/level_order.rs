//! Recodes a category's levels at a node, so that cutting the codes splits them into two sets.

use super::node::{Codes, NodeSamples, SLOTS};
use super::poisson::{HistogramBin, add, bin_counts, bin_of};
use super::ranked_cohort::GAP;
use crate::seed::SeededRng;

/// With fewer events than this for each level present, an order by risk would mostly fit noise.
const EVENTS_TO_ORDER_A_LEVEL: usize = 10;

/// The slot that holds a category, in the codes of a node's samples.
pub struct SlotCodes<'a> {
    pub rows: &'a mut [Codes],
    pub slot: usize,
    /// The number of levels that the field has.
    pub levels: u16,
}

/// The order that one category's levels were given at a node.
#[derive(Default)]
pub struct LevelOrder {
    /// The code given to each level; [`GAP`] if the level is absent from the node.
    pub codes: Vec<u16>,
    /// By level, four partial sums, because additions to one sum wait for each other.
    bins: Vec<[HistogramBin; 4]>,
    /// The levels present, each with its risk.
    order: Vec<(u16, f64)>,
}

impl LevelOrder {
    /// Recodes the levels: in order of their risk in the node if there are events enough to tell
    /// or `all_cuts` are tried, and otherwise in random order. Returns the number of levels present.
    #[inline(always)]
    pub fn recode(
        &mut self,
        SlotCodes { rows, slot, levels }: SlotCodes<'_>,
        node: NodeSamples<'_>,
        all_cuts: bool,
        rng: &mut SeededRng,
    ) -> u16 {
        let slot = slot % SLOTS;
        self.bins.clear();
        self.bins.resize(levels.into(), Default::default());
        let bins = self.bins.as_mut_slice();
        for (at, (row, &sample)) in rows.iter().zip(node.samples()).enumerate() {
            add(&mut bins[usize::from(row[slot])][at % 4], bin_of(sample, node));
        }
        let mut exposure = 0;
        self.order.clear();
        for ([whole, parts @ ..], level) in bins.iter_mut().zip(0..) {
            parts.iter().for_each(|&part| add(whole, part));
            exposure += whole[0];
            self.order.extend((whole[1] != 0).then_some((level, 0.0)));
        }
        rng.shuffle(&mut self.order);
        let one_event = node.weighing.event_weight();
        if all_cuts || (node.counts.events / one_event) as usize >= EVENTS_TO_ORDER_A_LEVEL * self.order.len() {
            let rate = f64::from(node.counts.events) / exposure.max(1) as f64;
            // One event is added to both the observed and the expected, unless the exact best split is wanted.
            let prior = f64::from(one_event) * if all_cuts { 1e-9 } else { 1.0 };
            for (level, risk) in &mut self.order {
                let [exposure, counts] = bins[usize::from(*level)][0];
                *risk = (f64::from(bin_counts(counts).events) + prior) / (exposure as f64 * rate + prior);
            }
            self.order.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
        self.codes.clear();
        self.codes.resize(levels.into(), GAP);
        self.order.iter().zip(0..).for_each(|(&(level, _), code)| self.codes[usize::from(level)] = code);
        let codes = self.codes.as_slice();
        rows.iter_mut().for_each(|row| row[slot] = codes[usize::from(row[slot])]);
        self.order.len() as u16
    }
}
