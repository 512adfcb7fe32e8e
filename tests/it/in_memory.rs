//! Cohorts that a program builds from its own columns.

use crate::support::*;

#[test]
fn a_study_design_in_memory_gives_the_model_that_its_file_gives() {
    let rows = 0..300_u32;
    let column = |value: fn(u32) -> u32| Vec::from_iter(rows.clone().map(|row| f64::from(value(row))));
    let (times, entries) = (column(|row| 10 + row * 7 % 101), column(|row| row % 9));
    let (weights, xs) = (column(|row| 1 + row % 4), column(|row| row * 7 % 101 + row % 30));
    let (statuses, centres) = (column(|row| row % 3), Vec::from_iter(rows.clone().map(|row| 10 + row % 40)));
    let has_status = |status: f64| Vec::from_iter(statuses.iter().map(|&own| own == status));
    let built = riskforest::Cohort::builder(&times, &has_status(1.0))
        .and_then(|builder| builder.competing_events(&has_status(2.0)))
        .and_then(|builder| builder.entry_times(&entries))
        .and_then(|builder| builder.weights(&weights))
        .and_then(|builder| builder.clusters(&centres))
        .and_then(|builder| builder.numbers("x", &xs))
        .and_then(|builder| builder.build());
    let options = riskforest::TrainOptions { trees: Some(40), ..Default::default() };
    let in_memory = riskforest::train(&built.unwrap(), &options, &Default::default(), &|| {}).unwrap();

    let folder = Folder::new();
    let line = |at: usize| {
        format!("{},{},{},{},{},{}\n", times[at], statuses[at], entries[at], weights[at], centres[at], xs[at])
    };
    let csv = format!("time,status,entry,weight,centre,x\n{}", String::from_iter((0..300).map(line)));
    folder
        .train(csv, "--event-value 1 --competing-value 2 --entry entry --weights weight --cluster centre --keep x")
        .ok();
    folder.write("memory.rf", in_memory.to_bytes().unwrap());
    folder.write("p.csv", "x\n20\n60\n100\n");
    let risks =
        |model: &str| folder.run(&format!("predict {model} p.csv --from 8 --times 50")).ok().numbers("relative_risk");
    assert_eq!(risks("memory.rf"), risks("m.rf"));
}

#[test]
fn columns_in_memory_give_the_model_that_their_file_gives() {
    let rows: Vec<Vec<&str>> = PBC.lines().map(|line| line.split(',').collect()).collect();
    let cells = |column: usize| rows[1..].iter().map(move |row| row[column]);
    let numbers = |column| cells(column).map(|cell| cell.parse().unwrap_or(f64::NAN)).collect::<Vec<f64>>();
    let events: Vec<bool> = cells(1).map(|cell| cell == "1").collect();
    let start = || riskforest::Cohort::builder(&numbers(0), &events).unwrap();
    let built = (2..rows[0].len()).rev().fold(start(), |builder, column| match rows[0][column] {
        "sex" => builder.categories("sex", cells(column)).unwrap(),
        name => builder.numbers(name, &numbers(column)).unwrap(),
    });
    let options = riskforest::TrainOptions { trees: Some(10), ..Default::default() };
    assert!(
        riskforest::train(&built.build().unwrap(), &options, &Default::default(), &|| {}).unwrap()
            == model(PBC, options)
    );

    let refusals = [
        (start().numbers("age", &[1.0, 2.0]).map(drop), "2 values for 418 patients"),
        (start().numbers("age", &[f64::INFINITY; 418]).map(drop), "at index 0"),
        (start().numbers("age", &numbers(3)).unwrap().numbers("AGE", &numbers(3)).map(drop), "a name of its own"),
        (start().numbers("age", &[1.0; 418]).unwrap().build().map(drop), "two different values"),
        (riskforest::Cohort::builder(&[1.0, -1.0], &[true, true]).map(drop), "at index 1"),
    ];
    for (refusal, reason) in refusals {
        assert!(refusal.unwrap_err().to_string().contains(reason), "{reason}");
    }
}

#[test]
fn codes_that_differ_by_a_last_zero_stay_distinct() {
    let (times, events) = ([1.0, 2.0, 3.0], [true; 3]);
    let builder = riskforest::Cohort::builder(&times, &events).unwrap();
    let cohort = builder.categories("icd", ["250.0", "250.00", "V10"]).unwrap().build().unwrap();
    assert_eq!(cohort.fields()[0].levels.len(), 3);
}
