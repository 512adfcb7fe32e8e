//! The times at which a curve is wanted, prepared once for any number of patients.

use crate::limits::MAX_TIMES;
use crate::model::Model;
use crate::schema::{Problem, number};

#[derive(Debug, Clone)]
pub struct Timeline {
    /// As they were asked for, in any order.
    pub times: Vec<f64>,
    /// The distinct steps of the times, rising. Sums are kept in one *bucket* for each.
    pub(super) steps: Vec<usize>,
    /// For each time, its bucket.
    pub(super) buckets: Vec<usize>,
    /// For each step of the life table, the first bucket that includes it; one past the last bucket if none does.
    pub(super) first_buckets: Vec<u16>,
    /// Each tree's baseline hazard in each bucket, for a relative risk forest.
    pub(super) baselines: Vec<f64>,
}

impl Timeline {
    pub fn new(model: &Model, times: &[f64]) -> Self {
        let table = &model.card.life_table;
        let steps_asked: Vec<usize> = times.iter().map(|&time| table.step(time)).collect();
        let mut steps = steps_asked.clone();
        steps.sort_unstable();
        steps.dedup();
        let mut first_buckets = Vec::with_capacity(table.times.len() + 1);
        for (bucket, &step) in steps.iter().chain([&table.times.len()]).enumerate() {
            first_buckets.resize(step + 1, bucket as u16);
        }
        let with_baseline = model.trees.iter().take_while(|tree| !tree.baseline.is_empty());
        Self {
            times: times.to_vec(),
            buckets: steps_asked.iter().map(|step| steps.partition_point(|earlier| earlier < step)).collect(),
            first_buckets,
            baselines: with_baseline
                .flat_map(|tree| steps.iter().map(|&step| f64::from(tree.baseline[step])))
                .collect(),
            steps,
        }
    }

    /// The timeline of times that a caller gave, which have to lie within the cohort's follow-up.
    pub fn checked(model: &Model, times: &[f64]) -> Result<Self, Problem> {
        let refuse = |code, message| Problem::new(code, Some("times"), message);
        if !(1..=MAX_TIMES).contains(&times.len()) {
            return Err(refuse("number_of_times", format!("give from 1 to {MAX_TIMES} times")));
        }
        let end = model.card.cohort.follow_up_end;
        let supported = |&time: &f64| {
            number::canonical(time).filter(|time| (0.0..=end).contains(time)).ok_or_else(|| {
                refuse(
                    "time_out_of_range",
                    format!("{time} is outside the supported range, 0 to {}", model.card.about.time(end)),
                )
            })
        };
        let canonical: Vec<f64> = times.iter().map(supported).collect::<Result<_, _>>()?;
        Ok(Self { times: times.to_vec(), ..Self::new(model, &canonical) })
    }

    /// The life table's step at each time.
    pub fn time_steps(&self) -> impl Iterator<Item = usize> {
        self.buckets.iter().map(|&bucket| self.steps[bucket])
    }
}
