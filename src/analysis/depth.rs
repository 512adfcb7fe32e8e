//! Minimal depth (Ishwaran and others, 2010): the nearer to the root a field first splits, the more it matters.

use crate::model::{CandidateDraw, Model, Node, Settings};

pub struct MinimalDepth {
    /// For each field, the depth of its shallowest split, averaged over the trees. A tree that never splits on the
    /// field counts as its own height.
    pub depths: Vec<f64>,
    /// The mean minimal depth of a field that is unrelated to the outcome.
    pub threshold: f64,
}

impl MinimalDepth {
    /// The fields, the shallowest first.
    pub fn ranking(&self) -> Vec<usize> {
        let mut fields: Vec<usize> = (0..self.depths.len()).collect();
        fields.sort_by(|&a, &b| self.depths[a].total_cmp(&self.depths[b]));
        fields
    }
}

pub fn split_field(node: &Node) -> Option<usize> {
    if let Node::Split { field, .. } = node { Some(usize::from(*field)) } else { None }
}

pub fn minimal_depth(model: &Model) -> MinimalDepth {
    let (fields, trees) = (model.card.fields.len(), model.trees.len() as f64);
    let (mut totals, mut shapes) = (vec![0u64; fields], Vec::new());
    for tree in &model.trees {
        let depths = tree.depths();
        let height = depths.iter().copied().max().unwrap_or(0);
        let (mut shallowest, mut splits_at) = (vec![height; fields], vec![0; height as usize + 1]);
        for (field, depth) in
            tree.nodes.iter().zip(depths).filter_map(|(node, depth)| Some((split_field(node)?, depth)))
        {
            shallowest[field] = shallowest[field].min(depth);
            splits_at[depth as usize] += 1;
        }
        totals.iter_mut().zip(shallowest).for_each(|(total, depth)| *total += u64::from(depth));
        shapes.push(splits_at);
    }
    // A relative risk tree has only some of the fields, and one that it lacks counts at the tree's full depth.
    let Settings { forest, mtry, force, .. } = &model.card.settings;
    let in_tree = match forest.design().candidate_draw {
        CandidateDraw::OnceForEachTree => (*mtry as usize + force.len()).min(fields),
        CandidateDraw::AtEachNode => fields,
    };
    let present = in_tree as f64 / fields as f64;
    let threshold = present * null_mean(&shapes, in_tree) + (1.0 - present) * mean_height(&shapes);
    MinimalDepth { depths: totals.iter().map(|&total| total as f64 / trees).collect(), threshold }
}

/// The mean height of the trees. A tree's shape lists its number of splits at each depth, and ends with the 0 of its
/// deepest leaves.
fn mean_height(shapes: &[Vec<u32>]) -> f64 {
    shapes.iter().map(|shape| shape.len() - 1).sum::<usize>() as f64 / shapes.len() as f64
}

/// The mean minimal depth of a field that each split takes with chance 1 / `fields`. It is the sum, over the depths,
/// of the chance that the field has not yet split. A depth's splits are averaged over the trees that reach it.
fn null_mean(shapes: &[Vec<u32>], fields: usize) -> f64 {
    let mut so_far = 0.0;
    let unsplit = |depth: usize| {
        let reaching = shapes.iter().filter_map(|shape| shape.get(depth));
        so_far += f64::from(reaching.clone().sum::<u32>()) / reaching.count() as f64;
        libm::pow(1.0 - 1.0 / fields as f64, so_far)
    };
    (0..mean_height(shapes).round() as usize).map(unsplit).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_is_that_of_max_subtree() {
        let oracle = crate::test_support::oracle("minimal_depth");
        let shapes: Vec<Vec<u32>> = serde_json::from_value(oracle["shapes"].clone()).unwrap();
        assert!((null_mean(&shapes, 6) - oracle["threshold"].as_f64().unwrap()).abs() < 1e-9);
    }
}
