//! Grows every tree of a forest.

use std::sync::Mutex;

use fearless_simd::Level;
use rayon::prelude::*;

use super::design::Design;
use super::grow::Grower;
use crate::data::Cohort;
use crate::error::Result;
use crate::model::{Node, Settings, Tree};
use crate::seed;

/// The trees, and for each field the thresholds that they use. `progress` is called as each tree is done.
pub fn grow(
    cohort: &Cohort,
    settings: &Settings,
    level: Level,
    progress: &(dyn Fn() + Sync),
) -> Result<(Vec<Tree>, Vec<Vec<f64>>)> {
    let design = Design::new(cohort, level)?;
    let mut fields: Vec<u16> = (0..cohort.fields.len() as u16).collect();
    fields.sort_by_key(|&field| !settings.force.contains(&cohort.fields[usize::from(field)].name));
    // One grower for each thread, so that its buffers are allocated once.
    let growers: Vec<_> =
        (0..rayon::current_num_threads()).map(|_| Mutex::new(Grower::new(&design, settings, &fields))).collect();
    let grow_tree = |link: seed::Link| {
        let grower = &growers[rayon::current_thread_index().unwrap_or(0)];
        let mut grower = grower.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let tree = grower.grow(level, link, &link.bootstrap(cohort.rows()));
        progress();
        tree
    };
    let mut trees: Vec<Tree> =
        seed::chain(settings.seed, settings.trees).into_par_iter().with_max_len(4).map(grow_tree).collect();
    let thresholds = number_thresholds(&design, &mut trees);
    Ok((trees, thresholds))
}

/// Keeps only the thresholds in use, and points the splits at them.
pub fn number_thresholds(design: &Design, trees: &mut [Tree]) -> Vec<Vec<f64>> {
    const UNUSED: u32 = u32::MAX;
    let mut positions: Vec<Vec<u32>> = design.fields.iter().map(|coded| vec![UNUSED; coded.thresholds.len()]).collect();
    let on_threshold = |field: u16| !design.fields[usize::from(field)].splits_by_set;
    for node in trees.iter().flat_map(|tree| &tree.nodes) {
        if let Node::Split { field, cut, .. } = *node
            && on_threshold(field)
        {
            positions[usize::from(field)][cut as usize] = 0;
        }
    }
    let mut thresholds = vec![Vec::new(); design.fields.len()];
    for ((positions, coded), kept) in positions.iter_mut().zip(&design.fields).zip(&mut thresholds) {
        for (position, &threshold) in positions.iter_mut().zip(&coded.thresholds).filter(|(at, _)| **at != UNUSED) {
            *position = kept.len() as u32;
            kept.push(threshold);
        }
    }
    trees.par_iter_mut().flat_map_iter(|tree| &mut tree.nodes).for_each(|node| {
        if let Node::Split { field, cut, .. } = node
            && on_threshold(*field)
        {
            *cut = positions[usize::from(*field)][*cut as usize];
        }
    });
    thresholds
}
