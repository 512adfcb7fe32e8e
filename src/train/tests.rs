//! The kernels against naive twins and against R.

use fearless_simd::{Level, dispatch};
use serde_json::Value;

use super::candidates::{Chance, Gathered};
use super::codes::NodeCodes;
use super::design::{Design, GAP};
use super::grow::Grower;
use super::logrank::LogRank;
use super::node::{Best, Codes, Members, PADDING, Sample, Size, Trial};
use super::poisson::{EXPOSURE_UNIT, Poisson};
use super::{TrainOptions, forest};
use crate::data::{Cohort, ReadOptions, Source, read_cohort};
use crate::model::{ForestKind, Model, Node, Settings, Tree};
use crate::seed::{self, Draws, Purpose};
use crate::survival::Outcome;

fn oracle(key: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../../tests/oracle/values.json")).unwrap()[key].clone()
}

fn cohort(csv: &'static str, only: Option<&[&str]>) -> Cohort {
    let only = only.map(|names| names.iter().map(ToString::to_string).collect());
    read_cohort(Source::new("test", csv.as_bytes()), &ReadOptions { only, ..ReadOptions::new("time", "status") })
        .unwrap()
}

const PBC: &str = include_str!("../../examples/pbc/pbc.csv");
const VETERAN: &str = include_str!("../../tests/data/veteran.csv");

/// Every instruction set that this machine has.
pub fn levels() -> Vec<Level> {
    #[cfg(target_arch = "x86_64")]
    let narrower = [Level::new().as_avx2().map(Level::Avx2), Level::new().as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let narrower: [Option<Level>; 0] = [];
    [Level::new(), Level::baseline()].into_iter().chain(narrower.into_iter().flatten()).collect()
}

/// A random node with tied times: its samples and their codes.
fn random_node(draws: &mut Draws) -> (Vec<Sample>, Vec<Codes>) {
    let (rows, times, events) = (20 + draws.below(900), 1 + draws.below(300), 1 + draws.below(9));
    let mut outcomes: Vec<(u32, bool)> =
        (0..rows).map(|_| (draws.below(times) as u32, draws.below(10) < events)).collect();
    outcomes.sort_by_key(|&(step, event)| (std::cmp::Reverse(step), event));
    let sample = |(row, &(step, event)): (usize, &(u32, bool))| {
        Sample::new(row, 1 + draws.below(4) as u8, step << 1 | u32::from(event))
    };
    let samples = outcomes.iter().enumerate().map(sample).collect();
    let codes = (0..rows).map(|_| DISTINCT.map(|distinct| draws.below(distinct.into()) as u16)).collect();
    (samples, codes)
}

const DISTINCT: Codes = [2, 3, 5, 20, 100, 1000, 9000, 60_000];

fn side(samples: &[Sample], codes: &[Codes], trial: Trial, left: bool) -> Vec<Sample> {
    samples
        .iter()
        .zip(codes)
        .filter(|(_, row)| (row[usize::from(trial.slot)] <= trial.cut) == left)
        .map(|(&sample, _)| sample)
        .collect()
}

fn naive_log_rank(left: &[Sample], all: &[Sample]) -> f64 {
    let count = |group: &[Sample], holds: &dyn Fn(&Sample) -> bool| {
        group.iter().filter(|s| holds(s)).map(|s| f64::from(s.weight())).sum::<f64>()
    };
    let (mut excess, mut variance) = (0.0, 0.0);
    for step in all.iter().map(|s| s.step()).collect::<std::collections::BTreeSet<_>>() {
        let (at_risk, dying) = (|s: &Sample| s.step() >= step, |s: &Sample| s.step() == step && s.event() == 1);
        let (y, d, y_left) = (count(all, &at_risk), count(all, &dying), count(left, &at_risk));
        excess += count(left, &dying) - y_left * d / y;
        variance += d * (y_left / y) * (1.0 - y_left / y) * (y - d) / (y - 1.0).max(1.0);
    }
    if variance > 0.0 { excess * excess / variance } else { 0.0 }
}

/// The samples, followed by events at the time of the last, which a kernel must not count.
fn padded(samples: &[Sample]) -> Vec<Sample> {
    [samples, &[Sample::new(0, 9, samples[samples.len() - 1].ending | 1); PADDING]].concat()
}

fn log_rank(level: Level, (samples, codes): (&[Sample], &[Codes]), trials: &[Trial], least: Size) -> Best {
    let (mut kernel, size) = (LogRank::new(), Size::of(samples));
    dispatch!(level, simd => kernel.prepare(simd, Members { padded: &padded(samples), count: samples.len(), size }));
    dispatch!(level, simd => kernel.best(simd, codes, trials, (size, least)))
}

#[test]
fn the_log_rank_kernel_agrees_with_its_naive_twin_at_every_vector_width() {
    let mut draws = Draws::new(1, Purpose::Splitting);
    for _ in 0..25 {
        let (samples, codes) = random_node(&mut draws);
        let trial =
            |slot: usize, draws: &mut Draws| Trial { slot: slot as u8, cut: codes[draws.below(codes.len())][slot] };
        let trials: Vec<Trial> = (0..1 + draws.below(70)).map(|at| trial(at % 8, &mut draws)).collect();
        let least = Size { rows: 1 + draws.below(10) as u32, events: draws.below(2) as u32 };
        let naive = |&trial: &Trial| {
            let [left, right] = [true, false].map(|left| side(&samples, &codes, trial, left));
            if Size::of(&left).holds(least) && Size::of(&right).holds(least) {
                naive_log_rank(&left, &samples)
            } else {
                0.0
            }
        };
        let largest = trials.iter().map(naive).fold(0.0, f64::max);
        let found: Vec<Best> =
            levels().into_iter().map(|level| log_rank(level, (&samples, &codes), &trials, least)).collect();
        assert!((found[0].score - largest).abs() < 1e-3 * largest.max(1.0), "{found:?} against {largest}");
        assert!((naive(&found[0].trial) - largest).abs() < 1e-3 * largest.max(1.0));
        assert_eq!(found[0].left, Size::of(&side(&samples, &codes, found[0].trial, true)));
        assert!(
            found.iter().all(|best| best.score.to_bits() == found[0].score.to_bits() && best.trial == found[0].trial)
        );
    }
}

fn whole_sample(design: &Design) -> Vec<Sample> {
    design.endings.iter().enumerate().map(|(row, &ending)| Sample::new(row, 1, ending)).collect()
}

#[test]
fn the_log_rank_statistic_is_that_of_survdiff() {
    let veteran = cohort(VETERAN, Some(&["karno"]));
    let (design, oracle) = (Design::new(&veteran, Level::new()).unwrap(), oracle("log_rank"));
    let codes: Vec<Codes> = veteran.columns[0].ranks.iter().map(|&rank| [rank as u16; 8]).collect();
    for (karno, expected) in oracle["karno"].as_array().unwrap().iter().zip(oracle["chi_squared"].as_array().unwrap()) {
        let cut = veteran.columns[0].values.iter().position(|&value| Some(value) == karno.as_f64()).unwrap() as u16;
        let least = Size { rows: 1, events: 0 };
        let best = log_rank(Level::new(), (&whole_sample(&design), &codes), &[Trial { slot: 3, cut }], least);
        assert!((best.score / expected.as_f64().unwrap() - 1.0).abs() < 1e-5, "{} against {expected}", best.score);
    }
}

#[test]
fn the_poisson_kernel_agrees_with_its_naive_twin_at_every_vector_width() {
    let (mut draws, mut kernel) = (Draws::new(2, Purpose::Splitting), Poisson::default());
    for _ in 0..8 {
        let (samples, codes) = random_node(&mut draws);
        let exposures: Vec<u64> = (0..300).map(|step| (f64::from(step + 1) / 100.0 * EXPOSURE_UNIT) as u64).collect();
        let least = Size { rows: 1 + draws.below(10) as u32, events: draws.below(3) as u32 };
        let term = |part: &[Sample]| {
            let exposure: f64 = part.iter().map(|s| f64::from(s.weight()) * exposures[s.step()] as f64).sum();
            let events = f64::from(Size::of(part).events);
            if events > 0.0 { events * (events / exposure).ln() } else { 0.0 }
        };
        let gain = |trial: Trial| {
            let [left, right] = [true, false].map(|left| side(&samples, &codes, trial, left));
            if Size::of(&left).holds(least) && Size::of(&right).holds(least) {
                2.0 * (term(&left) + term(&right) - term(&samples))
            } else {
                0.0
            }
        };
        let largest = codes
            .iter()
            .flat_map(|row| (0..8).map(|slot| Trial { slot, cut: row[usize::from(slot)] }))
            .map(gain)
            .fold(0.0, f64::max);
        let node = NodeCodes::from(codes.as_slice());
        for level in levels() {
            let best =
                dispatch!(level, simd => kernel.best(simd, (&samples, &node), &DISTINCT, &exposures, None, least));
            let errors = [best.score - largest, gain(best.trial) - largest];
            assert!(errors.iter().all(|error| error.abs() < 1e-7), "{best:?} against {largest}");
        }
    }
}

#[test]
fn gathering_gives_each_rows_rank_and_fills_gaps_as_its_naive_twin_does() {
    let (pbc, mut draws) = (cohort(PBC, None), Draws::new(4, Purpose::Splitting));
    let mut numeric: Vec<u16> = (0..17).filter(|&field| !pbc.fields[usize::from(field)].splits_by_set()).collect();
    for (seed, level) in (0..20).flat_map(|seed| levels().into_iter().map(move |level| (seed, level))) {
        let (design, share) = (Design::new(&pbc, level).unwrap(), 2 + draws.below(99));
        let samples: Vec<Sample> = whole_sample(&design).into_iter().filter(|_| draws.below(100) < share).collect();
        draws.shuffle(&mut numeric);
        let fields = &numeric[..1 + draws.below(8)];
        let chance = || Chance {
            splitting: Draws::new(seed, Purpose::Splitting),
            gaps: Draws::new(seed, Purpose::TrainingGaps),
        };
        let (mut gathered, mut naive_draws) = (Gathered::default(), chance().gaps);
        let node = Members { padded: &padded(&samples), count: samples.len(), size: Size::of(&samples) };
        dispatch!(level, simd => gathered.gather(simd, &design, fields, (node, &[]), false, &mut chance()));
        for (slot, &field) in fields.iter().enumerate() {
            let ranks = samples.iter().map(|sample| pbc.columns[usize::from(field)].ranks[sample.row()] as u16);
            let seen: Vec<u16> = ranks.clone().filter(|&rank| rank != GAP).collect();
            let mut drawn = || if seen.is_empty() { 0 } else { seen[naive_draws.below(seen.len())] };
            let expected: Vec<u16> = ranks.map(|rank| if rank == GAP { drawn() } else { rank }).collect();
            assert_eq!(gathered.codes.rows().iter().map(|row| row[slot]).collect::<Vec<_>>(), expected);
        }
    }
}

/// One tree on the whole cohort with every field and cut, and the rows of each of its leaves.
fn whole_tree(cohort: &Cohort, forest: ForestKind) -> (Tree, Vec<Vec<Outcome>>) {
    let mtry = Some(cohort.fields.len() as u32);
    let options = TrainOptions {
        forest: Some(forest),
        trees: Some(1),
        mtry,
        cuts: Some(0),
        min_leaf_rows: Some(20),
        min_leaf_events: Some(0),
        ..Default::default()
    };
    let model = super::train(cohort, &options, &Default::default(), &|| {}).unwrap();
    let (design, fields) =
        (Design::new(cohort, Level::new()).unwrap(), (0..cohort.fields.len() as u16).collect::<Vec<_>>());
    let mut trees = [Grower::new(&design, &model.card.settings, &fields).grow(
        Level::new(),
        seed::chain(1, 1)[0],
        &vec![1; cohort.rows()],
    )];
    let model = Model { thresholds: forest::number_thresholds(&design, &mut trees), ..model };
    let [tree] = trees;
    let (spans, mut members) = (tree.spans(), vec![Vec::new(); tree.nodes.len()]);
    for row in 0..cohort.rows() {
        let mut at = 0;
        while let Node::Split { field, cut, .. } = tree.nodes[at] {
            let left = model.goes_left(&tree, field, cut, cohort.columns[usize::from(field)].value(row));
            at = if left { at + 1 } else { spans[at + 1].end as usize };
        }
        members[at].push(cohort.outcomes[row]);
    }
    members.retain(|leaf| !leaf.is_empty());
    (tree, members)
}

#[test]
fn a_poisson_tree_has_the_leaves_of_rpart() {
    let (_, leaves) = whole_tree(&cohort(PBC, Some(&["age", "albumin", "bili", "edema"])), ForestKind::RelativeRisk);
    let describe = |leaf: &Vec<Outcome>| {
        [leaf.len() as u64, crate::survival::count_events(leaf) as u64, leaf.iter().map(|o| o.time as u64).sum()]
    };
    let mut ours: Vec<[u64; 3]> = leaves.iter().map(describe).collect();
    let mut theirs: Vec<[u64; 3]> = serde_json::from_value(oracle("poisson_tree")["leaves"].clone()).unwrap();
    ours.sort_unstable();
    theirs.sort_unstable();
    assert_eq!(ours, theirs);
}

#[test]
fn leaves_hold_their_rows_curves_and_the_risks_of_a_naive_breslow_iteration() {
    let veteran = cohort(VETERAN, None);
    let (tree, leaves) = whole_tree(&veteran, ForestKind::Survival);
    let baseline = |risks: &[f64], time: f64| -> f64 {
        let at_risk = |event: f64| {
            leaves
                .iter()
                .zip(risks)
                .map(|(leaf, risk)| risk * leaf.iter().filter(|o| o.time >= event).count() as f64)
                .sum::<f64>()
        };
        veteran.outcomes.iter().filter(|o| o.event && o.time <= time).map(|o| 1.0 / at_risk(o.time)).sum()
    };
    let exposures = |risks: &[f64]| {
        leaves.iter().map(|leaf| leaf.iter().map(|o| baseline(risks, o.time)).sum()).collect::<Vec<f64>>()
    };
    let nelson_aalen = exposures(&vec![1.0; leaves.len()]);
    let estimate = |exposures: &[f64]| {
        let risks: Vec<f64> = leaves
            .iter()
            .zip(exposures)
            .map(|(leaf, e)| (crate::survival::count_events(leaf) as f64 + 1.0) / (e + 1.0))
            .collect();
        let expected: f64 = risks.iter().zip(&nelson_aalen).map(|(risk, e)| risk * e).sum();
        risks.iter().map(|risk| risk * veteran.events() as f64 / expected).collect::<Vec<f64>>()
    };
    let (mut risks, mut moved) = (estimate(&nelson_aalen), 1.0);
    while moved > 0.05 {
        let next = estimate(&exposures(&risks));
        moved = leaves
            .iter()
            .zip(&risks)
            .zip(&next)
            .map(|((leaf, old), new)| leaf.len() as f64 * (new / old).ln().abs())
            .sum::<f64>()
            / 137.0;
        risks = next;
    }
    assert!(leaves.len() >= 4 && leaves.iter().all(|leaf| leaf.len() >= 20));
    let cohort_table = crate::survival::LifeTable::new(&veteran.outcomes);
    for (((_, risk, jumps), leaf), naive) in tree.leaves().zip(&leaves).zip(risks) {
        let table = crate::survival::LifeTable::new(leaf);
        assert!((f64::from(risk) / naive - 1.0).abs() < 1e-6);
        for time in [0.0, 10.0, 100.0, 999.0] {
            let [_, survival, hazard] = tree.leaf_outputs(risk, jumps, cohort_table.step(time));
            assert!(
                (survival - table.kaplan_meier()[table.step(time)]).abs()
                    + (hazard - table.nelson_aalen()[table.step(time)]).abs()
                    < 1e-12
            );
        }
    }
}

#[test]
fn a_forest_is_the_same_at_every_vector_width_and_keeps_its_leaf_minimums() {
    for (csv, kind) in [(PBC, ForestKind::Survival), (VETERAN, ForestKind::Survival), (PBC, ForestKind::RelativeRisk)] {
        let cohort = cohort(csv, None);
        let options = TrainOptions {
            forest: Some(kind),
            trees: Some(20),
            min_leaf_rows: Some(9),
            min_leaf_events: Some(3),
            ..Default::default()
        };
        let settings: Settings = options.settings(&cohort).unwrap();
        let forests: Vec<_> =
            levels().into_iter().map(|level| forest::grow(&cohort, &settings, level, &|| {}).unwrap()).collect();
        assert!(forests.iter().all(|forest| *forest == forests[0]));
        for tree in &forests[0].0 {
            let spans = tree.spans();
            assert_eq!(spans[0].rows as usize, cohort.rows());
            let events = |jumps: &[crate::model::Jump]| jumps.iter().map(|jump| jump.events).sum::<u32>();
            assert!(
                tree.leaves()
                    .all(|(at, _, jumps)| spans[at].rows >= 9
                        && (kind == ForestKind::RelativeRisk || events(jumps) >= 3))
            );
        }
    }
}

#[test]
fn a_tree_can_be_regrown_from_its_own_link() {
    let pbc = cohort(PBC, None);
    let settings = TrainOptions { trees: Some(3), ..Default::default() }.settings(&pbc).unwrap();
    let (design, fields) = (Design::new(&pbc, Level::new()).unwrap(), (0..17).collect::<Vec<u16>>());
    let grow = |grower: &mut Grower<'_>, link: seed::Link| grower.grow(Level::new(), link, &link.bootstrap(pbc.rows()));
    let mut used = Grower::new(&design, &settings, &fields);
    let last = seed::chain(1, 3).into_iter().map(|link| grow(&mut used, link)).last().unwrap();
    assert_eq!(grow(&mut Grower::new(&design, &settings, &fields), last.link), last);
}
