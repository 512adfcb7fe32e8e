//! The kernel, the permutation scorer and the Shapley values against naive twins.

use std::borrow::Cow;

use super::window::Window;
use super::*;
use crate::impute::Imputer;
use crate::model::{DRAWS, LeafValues, Node, Tree};
use crate::test_support::*;
use crate::train::scoring;
use crate::{ForestKind, Model, TrainOptions};

fn walk(model: &Model, tree: &Tree, values: &[f64], step: usize) -> LeafValues {
    leaf_values(tree, leaf_of(model, tree, values), step)
}

#[test]
fn the_kernel_agrees_with_walking_each_tree() {
    let (cohort, times) = (pbc_with_sites(), [1826.0, 0.0, 400.0, 400.5, 4795.0]);
    for (forest, events) in [(ForestKind::Survival, 1), (ForestKind::Survival, 60), (ForestKind::RelativeRisk, 1)] {
        let options =
            TrainOptions { trees: Some(15), forest: Some(forest), min_leaf_events: Some(events), ..Default::default() };
        let model = model(&cohort, options);
        let (for_window, schedule) =
            Pipeline::for_window(Cow::Borrowed(&model), Window::new(&model, &times, None)).unwrap();
        for (pipeline, has_hazards) in [(Pipeline::new(Cow::Borrowed(&model)).unwrap(), true), (for_window, false)] {
            let (value, grid) = (|row: usize, field: usize| cohort.columns[field].value(2 * row), &schedule.grids[0]);
            pipeline.score(
                &PatientBlock { patients: 200, value, scored_by: None },
                &[],
                &schedule,
                |_, row, means, _| {
                    for time in 0..times.len() {
                        let reached = |tree| walk(&model, tree, &cohort.row(2 * row), grid.step(time));
                        let leaves: Vec<LeafValues> = model.trees.iter().map(reached).collect();
                        let mean = |of: fn(&LeafValues) -> f64| leaves.iter().map(of).sum::<f64>() / 15.0;
                        assert_near(means.risk, mean(|leaf| leaf.risk), 1e-8);
                        assert_near(means.log_risk, mean(|leaf| leaf.risk.ln()), 1e-6);
                        assert_near(means.survival[time], mean(|leaf| leaf.survival), 1e-8);
                        if has_hazards {
                            assert_near(means.cumulative_hazard[time], mean(|leaf| leaf.cumulative_hazard), 1e-8);
                        }
                    }
                },
            );
        }
    }
}

/// The values with their gaps filled by one draw.
fn completed(values: &[f64], imputer: &Imputer, draw: usize) -> Vec<f64> {
    let mut completed = values.to_vec();
    for gap in imputer.fill(1, |_, field| values[field]) {
        completed[gap.field as usize] = imputer.value(&gap, draw % DRAWS);
    }
    completed
}

#[test]
fn each_tree_scores_its_own_draw_and_the_answer_is_near_the_mean_risk_of_the_completed_patients() {
    let cohort = pbc_with_sites();
    for forest in [ForestKind::Survival, ForestKind::RelativeRisk] {
        let model = model(&cohort, TrainOptions { trees: Some(320), forest: Some(forest), ..Default::default() });
        let pipeline = Pipeline::new(Cow::Borrowed(&model)).unwrap();
        let (imputer, schedule) =
            (pipeline.imputer().unwrap(), pipeline.schedule(Window::new(&model, &[1826.0], None)));
        let mut errors = Vec::new();
        for row in (0..418).step_by(21) {
            let mut values = cohort.row(row);
            values[4] = f64::NAN;
            let drawn: Vec<Vec<f64>> = (0..DRAWS).map(|draw| completed(&values, imputer, draw)).collect();
            let block = PatientBlock { patients: 1, value: |_, field| values[field], scored_by: None };
            pipeline.score(&block, &pipeline.fill(&block), &schedule, |_, _, means, _| {
                let leaves = model
                    .trees
                    .iter()
                    .enumerate()
                    .map(|(at, tree)| walk(&model, tree, &drawn[at % DRAWS], schedule.grids[0].step(0)));
                assert_near(means.survival[0], leaves.map(|leaf| leaf.survival).sum::<f64>() / 320.0, 1e-8);
            });
            let (each, mut mean) = (
                PatientBlock { patients: DRAWS, value: |at: usize, field: usize| drawn[at][field], scored_by: None },
                0.0,
            );
            pipeline.run(&each, &schedule, |_, estimate| mean += estimate.survival[0] / DRAWS as f64);
            pipeline.run(&block, &schedule, |_, estimate| errors.push(estimate.survival[0] - mean));
        }
        assert!(errors.iter().all(|error| error.abs() < 0.04), "{errors:?}");
        assert_near(errors.iter().sum::<f64>() / errors.len() as f64, 0.0, 0.01);
    }
}

#[test]
fn permuting_a_field_changes_the_risk_as_walking_each_tree_again_does() {
    let cohort = pbc_with_sites();
    let model = model(&cohort, TrainOptions { trees: Some(12), min_leaf_events: Some(1), ..Default::default() });
    let value = |row: usize, field: usize| cohort.columns[field].value(row);
    // Even trees score the first 64 patients, and odd ones all 70.
    let scored_by = |tree: usize| PatientSet::matching(&Vec::from_iter(0..70), |&at| at < 64 || tree % 2 == 1);
    let block = PatientBlock { patients: 70, value: |at, field| value(5 * at, field), scored_by: Some(&scored_by) };
    let pipeline = Pipeline::new(Cow::Borrowed(&model)).unwrap();
    for (at, found) in
        PermutationScorer::new(pipeline.event()).score(&block, |at, field| value(417 - at, field)).iter().enumerate()
    {
        let trees = || model.trees.iter().enumerate().filter(|(tree, _)| at < 64 || tree % 2 == 1);
        let risk = |values: &[f64]| trees().map(|(_, tree)| walk(&model, tree, values, 0).risk).sum::<f64>();
        assert_eq!((found.trees as usize, found.risk), (trees().count(), risk(&cohort.row(5 * at))));
        for (field, change) in found.changes.iter().enumerate() {
            let mut values = cohort.row(5 * at);
            values[field] = value(417 - at, field);
            assert_near(found.risk + change, risk(&values), 1e-12);
        }
    }
}

#[test]
fn out_of_bag_scores_use_exactly_the_trees_that_did_not_see_the_row() {
    let cohort = cohort(PBC);
    let model = model(&cohort, TrainOptions { trees: Some(5), ..Default::default() });
    let scores = scoring::forest_out_of_bag(&model, &cohort, None, Window::new(&model, &[1000.0], None))
        .unwrap()
        .event()
        .clone();
    let bags: Vec<Vec<u8>> = model.trees.iter().map(|tree| tree.seeds.bootstrap(418)).collect();
    let mut found = scores.rows.iter().zip(&scores.log_risks);
    for row in (0..418).filter(|&row| bags.iter().any(|bag| bag[row] == 0)) {
        let unseen = model.trees.iter().zip(&bags).filter(|(_, bag)| bag[row] == 0);
        let risks: Vec<f64> = unseen.map(|(tree, _)| walk(&model, tree, &cohort.row(row), 0).risk).collect();
        let (&scored, log_risk) = found.next().unwrap();
        assert_eq!(scored as usize, row);
        assert_near(log_risk.exp(), risks.iter().sum::<f64>() / risks.len() as f64, 1e-8);
    }
    assert!(found.next().is_none() && scores.rows.len() < 418);
}

#[test]
fn gaps_go_left_as_often_as_the_observed_values_did() {
    let model = model(&cohort(PBC), TrainOptions::default());
    let (mut splits, mut shares, mut gone_left) = (0.0, 0.0, 0.0);
    for (node, left) in model.trees.iter().flat_map(|tree| tree.nodes.iter().zip(tree.gaps_go_left())) {
        let Node::Split { left_share, .. } = *node else { continue };
        let share = f64::from(left_share) / f64::from(Node::WHOLE_SHARE);
        if share < 0.4 {
            (splits, shares, gone_left) = (splits + 1.0, shares + share, gone_left + f64::from(u8::from(left)));
        }
    }
    assert_near(gone_left / splits, shares / splits, 0.04);
}

/// The risk under a node when only the fields in the `known` bit set are known.
fn expected_risk(model: &Model, tree: &Tree, node: usize, values: &[f64], known: usize, step: usize) -> f64 {
    let Node::Split { field, .. } = tree.nodes[node] else { return 1.0 - leaf_values(tree, node, step).survival };
    let spans = tree.spans();
    let left_share = match known >> field & 1 {
        0 => f64::from(spans[node + 1].rows) / f64::from(spans[node].rows),
        _ => f64::from(u8::from(goes_left(model, tree, node, values))),
    };
    let below = |child: usize| expected_risk(model, tree, child, values, known, step);
    left_share * below(node + 1) + (1.0 - left_share) * below(spans[node + 1].end as usize)
}

#[test]
fn contributions_are_the_brute_force_shapley_values() {
    for forest in [ForestKind::Survival, ForestKind::RelativeRisk] {
        let options = TrainOptions {
            trees: Some(4),
            forest: Some(forest),
            min_leaf_rows: Some(4),
            min_leaf_events: Some(1),
            no_calibration: Some(true),
            ..Default::default()
        };
        let model = model(&cohort(VETERAN), options);
        let predictor = Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
        let given = [
            ("karno", 55.0.into()),
            ("celltype", "adeno".into()),
            ("age", 66.0.into()),
            ("trt", 2.0.into()),
            ("prior", 0.0.into()),
        ];
        let patient = predictor.patient(given).unwrap();
        let explanation = predictor.explain(&patient, &predictor.timeline(&[90.0]).unwrap());
        let step = model.card.life_table.step(90.0);
        // Each tree sees the missing field as its own draw fills it.
        let (imputer, values) = (predictor.pipeline().imputer().unwrap(), patient.values());
        let worth_of = |known| {
            let of_tree = |(at, tree)| expected_risk(&model, tree, 0, &completed(values, imputer, at), known, step);
            model.trees.iter().enumerate().map(of_tree).sum::<f64>() / 4.0
        };
        let worth: Vec<f64> = (0..64).map(worth_of).collect();
        let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
        assert_near(explanation.baseline_risk, worth[0], 1e-12);
        for (position, field) in model.card.fields.iter().enumerate() {
            let gain = |others: usize| {
                factorial(others.count_ones()) * factorial(5 - others.count_ones()) / factorial(6)
                    * (worth[others | 1 << position] - worth[others])
            };
            let found = explanation.contributions.iter().find(|part| part.field == field.name).unwrap();
            assert_near(found.contribution, (0..64).filter(|others| others >> position & 1 == 0).map(gain).sum(), 1e-9);
        }
    }
}

#[test]
fn a_patient_or_timeline_serves_every_predictor_of_its_own_file_and_no_other() {
    let file = |seed| {
        let options = TrainOptions { trees: Some(5), seed: Some(seed), ..Default::default() };
        model(&only(&cohort(VETERAN), &["karno"]), options).to_bytes().unwrap()
    };
    let [own, same, other] = [1, 1, 2].map(|seed| Predictor::from_bytes(&file(seed)).unwrap());
    let patient = |of: &Predictor| of.patient([("karno", 60.0.into())]).unwrap();
    let timeline = |of: &Predictor| of.timeline(&[90.0]).unwrap();
    assert_eq!(own.predict(&patient(&same), &timeline(&same)), same.predict(&patient(&own), &timeline(&own)));
    for (patient, timeline) in [(patient(&other), timeline(&own)), (patient(&own), timeline(&other))] {
        let is_refused = |misuse: &dyn Fn()| std::panic::catch_unwind(std::panic::AssertUnwindSafe(misuse)).is_err();
        assert!(is_refused(&|| drop(own.predict(&patient, &timeline))));
        assert!(is_refused(&|| drop(own.explain(&patient, &timeline))));
    }
}
