use riskforest::seed::{Purpose, SeededRng};
use riskforest::{ForestKind, Model, Predictor, TrainOptions};
use sha2::{Digest, Sha256};

use crate::support::*;

fn small_file(forest: ForestKind) -> Vec<u8> {
    model(VETERAN, TrainOptions { trees: Some(6), forest: Some(forest), ..Default::default() }).to_bytes().unwrap()
}

fn fault(file: &[u8]) -> String {
    Model::from_bytes(file).unwrap_err().to_string()
}

#[test]
fn a_damaged_file_gets_a_clear_error() {
    let file = small_file(ForestKind::Survival);
    assert_eq!(Model::from_bytes(&file).unwrap().to_bytes().unwrap(), file);
    assert!((1..file.len()).all(|length| fault(&file[..length]).contains("truncated")));
    assert!(fault(b"").contains("not a riskforest model") && fault(PBC.as_bytes()).contains("not a riskforest model"));
    assert!(fault(&[&file[..], b"x"].concat()).contains("corrupt"));
    let changed = |at: usize, byte: u8| fault(&[&file[..at], &[byte], &file[at + 1..]].concat());
    assert!(changed(8, 3).contains("too new"));
    assert!((20..file.len()).step_by(7).all(|at| changed(at, !file[at]).contains("checksum")));
    Folder::new().write("m.rf", &file[..500]).run("inspect m.rf").refused(1, &["m.rf", "truncated"]);
}

#[test]
fn damage_under_a_valid_checksum_is_refused_or_harmless() {
    let (mut draws, mut refused) = (SeededRng::new(1, Purpose::Permutation), 0);
    for file in [ForestKind::Survival, ForestKind::RelativeRisk].map(small_file) {
        for _ in 0..3000 {
            let mut damaged = file.clone();
            damaged[52 + draws.below(file.len() - 52)] =
                [0, 1, 251, 252, 253, 255, draws.below(256) as u8][draws.below(7)];
            let checksum = Sha256::digest(&damaged[52..]);
            damaged[20..52].copy_from_slice(&checksum);
            let Ok(predictor) = Predictor::from_bytes(&damaged) else {
                refused += 1;
                continue;
            };
            if let Ok(patient) =
                predictor.patient([("karno", 60.0.into()), ("celltype", "large".into()), ("age", 60.0.into())])
            {
                let Ok(timeline) = predictor.timeline(&predictor.card().curve_times(None)) else { continue };
                let prediction = predictor.predict(&patient, &timeline);
                assert!(
                    prediction.survival.iter().all(|survival| (0.0..=1.0).contains(survival))
                        && prediction.relative_risk.is_finite()
                );
                predictor.explain(&patient, &timeline);
            }
        }
    }
    assert!(refused > 1000);
}

#[test]
fn a_model_holds_no_identifier() {
    let folder = Folder::new();
    folder.train(with_column(VETERAN, "id", |row, _| format!("SECRET{row}")), "").ok();
    assert!(!folder.read("m.rf").windows(6).any(|bytes| bytes == b"SECRET"));
}

/// The files in tests/released were written by released versions. They are never regenerated.
#[test]
fn released_models_give_their_released_predictions() {
    let folder = Folder::new();
    for name in ["v1-survival", "v1-relative-risk"] {
        let released = |extension: &str| {
            std::fs::read(format!("{}/tests/released/{name}.{extension}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        };
        let gappy = edit(VETERAN, |row, cells| cells[2 + row % 6].truncate(if row % 2 == 0 { 99 } else { 0 }));
        let output =
            folder.write("m.rf", released("rf")).write("p.csv", gappy).run("predict m.rf p.csv --times 30,200");
        let expected = Output::of_csv(released("csv"));
        for column in ["relative_risk", "survival_30", "survival_200", "imputed"] {
            assert_eq!(output.column(column), expected.column(column));
        }
    }
}

#[test]
fn verify_names_the_release_that_can_check_a_model_of_an_earlier_recipe() {
    for (name, cohort) in [("pbc", PBC), ("veteran", VETERAN)] {
        let model = std::fs::read(format!("{}/tests/released/v1-regrown-{name}.rf", env!("CARGO_MANIFEST_DIR")));
        let output = Folder::new().write("m.rf", model.unwrap()).write("c.csv", cohort).run("verify m.rf c.csv");
        output.refused(1, &["recipe 1", "riskforest 0.1.0"]);
    }
}
