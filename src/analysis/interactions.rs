//! Interactions: how deep one field first splits under another (the 2011 paper).

use rayon::prelude::*;
use serde::Serialize;

use super::depth::split_field;
use crate::model::{Model, Tree};

#[derive(Debug, Clone, Serialize)]
pub struct Interactions {
    pub fields: Vec<String>,
    /// Entry `[v][w]` is how deep w first splits under v, from 0 to 1. Small means that they interact.
    pub matrix: Vec<Vec<f64>>,
    /// Complete-linkage clustering of the rows of the matrix. With n fields, clusters 0 to n - 1 are the fields
    /// themselves, and merge i makes cluster n + i.
    pub dendrogram: Vec<Merge>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Merge {
    pub clusters: [usize; 2],
    pub height: f64,
}

pub fn interactions(model: &Model, fields: &[usize]) -> Interactions {
    let count = fields.len();
    let mut places = vec![None; model.card.fields.len()];
    fields.iter().enumerate().for_each(|(place, &field)| places[field] = Some(place));
    let by_tree: Vec<Vec<f64>> = model.trees.par_iter().map(|tree| relative_depths(tree, &places, count)).collect();
    let mean = |entry: usize| by_tree.iter().map(|matrix| matrix[entry]).sum::<f64>() / by_tree.len() as f64;
    let matrix: Vec<Vec<f64>> =
        (0..count).map(|row| (0..count).map(|column| mean(row * count + column)).collect()).collect();
    let names = fields.iter().map(|&field| model.card.fields[field].name.clone()).collect();
    Interactions { fields: names, dendrogram: complete_linkage(&matrix), matrix }
}

fn complete_linkage(rows: &[Vec<f64>]) -> Vec<Merge> {
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt();
    let mut distances: Vec<f64> =
        rows.iter().enumerate().flat_map(|(at, row)| rows[at + 1..].iter().map(|later| distance(row, later))).collect();
    let steps = kodama::linkage(&mut distances, rows.len(), kodama::Method::Complete);
    steps
        .steps()
        .iter()
        .map(|step| Merge { clusters: [step.cluster1, step.cluster2], height: step.dissimilarity })
        .collect()
}

/// One tree's matrix, row by row. `places` gives each field's row and column, if it has one.
fn relative_depths(tree: &Tree, places: &[Option<usize>], count: usize) -> Vec<f64> {
    let (spans, depths) = (tree.spans(), tree.depths());
    let place_of = |at: usize| places[split_field(&tree.nodes[at])?];
    let height = |nodes: std::ops::Range<usize>| {
        f64::from(depths[nodes.clone()].iter().max().map_or(0, |max| max - depths[nodes.start]))
    };
    let tree_height = height(0..depths.len());
    let mut matrix = vec![1.0f64; count * count];
    // A field's maximal subtree starts at a split on the field that has no such split above it. For each field, this
    // holds the node at which its latest one ends, so that splits inside it are skipped.
    let mut subtree_ends = vec![0; count];
    for root in 0..tree.nodes.len() {
        let Some(own) = place_of(root).filter(|&own| root >= subtree_ends[own]) else { continue };
        subtree_ends[own] = spans[root].end as usize;
        let subtree_height = height(root..subtree_ends[own]);
        for (at, other) in (root..subtree_ends[own]).filter_map(|at| Some((at, place_of(at)?))) {
            let depth = if other == own {
                f64::from(depths[at]) / tree_height
            } else {
                f64::from(depths[at] - depths[root]) / subtree_height
            };
            matrix[own * count + other] = matrix[own * count + other].min(depth);
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Node;
    use crate::seed::TreeSeeds;

    #[test]
    fn relative_depths_of_a_small_tree() {
        // 0 at the root; on its left 1, and under that 2; on its right a leaf.
        let (split, leaf) =
            (|field| Node::Split { field, cut: 0, left_share: 0 }, Node::Leaf { rows: 1, risk: 1.0, jumps: 0 });
        let nodes = vec![split(0), split(1), split(2), leaf, leaf, leaf, leaf];
        let tree = Tree {
            seeds: TreeSeeds { growing: 0, imputation: 0 },
            nodes,
            level_sets: vec![],
            curves: crate::model::LeafCurves::KaplanMeier(vec![]),
        };
        let third = 1.0 / 3.0;
        assert_eq!(
            relative_depths(&tree, &[Some(0), Some(1), Some(2)], 3),
            [0.0, third, 2.0 * third, 1.0, third, 0.5, 1.0, 1.0, 2.0 * third]
        );
    }

    #[test]
    fn complete_linkage_joins_at_the_farthest_distance() {
        let merges = complete_linkage(&[vec![0.0], vec![1.0], vec![5.0], vec![7.0]]);
        let found: Vec<_> = merges.iter().map(|merge| (merge.clusters, merge.height)).collect();
        assert_eq!(found, [([0, 1], 1.0), ([2, 3], 2.0), ([4, 5], 7.0)]);
    }
}
