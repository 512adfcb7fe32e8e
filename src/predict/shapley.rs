//! Shapley values of the forest's outputs, with the path-dependent value function of TreeSHAP (Lundberg and
//! others, 2020): a field that is not in the coalition sends the patient down both sides, by their shares of rows.
//!
//! On the path to a leaf, field i has `z[i]`, the product of its splits' shares, and `o[i]`, which is 1 if the
//! patient follows all those splits and 0 if not. The leaf gives field i its value times
//! (o[i] - z[i]) times the integral over 0..1 of the product over the other fields of z[j] + (o[j] - z[j]) t,
//! because the Shapley weights are Beta integrals. Gauss-Legendre quadrature gives that polynomial's integral
//! exactly, and the sums over leaves are shared along the tree, so a node costs one pass over the quadrature points.

use fearless_simd::dispatch;

use super::cause::Cause;
use super::compiled_forest::BlockGaps;
use super::encoding::{EncodedBuffer, EncodedPatient};
use super::tree_graph::TreeGraph;
use crate::model::{DRAWS, Node, Tree};
use crate::vectors;

/// The forest's relative risk, and its survival at one time.
pub type ForestOutputs = [f64; 2];

pub struct Attribution {
    /// The forest's outputs with no field known, and with all known.
    pub baseline: ForestOutputs,
    pub patient: ForestOutputs,
    /// They add up to `patient - baseline`.
    pub by_field: Vec<ForestOutputs>,
}

/// What a field contributes to a path: `z + (o - z) t`, where `share` is z and `followed` is o.
#[derive(Clone, Copy)]
struct Factor {
    share: f64,
    followed: bool,
}

impl Factor {
    const NONE: Self = Self { share: 1.0, followed: true };

    fn slope(self) -> f64 {
        f64::from(u8::from(self.followed)) - self.share
    }

    fn at(self, t: f64) -> f64 {
        self.share + self.slope() * t
    }
}

/// The way from a split down to one of its children.
#[derive(Clone, Copy)]
struct Edge {
    field: usize,
    /// The field's factor above the split, and below it.
    before: Factor,
    after: Factor,
    /// Where the child's subtree ends.
    end: u32,
}

/// Attributes a patient's outputs over some steps of the life table to their fields. Each tree sees the `gaps` as its own
/// draw fills them, as it does in the prediction.
pub fn attribute(cause: Cause<'_>, values: &[f64], gaps: Option<BlockGaps<'_>>, steps: [usize; 2]) -> Attribution {
    let (model, encoding, mut encoded) = (cause.model, cause.forest().encoding(), EncodedBuffer::default());
    dispatch!(vectors::level(), simd => encoding.encode(simd, 1, |_, field| values[field], &mut encoded));
    let mut walk = Walk {
        factors: vec![Factor::NONE; values.len()],
        rules: Vec::new(),
        result: Attribution { baseline: [0.0; 2], patient: [0.0; 2], by_field: vec![[0.0; 2]; values.len()] },
    };
    let passes = if gaps.is_some() { DRAWS } else { 1 };
    for pass in 0..passes {
        if let Some(BlockGaps { imputer, gaps }) = gaps {
            dispatch!(vectors::level(), simd => encoding.set_draw(simd, imputer, gaps, pass, &mut encoded));
        }
        for (tree, graph) in model.trees.iter().zip(cause.graphs()).skip(pass).step_by(passes) {
            walk.add_tree(tree, graph, encoded.block().of(0), steps);
        }
    }
    let mut result = walk.result;
    let sums = result.by_field.iter_mut().chain([&mut result.baseline, &mut result.patient]);
    sums.flatten().for_each(|sum| *sum /= model.trees.len() as f64);
    result
}

/// A split above the node that is being visited.
#[derive(Clone, Copy)]
struct Ancestor {
    node: usize,
    field: usize,
    /// The child that the patient goes to.
    followed_child: usize,
}

/// One point of a quadrature rule on 0..1.
#[derive(Clone, Copy)]
struct Point {
    t: f64,
    weight: f64,
}

/// A visit to every node of every tree, in preorder.
struct Walk {
    /// By field, its factor on the path to the node that is being visited.
    factors: Vec<Factor>,
    /// Quadrature rules by their number of points, made when first needed.
    rules: Vec<Vec<Point>>,
    result: Attribution,
}

impl Walk {
    fn add_tree(&mut self, tree: &Tree, graph: &TreeGraph, patient: &EncodedPatient, steps: [usize; 2]) {
        let spans = tree.spans();
        let depth = tree.depths().into_iter().max().unwrap_or(0) as usize;
        let points = depth.min(self.factors.len()) / 2 + 1;
        while self.rules.len() <= points {
            self.rules.push(gauss_legendre(self.rules.len()));
        }
        let rule = &self.rules[points];
        // By depth and point: the product of the path's factors, and that times the outputs, summed over the leaves below.
        let mut products = vec![1.0; (depth + 1) * points];
        let mut sums = vec![[0.0; 2]; (depth + 1) * points];
        let mut path: Vec<Edge> = Vec::new();
        let mut parents: Vec<Ancestor> = Vec::new();
        let mut leaves = tree.leaves();
        for (at, node) in tree.nodes.iter().enumerate() {
            parents.truncate(path.len() + 1);
            if let Some(&Ancestor { node: parent, field, followed_child }) = parents.last() {
                let before = self.factors[field];
                let after = Factor {
                    share: before.share * f64::from(spans[at].rows) / f64::from(spans[parent].rows),
                    followed: before.followed && at == followed_child,
                };
                self.factors[field] = after;
                path.push(Edge { field, before, after, end: spans[at].end });
                let (above, own) = products[(path.len() - 1) * points..].split_at_mut(points);
                for ((own, above), &Point { t, .. }) in own.iter_mut().zip(above).zip(rule) {
                    *own = *above * after.at(t) / before.at(t);
                }
            }
            let level = path.len() * points..(path.len() + 1) * points;
            if let Node::Split { field, .. } = *node {
                parents.push(Ancestor { node: at, field: field.into(), followed_child: graph.child(at, patient) });
                sums[level].fill([0.0; 2]);
                continue;
            }
            let values = leaves.next().map(|leaf| tree.leaf_values(leaf, steps)).unwrap_or_default();
            let outputs = [values.risk, values.survival];
            add(&mut self.result.baseline, outputs, f64::from(spans[at].rows) / f64::from(spans[0].rows));
            if path.iter().all(|edge| edge.after.followed) {
                add(&mut self.result.patient, outputs, 1.0);
            }
            for (sum, product) in sums[level.clone()].iter_mut().zip(&products[level]) {
                *sum = outputs.map(|output| output * product);
            }
            // An edge is charged for every leaf below it, and takes back what the field's edge above was charged.
            while let Some(Edge { field, before, after, .. }) = path.pop_if(|edge| edge.end as usize == at + 1) {
                let (above, own) = sums[path.len() * points..].split_at_mut(points);
                for ((above, own), &Point { t, weight }) in above.iter_mut().zip(own).zip(rule) {
                    let charge = after.slope() / after.at(t) - before.slope() / before.at(t);
                    add(&mut self.result.by_field[field], *own, weight * charge);
                    add(above, *own, 1.0);
                }
                self.factors[field] = before;
            }
        }
    }
}

fn add(sum: &mut ForestOutputs, outputs: ForestOutputs, weight: f64) {
    sum.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += weight * output);
}

/// Points and weights on 0..1 that integrate a polynomial of degree up to `2 count - 1` exactly.
fn gauss_legendre(count: usize) -> Vec<Point> {
    let n = count as f64;
    let point = |index: usize| {
        let (mut x, mut slope) = (libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)), 1.0);
        // Newton's method finds the root of the Legendre polynomial, to full precision in these few steps.
        for _ in 0..8 {
            let recur = |(p, before): (f64, f64), k: f64| (((2.0 * k - 1.0) * x * p - (k - 1.0) * before) / k, p);
            let (legendre, before) = (1..=count).map(|k| k as f64).fold((1.0, 0.0), recur);
            slope = n * (x * legendre - before) / (x * x - 1.0);
            x -= legendre / slope;
        }
        Point { t: (1.0 + x) / 2.0, weight: 1.0 / ((1.0 - x * x) * slope * slope) }
    };
    (0..count).map(point).collect()
}
