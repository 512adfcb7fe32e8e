//! The statistics packages' formats, typed Parquet, and workbooks with more than plain values.

use rust_xlsxwriter::{Format, Workbook};

use crate::support::*;

/// tests/data/formats/make.py saved the veteran cohort in each of these.
const FORMATS: [&str; 6] =
    ["veteran.dta", "veteran-12.dta", "veteran.sav", "veteran.zsav", "veteran.xpt", "veteran.parquet"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn risks(folder: &Folder) -> Vec<String> {
    folder.run("predict m.rf veteran.csv --times 90").ok().column("survival_90")
}

/// The fixtures lack the first patient's age, which SPSS and Stata hold as a declared missing value.
fn reference(folder: &Folder, flags: &str) -> Vec<String> {
    let column = VETERAN.lines().next().unwrap().split(',').position(|name| name == "age").unwrap();
    folder
        .train(
            edit(VETERAN, |row, cells| {
                if row == 1 {
                    cells[column].clear()
                }
            }),
            flags,
        )
        .ok();
    risks(folder)
}

#[test]
fn each_format_gives_the_model_of_the_csv_from_times_or_from_dates() {
    let folder = Folder::new();
    let expected = reference(&folder, "--only age,karno,diagtime");
    for name in FORMATS {
        folder.train(fixture(name), "").refused(1, &["\"entered\"", "is a date"]);
        for outcome in ["--time time", "--start entered --end ended"] {
            folder
                .run(&format!(
                    "train cohort.csv {outcome} --event status --only age,karno,diagtime --trees 40 --out m.rf"
                ))
                .ok();
            assert_eq!(risks(&folder), expected, "{name} {outcome}");
        }
    }
}

#[test]
fn labels_carry_through_to_the_model_and_name_the_status() {
    let folder = Folder::new();
    for name in &FORMATS[..4] {
        folder.train(fixture(name), "--only age,celltype --event-value Dead").ok();
        let fields = folder.run("inspect m.rf --json").json()["fields"].to_string();
        assert!(
            ["Age in years", "\"label\":\"squamous\"", "unordered"].iter().all(|part| fields.contains(part)),
            "{fields}"
        );
        folder.run("evaluate m.rf veteran.csv").ok();
    }
}

#[test]
fn a_damaged_file_of_any_format_gets_an_answer_or_a_plain_error_within_a_cap_on_memory() {
    let folder = Folder::new();
    for name in FORMATS {
        let whole = fixture(name);
        for step in 1..16 {
            let (mut bytes, at) = (whole.clone(), whole.len() * step * step / 256);
            if step % 4 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at..at + 4].copy_from_slice(&[0xff, 0xff, 0xff, 0x7f])
            }
            let line = "ulimit -d 1000000; exec \"$0\" cox bad --time time --event status --only karno --threads 1";
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", line, env!("CARGO_BIN_EXE_riskforest")]).current_dir(folder.write("bad", bytes).path(""));
            let output = shell.output().unwrap();
            let notes = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !notes.contains("panicked"),
                "{name} at {at}: {notes}"
            );
        }
    }
}

#[test]
fn a_stata_header_that_claims_billions_of_columns_is_refused_before_memory_is_set_aside() {
    let header = [
        &b"<stata_dta><header><release>119</release><byteorder>LSF</byteorder><K>\xfd\xff\xff\xff</K>"[..],
        b"<N>\0\0\0\0\0\0\0\0</N><label>\0\0</label><timestamp>\0</timestamp></header>",
    ];
    Folder::new().train(header.concat(), "").refused(1, &["limit of 20000 columns"]);
}

#[test]
fn write_table_and_aligned_text_are_read_and_an_r_data_file_is_named() {
    let folder = Folder::new();
    folder.train(VETERAN, "").ok();
    let expected = risks(&folder);
    let named = edit(VETERAN, |row, cells| {
        if row > 0 {
            cells.insert(0, format!("\"{row}\""))
        }
    });
    let aligned = edit(VETERAN, |_, cells| cells.iter_mut().for_each(|cell| *cell = format!("{cell:>11}")));
    for text in [named.replace(',', " "), named.replace(',', "\t"), aligned.replace(',', " ")] {
        folder.train(text, "").ok();
        assert_eq!(risks(&folder), expected);
    }
    folder.train(b"RDX3\nX\n\0\0\0\x03", "").refused(1, &["R data file", "write.csv"]);
}

#[test]
fn a_workbook_has_sheets_to_choose_merged_cells_and_formulas_without_values() {
    let mut workbook = Workbook::new();
    for name in ["draft", "final"] {
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        sheet.write_row(0, 0, ["time", "status", "dose", "ward", "ratio"]).unwrap();
        for row in 1..=120 {
            sheet
                .write_row(
                    row,
                    0,
                    [f64::from(1 + row * 37 % 101), f64::from(row % 2), f64::from(14_502 + row * 7 % 31 * 10) / 1000.0],
                )
                .unwrap();
            sheet.write_formula(row, 4, "=A2/C2").unwrap();
        }
        sheet.merge_range(1, 3, 60, 3, "1,5 east", &Format::new()).unwrap();
        sheet.merge_range(61, 3, 120, 3, "west", &Format::new()).unwrap();
    }
    let (folder, bytes) = (Folder::new(), workbook.save_to_buffer().unwrap());
    folder.train(&bytes, "").refused(1, &["--sheet"]);
    folder.train(&bytes, "--sheet other").refused(1, &["draft, final"]);
    folder.train(&bytes, "--sheet Final").refused(1, &["ratio", "never calculated"]);
    folder.train(&bytes, "--sheet Final --ignore ratio").ok();
    assert!(folder.run("predict m.rf cohort.csv").ok().column("imputed").iter().all(String::is_empty));
    folder
        .train(with_column(VETERAN, "a", |row, _| ["x", "y", "#REF!"][row % 3].into()), "")
        .refused(1, &["#REF!", "error"]);
}
