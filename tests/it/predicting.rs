use riskforest::{ForestKind, Predictor, TrainOptions};

use crate::support::*;

/// The PBC cohort with a category of forty levels and gaps.
pub fn pbc_with_sites() -> String {
    with_column(PBC, "site", |row, _| if row % 9 == 0 { String::new() } else { format!("s{}", row * 7 % 40) })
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
            let given = cohort.fields().iter().zip(cohort.row(row)).filter(|(field, _)| field.name != "sex");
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
