//! Finds a value's place among a field's thresholds. It is a search tree with eight thresholds to a node, so that one
//! cache line and one comparison of vectors do the work of three steps of a binary search.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct IndexNode([f64; 8]);

#[derive(Debug, Clone)]
pub struct ThresholdIndex {
    /// Level after level, from the root down to the thresholds. An entry is the largest of a node one level down.
    nodes: Vec<IndexNode>,
    /// Where each level starts. Six levels hold more thresholds than a field can have.
    starts: [u16; 6],
    levels: usize,
}

impl ThresholdIndex {
    pub fn new(thresholds: &[f64]) -> Self {
        let node = |some: &[f64]| IndexNode(std::array::from_fn(|at| some.get(at).copied().unwrap_or(f64::INFINITY)));
        let mut levels: Vec<Vec<IndexNode>> =
            vec![[thresholds, &[f64::INFINITY]].concat().chunks(8).map(node).collect()];
        while levels[0].len() > 1 {
            let largest: Vec<f64> = levels[0].iter().map(|node| node.0[7]).collect();
            levels.insert(0, largest.chunks(8).map(node).collect());
        }
        let start = |level: usize| levels.iter().take(level).map(Vec::len).sum::<usize>() as u16;
        Self { starts: std::array::from_fn(start), levels: levels.len(), nodes: levels.concat() }
    }

    pub fn levels(&self) -> usize {
        self.levels
    }

    /// The number of thresholds under a value.
    #[inline(always)]
    pub fn count_under<S: Simd>(&self, simd: S, value: f64) -> usize {
        let mut at = 0;
        for &start in &self.starts[..self.levels] {
            let under = f64x8::load_array_ref(simd, &self.nodes[usize::from(start) + at].0).simd_lt(value);
            at = 8 * at + under.to_bitmask().count_ones() as usize;
        }
        at
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn it_counts_as_a_binary_search_does() {
        for count in (0..75).chain([511, 512, 513, 4095, 4096, 65_534]) {
            let thresholds: Vec<f64> = (0..count).map(f64::from).collect();
            let threshold_index = ThresholdIndex::new(&thresholds);
            for value in (-1..=2 * count).map(|halves| f64::from(halves) / 2.0).chain([-1e100, 1e100]) {
                let found = dispatch!(crate::vectors::level(), simd => threshold_index.count_under(simd, value));
                assert_eq!(found, thresholds.partition_point(|&threshold| threshold < value));
            }
        }
    }
}
