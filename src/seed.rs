//! The seed chain, and every random draw made from it.
//!
//! Only ChaCha8's raw stream is taken from outside. Bounded draws and shuffles are defined here, because stored
//! models depend on them and a library may change its own.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// One tree's seeds. The tree, bootstrap sample included, can be regrown from these alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeSeeds {
    /// For the bootstrap sample, the candidate fields and the cut points.
    pub growing: u64,
    /// For filling gaps.
    pub imputation: u64,
}

/// What a stream of draws is for. Streams of one seed are independent. The numbers are part of the model format.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Chain = 0,
    Bootstrap = 1,
    Splitting = 2,
    TrainingGaps = 3,
    PredictionGaps = 4,
    Partition = 5,
    Permutation = 6,
    Sampling = 7,
    Imputation = 8,
    ImputationFit = 9,
    Smoothing = 10,
    Halves = 11,
}

/// The seed chain: the seeds of the first `trees` trees. A longer chain starts with the shorter one.
pub fn chain(master: u64, trees: u32) -> Vec<TreeSeeds> {
    let mut rng = SeededRng::new(master, Purpose::Chain);
    (0..trees).map(|_| TreeSeeds { growing: rng.0.next_u64(), imputation: rng.0.next_u64() }).collect()
}

impl TreeSeeds {
    /// How often each of `rows` rows is in the tree's bootstrap sample.
    pub fn bootstrap(&self, rows: usize) -> Vec<u8> {
        let mut rng = SeededRng::new(self.growing, Purpose::Bootstrap);
        let mut copies = vec![0u8; rows];
        for _ in 0..rows {
            let own = &mut copies[rng.below(rows)];
            *own = own.saturating_add(1);
        }
        copies
    }
}

/// A stream of random draws.
pub struct SeededRng(ChaCha8Rng);

impl SeededRng {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        let mut key = [0u8; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8] = purpose as u8;
        Self(ChaCha8Rng::from_seed(key))
    }

    /// A uniform draw from `0..bound`, by multiplying and shifting with rejection. `bound` is 1 to 2^32 - 1.
    #[inline(always)]
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound as u32;
        loop {
            let product = u64::from(self.0.next_u32()) * u64::from(bound);
            let low = product as u32;
            if low >= bound || low >= bound.wrapping_neg() % bound {
                return (product >> 32) as usize;
            }
        }
    }

    pub fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    /// Moves a uniform sample of `count` items, in random order, to the front.
    #[inline]
    pub fn choose<T>(&mut self, items: &mut [T], count: usize) {
        for i in 0..count.min(items.len()) {
            items.swap(i, i + self.below(items.len() - i));
        }
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.choose(items, items.len());
    }

    /// A draw from a library's distribution, for results that are not stored.
    #[cfg(feature = "analysis")]
    pub fn sample<T>(&mut self, distribution: impl rand_distr::Distribution<T>) -> T {
        distribution.sample(&mut self.0)
    }

    /// A uniform draw from the open unit interval.
    pub fn unit(&mut self) -> f64 {
        (self.below(1 << 30) as f64 + 0.5) / f64::from(1 << 30)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_chacha8() {
        // The published ChaCha8 keystream of the all-zero key begins 3e 00 ef 2f 89 5f 40 d6 7f 5b b8 e8 1f 09 a5 a1.
        let seeds = chain(0, 1)[0];
        assert_eq!(seeds.growing.to_le_bytes(), [0x3e, 0x00, 0xef, 0x2f, 0x89, 0x5f, 0x40, 0xd6]);
        assert_eq!(seeds.imputation.to_le_bytes(), [0x7f, 0x5b, 0xb8, 0xe8, 0x1f, 0x09, 0xa5, 0xa1]);
    }

    #[test]
    fn bounded_draws_are_pinned() {
        // The words above, 0x2fef003e, 0xd6405f89, 0xe8b85b7f and 0xa1a5091f, times 1000 / 2^32.
        let mut rng = SeededRng::new(0, Purpose::Chain);
        assert_eq!([(); 4].map(|()| rng.below(1000)), [187, 836, 909, 631]);
    }

    #[test]
    fn a_bootstrap_draws_as_many_rows_as_there_are_and_leaves_out_about_a_third() {
        let copies = chain(7, 1)[0].bootstrap(10_000);
        assert_eq!(copies.iter().map(|&c| usize::from(c)).sum::<usize>(), 10_000);
        assert!((3550..3800).contains(&copies.iter().filter(|&&c| c == 0).count()));
    }

    #[test]
    fn a_longer_chain_starts_with_the_shorter() {
        assert_eq!(chain(3, 10)[..4], chain(3, 4));
    }
}
