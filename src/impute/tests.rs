//! The imputer against a naive twin, and against simulated cohorts whose conditional distributions are known.

use fearless_simd::dispatch;
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;

use super::factors::{FactorModel, dot};
use super::scores::strata;
use super::*;
use crate::Cohort;
use crate::model::{DRAWS, ScoreColumn};
use crate::seed::{Purpose, SeededRng};
use crate::test_support::{assert_near, instruction_sets, normal, pbc_with_sites, seeded};

proptest! {
    #![proptest_config(seeded(40))]

    /// The twin forms the whole covariance matrix, and conditions on the given columns as a textbook does.
    #[test]
    fn conditioning_on_factors_agrees_with_the_whole_covariance(seed: u64, width in 2..70usize, gap_share in 0.1..0.9) {
        let (mut rng, factors) = (SeededRng::new(seed, Purpose::Sampling), width.min(32));
        let mut column = |_| ScoreColumn {
            mean: 0.0,
            spread: 1.0,
            loadings: (0..factors).map(|_| (normal(&mut rng) * 0.8 / (factors as f64).sqrt()) as f32).collect(),
            own_variance: (0.02 + rng.unit() / 2.0) as f32,
        };
        let columns: Vec<ScoreColumn> = (0..width).map(&mut column).collect();
        let scores: Vec<f32> =
            (0..width).map(|at| if at > 0 && rng.unit() < gap_share { f32::NAN } else { normal(&mut rng) as f32 }).collect();
        let loadings = DMatrix::from_fn(width, factors, |row, factor| f64::from(columns[row].loadings[factor]));
        let own = DVector::from_iterator(width, columns.iter().map(|column| f64::from(column.own_variance)));
        let covariance = &loadings * loadings.transpose() + DMatrix::from_diagonal(&own);
        let (missing, given): (Vec<usize>, Vec<usize>) = (0..width).partition(|&at| scores[at].is_nan());
        let cross = covariance.select_rows(&missing).select_columns(&given);
        let slopes = &cross * covariance.select_rows(&given).select_columns(&given).try_inverse().unwrap();
        let means = &slopes * DVector::from_iterator(given.len(), given.iter().map(|&at| f64::from(scores[at])));
        let left = covariance.select_rows(&missing).select_columns(&missing) - slopes * cross.transpose();

        let model = FactorModel::new(&columns);
        let at_width = |level| dispatch!(level, _ => {
            let posterior = model.posterior(&scores);
            missing.iter().map(|&column| model.conditional(&posterior, column)).collect::<Vec<_>>()
        });
        let found: Vec<_> = instruction_sets().into_iter().map(at_width).collect();
        for (at, own) in found[0].iter().enumerate() {
            prop_assert!((f64::from(own.mean) - means[at]).abs() < 1e-3);
            prop_assert!((f64::from(own.variance()) - left[(at, at)]).abs() < 1e-3);
            prop_assert!(at == 0 || (f64::from(dot(&own.shared_noise, &found[0][0].shared_noise)) - left[(at, 0)]).abs() < 1e-3);
            prop_assert!(found.iter().all(|other| other[at].mean == own.mean && other[at].shared_noise == own.shared_noise));
        }
    }
}

#[test]
fn the_strata_are_those_of_a_standard_normal_variable() {
    let strata = strata();
    assert_near(strata.iter().map(|score| f64::from(score * score)).sum(), DRAWS as f64, 1e-4);
    // The mean of the top sixteenth is 1.968, and sixteen strata keep 97.8% of the variance.
    assert_near(strata[DRAWS - 1].into(), 1.968 / 0.978f64.sqrt(), 0.002);
    assert!(strata.is_sorted() && strata.iter().zip(strata.iter().rev()).all(|(a, b)| (a + b).abs() < 1e-6));
}

/// Fields a and b have a correlation of 0.8 and are skewed, `level` follows a, and so many others are noise.
fn correlated_cohort(noise_fields: usize, gap_share: f64) -> Cohort {
    let (mut rng, rows) = (SeededRng::new(5, Purpose::Sampling), 3000);
    let mut normals = || (0..rows).map(|_| normal(&mut rng)).collect::<Vec<f64>>();
    let (a, own, blur, hidden) = (normals(), normals(), normals(), normals());
    let is_gap = |row: usize| normal_share_below(hidden[row]) < gap_share;
    let b: Vec<f64> =
        (0..rows).map(|row| if is_gap(row) { f64::NAN } else { (0.8 * a[row] + 0.6 * own[row]).exp() }).collect();
    let level = |row: usize| match a[row] + blur[row] / 2.0 {
        ..-0.5 => "low",
        ..0.5 => "middle",
        _ => "high",
    };
    let start = Cohort::builder(&Vec::from_iter((0..rows).map(|row| row as f64)), &vec![true; rows]).unwrap();
    let named = start.numbers("a", &a.iter().map(|a| a.exp()).collect::<Vec<_>>()).unwrap().numbers("b", &b).unwrap();
    let builder = named.categories("level", (0..rows).map(level)).unwrap();
    (0..noise_fields)
        .fold(builder, |builder, at| builder.numbers(&format!("noise{at}"), &normals()).unwrap())
        .build()
        .unwrap()
}

#[test]
fn draws_follow_the_true_conditional_distribution() {
    for (noise_fields, gap_share) in [(1, 0.0), (1, 0.4), (80, 0.0), (80, 0.4)] {
        let cohort = correlated_cohort(noise_fields, gap_share);
        let imputer = Imputer::new(fit(&cohort, 1));
        // Only a is given, at a normal score of 1.5. So ln b has mean 1.2 and standard deviation 0.6.
        let gaps = imputer.fill(1, |_, field| if field == 0 { 1.5f64.exp() } else { f64::NAN });
        let drawn = |gap: usize| (0..DRAWS).map(|draw| imputer.value(&gaps[gap], draw)).collect::<Vec<f64>>();
        let moments = |values: &[f64]| {
            let mean = values.iter().sum::<f64>() / DRAWS as f64;
            (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / DRAWS as f64).sqrt())
        };
        let (mean, spread) = moments(&drawn(0).iter().map(|b| b.ln()).collect::<Vec<_>>());
        // Beyond 32 columns the factors only approximate the correlations, and weaken them.
        assert_near(mean, 1.2, if noise_fields > 32 { 0.25 } else { 0.15 });
        assert_near(spread, 0.6, if noise_fields > 32 { 0.2 } else { 0.1 });
        // The levels are in the order high, low, middle, and 98% of such patients are high.
        assert!(drawn(1).iter().filter(|&&level| level == 0.0).count() >= 10 && !drawn(1).contains(&1.0));
        let (mean, spread) = moments(&drawn(2));
        assert_near(mean, 0.0, 0.15);
        assert_near(spread, 1.0, 0.1);
    }
}

#[test]
fn with_more_fields_than_factors_a_near_duplicate_is_still_predicted_by_its_partner() {
    let (mut rng, rows) = (SeededRng::new(6, Purpose::Sampling), 2000);
    let mut builder = Cohort::builder(&Vec::from_iter((0..rows).map(|row| row as f64)), &vec![true; rows]).unwrap();
    for pair in 10..34 {
        let first: Vec<f64> = (0..rows).map(|_| normal(&mut rng)).collect();
        let second: Vec<f64> = first.iter().map(|first| 0.96 * first + 0.28 * normal(&mut rng)).collect();
        builder = builder.numbers(&format!("{pair}a"), &first).unwrap().numbers(&format!("{pair}b"), &second).unwrap();
    }
    let imputer = Imputer::new(fit(&builder.build().unwrap(), 1));
    for gap in imputer.fill(1, |_, field| if field % 2 == 0 { 1.0 } else { f64::NAN }) {
        assert_near((0..DRAWS).map(|draw| imputer.value(&gap, draw)).sum::<f64>() / DRAWS as f64, 0.96, 0.25);
    }
}

#[test]
fn fields_that_go_together_are_high_in_the_same_draws() {
    let imputer = Imputer::new(fit(&correlated_cohort(1, 0.0), 1));
    let gaps = imputer.fill(1, |_, field| if field == 3 { 0.0 } else { f64::NAN });
    let product = |draw: usize| imputer.value(&gaps[0], draw).ln() * imputer.value(&gaps[1], draw).ln();
    assert_near((0..DRAWS).map(product).sum::<f64>() / DRAWS as f64, 0.8, 0.2);
}

#[test]
fn a_training_row_gets_the_draws_of_a_patient_with_its_values() {
    let cohort = pbc_with_sites();
    let draws = CohortDraws::new(Some(&fit(&cohort, 1)), &cohort).unwrap();
    let direct = draws.imputer().fill(300, |row, field| cohort.columns[field].value(100 + row));
    assert!(direct.len() > 500 && draws.of_rows(100..400) == direct);
}
