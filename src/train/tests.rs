//! The kernels against naive twins and against R.

use fearless_simd::{Level, dispatch};

use super::candidates::{CandidateFields, TreeRngs};
use super::general_log_rank::GeneralLogRankSplitter;
use super::grow::TreeGrower;
use super::log_rank::{LogRankSplitter, Sweep};
use super::node::{BestSplit, Codes, EXPOSURE_UNIT, NodeCounts, NodeSamples, PADDING, Sample, SplitCandidate};
use super::node_codes::NodeCodes;
use super::poisson::PoissonSplitter;
use super::ranked_cohort::{GAP, RankedCohort};
use super::row_design::{Weighing, WeightsAndEntries};
use super::{TrainOptions, forest};
use crate::cohort::Cohort;
use crate::model::{ForestKind, Jump, LeafValues, Model, Settings, Tree};
use crate::seed::{self, Purpose, SeededRng, TreeSeeds};
use crate::survival::{LifeTable, Outcome, Status, cohort_order};
use crate::test_support::{PBC, VETERAN, assert_near, cohort, instruction_sets, leaf_of, model, only, oracle};

/// A random node with tied times: its samples and their codes.
fn random_node(rng: &mut SeededRng) -> (Vec<Sample>, Vec<Codes>) {
    let (rows, times, events) = (20 + rng.below(900), 1 + rng.below(300), 1 + rng.below(9));
    let mut outcomes: Vec<(u32, bool)> = (0..rows).map(|_| (rng.below(times) as u32, rng.below(10) < events)).collect();
    outcomes.sort_by_key(|&(step, event)| (std::cmp::Reverse(step), event));
    let sample = |(row, &(step, event)): (usize, &(u32, bool))| {
        Sample::new(row, 1 + rng.below(4) as u8, step << 1 | u32::from(event))
    };
    let samples = outcomes.iter().enumerate().map(sample).collect();
    let codes = (0..rows).map(|_| DISTINCT.map(|distinct| rng.below(distinct.into()) as u16)).collect();
    (samples, codes)
}

const DISTINCT: Codes = [2, 3, 5, 20, 100, 1000, 9000, 60_000];

fn counts(samples: &[Sample]) -> NodeCounts {
    NodeCounts::of(samples, Weighing::default())
}

fn side(samples: &[Sample], codes: &[Codes], split: SplitCandidate, left: bool) -> Vec<Sample> {
    samples
        .iter()
        .zip(codes)
        .filter(|(_, row)| (row[usize::from(split.slot)] <= split.cut) == left)
        .map(|(&sample, _)| sample)
        .collect()
}

fn naive_log_rank(left: &[Sample], all: &[Sample]) -> f64 {
    let count = |group: &[Sample], holds: &dyn Fn(&Sample) -> bool| {
        group.iter().filter(|s| holds(s)).map(|s| f64::from(s.copies())).sum::<f64>()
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
    [samples, &[Sample::new(0, 9, samples[samples.len() - 1].outcome | 1); PADDING]].concat()
}

fn node_of<'a>(padded: &'a [Sample], exposures: &'a [u64]) -> NodeSamples<'a> {
    let len = padded.len() - PADDING;
    NodeSamples { padded, len, counts: counts(&padded[..len]), exposures, weighing: Weighing::default() }
}

fn log_rank(
    level: Level,
    samples: &[Sample],
    codes: &[Codes],
    splits: &[SplitCandidate],
    min_leaf: NodeCounts,
) -> BestSplit {
    let (mut kernel, padded) = (LogRankSplitter::new(), padded(samples));
    let node = node_of(&padded, &[]);
    dispatch!(level, simd => kernel.prepare(simd, node));
    dispatch!(level, simd => kernel.best(simd, codes, splits, node.counts, min_leaf))
}

#[test]
fn the_log_rank_kernel_agrees_with_its_naive_twin_at_every_vector_width() {
    let mut rng = SeededRng::new(1, Purpose::Splitting);
    for _ in 0..25 {
        let (samples, codes) = random_node(&mut rng);
        let split = |slot: usize, rng: &mut SeededRng| SplitCandidate {
            slot: slot as u8,
            cut: codes[rng.below(codes.len())][slot],
        };
        let splits: Vec<SplitCandidate> = (0..1 + rng.below(70)).map(|at| split(at % 8, &mut rng)).collect();
        let min_leaf = NodeCounts { rows: 1 + rng.below(10) as u32, events: rng.below(2) as u32 };
        let naive = |&split: &SplitCandidate| {
            let [left, right] = [true, false].map(|left| side(&samples, &codes, split, left));
            if counts(&left).holds(min_leaf) && counts(&right).holds(min_leaf) {
                naive_log_rank(&left, &samples)
            } else {
                0.0
            }
        };
        let largest = splits.iter().map(naive).fold(0.0, f64::max);
        let found: Vec<BestSplit> =
            instruction_sets().into_iter().map(|level| log_rank(level, &samples, &codes, &splits, min_leaf)).collect();
        assert!((found[0].score - largest).abs() < 1e-3 * largest.max(1.0), "{found:?} against {largest}");
        assert!((naive(&found[0].split) - largest).abs() < 1e-3 * largest.max(1.0));
        assert_eq!(found[0].left, counts(&side(&samples, &codes, found[0].split, true)));
        assert!(
            found.iter().all(|best| best.score.to_bits() == found[0].score.to_bits() && best.split == found[0].split)
        );
    }
}

#[test]
fn the_log_rank_kernel_for_weights_and_entry_agrees_with_its_naive_twin_at_every_vector_width() {
    let mut rng = SeededRng::new(5, Purpose::Splitting);
    for round in 0..24 {
        let outcome = |rng: &mut SeededRng| {
            let time = 1.0 + rng.below(40) as f64;
            let entry = if round % 3 > 0 { (rng.unit() * time).floor() } else { 0.0 };
            let weight = if round % 3 < 2 { 0.5 + rng.below(8) as f64 } else { 1.0 };
            let status = if rng.below(3) == 0 { Status::Censored } else { Status::Event };
            Outcome { weight, ..Outcome::new(time, status).entering_at(entry) }
        };
        let mut outcomes: Vec<Outcome> = (0..30 + rng.below(300)).map(|_| outcome(&mut rng)).collect();
        outcomes.sort_by(cohort_order);
        let table = LifeTable::new(&outcomes);
        let sample = |(row, own): (usize, &Outcome)| {
            Sample::new(row, 1 + rng.below(3) as u8, (table.step(own.time) as u32) << 1 | u32::from(own.is_event()))
        };
        let samples: Vec<Sample> = outcomes.iter().enumerate().map(sample).collect();
        let codes: Vec<Codes> = samples.iter().map(|_| [0; 8].map(|_| rng.below(20) as u16)).collect();
        let splits = Vec::from_iter((0..40).map(|at| SplitCandidate { slot: at % 8, cut: 2 + rng.below(16) as u16 }));
        let one_event =
            outcomes.iter().map(Outcome::event_weight).sum::<f64>() / crate::survival::count_events(&outcomes) as f64;
        let naive = |&split: &SplitCandidate| {
            let left = side(&samples, &codes, split, true);
            let weight = |group: &[Sample], holds: &dyn Fn(&Outcome) -> bool| -> f64 {
                let members = group.iter().filter(|s| holds(&outcomes[s.row()]));
                members.map(|s| f64::from(s.copies()) * outcomes[s.row()].weight / one_event).sum()
            };
            let (mut excess, mut variance) = (0.0, 0.0);
            for &time in &table.times {
                let (at_risk, dying) = (|o: &Outcome| o.is_at_risk(time), |o: &Outcome| o.is_event() && o.time == time);
                let (y, d, y_left) = (weight(&samples, &at_risk), weight(&samples, &dying), weight(&left, &at_risk));
                excess += weight(&left, &dying) - y_left * d / y;
                variance += d * (y_left / y) * (1.0 - y_left / y) * (y - d) / (y - 1.0).max(1.0);
            }
            if variance > 0.0 { excess * excess / variance } else { 0.0 }
        };
        let (largest, design) =
            (splits.iter().map(naive).fold(0.0, f64::max), WeightsAndEntries::new(&outcomes, &table));
        let (padded, weighing) = (padded(&samples), Weighing(design.as_ref()));
        let node = NodeSamples { counts: NodeCounts::of(&samples, weighing), weighing, ..node_of(&padded, &[]) };
        for level in instruction_sets() {
            let (mut kernel, min_leaf) = (GeneralLogRankSplitter::default(), NodeCounts { rows: 1, events: 0 });
            kernel.prepare(node);
            let best = dispatch!(level, simd => kernel.best(simd, &codes, &splits, node.counts, min_leaf));
            assert_near(naive(&best.split), largest, 2e-3 * largest);
            assert_near(best.score / f64::from(weighing.event_weight()), largest, 2e-3 * largest);
        }
    }
}

fn whole_sample(ranked: &RankedCohort<'_>) -> Vec<Sample> {
    ranked.packed_outcomes.iter().enumerate().map(|(row, &outcome)| Sample::new(row, 1, outcome)).collect()
}

#[test]
fn the_log_rank_statistic_is_that_of_survdiff() {
    let veteran = only(&cohort(VETERAN), &["karno"]);
    let (ranked, oracle) =
        (RankedCohort::new(&veteran, &LifeTable::new(&veteran.outcomes), None).unwrap(), oracle("log_rank"));
    let codes: Vec<Codes> = veteran.columns[0].ranks.iter().map(|&rank| [rank as u16; 8]).collect();
    for (karno, expected) in oracle["karno"].as_array().unwrap().iter().zip(oracle["chi_squared"].as_array().unwrap()) {
        let cut = veteran.columns[0].values.iter().position(|&value| Some(value) == karno.as_f64()).unwrap() as u16;
        let min_leaf = NodeCounts { rows: 1, events: 0 };
        let best = log_rank(Level::new(), &whole_sample(&ranked), &codes, &[SplitCandidate { slot: 3, cut }], min_leaf);
        assert!((best.score / expected.as_f64().unwrap() - 1.0).abs() < 1e-5, "{} against {expected}", best.score);
    }
}

#[test]
fn the_poisson_kernel_agrees_with_its_naive_twin_at_every_vector_width() {
    let (mut rng, mut kernel) = (SeededRng::new(2, Purpose::Splitting), PoissonSplitter::default());
    for _ in 0..8 {
        let (samples, codes) = random_node(&mut rng);
        let exposures: Vec<u64> = (0..300).map(|step| (f64::from(step + 1) / 100.0 * EXPOSURE_UNIT) as u64).collect();
        let min_leaf = NodeCounts { rows: 1 + rng.below(10) as u32, events: rng.below(3) as u32 };
        let term = |part: &[Sample]| {
            let exposure: f64 = part.iter().map(|s| f64::from(s.copies()) * exposures[s.step()] as f64).sum();
            let events = f64::from(counts(part).events);
            if events > 0.0 { events * (events / exposure).ln() } else { 0.0 }
        };
        let gain = |split: SplitCandidate| {
            let [left, right] = [true, false].map(|left| side(&samples, &codes, split, left));
            if counts(&left).holds(min_leaf) && counts(&right).holds(min_leaf) {
                2.0 * (term(&left) + term(&right) - term(&samples))
            } else {
                0.0
            }
        };
        let largest = codes
            .iter()
            .flat_map(|row| (0..8).map(|slot| SplitCandidate { slot, cut: row[usize::from(slot)] }))
            .map(gain)
            .fold(0.0, f64::max);
        let (padded, node_codes) = (padded(&samples), NodeCodes::from(codes.as_slice()));
        let node = node_of(&padded, &exposures);
        for level in instruction_sets() {
            let best = dispatch!(level, simd => kernel.best(simd, node, &node_codes, &DISTINCT, None, min_leaf));
            let errors = [best.score - largest, gain(best.split) - largest];
            assert!(errors.iter().all(|error| error.abs() < 1e-7), "{best:?} against {largest}");
        }
    }
}

#[test]
fn gathering_gives_each_rows_rank_and_fills_gaps_as_its_naive_twin_does() {
    let (pbc, mut rng) = (cohort(PBC), SeededRng::new(4, Purpose::Splitting));
    let mut numeric: Vec<u16> = (0..17).filter(|&field| !pbc.fields[usize::from(field)].splits_by_set()).collect();
    for (seed, level) in (0..20).flat_map(|seed| instruction_sets().into_iter().map(move |level| (seed, level))) {
        let (ranked, share) =
            (RankedCohort::new(&pbc, &LifeTable::new(&pbc.outcomes), None).unwrap(), 2 + rng.below(99));
        let samples: Vec<Sample> = whole_sample(&ranked).into_iter().filter(|_| rng.below(100) < share).collect();
        rng.shuffle(&mut numeric);
        let fields = &numeric[..1 + rng.below(8)];
        let rngs = || TreeRngs::new(TreeSeeds { growing: seed, imputation: seed });
        let (mut gathered, mut naive_rng) = (CandidateFields::default(), rngs().gaps);
        let padded = padded(&samples);
        dispatch!(level, simd => gathered.gather(simd, &ranked, fields, node_of(&padded, &[]), false, &mut rngs()));
        for (slot, &field) in fields.iter().enumerate() {
            let ranks = samples.iter().map(|sample| pbc.columns[usize::from(field)].ranks[sample.row()] as u16);
            let seen: Vec<u16> = ranks.clone().filter(|&rank| rank != GAP).collect();
            let mut drawn = || if seen.is_empty() { 0 } else { seen[naive_rng.below(seen.len())] };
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
    let model = model(cohort, options);
    let (ranked, fields) = (
        RankedCohort::new(cohort, &LifeTable::new(&cohort.outcomes), None).unwrap(),
        (0..cohort.fields.len() as u16).collect::<Vec<_>>(),
    );
    let mut trees = [TreeGrower::new(&model.card.settings, &fields, Weighing::default()).grow(
        Level::new(),
        &ranked,
        seed::chain(1, 1)[0],
        &vec![1; cohort.rows()],
    )];
    let model = Model { thresholds: forest::keep_used_thresholds(&ranked, &mut trees), ..model };
    let [tree] = trees;
    let mut members = vec![Vec::new(); tree.nodes.len()];
    (0..cohort.rows()).for_each(|row| members[leaf_of(&model, &tree, &cohort.row(row))].push(cohort.outcomes[row]));
    members.retain(|leaf| !leaf.is_empty());
    (tree, members)
}

#[test]
fn a_poisson_tree_has_the_leaves_of_rpart() {
    let (_, leaves) = whole_tree(&only(&cohort(PBC), &["age", "albumin", "bili", "edema"]), ForestKind::RelativeRisk);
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
    let veteran = cohort(VETERAN);
    let (tree, leaves) = whole_tree(&veteran, ForestKind::Survival);
    let baseline = |risks: &[f64], time: f64| -> f64 {
        let at_risk = |event: f64| {
            leaves
                .iter()
                .zip(risks)
                .map(|(leaf, risk)| risk * leaf.iter().filter(|o| o.time >= event).count() as f64)
                .sum::<f64>()
        };
        veteran.outcomes.iter().filter(|o| o.is_event() && o.time <= time).map(|o| 1.0 / at_risk(o.time)).sum()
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
    let cohort_table = LifeTable::new(&veteran.outcomes);
    for ((stored, leaf), naive) in tree.leaves().zip(&leaves).zip(risks) {
        let table = LifeTable::new(leaf);
        assert!((f64::from(stored.risk) / naive - 1.0).abs() < 1e-6);
        for time in [0.0, 10.0, 100.0, 999.0] {
            let LeafValues { survival, cumulative_hazard: hazard, .. } =
                tree.leaf_values(stored, [0, cohort_table.step(time)]);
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
        let cohort = cohort(csv);
        let options = TrainOptions {
            forest: Some(kind),
            trees: Some(20),
            min_leaf_rows: Some(9),
            min_leaf_events: Some(3),
            ..Default::default()
        };
        let settings: Settings = options.settings(&cohort).unwrap();
        let forests: Vec<_> = instruction_sets()
            .into_iter()
            .map(|level| forest::grow(&cohort, None, &settings, level, &|| {}).unwrap())
            .collect();
        assert!(forests.iter().all(|forest| *forest == forests[0]));
        for tree in &forests[0].trees {
            let spans = tree.spans();
            assert_eq!(spans[0].rows as usize, cohort.rows());
            let events = |jumps: &[Jump]| jumps.iter().map(|jump| jump.events).sum::<u32>();
            assert!(tree.leaves().all(
                |leaf| spans[leaf.node].rows >= 9 && (kind == ForestKind::RelativeRisk || events(leaf.jumps) >= 3)
            ));
        }
    }
}

#[test]
fn a_tree_can_be_regrown_from_its_own_seeds() {
    let pbc = cohort(PBC);
    let settings = TrainOptions { trees: Some(3), ..Default::default() }.settings(&pbc).unwrap();
    let (ranked, fields) =
        (RankedCohort::new(&pbc, &LifeTable::new(&pbc.outcomes), None).unwrap(), (0..17).collect::<Vec<u16>>());
    let grow = |grower: &mut TreeGrower<'_>, seeds: seed::TreeSeeds| {
        grower.grow(Level::new(), &ranked, seeds, &seeds.bootstrap(pbc.rows()))
    };
    let mut used = TreeGrower::new(&settings, &fields, Weighing::default());
    let last = seed::chain(1, 3).into_iter().map(|seeds| grow(&mut used, seeds)).last().unwrap();
    assert_eq!(grow(&mut TreeGrower::new(&settings, &fields, Weighing::default()), last.seeds), last);
}

#[test]
fn another_seed_grows_other_trees_and_a_relative_risk_tree_keeps_to_its_own_fields() {
    let pbc = cohort(PBC);
    let options =
        TrainOptions { preset: Some(crate::Preset::Paper2004), force: Some(vec!["bili".into()]), ..Default::default() };
    let [first, second] = [1, 2].map(|seed| model(&pbc, TrainOptions { seed: Some(seed), ..options.clone() }));
    assert!(first.trees.iter().zip(&second.trees).all(|(first, second)| first.nodes != second.nodes));
    for tree in &first.trees {
        let alone = Model { trees: vec![tree.clone()], ..first.clone() };
        assert!(alone.rows_split_by_field().iter().filter(|&&rows| rows > 0).count() <= 6);
    }
}
