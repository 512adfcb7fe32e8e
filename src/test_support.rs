//! Cohorts and helpers for the unit tests. They need no file reader, so they run without any feature.

use fearless_simd::Level;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::{LeafValues, Node, Tree};
use crate::seed::SeededRng;
use crate::survival::{Outcome, Status, cohort_order};
use crate::{About, Cohort, Model, TrainOptions};

pub const PBC: &str = include_str!("../examples/pbc/pbc.csv");
pub const VETERAN: &str = include_str!("../tests/data/veteran.csv");

/// A value that R gave; see tests/oracle.
pub fn oracle(key: &str) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(include_str!("../tests/oracle/values.json")).unwrap()[key].clone()
}

/// The cohort in a CSV text that starts with `time,status` and has no quotes.
pub fn cohort(csv: &str) -> Cohort {
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let cells = |column: usize| rows[1..].iter().map(move |row| row[column]);
    let numbers = |column: usize| {
        cells(column)
            .map(|cell| if cell.is_empty() { Ok(f64::NAN) } else { cell.parse() })
            .collect::<Result<Vec<_>, _>>()
    };
    let events: Vec<bool> = cells(1).map(|cell| cell == "1").collect();
    let mut builder = Cohort::builder(&numbers(0).unwrap(), &events).unwrap();
    for (column, name) in rows[0].iter().enumerate().skip(2) {
        builder = match numbers(column) {
            Ok(numbers) => builder.numbers(name, &numbers).unwrap(),
            Err(_) => builder.categories(name, cells(column)).unwrap(),
        };
    }
    builder.build().unwrap()
}

pub fn only(cohort: &Cohort, names: &[&str]) -> Cohort {
    let position = |name: &&str| cohort.fields.iter().position(|field| field.name == *name).unwrap();
    cohort.with_fields(&names.iter().map(position).collect::<Vec<_>>())
}

/// The PBC cohort with a category of forty levels and gaps.
pub fn pbc_with_sites() -> Cohort {
    let site = |row: usize| match row {
        0 => "site".into(),
        _ if row.is_multiple_of(9) => String::new(),
        _ => format!("s{}", row * 7 % 40),
    };
    cohort(&PBC.lines().enumerate().map(|(row, line)| format!("{line},{}\n", site(row))).collect::<String>())
}

pub fn model(cohort: &Cohort, options: TrainOptions) -> Model {
    crate::train(cohort, &options, &About::default(), &|| {}).unwrap()
}

/// A standard normal draw, by the Box-Muller transform.
pub fn normal(rng: &mut SeededRng) -> f64 {
    (-2.0 * rng.unit().ln()).sqrt() * (std::f64::consts::TAU * rng.unit()).cos()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// Every instruction set that this machine has.
pub fn instruction_sets() -> Vec<Level> {
    #[cfg(target_arch = "x86_64")]
    let narrower = [Level::new().as_avx2().map(Level::Avx2), Level::new().as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let narrower: [Option<Level>; 0] = [];
    [Level::new(), Level::baseline()].into_iter().chain(narrower.into_iter().flatten()).collect()
}

/// The naive twin of both tree walkers: whether a patient goes left at a split, read from the stored tree.
pub fn goes_left(model: &Model, tree: &Tree, node: usize, values: &[f64]) -> bool {
    let Node::Split { field, cut, .. } = tree.nodes[node] else { panic!("a leaf has no sides") };
    let (field, cut) = (usize::from(field), cut as usize);
    match values[field] {
        gap if gap.is_nan() => tree.gaps_go_left()[node],
        level if model.card.fields[field].splits_by_set() => {
            tree.level_sets[cut + level as usize / 16] >> (level as usize % 16) & 1 == 1
        }
        number => number <= model.thresholds[field][cut],
    }
}

/// The position of the leaf that a patient reaches.
pub fn leaf_of(model: &Model, tree: &Tree, values: &[f64]) -> usize {
    let (spans, mut node) = (tree.spans(), 0);
    while let Node::Split { .. } = tree.nodes[node] {
        node = if goes_left(model, tree, node, values) { node + 1 } else { spans[node + 1].end as usize };
    }
    node
}

pub fn leaf_values(tree: &Tree, node: usize, step: usize) -> LeafValues {
    tree.leaf_values(tree.leaves().find(|leaf| leaf.node == node).unwrap(), [0, step])
}

/// So many cases from a fixed seed, so that a property test is quick and always tries the same ones.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Outcomes with many ties, in a cohort's order.
pub fn any_outcomes() -> impl Strategy<Value = Vec<Outcome>> {
    let status = prop::sample::select(&[Status::Censored, Status::Competing, Status::Event, Status::Event]);
    let outcome = (0..12u8, status).prop_map(|(time, status)| Outcome::new(time.into(), status));
    prop::collection::vec(outcome, 1..60).prop_map(|mut outcomes| {
        outcomes.sort_by(cohort_order);
        outcomes
    })
}
