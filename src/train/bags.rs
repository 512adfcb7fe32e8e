//! The sample of rows that each tree grows on.

use crate::cohort::{Cohort, SamplingUnits};
use crate::model::{GROUPS, Recipe, Settings, group_of};
use crate::seed::{Purpose, SeededRng, TreeSeeds};

/// See [`Replicates::tilt`](crate::model::Replicates::tilt). More gives steadier intervals, and less gives trees that differ more.
pub const TILT: f64 = 0.7;
/// A group needs two trees, for its noise to be told from its signal.
const MIN_TREES: u32 = 2 * GROUPS as u32;

pub struct Bags {
    units: SamplingUnits,
    /// By unit, a bit for each group whose half it is in. It is empty if the trees take plain bootstrap samples.
    halves: Vec<u16>,
    /// For a unit outside and inside the half, the copies that each value of a random byte stands for.
    copies: [[u8; 256]; 2],
}

impl Bags {
    pub fn new(cohort: &Cohort, settings: &Settings, recipe: Recipe) -> Self {
        let has_groups =
            recipe > Recipe::FIRST && settings.calibrate && settings.preset.is_none() && settings.trees >= MIN_TREES;
        let (units, mut rng) = (cohort.sampling_units(), SeededRng::new(settings.seed, Purpose::Halves));
        // Each unit is in exactly half of the halves, so that the forest as a whole weighs all of them alike.
        let mut groups: [u16; GROUPS] = std::array::from_fn(|group| 1 << group);
        let mut half_of_groups = |_| {
            rng.choose(&mut groups, GROUPS / 2);
            groups[..GROUPS / 2].iter().sum()
        };
        let halves = (0..if has_groups { units.count } else { 0 }).map(&mut half_of_groups).collect();
        Self { units, halves, copies: [1.0 - TILT, 1.0 + TILT].map(poisson_quantiles) }
    }

    /// How often each row is in the sample of the tree with this number and these seeds.
    pub fn copies(&self, tree: usize, seeds: TreeSeeds) -> Vec<u8> {
        if self.halves.is_empty() {
            return self.units.bootstrap(seeds);
        }
        let (mut rng, mut copies) = (SeededRng::new(seeds.growing, Purpose::Bootstrap), vec![0; self.halves.len()]);
        // With a handful of units, a sample can come out empty.
        while copies.iter().all(|&own| own == 0) {
            rng.fill_bytes(&mut copies);
            for (own, halves) in copies.iter_mut().zip(&self.halves) {
                *own = self.copies[usize::from(halves >> group_of(tree) & 1)][usize::from(*own)];
            }
        }
        self.units.spread(copies)
    }

    /// By row, a bit for each group whose half it is in. `None` if the trees are not in groups.
    pub fn halves(&self) -> Option<Vec<u16>> {
        (!self.halves.is_empty()).then(|| self.units.spread(self.halves.clone()))
    }

    pub fn units(&self) -> usize {
        self.units.count
    }
}

/// 256 evenly spaced quantiles of the Poisson distribution with this mean.
fn poisson_quantiles(mean: f64) -> [u8; 256] {
    let (mut count, mut chance) = (0, libm::exp(-mean));
    let mut so_far = chance;
    std::array::from_fn(|at| {
        while so_far < (at as f64 + 0.5) / 256.0 {
            count += 1;
            chance *= mean / f64::from(count);
            so_far += chance;
        }
        count
    })
}
