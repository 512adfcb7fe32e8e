//! Calibration and the reported figures, against simulations whose truth is known.

use riskforest::seed::{Purpose, SeededRng};

use crate::support::*;

#[test]
fn risks_stay_right_when_follow_up_depends_on_a_field() {
    let mut rng = SeededRng::new(3, Purpose::Sampling);
    let (mut csv, mut truths) = ("time,status,x,z\n".to_owned(), Vec::new());
    for row in 0..6000 {
        let (x, z) = (f64::from(row % 2), normal(&mut rng));
        let hazard = 0.05 * (1.2 * x + 0.5 * z).exp();
        // The patients with x were enrolled late, so few of them are followed for five years.
        let (death, end) =
            (-rng.unit().ln() / hazard, if x == 1.0 { -2.5 * rng.unit().ln() } else { 8.0 + 4.0 * rng.unit() });
        csv += &format!("{:.3},{},{x},{z:.2}\n", death.min(end), u8::from(death <= end));
        truths.push(1.0 - (-5.0 * hazard).exp());
    }
    let folder = Folder::new();
    folder.train(&csv, "").ok();
    let survival = folder.run("predict m.rf cohort.csv --times 5").ok().numbers("survival_5");
    for x in [0, 1] {
        let errors = survival.iter().zip(&truths).skip(x).step_by(2).map(|(survival, truth)| 1.0 - survival - truth);
        assert_near(errors.sum::<f64>() / 3000.0, 0.0, 0.02);
    }
}

#[test]
fn patients_with_the_same_fields_are_tied_out_of_bag() {
    let folder = Folder::new();
    let complete: Vec<&str> = PBC.lines().filter(|line| !line.ends_with(',')).collect();
    for flags in ["", "--no-calibration"] {
        folder.train(complete.join("\n"), &format!("--only stage {flags}")).ok();
        let study = folder.run("evaluate m.rf cohort.csv --by stage --json").json();
        let within: Vec<f64> =
            study["subgroups"].as_array().unwrap().iter().filter_map(|group| group["concordance"].as_f64()).collect();
        assert!(within.len() >= 3);
        within.into_iter().for_each(|concordance| assert_near(concordance, 0.5, 1e-9));
        // With four values, the stage's own concordance is what any model of it can have.
        assert_near(number(&study["concordance"]), 0.70, 0.02);
    }
}

#[test]
fn a_selection_from_noise_gives_everyone_nearly_one_risk() {
    let folder = Folder::new();
    folder.write("noise.csv", simulate(1, 240, 400, |_| 0.0)).write("fresh.csv", simulate(2, 200, 400, |_| 0.0));
    let summary = folder.run("select noise.csv --time time --event status --trees 100 --out m.rf").ok().notes;
    assert!(summary.contains("may be noise"), "{summary}");
    let mut survival = folder.run("predict m.rf fresh.csv --times 0.7").ok().numbers("survival_0.7");
    survival.sort_by(f64::total_cmp);
    assert!(survival[195] - survival[4] < 0.12, "{} to {}", survival[4], survival[195]);
    assert_near(survival[100], (-0.7f64).exp(), 0.08);
}

#[test]
fn a_selection_among_many_fields_is_calibrated_for_new_patients_and_can_be_verified() {
    let (folder, risk) = (Folder::new(), |x: &[f64]| x[..6].iter().sum::<f64>() - 3.0);
    folder.write("genes.csv", simulate(1, 400, 300, risk)).write("fresh.csv", simulate(2, 3000, 300, risk));
    folder.run("select genes.csv --time time --event status --trees 100 --out m.rf").ok();
    assert_near(number(&folder.run("evaluate m.rf fresh.csv --json").json()["calibration_slope"]), 1.0, 0.3);
    assert!(folder.run("verify m.rf genes.csv").ok().out.starts_with("identical"));
}

#[test]
fn the_next_step_of_a_scale_is_answered_with_a_warning_and_a_missing_value_code_is_refused() {
    let scales = [("ecog", [0, 1, 2]), ("karnofsky", [60, 70, 80]), ("uneven", [1, 2, 4]), ("high", [6, 7, 8])];
    let csv = scales.iter().enumerate().fold(VETERAN.to_owned(), |csv, (at, (name, steps))| {
        with_column(&csv, name, |row, _| steps[row / (at + 1) % 3].to_string())
    });
    let folder = Folder::new();
    folder.train(csv, "--only ecog,karnofsky,uneven,high").ok();
    let rows =
        ["3,50,1,6", "2,60,1,6", "4,60,1,6", "9,60,1,6", "-1,60,1,6", "0,99,1,6", "0,60,3,6", "0,60,5,6", "0,60,1,9"];
    let output =
        folder.write("p.csv", format!("ecog,karnofsky,uneven,high\n{}", rows.join("\n"))).run("predict m.rf p.csv");
    assert!(
        output.column("error").iter().enumerate().all(|(row, error)| error.is_empty() == (row < 2)),
        "{}",
        output.out
    );
    assert!(output.column("warnings")[0].contains("ecog: 3 is outside the training range"));
    assert_eq!(output.column("relative_risk")[0], output.column("relative_risk")[1]);
}
