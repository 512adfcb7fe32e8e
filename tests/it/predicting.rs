use riskforest::model::{Node, Tree};
use riskforest::predict::{Ensemble, Swaps, Timeline};
use riskforest::train::scoring::{self, Trees};
use riskforest::{ForestKind, Model, Predictor, TrainOptions};

use crate::support::*;

/// A patient's leaf outputs, by walking the stored tree.
pub fn walk(model: &Model, tree: &Tree, values: &[f64], step: usize) -> [f64; 3] {
    let (spans, gaps, mut at) = (tree.spans(), tree.gaps_go_left(), 0);
    while let Node::Split { field, cut, .. } = tree.nodes[at] {
        let value = values[usize::from(field)];
        let left = if value.is_nan() { gaps[at] } else { model.goes_left(tree, field, cut, value) };
        at = if left { at + 1 } else { spans[at + 1].end as usize };
    }
    let (_, risk, jumps) = tree.leaves().find(|leaf| leaf.0 == at).unwrap();
    tree.leaf_outputs(risk, jumps, step)
}

/// The PBC cohort with a category of forty levels and gaps.
pub fn pbc_with_sites() -> String {
    with_column(PBC, "site", |row, _| if row % 9 == 0 { String::new() } else { format!("s{}", row * 7 % 40) })
}

#[test]
fn the_prediction_kernel_agrees_with_walking_each_tree() {
    let (csv, times) = (pbc_with_sites(), [1826.0, 0.0, 400.0, 400.5, 4795.0]);
    let cohort = cohort(&csv);
    for (forest, events) in [(ForestKind::Survival, 1), (ForestKind::Survival, 60), (ForestKind::RelativeRisk, 1)] {
        let model = model(
            &csv,
            TrainOptions { trees: Some(15), forest: Some(forest), min_leaf_events: Some(events), ..Default::default() },
        );
        let timeline = Timeline::new(&model, &times);
        for (ensemble, outputs) in
            [(Ensemble::new(&model).unwrap(), 3), (Ensemble::for_timeline(&model, &timeline).unwrap(), 2)]
        {
            ensemble.score(
                200,
                |row, field| cohort.columns[field].value(2 * row),
                None,
                &timeline,
                |row, raw| {
                    for (at, step) in timeline.time_steps().enumerate() {
                        let leaves: Vec<[f64; 3]> =
                            model.trees.iter().map(|tree| walk(&model, tree, &cohort.row(2 * row), step)).collect();
                        for (output, found) in
                            [raw.risk, raw.survival[at], raw.hazard[at]].into_iter().enumerate().take(outputs)
                        {
                            assert_near(found, leaves.iter().map(|leaf| leaf[output]).sum::<f64>() / 15.0, 1e-8);
                        }
                        assert_near(raw.log_risk, leaves.iter().map(|leaf| leaf[0].ln()).sum::<f64>() / 15.0, 1e-6);
                    }
                },
            );
        }
    }
}

#[test]
fn swapping_a_field_changes_the_risk_as_walking_each_tree_again_does() {
    let csv = pbc_with_sites();
    let options = TrainOptions { trees: Some(12), min_leaf_events: Some(1), ..Default::default() };
    let (cohort, model) = (cohort(&csv), model(&csv, options));
    let value = |row: usize, field: usize| cohort.columns[field].value(row);
    // Even trees score the first 64 patients, and odd ones all 70.
    let chosen = |tree: usize| [u64::MAX, 0b11_1111 * (tree as u64 % 2), 0, 0];
    let swapped = Swaps::new(&model).unwrap().score(
        70,
        |at, field| value(5 * at, field),
        |at, field| value(417 - at, field),
        chosen,
    );
    for (at, found) in swapped.iter().enumerate() {
        let trees = || model.trees.iter().enumerate().filter(|(tree, _)| at < 64 || tree % 2 == 1);
        let risk = |values: &[f64]| trees().map(|(_, tree)| walk(&model, tree, values, 0)[0]).sum::<f64>();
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
    let (cohort, model) = (cohort(PBC), model(PBC, TrainOptions { trees: Some(5), ..Default::default() }));
    let scores = scoring::raw_scores(&model, &cohort, Trees::OutOfBag, &[1000.0]).unwrap();
    let bags: Vec<Vec<u8>> = model.trees.iter().map(|tree| tree.link.bootstrap(418)).collect();
    let mut found = scores.rows.iter().zip(&scores.log_risks);
    for row in (0..418).filter(|&row| bags.iter().any(|bag| bag[row] == 0)) {
        let unseen = model.trees.iter().zip(&bags).filter(|(_, bag)| bag[row] == 0);
        let risks: Vec<f64> = unseen.map(|(tree, _)| walk(&model, tree, &cohort.row(row), 0)[0]).collect();
        let (&scored, log_risk) = found.next().unwrap();
        assert_eq!(scored as usize, row);
        assert_near(log_risk.exp(), risks.iter().sum::<f64>() / risks.len() as f64, 1e-8);
    }
    assert!(found.next().is_none() && scores.rows.len() < 418);
}

#[test]
fn gaps_go_left_as_often_as_the_observed_values_did() {
    let model = model(PBC, TrainOptions::default());
    let draws = model.trees.iter().flat_map(|tree| tree.nodes.iter().zip(tree.gaps_go_left()));
    let rarely_left: Vec<(f64, bool)> = draws
        .filter_map(|(node, left)| {
            if let Node::Split { left_share, .. } = node {
                Some((f64::from(*left_share) / 65535.0, left))
            } else {
                None
            }
        })
        .filter(|(share, _)| *share < 0.4)
        .collect();
    let count = rarely_left.len() as f64;
    assert_near(
        rarely_left.iter().filter(|draw| draw.1).count() as f64 / count,
        rarely_left.iter().map(|draw| draw.0).sum::<f64>() / count,
        0.04,
    );
}

#[test]
fn curves_start_at_one_and_never_rise() {
    let cohort = cohort(PBC);
    for (forest, raw) in [
        (ForestKind::Survival, false),
        (ForestKind::Survival, true),
        (ForestKind::RelativeRisk, false),
        (ForestKind::RelativeRisk, true),
    ] {
        let options =
            TrainOptions { trees: Some(50), forest: Some(forest), no_calibration: Some(raw), ..Default::default() };
        let predictor = Predictor::from_bytes(&model(PBC, options).to_bytes().unwrap()).unwrap();
        let every_step =
            predictor.timeline(&[&[0.0][..], &predictor.card().life_table.times, &[4795.0]].concat()).unwrap();
        for row in 0..cohort.rows() {
            let given = cohort.fields.iter().zip(cohort.row(row)).filter(|(field, _)| field.name != "sex");
            let patient = predictor.patient(given.map(|(field, value)| (field.name.as_str(), value.into()))).unwrap();
            let found = predictor.predict(&patient, &every_step);
            assert!(
                found.survival[0] == 1.0
                    && found.survival.is_sorted_by(|a, b| a >= b)
                    && found.cumulative_hazard.is_sorted()
            );
            assert!(
                found
                    .survival
                    .iter()
                    .zip(&found.cumulative_hazard)
                    .all(|(survival, hazard)| raw || (survival.ln() + hazard).abs() < 1e-9)
            );
            assert_eq!(found.risk_percentile.is_none(), raw);
        }
    }
}

#[test]
fn a_row_gets_the_same_answer_alone_in_any_order_and_with_any_other_times() {
    let folder = Folder::with_model();
    let all = folder.run("predict pbc.rf pbc.csv --times 365,1826").ok();
    let mut lines: Vec<&str> = PBC.lines().collect();
    lines[1..].reverse();
    folder.write("p.csv", edit(&lines.join("\n"), |_, cells| cells.reverse()));
    let reversed = folder.run("predict pbc.rf p.csv --times 4000,1826 --threads 1").ok();
    let alone = folder.write("p.csv", lines[..2].join("\n")).run("predict pbc.rf p.csv --times 1826").ok();
    for column in ["relative_risk", "survival_1826", "imputed"] {
        assert!(all.column(column).iter().eq(reversed.column(column).iter().rev()));
        assert_eq!(alone.column(column)[0], all.column(column)[417]);
    }
    assert!(
        all.out.starts_with("relative_risk,survival_365,survival_1826,imputed,warnings,error\n")
            && alone.column("imputed")[0].contains("chol")
    );
}

#[test]
fn a_refused_row_keeps_its_place_and_makes_the_exit_status_one() {
    let folder = Folder::new();
    folder.train(VETERAN, "").ok();
    let rows = "id,trt,celltype,karno,diagtime,age,prior,note\n=1+1,1,LARGE ,60,5,NA,0,x\nb,1,giant,60,5,60,0,x\nc,3,large,60,5,-1,0,x\nd,1,large\n\
                e,1,large,60,5,90,0,x\nf,,,,,,,x\n";
    let output = folder.write("p.csv", rows).run("predict m.rf p.csv").refused(1, &["4 of 6 rows", "p.csv, row 3"]);
    assert_eq!(output.column("id"), ["'=1+1", "b", "c", "d", "e", "f"]);
    assert_eq!(
        output.column("relative_risk").iter().map(|risk| !risk.is_empty()).collect::<Vec<_>>(),
        [true, false, false, false, true, false]
    );
    let errors = output.column("error");
    assert!(
        errors[1].contains("adeno, large, smallcell, squamous")
            && errors[2].contains("age: -1 is outside")
            && errors[2].contains("trt: 3")
    );
    assert!(errors[3].contains("3 cells") && errors[5].contains("would help most: karno"));
    assert!(
        output.column("imputed")[0] == "age" && output.column("warnings")[4].contains("outside the training range")
    );
}

#[test]
fn a_field_without_a_column_is_an_error_unless_it_is_meant() {
    let folder = Folder::with_model();
    folder.write("p.csv", PBC.replacen("chol", "kol", 1));
    folder.run("predict pbc.rf p.csv").refused(1, &["chol", "--missing"]);
    assert!(
        folder
            .run("predict pbc.rf p.csv --missing chol")
            .ok()
            .column("imputed")
            .iter()
            .all(|imputed| imputed.contains("chol"))
    );
    folder.run("predict pbc.rf pbc.csv --times 5000").refused(2, &["0 to 4795 days"]);
}
