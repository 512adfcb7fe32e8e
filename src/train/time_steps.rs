//! Joins neighbouring event times of a very large cohort into one step, so that a model does not grow with their number.

use crate::model::{Jump, LeafCurves, Node, Tree};
use crate::survival::LifeTable;

/// A life table of up to this many steps is kept as it is.
const MAX_EXACT_STEPS: usize = 8192;
/// A step takes in event times until it holds this share of the events before it, or this much hazard. No risk then moves by
/// more than this share of itself.
const RESOLUTION: f64 = 0.002;

pub struct JoinedSteps {
    pub life_table: LifeTable,
    /// For each of the new steps, the last of the old ones in it. Both start with step 0.
    lasts: Vec<u32>,
    /// For each of the old steps, the new one that it is in.
    of_old: Vec<u32>,
}

impl JoinedSteps {
    /// `None` if the table is short enough as it is.
    pub fn new(exact: &LifeTable) -> Option<Self> {
        let steps = Some(exact.times.len()).filter(|&steps| steps > MAX_EXACT_STEPS)?;
        let mut joined = Self { life_table: LifeTable::default(), lasts: vec![0], of_old: vec![0] };
        let (mut earlier_events, mut events, mut hazard) = (0.0, 0.0, 0.0);
        for at in 0..steps {
            (events, hazard) = (events + exact.events[at], hazard + exact.events[at] / exact.at_risk[at]);
            joined.of_old.push(joined.lasts.len() as u32);
            let next = exact.events.get(at + 1).map(|more| (events + more, hazard + more / exact.at_risk[at + 1]));
            if next.is_none_or(|(events, hazard)| events > RESOLUTION * earlier_events || hazard > RESOLUTION) {
                joined.lasts.push(at as u32 + 1);
                joined.life_table.times.push(exact.times[at]);
                joined.life_table.events.push(events);
                joined.life_table.at_risk.push((events / hazard).max(events));
                (earlier_events, events, hazard) = (earlier_events + events, 0.0, 0.0);
            }
        }
        Some(joined)
    }

    /// Puts a tree's curves on the new steps.
    pub fn apply(&self, tree: &mut Tree) {
        match &mut tree.curves {
            LeafCurves::ScaledBaseline(baseline) => {
                *baseline = self.lasts.iter().map(|&last| baseline[last as usize]).collect()
            }
            LeafCurves::KaplanMeier(all_jumps) => {
                let (mut remaining, mut joined) = (all_jumps.as_slice(), Vec::new());
                for node in &mut tree.nodes {
                    let Node::Leaf { jumps, .. } = node else { continue };
                    *jumps = self.join(remaining.split_off(..*jumps as usize).unwrap_or_default(), &mut joined);
                }
                joined.shrink_to_fit();
                *all_jumps = joined;
            }
        }
    }

    /// Appends one leaf's jumps, of which those in one step become tied events, and returns their number.
    fn join(&self, leaf: &[Jump], joined: &mut Vec<Jump>) -> u32 {
        let (first, mut old_step, mut new_step) = (joined.len(), 0, 0);
        for jump in leaf {
            old_step += jump.steps as usize;
            let previous = std::mem::replace(&mut new_step, self.of_old[old_step]);
            match joined.last_mut() {
                Some(tied) if new_step == previous => tied.events += jump.events,
                _ => joined.push(Jump { steps: new_step - previous, ..*jump }),
            }
        }
        (joined.len() - first) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survival::{Outcome, Status};

    #[test]
    fn a_long_table_shrinks_and_keeps_its_risks() {
        let status = |row: u32| if row.is_multiple_of(5) { Status::Censored } else { Status::Event };
        let outcomes: Vec<Outcome> = (1..=100_000).map(|row| Outcome::new(row.into(), status(row))).collect();
        let exact = LifeTable::new(&outcomes);
        let joined = JoinedSteps::new(&exact).expect("80,000 steps are joined").life_table;
        assert!(joined.times.len() < 6000, "{}", joined.times.len());
        let (before, after) = (exact.kaplan_meier(), joined.kaplan_meier());
        for time in (1..=100_000).map(f64::from) {
            let [before, after] = [before[exact.step(time)], after[joined.step(time)]].map(|survival| 1.0 - survival);
            assert!((after - before).abs() <= 1.5 * RESOLUTION * before, "{after} for {before} at {time}");
        }
    }
}
