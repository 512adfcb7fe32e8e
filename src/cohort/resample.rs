//! Draws rows of a cohort at random. A cluster's rows are always drawn, or left out, together.

use super::Cohort;
use crate::seed::{Purpose, SeededRng, TreeSeeds};
use crate::survival::{Status, total_weight};

/// What is drawn: clusters or, in a cohort without them, rows.
pub struct SamplingUnits {
    pub count: usize,
    /// By row. It is empty if each row is a unit.
    of_rows: Vec<u32>,
}

impl SamplingUnits {
    fn of_row(&self, row: usize) -> usize {
        self.of_rows.get(row).map_or(row, |&unit| unit as usize)
    }

    /// Gives each row the value of its unit.
    pub fn spread<T: Copy>(&self, by_unit: Vec<T>) -> Vec<T> {
        if self.of_rows.is_empty() {
            by_unit
        } else {
            self.of_rows.iter().map(|&unit| by_unit[unit as usize]).collect()
        }
    }

    /// How often each row is in a bootstrap sample.
    pub fn bootstrap(&self, seeds: TreeSeeds) -> Vec<u8> {
        self.spread(seeds.bootstrap(self.count))
    }
}

#[doc(hidden)]
impl Cohort {
    pub fn sampling_units(&self) -> SamplingUnits {
        let mut numbers = foldhash::HashMap::default();
        let number = |cluster| {
            let next = numbers.len() as u32;
            *numbers.entry(cluster).or_insert(next)
        };
        let of_rows: Vec<u32> = self.outcomes.iter().map_while(|outcome| outcome.cluster).map(number).collect();
        SamplingUnits { count: if of_rows.is_empty() { self.rows() } else { numbers.len() }, of_rows }
    }

    /// The number of sampling units with an event.
    pub fn units_with_events(&self) -> usize {
        self.unit_statuses(&self.sampling_units()).into_iter().filter(|&status| status == Status::Event).count()
    }

    /// A cluster counts as an event if any of its rows is one.
    fn unit_statuses(&self, units: &SamplingUnits) -> Vec<Status> {
        let mut statuses = vec![Status::Censored; units.count];
        for (row, outcome) in self.outcomes.iter().enumerate() {
            statuses[units.of_row(row)] = statuses[units.of_row(row)].max(outcome.status);
        }
        statuses
    }

    /// For each row, a seeded position between 0 and 1. The units of each status are spread evenly.
    fn stratified_positions(&self, seed: u64) -> Vec<f64> {
        let (mut rng, units) = (SeededRng::new(seed, Purpose::Partition), self.sampling_units());
        let (statuses, mut positions) = (self.unit_statuses(&units), vec![0.0; units.count]);
        for status in [Status::Censored, Status::Event, Status::Competing] {
            let mut stratum: Vec<usize> = (0..units.count).filter(|&unit| statuses[unit] == status).collect();
            rng.shuffle(&mut stratum);
            for (place, &unit) in stratum.iter().enumerate() {
                positions[unit] = (place as f64 + 0.5) / stratum.len() as f64;
            }
        }
        units.spread(positions)
    }

    /// The rows that one of so many folds trains on, and those that it leaves out.
    pub fn fold(&self, fold: u32, folds: u32, seed: u64) -> [Vec<u32>; 2] {
        self.partition(f64::from(fold) / f64::from(folds)..f64::from(fold + 1) / f64::from(folds), seed)
    }

    /// The rows outside and inside a slice of the cohort, stratified by status. The slice is a part of `0.0..1.0`.
    pub fn partition(&self, slice: std::ops::Range<f64>, seed: u64) -> [Vec<u32>; 2] {
        let positions = self.stratified_positions(seed);
        let (inside, outside) = (0..self.rows() as u32).partition(|&row| slice.contains(&positions[row as usize]));
        [outside, inside]
    }

    /// So many rows at even steps of weight, for work that takes no weights. A heavy row is repeated.
    pub fn representative_rows(&self, count: usize) -> Vec<u32> {
        let (step, mut reached, mut rows) = (total_weight(&self.outcomes) / count as f64, 0.0, Vec::new());
        for (outcome, row) in self.outcomes.iter().zip(0..) {
            reached += outcome.weight;
            rows.resize(((reached / step + 0.5) as usize).min(count), row);
        }
        rows
    }
}
