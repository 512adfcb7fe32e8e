use serde_json::json;

use crate::support::*;

#[test]
fn the_model_does_not_depend_on_threads_or_on_the_order_of_rows_and_columns() {
    let folder = Folder::new();
    for forest in ["survival", "relative-risk"] {
        let train = |csv: &str, flags: &str| {
            folder.train(csv, &format!("--forest {forest} {flags}")).ok();
            folder.read("m.rf")
        };
        let mut lines: Vec<&str> = PBC.lines().collect();
        lines[1..].reverse();
        let first = train(PBC, "--threads 1");
        assert!(first == train(&edit(&lines.join("\n"), |_, cells| cells.reverse()), "--threads 5"));
        let risks = || folder.run("predict m.rf pbc.csv").ok().numbers("relative_risk");
        let first_risks = risks();
        train(PBC, "--seed 2");
        assert!(first_risks.iter().zip(risks()).all(|(first, other)| *first != other));
    }
}

#[test]
fn verify_regrows_the_forest_and_notices_other_data() {
    let folder = Folder::new();
    for flags in ["", "--holdout 0.3", "--preset paper-2004 --force karno"] {
        folder.train(VETERAN, flags).ok();
        assert!(folder.run("verify m.rf veteran.csv").ok().out.contains("identical"));
    }
    folder
        .write("other.csv", VETERAN.replacen("72,1", "73,1", 1))
        .run("verify m.rf other.csv")
        .refused(1, &["not the cohort"]);
}

#[test]
fn presets_have_the_papers_settings() {
    let folder = Folder::new();
    let settings = |flags: &str| {
        folder.run(&format!("train pbc.csv --time time --event status --out m.rf {flags}")).ok();
        let settings = &folder.run("inspect m.rf --json").json()["settings"];
        json!(
            ["forest", "trees", "mtry", "cuts", "min_leaf_rows", "min_leaf_events", "force", "calibrate"]
                .map(|key| &settings[key])
        )
    };
    assert_eq!(settings("--preset paper-2011"), json!(["survival", 1000, 4, 10, 1, 3, [], false]));
    assert_eq!(
        settings("--preset paper-2004 --force BILI"),
        json!(["relative-risk", 35, 5, 0, 20, 0, ["bili"], false])
    );
    folder.train(PBC, "--preset paper-2004").refused(2, &["--force"]);
}

#[test]
fn the_outcome_is_never_guessed() {
    let folder = Folder::new();
    let recoded = |censored: &str, event: &str| {
        edit(VETERAN, |row, cells| {
            cells[1] = match (row, &*cells[1]) {
                (0, _) => "status",
                (_, "1") => event,
                _ => censored,
            }
            .to_owned()
        })
    };
    folder.train(recoded("1", "2"), "").refused(1, &["row 2", "status", "--event-value"]);
    let summary = folder.train(recoded("1", "2"), "--event-value 2").ok().notes;
    assert!(summary.contains("128 (status = 2)") && summary.contains("9 (status = 1)"), "{summary}");
    folder.train(recoded("1", "2"), "--event-value 3").refused(1, &["no row has the event value"]);
    let competing = VETERAN.replacen("411,1", "411,2", 1);
    folder.train(&competing, "").refused(1, &["row 3", "competing"]);
    assert!(folder.train(&competing, "--event-value 1 --censored-value 0,2").ok().notes.contains("10 (status = 0, 2)"));
    for (censored, event) in [("Alive", " DEAD"), ("no", "Yes"), ("FALSE", "TRUE"), ("0.0", "1.0")] {
        assert!(folder.train(recoded(censored, event), "").ok().notes.contains("128 (status"));
    }
    for name in ["censored", "CNSR", "is_alive", "eventFree"] {
        folder.write("c.csv", VETERAN.replacen("status", name, 1));
        folder.run(&format!("train c.csv --time time --event {name} --out m.rf")).refused(1, &[name, "--event-value"]);
    }
}

#[test]
fn a_bad_outcome_is_refused_by_row_and_time_zero_is_valid() {
    let folder = Folder::new();
    for (row, fault) in [("-411,1", "negative"), (",1", "missing"), ("411,", "missing"), ("soon,1", "not a number")] {
        folder.train(VETERAN.replacen("411,1", row, 1), "").refused(1, &["cohort.csv, row 3", fault]);
    }
    folder.train(VETERAN.replacen("411,1", "0,1", 1), "").ok();
    assert!(
        folder
            .run("predict m.rf veteran.csv --times 0")
            .ok()
            .numbers("survival_0")
            .iter()
            .all(|&survival| survival < 1.0)
    );
}

#[test]
fn identifiers_are_left_out_and_the_summary_says_so() {
    let csv = with_column(VETERAN, "MRN", |row, _| (row * 7919 % 1000).to_string());
    let csv =
        with_column(&with_column(&csv, "entry", |row, _| (500 - row).to_string()), "code", |row, _| format!("P-{row}"));
    let summary = Folder::new().train(csv, "").ok().notes;
    assert!(
        summary.contains("MRN (identifier), code (identifier), entry (identifier)") && summary.contains("6: age,"),
        "{summary}"
    );
}

#[test]
fn unordered_levels_split_into_sets_and_ordered_ones_by_their_order() {
    // Forty levels, of which every other is at high risk, so no one cut of their names can tell them apart.
    let level = |x: f64| (x * 39.0).round() as u32;
    let csv = simulate(1, 4000, 1, |x| 2.0 * f64::from(level(x[0]) % 2));
    let csv = edit(&csv, |row, cells| {
        cells[2] = if row == 0 { "site".into() } else { format!("s{:02}", level(cells[2].parse().unwrap())) }
    });
    let folder = Folder::new();
    folder.write("sites.csv", (0..40).fold("site\n".to_owned(), |csv, site| csv + &format!("s{site:02}\n")));
    let alternates = |flags: &str| {
        folder.train(&csv, &format!("--no-calibration --min-leaf-rows 1400 --cuts 0 {flags}")).ok();
        folder.run("predict m.rf sites.csv").ok().numbers("relative_risk").chunks(2).all(|pair| pair[1] > 2.0 * pair[0])
    };
    assert!(alternates(""));
    let levels: Vec<String> = (0..40).map(|site| format!("s{site:02}")).collect();
    folder.write("c.toml", format!("[fields.site]\nkind = 'ordered'\nlevels = {levels:?}"));
    assert!(!alternates("--config c.toml"));
}

#[test]
fn the_relative_risk_follows_the_true_risk() {
    let risk = |x: &[f64]| 2.0 * x[0] + f64::from(u8::from(x[1] > 0.5)) - 1.5;
    let (folder, fresh) = (Folder::new(), simulate(2, 500, 4, risk));
    let truth: Vec<f64> = fresh
        .lines()
        .skip(1)
        .map(|line| risk(&line.split(',').skip(2).map(|x| x.parse().unwrap()).collect::<Vec<_>>()))
        .collect();
    for flags in ["", "--no-calibration --min-leaf-events 40", "--forest relative-risk"] {
        folder.write("fresh.csv", &fresh).train(simulate(1, 5000, 4, risk), flags).ok();
        let found: Vec<f64> =
            folder.run("predict m.rf fresh.csv").ok().numbers("relative_risk").iter().map(|risk| risk.ln()).collect();
        assert!(riskforest::analysis::r_squared(&found, &truth).unwrap() > 0.9, "{flags}");
    }
}

#[test]
fn a_flag_wins_over_the_config_and_a_wrong_config_is_a_wrong_call() {
    let folder = Folder::new();
    folder.write("c.toml", "seed = 9\nmin-leaf-rows = 11\ntrees = 7\nevent_value = [1]\nno_calibration = true\n[fields.AGE]\nrequired = true");
    assert!(
        folder
            .train(VETERAN, "--config c.toml")
            .ok()
            .notes
            .contains("40 survival trees, 3 random fields a node, 10 cuts, at least 11 rows")
    );
    folder
        .write("p.csv", "trt,celltype,karno,diagtime,age,prior\n1,large,60,5,,0")
        .run("predict m.rf p.csv")
        .refused(1, &["age", "without this field"]);
    for (config, fault) in [("tres = 5", "tres"), ("seed = 'x'", "seed"), ("[fields.age]\nlable = 'x'", "lable")] {
        folder.write("c.toml", config).train(VETERAN, "--config c.toml").refused(2, &["c.toml", fault]);
    }
    folder
        .write("c.toml", "[fields.age]\nlimits = [40, 90]")
        .train(VETERAN, "--config c.toml")
        .refused(1, &["row 4", "age", "limits"]);
    for flags in ["--mtry 99", "--min-leaf-rows 0", "--force agee", "--threads 0", "--holdout 2"] {
        folder.train(VETERAN, flags).refused(2, &[flags.split(' ').next().unwrap()]);
    }
}

#[test]
fn curves_from_a_share_of_the_rows_are_smaller_as_accurate_and_can_be_verified() {
    let (folder, csv) = (Folder::new(), simulate(6, 12_000, 3, |x| 2.0 * x[0] + x[1]));
    let train = |flags: &str| {
        let crps = number(&folder.train(&csv, &format!("--json {flags}")).json()["crps"]);
        (crps, folder.read("m.rf").len())
    };
    let (whole, part) = (train(""), train("--curve-share 0.2"));
    assert!(part.0 < whole.0 * 1.005 && part.1 < whole.1 / 2, "{part:?} against {whole:?}");
    folder.run("verify m.rf cohort.csv").ok();
}
