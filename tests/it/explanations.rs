use riskforest::model::{Node, Tree};
use riskforest::{ForestKind, Model, Predictor, TrainOptions};

use crate::predicting::pbc_with_sites;
use crate::support::*;

/// The tree's risk when only the fields in the `known` bit set are known.
fn expected_risk(model: &Model, tree: &Tree, at: usize, values: &[f64], known: usize, step: usize) -> f64 {
    let Node::Split { field, cut, .. } = tree.nodes[at] else {
        let (_, risk, jumps) = tree.leaves().find(|leaf| leaf.0 == at).unwrap();
        return 1.0 - tree.leaf_outputs(risk, jumps, step)[1];
    };
    let (spans, value) = (tree.spans(), values[usize::from(field)]);
    let left_share = match (known >> field & 1 == 1, value.is_nan()) {
        (false, _) => f64::from(spans[at + 1].rows) / f64::from(spans[at].rows),
        (true, true) => f64::from(u8::from(tree.gaps_go_left()[at])),
        (true, false) => f64::from(u8::from(model.goes_left(tree, field, cut, value))),
    };
    let below = |child: usize| expected_risk(model, tree, child, values, known, step);
    left_share * below(at + 1) + (1.0 - left_share) * below(spans[at + 1].end as usize)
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
        let model = model(VETERAN, options);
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
        let worth: Vec<f64> = (0..64)
            .map(|known| {
                model
                    .trees
                    .iter()
                    .map(|tree| expected_risk(&model, tree, 0, patient.values(), known, step))
                    .sum::<f64>()
                    / 4.0
            })
            .collect();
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
fn contributions_add_up_to_the_predicted_risk_less_the_baseline() {
    let folder = Folder::new();
    for flags in ["", "--forest relative-risk", "--no-calibration --min-leaf-rows 1 --min-leaf-events 0"] {
        folder.train(pbc_with_sites(), flags).ok();
        let output = folder.run("predict m.rf cohort.csv --times 1826 --explain 1826").ok();
        let names = output.out.lines().next().unwrap().split(',').filter(|name| name.starts_with("contribution_"));
        let parts: Vec<Vec<f64>> = names.map(|name| output.numbers(name)).collect();
        let [survival, risk, baseline] =
            ["survival_1826", "risk_1826", "baseline_risk_1826"].map(|name| output.numbers(name));
        for row in 0..418 {
            assert_eq!(risk[row], 1.0 - survival[row]);
            assert_near(parts.iter().map(|part| part[row]).sum(), risk[row] - baseline[row], 1e-8);
        }
    }
}

#[test]
fn the_missing_field_that_could_move_the_risk_most_comes_first() {
    let predictor =
        Predictor::from_bytes(&model(PBC, TrainOptions { trees: Some(100), ..Default::default() }).to_bytes().unwrap())
            .unwrap();
    let given = [
        ("age", 50.0),
        ("albumin", 3.5),
        ("protime", 10.5),
        ("edema", 0.0),
        ("stage", 3.0),
        ("copper", 70.0),
        ("ast", 110.0),
        ("ascites", 0.0),
    ];
    let risk_with = |more: &[(&str, f64)]| {
        let patient = predictor.patient(given.iter().chain(more).map(|&(name, value)| (name, value.into()))).unwrap();
        predictor.explain(&patient, &predictor.timeline(&[1826.0]).unwrap())
    };
    let missing = risk_with(&[]).missing;
    assert!(missing.len() == 9 && missing[0].field == "bili");
    assert_near(missing[0].risk_high, risk_with(&[("bili", 14.0)]).risk, 0.01);
    assert_near(missing[0].risk_low, risk_with(&[("bili", 0.5)]).risk, 0.01);
}
