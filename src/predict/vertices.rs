//! One tree as a graph of tests, which can be walked without asking what kind of node comes next.

use super::probes::{Layout, Test};
use crate::model::{Node, Tree};

/// A leaf is its own two children.
#[derive(Clone, Copy)]
pub struct Vertex {
    pub test: Test,
    pub children: [u32; 2],
}

/// Lists one vertex for each node, at its position, and then the further tests of the splits that take several.
pub fn list_vertices(layout: &Layout, tree: &Tree, vertices: &mut Vec<Vertex>) {
    let (spans, gaps_go_left) = (tree.spans(), tree.gaps_go_left());
    vertices.clear();
    vertices.extend((0..tree.nodes.len() as u32).map(|at| Vertex { test: Test::default(), children: [at; 2] }));
    for (at, node) in tree.nodes.iter().enumerate() {
        let Node::Split { field, cut, .. } = *node else { continue };
        let (children, mut last) = ([at as u32 + 1, spans[at + 1].end], at);
        for (word, test) in layout.tests(tree, field, cut, gaps_go_left[at]).enumerate() {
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
