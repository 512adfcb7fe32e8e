//! The tree walker: one tree as a graph of tests, for work that needs a patient's whole path and not only the leaf.
//! The kernel's packed subtrees are made from it too, so both read a split in the same way.

use super::encoding::{EncodedPatient, SplitEncoding, SplitTest};
use crate::model::{Node, Tree};

/// One test, and the vertices to its left and right. A leaf is its own two children, so a walk that has arrived can
/// take further steps without a branch to stop it.
#[derive(Clone, Copy)]
pub struct Vertex {
    pub test: SplitTest,
    pub children: [u32; 2],
}

/// Each node of the tree has a vertex at its own position. A split on more than sixteen levels takes a chain of tests,
/// and the vertices of the further ones follow those of the nodes.
#[derive(Default)]
pub struct TreeGraph {
    pub vertices: Vec<Vertex>,
    nodes: u32,
}

impl Vertex {
    /// The vertex that a patient goes to from this one.
    #[inline(always)]
    pub fn next(&self, patient: &EncodedPatient) -> u32 {
        self.children[usize::from(self.test.goes_right::<true>(patient))]
    }
}

impl TreeGraph {
    pub fn new(encoding: &SplitEncoding, tree: &Tree) -> Self {
        let mut graph = Self::default();
        graph.rebuild(encoding, tree);
        graph
    }

    /// Becomes the graph of another tree, reusing its memory.
    pub fn rebuild(&mut self, encoding: &SplitEncoding, tree: &Tree) {
        let (spans, gaps_go_left, vertices) = (tree.spans(), tree.gaps_go_left(), &mut self.vertices);
        self.nodes = tree.nodes.len() as u32;
        vertices.clear();
        vertices.extend((0..self.nodes).map(|at| Vertex { test: SplitTest::default(), children: [at; 2] }));
        for (at, node) in tree.nodes.iter().enumerate() {
            let Node::Split { field, cut, .. } = *node else { continue };
            let (children, mut last) = ([at as u32 + 1, spans[at + 1].end], at);
            for (word, test) in encoding.tests(tree, field, cut, gaps_go_left[at]).enumerate() {
                if word == 0 {
                    vertices[at] = Vertex { test, children };
                } else {
                    vertices[last].children[1] = vertices.len() as u32;
                    last = vertices.len();
                    vertices.push(Vertex { test, children });
                }
            }
        }
    }

    #[inline(always)]
    pub fn is_leaf(&self, vertex: u32) -> bool {
        self.vertices[vertex as usize].children[0] == vertex
    }

    /// The node that a patient goes to from a split.
    pub fn child(&self, node: usize, patient: &EncodedPatient) -> usize {
        let mut vertex = self.vertices[node].next(patient);
        while vertex >= self.nodes {
            vertex = self.vertices[vertex as usize].next(patient);
        }
        vertex as usize
    }
}
