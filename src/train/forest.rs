//! Grows every tree of a forest.

use std::sync::Mutex;

use fearless_simd::Level;
use rayon::prelude::*;

use super::bags::Bags;
use super::grow::TreeGrower;
use super::ranked_cohort::RankedCohort;
use super::row_design::{Weighing, WeightsAndEntries};
use super::smoothing::smooth;
use super::time_steps::JoinedSteps;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::{DRAWS, Node, Recipe, Settings, Tree};
use crate::seed;
use crate::survival::LifeTable;

#[derive(PartialEq)]
pub struct GrownForest {
    pub life_table: LifeTable,
    pub trees: Vec<Tree>,
    /// For each field, the thresholds that the trees use.
    pub thresholds: Vec<Vec<f64>>,
}

/// `level` is the instruction set to use, which changes no result. `progress` is called as each tree is done.
pub fn grow(
    cohort: &Cohort,
    draws: Option<&CohortDraws>,
    settings: &Settings,
    level: Level,
    progress: &(dyn Fn() + Sync),
) -> Result<GrownForest> {
    let (life_table, bags) = (LifeTable::new(&cohort.outcomes), Bags::new(cohort, settings, Recipe::CURRENT));
    let (mut ranked, design) =
        (RankedCohort::new(cohort, &life_table, draws)?, WeightsAndEntries::new(&cohort.outcomes, &life_table));
    let mut fields: Vec<u16> = (0..cohort.fields.len() as u16).collect();
    // The forced fields come first.
    fields.sort_by_key(|&field| !settings.force.contains(&cohort.fields[usize::from(field)].name));
    // One grower for each thread, so that its buffers are allocated once.
    let growers: Vec<_> = (0..rayon::current_num_threads())
        .map(|_| Mutex::new(TreeGrower::new(settings, &fields, Weighing(design.as_ref()))))
        .collect();
    // Tree number t sees the gaps as draw t mod DRAWS fills them, so the trees of one draw are grown together.
    let (chain, passes) = (seed::chain(settings.seed, settings.trees), if draws.is_some() { DRAWS } else { 1 });
    // An uncalibrated forest is the plain one of the papers, with every event time and every cut as it was found.
    let joined = JoinedSteps::new(&life_table).filter(|_| settings.calibrate);
    let mut trees = vec![None; chain.len()];
    for pass in 0..passes {
        ranked.set_draw(pass);
        trees.par_iter_mut().zip(&chain).enumerate().skip(pass).step_by(passes).with_max_len(1).for_each(
            |(number, (tree, &seeds))| {
                let grower = &growers[rayon::current_thread_index().unwrap_or(0)];
                let mut grower = grower.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
                let tree = tree.insert(grower.grow(level, &ranked, seeds, &bags.copies(number, seeds)));
                joined.iter().for_each(|steps| steps.apply(tree));
                progress();
            },
        );
    }
    let mut trees: Vec<Tree> = trees.into_iter().flatten().collect();
    if settings.calibrate {
        smooth(cohort, &ranked, &mut trees);
    }
    let thresholds = keep_used_thresholds(&ranked, &mut trees);
    Ok(GrownForest { life_table: joined.map_or(life_table, |steps| steps.life_table), trees, thresholds })
}

/// Keeps only the thresholds in use, and points the splits at them.
pub fn keep_used_thresholds(ranked: &RankedCohort<'_>, trees: &mut [Tree]) -> Vec<Vec<f64>> {
    const UNUSED: u32 = u32::MAX;
    let mut positions: Vec<Vec<u32>> =
        ranked.fields.iter().map(|ranked_field| vec![UNUSED; ranked_field.thresholds.len()]).collect();
    let on_threshold = |field: u16| !ranked.fields[usize::from(field)].splits_by_set;
    for node in trees.iter().flat_map(|tree| &tree.nodes) {
        if let Node::Split { field, cut, .. } = *node
            && on_threshold(field)
        {
            positions[usize::from(field)][cut as usize] = 0;
        }
    }
    let mut thresholds = vec![Vec::new(); ranked.fields.len()];
    for ((positions, ranked_field), kept) in positions.iter_mut().zip(&ranked.fields).zip(&mut thresholds) {
        for (position, &threshold) in
            positions.iter_mut().zip(&ranked_field.thresholds).filter(|(at, _)| **at != UNUSED)
        {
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
