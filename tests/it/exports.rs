//! Clinical exports as they come: each gives the model of the clean file, or is refused with advice that works.

use crate::support::*;

fn clean() -> String {
    let in_days = |row: usize, cells: &mut Vec<String>| {
        if row > 0 {
            cells[0] = (1.0 + cells[0].parse::<f64>().unwrap() * 1000.0).round().to_string();
        }
    };
    edit(&simulate(11, 300, 3, |x| 1.5 * x[0] - 0.7), in_days)
}

fn day(cells: &[String]) -> u32 {
    cells[0].parse().unwrap()
}

/// Rewrites one cell of each row under the header.
fn with_cell(csv: &str, column: usize, cell: impl Fn(usize, &[String]) -> String) -> String {
    edit(csv, |row, cells| {
        if row > 0 {
            cells[column] = cell(row, cells);
        }
    })
}

impl Folder {
    fn train_with(&self, csv: &str, flags: &[&str]) -> Output {
        let output =
            self.write("cohort.csv", csv).command("train cohort.csv --trees 40 --out m.rf").args(flags).output();
        Output::of(output.unwrap())
    }

    /// What the last model says of the clean cohort.
    fn answers(&self) -> Vec<String> {
        self.write("clean.csv", clean()).run("predict m.rf clean.csv --times 500").column("survival_500")
    }

    #[track_caller]
    fn assert_model_of(&self, reference: &str) {
        let found = self.answers();
        self.run("verify m.rf cohort.csv").ok();
        self.train(reference, "").ok();
        assert_eq!(found, self.answers());
    }
}

#[test]
fn a_status_is_read_by_its_label_and_asked_about_where_its_direction_is_open() {
    let folder = Folder::new();
    let spelled =
        |dead: &str, alive: &str| with_cell(&clean(), 1, |_, cells| if cells[1] == "1" { dead } else { alive }.into());
    folder.train(spelled("1:DECEASED", "0:LIVING"), "").ok();
    folder.assert_model_of(&clean());
    folder
        .train_with(
            &spelled("\"Dead, of cancer\"", "Alive"),
            &["--time=time", "--event=status", "--event-value=Dead, of cancer"],
        )
        .ok();
    folder.assert_model_of(&clean());
    let registry = spelled("0", "1").replacen("status", "PUF_VITAL_STATUS", 1);
    folder.train_with(&registry, &["--time=time", "--event=puf_vital_status"]).refused(1, &["--event-value"]);
}

#[test]
fn a_time_can_be_spread_over_columns_of_days_or_of_dates_with_times_of_day() {
    let folder = Folder::new();
    let split = |header: &str, end: &dyn Fn(u32) -> String| {
        edit(&clean(), |row, cells| {
            cells[0] = match (row, cells[1].as_str()) {
                (0, _) => header.into(),
                (_, "1") => format!("{},'--", end(day(cells))),
                _ => format!("[Not Available],{}", end(day(cells))),
            }
        })
    };
    folder.train_with(&split("death,seen", &|day| day.to_string()), &["--time=death,seen", "--event=status"]).ok();
    folder.assert_model_of(&clean());
    let date = |day: u32| jiff::civil::date(2010, 1, 1).checked_add(jiff::Span::new().days(day)).unwrap();
    let dated = |at: &str| {
        with_column(&split("death,seen", &|day| format!("{}{at}", date(day))), "start", |_, _| "2010-01-01".into())
    };
    let flags = ["--start=start", "--end=death,seen", "--ignore=status"];
    folder.train_with(&dated(""), &flags).ok();
    folder.assert_model_of(&clean());
    for at in [" 18:00", " 6:00:00 PM", "T20:00:00+02:00"] {
        folder.train_with(&dated(at), &flags).ok();
        folder.assert_model_of(&with_cell(&clean(), 0, |_, cells| format!("{}.75", cells[0])));
    }
    let of_sas = split("death,seen", &|day| date(day).strftime("%d%^b%Y:18:00:00").to_string());
    folder.train_with(&with_column(&of_sas, "start", |_, _| "01JAN2010".into()), &flags).ok();
    folder.assert_model_of(&with_cell(&clean(), 0, |_, cells| format!("{}.75", cells[0])));
    let placeholder = dated("").replacen("[Not Available],20", "9999-12-31,20", 3);
    folder.train_with(&placeholder, &flags).refused(1, &["placeholder", "3 such rows", "--na 9999-12-31"]);
    folder.train_with(&placeholder, &[&flags[..], &["--na=9999-12-31"]].concat()).ok();
    folder.assert_model_of(&clean());
}

#[test]
fn codes_and_words_for_a_gap_are_refused_and_the_model_remembers_what_it_is_told() {
    let folder = Folder::new();
    let with_gaps = |gap: &str| with_cell(&clean(), 2, |row, cells| if row % 10 == 0 { gap } else { &cells[2] }.into());
    for (gap, advice) in [("999", "--na 999"), ("-9", "--na=-9"), ("UNK", "--na UNK")] {
        let notes = folder.train(with_gaps(gap), "").refused(1, &["x0", "30 rows", advice]).notes;
        assert!(!notes.contains("--ignore"), "{notes}");
        folder.train(with_gaps(gap), advice).ok();
        assert_eq!(folder.run("predict m.rf cohort.csv").column("imputed")[9], "x0");
        folder.assert_model_of(&with_gaps(""));
    }
    folder.train(with_gaps("999"), "--keep x0").ok();
    folder.train(with_gaps(">1"), "").refused(1, &["stands_for"]);
    folder.write("c.toml", "[fields.x0]\nstands_for = { '>1' = 1.1 }").train(with_gaps(">1"), "--config c.toml").ok();
    folder.assert_model_of(&with_gaps("1.1"));
}

#[test]
fn distinct_levels_and_codes_stay_distinct() {
    let folder = Folder::new();
    for levels in [&["Y", "N", "F"][..], &["008.45", "250.0", "250.00", "410.1", "410.10"]] {
        let described = folder.train(with_column(&clean(), "a", |row, _| levels[row % levels.len()].into()), "").ok();
        let fields = folder.run("inspect m.rf --json").json()["fields"].clone();
        let found = &fields.as_array().unwrap().iter().find(|field| field["name"] == "a").unwrap()["levels"];
        assert_eq!(found.as_array().unwrap().len(), levels.len(), "{found} {}", described.notes);
        folder.run("verify m.rf cohort.csv").ok();
    }
}

#[test]
fn every_kind_of_leak_is_named_in_one_message_and_keep_overrides_it() {
    let relapse = |row: usize, cells: &[String]| {
        f64::from(day(cells)) * if row.is_multiple_of(3) { 0.1 + (row % 7) as f64 / 10.0 } else { 1.0 }
    };
    let csv = with_column(&clean(), "ward", |_, cells| u8::from(cells[1] == "1" && day(cells) < 250).to_string());
    let csv = with_column(&csv, "second", |row, cells| format!("{:.2}", relapse(row, cells) / 30.44));
    let csv = with_column(&csv, "flag", |row, _| u8::from(row % 3 == 0).to_string());
    let csv = with_column(&csv, "in", |row, _| (19_000 + row * 37 % 97 * 60).to_string());
    let csv = with_column(&csv, "out", |row, cells| (19_000 + row * 37 % 97 * 60 + day(cells) as usize).to_string());
    let folder = Folder::new();
    let notes = folder.train(&csv, "").refused(1, &["4 things", "--ignore flag,out,second,ward"]).notes;
    assert!(!notes.contains("\"x0\""), "{notes}");
    folder.train(&csv, "--ignore out,second,ward,in").refused(1, &["\"flag\"", "second endpoint"]);
    let summary = folder.train(&csv, "--ignore out,second,flag --keep ward").ok().notes;
    assert!(summary.lines().any(|line| line.starts_with("Strongest fields") && line.contains("  ward, ")), "{summary}");
}

#[test]
fn repeated_patients_and_record_numbers_are_found_whatever_their_column_is_called() {
    let (folder, numbered) =
        (Folder::new(), with_column(&clean(), "zq", |row, _| (30_000 + row * 7919 % 9973).to_string()));
    assert!(folder.train(&numbered, "").ok().notes.contains("zq (identifier)"));
    let twice = |csv: &str| {
        let visit = |number: u8| with_column(csv, "visit", |_, _| number.to_string());
        visit(1) + visit(2).split_once('\n').unwrap().1
    };
    folder.train(twice(&numbered), "").refused(1, &["zq", "600 rows are of 300 patients", "--where visit=1"]);
    for flags in ["--where visit=1", "--one-row-per zq --ignore visit"] {
        folder.train(twice(&numbered), flags).ok();
        folder.assert_model_of(&clean());
    }
    folder.train(twice(&numbered), "--one-row-per zq").refused(1, &["visit", "differs"]);
    folder.train(twice(&clean()), "--ignore visit").refused(1, &["300 rows repeat"]);
    folder.train(with_column(&clean(), "Study ID", |_, _| "trial".into()), "").ok();
}

#[test]
fn rows_without_an_outcome_are_counted_and_dropped_only_on_request() {
    let (folder, whole) = (Folder::new(), clean());
    let csv =
        format!("{whole},1,0.5,0.5,0.5\n-4,1,0.5,0.5,0.5\n7,,0.5,0.5,0.5\n8,NA,0.5,0.5,0.5\n9999,0,0.5,0.5,0.5\n");
    folder.train(&csv, "").refused(1, &["4 things", "negative", "placeholder", "2 such rows", "--drop-bad-outcomes"]);
    assert!(folder.train(&csv, "--drop-bad-outcomes --na 9999").ok().notes.contains("2 rows"));
    folder.assert_model_of(&whole);
}

#[test]
fn init_writes_a_config_under_which_a_messy_file_gives_the_clean_model() {
    let csv = with_cell(&clean(), 2, |row, cells| if row % 10 == 0 { "999" } else { &cells[2] }.into());
    let csv = with_column(&csv, "\"form, date\"", |row, _| format!("2014-01-{:02}", 1 + row % 28));
    let csv = with_column(&csv, "cause", |_, cells| if cells[1] == "1" { "cancer" } else { "none" }.into());
    let csv = with_column(&csv, "discharged_to", |row, _| ["home", "ward"][row % 2].into())
        + ",1,0.5,0.5,0.5,2014-01-01,none,home\n";
    let folder = Folder::new();
    folder.write("cohort.csv", csv).run("init cohort.csv --time time --event status --out c.toml").ok();
    folder.run("init cohort.csv --time time --event status --out c.toml").refused(2, &["exists"]);
    let config = String::from_utf8(folder.read("c.toml")).unwrap();
    assert!(
        config.contains("\"cause\", # this field gives the outcome away") && config.contains("na = [\"999\"]"),
        "{config}"
    );
    folder.run("train cohort.csv --config c.toml --trees 40 --out m.rf").ok();
    folder.assert_model_of(&with_cell(&clean(), 2, |row, cells| if row % 10 == 0 { "" } else { &cells[2] }.into()));

    folder
        .write("open.csv", clean().replacen("status", "CNSR", 1))
        .run("init open.csv --time time --event CNSR --out open.toml")
        .ok();
    folder.run("train open.csv --config open.toml --out m.rf").refused(1, &["--event-value"]);
}

#[test]
fn a_word_for_a_gap_does_not_turn_a_short_scale_into_a_category() {
    let folder = Folder::new();
    let csv =
        with_column(VETERAN, "ecog", |row, _| if row.is_multiple_of(9) { "UNK".into() } else { (row % 4).to_string() });
    folder.train(&csv, "").refused(1, &["ecog", "--na UNK"]);
    folder.train(&csv, "--na UNK").ok();
}

#[test]
fn init_takes_a_leak_out_of_the_columns_that_were_chosen() {
    let folder = Folder::new();
    let cause = |_, cells: &[String]| if cells[1] == "1" { "cancer" } else { "none" }.to_owned();
    folder.write("c.csv", with_column(&clean(), "cause", cause));
    folder.run("init c.csv --time time --event status --only x0,cause --out c.toml").ok();
    assert!(folder.run("train c.csv --config c.toml --trees 40 --out m.rf").ok().notes.contains("1: x0"));
    assert!(folder.train(folder.read("c.csv"), "--only x0 --keep cause").ok().notes.contains("2: cause, x0"));
}

#[test]
fn a_second_endpoint_is_caught_in_a_cohort_of_any_size() {
    for rows in [74, 107, 214, 215] {
        let csv = simulate(3, rows, 2, |x| x[0]);
        let earlier = |row: usize, cells: &[String]| {
            (cells[0].parse::<f64>().unwrap()
                * if row.is_multiple_of(4) { 2.0 } else { 2.0 * (row * 37 % 101 + 1) as f64 / 102.0 })
            .to_string()
        };
        Folder::new().train(with_column(&csv, "x9", earlier), "").refused(1, &["x9"]);
    }
}

#[test]
fn a_stand_in_has_a_decimal_point_whatever_its_column_has() {
    let (folder, value) = (Folder::new(), |row: usize| 1000 + row * 7 % 90);
    let written = |row, _: &[String]| if row % 9 == 0 { "low".into() } else { format!("1.{:03}#5", value(row) - 1000) };
    let csv =
        with_cell(&clean(), 2, written).replace('.', "#").replace(',', ";").replace('#', ",").replace(";1,0", ";1.0");
    folder.write("c.toml", "[fields.x0]\nstands_for = { low = 1.125 }").train(csv, "--config c.toml").ok();
    let model = riskforest::Model::load(&folder.path("m.rf")).unwrap();
    let range = model.card().fields.iter().find(|field| field.name == "x0").unwrap().range.unwrap();
    assert_eq!([range.min, range.max], [1.125, 1089.5]);
}

#[test]
fn a_level_that_was_escaped_for_a_spreadsheet_is_read_as_itself() {
    let dipstick = |quote: &str| with_cell(&clean(), 3, |row, _| format!("{quote}{}", ["-ve", "+", "++"][row % 3]));
    let folder = Folder::new();
    folder.train(dipstick("'"), "").ok();
    folder.write("plain.csv", dipstick("")).run("predict m.rf plain.csv").ok();
    folder.assert_model_of(&dipstick(""));
}

#[test]
fn no_is_not_taken_for_an_f_that_stands_beside_y() {
    let folder = Folder::new();
    folder.train(with_cell(&clean(), 3, |row, _| ["F", "Y"][row % 2].into()), "").ok();
    folder.write("p.csv", "x0,x1,x2\n0.5,N,0.5\n").run("predict m.rf p.csv").refused(1, &["x1", "known values"]);
}

#[test]
fn a_very_large_code_for_a_gap_is_a_gap() {
    let folder = Folder::new();
    let with_gaps = |gap: &str| with_cell(&clean(), 2, |row, cells| if row % 10 == 0 { gap } else { &cells[2] }.into());
    folder.train(with_gaps("1e30"), "--na 1e30").ok();
    folder.assert_model_of(&with_gaps(""));
}

#[test]
fn init_keeps_the_year_of_entry_into_a_study_that_closed_on_one_day() {
    let row = |at: usize| {
        let (year, status) = (2000 + at % 20, ["alive", "died of cancer", "died otherwise"][at % 3]);
        let until_close = 12 * (2020 - year);
        format!(
            "{},{status},{year},{}\n",
            if status == "alive" { until_close } else { 1 + at * 37 % until_close },
            at % 7
        )
    };
    let folder = Folder::new();
    folder.write("c.csv", format!("months,status,year,x\n{}", String::from_iter((0..600).map(row))));
    let config = folder.run("init c.csv --time months --event status").out;
    assert!(config.contains("[fields.year]") && !config.contains("gives the outcome away"), "{config}");
}
