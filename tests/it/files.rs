//! Files as people really have them, and files that are wrong.

use std::io::Write;
use std::sync::Arc;

use parquet::data_type::{ByteArrayType, DoubleType};
use parquet::file::writer::SerializedFileWriter;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn cells(csv: &str) -> Vec<Vec<&str>> {
    csv.lines().map(|line| line.split(',').collect()).collect()
}

fn workbook(csv: &str, copies: usize) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write(0, 0, "Read me first").unwrap();
    for _ in 0..copies {
        let sheet = workbook.add_worksheet().write(0, 0, "A cohort").unwrap();
        for (row, cells) in (2..).zip(cells(csv)) {
            for (column, cell) in (1..).zip(cells).filter(|(_, cell)| !cell.is_empty()) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number).unwrap(),
                    Err(_) => sheet.write(row, column, cell).unwrap(),
                };
            }
        }
    }
    workbook.save_to_buffer().unwrap()
}

fn parquet(csv: &str) -> Vec<u8> {
    let table = cells(csv);
    let column = |name: &&str| format!("OPTIONAL {} {name};", if *name == "sex" { "BINARY" } else { "DOUBLE" });
    let schema = parquet::schema::parser::parse_message_type(&format!(
        "message m {{ {} }}",
        table[0].iter().map(column).collect::<String>()
    ));
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default()).unwrap();
    for rows in table[1..].chunks(150) {
        let mut group = writer.next_row_group().unwrap();
        for (at, name) in table[0].iter().enumerate() {
            let mut column = group.next_column().unwrap().unwrap();
            let defined: Vec<i16> = rows.iter().map(|row| i16::from(!row[at].is_empty())).collect();
            let values = rows.iter().map(|row| row[at]).filter(|cell| !cell.is_empty());
            match *name {
                "sex" => column.typed::<ByteArrayType>().write_batch(
                    &values.map(Into::into).collect::<Vec<_>>(),
                    Some(&defined),
                    None,
                ),
                _ => column.typed::<DoubleType>().write_batch(
                    &values.map(|cell| cell.parse().unwrap()).collect::<Vec<_>>(),
                    Some(&defined),
                    None,
                ),
            }
            .unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn json_lines(csv: &str) -> String {
    let table = cells(csv);
    let member = |(name, cell): (&&str, &&str)| {
        if *name == "sex" { format!(r#""{name}": "{cell}""#) } else { format!(r#""{name}": {cell}"#) }
    };
    let line = |row: &Vec<&str>| {
        table[0].iter().zip(row).filter(|(_, cell)| !cell.is_empty()).map(member).collect::<Vec<_>>().join(", ")
    };
    table[1..].iter().map(|row| format!("{{{}}}\n", line(row))).collect()
}

#[test]
fn every_format_and_way_of_saving_gives_the_clean_files_result() {
    let each_cell = |change: &dyn Fn(usize, &str) -> String| {
        edit(PBC, |row, cells| cells.iter_mut().for_each(|cell| *cell = change(row, cell)))
    };
    let european =
        edit(PBC, |row, cells| *cells = vec![cells.join(";").replace('.', if row == 0 { "." } else { "," })]);
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("tabs", PBC.replace(',', "\t").into()),
        ("bars", PBC.replace(',', "|").into()),
        (
            "spaces, as R's write.table gives",
            each_cell(&|_, cell| if cell.is_empty() { "NA" } else { cell }.into()).replace(',', " ").into(),
        ),
        ("decimal commas", european.replace('\n', "\r\n").into()),
        ("a byte order mark", format!("\u{feff}{PBC}").into()),
        ("UTF-16", format!("\u{feff}{}", PBC.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a title in Windows text", [b"R\xe9sum\xe9 de l'\xe9tude, 1984\n\n", PBC.as_bytes()].concat()),
        ("Excel's separator line", format!("sep=;\n{european}").into()),
        ("empty rows", PBC.replace("\n4", "\n\n,,,,,,,,,,,,,,,,,,\n4").into()),
        ("case and spaces", each_cell(&|_, cell| format!(" {} ", cell.to_uppercase())).into()),
        ("quotes", each_cell(&|_, cell| format!("\"{cell}\"")).into()),
        (
            "words for gaps",
            each_cell(&|row, cell| if cell.is_empty() { ["NA", "N/A", ".", "NaN"][row % 4] } else { cell }.into())
                .into(),
        ),
        (
            "yes and no",
            edit(PBC, |row, cells| {
                cells[5..8]
                    .iter_mut()
                    .for_each(|cell| *cell = cell.replace('1', ["Yes", "y"][row % 2]).replace('0', "no"))
            })
            .into(),
        ),
        (
            "row names",
            edit(PBC, |row, cells| cells.insert(0, if row == 0 { "\"\"".into() } else { format!("\"{row}\"") })).into(),
        ),
        ("apostrophes", with_column(PBC, "id", |row, _| format!("'{row}")).into()),
        ("gzip", gzip(PBC.as_bytes())),
        ("JSON Lines", gzip(json_lines(PBC).as_bytes())),
        ("xlsx", workbook(PBC, 1)),
        ("Parquet", parquet(PBC)),
    ];
    let folder = Folder::new();
    folder.train(PBC, "").ok();
    let clean =
        folder.write("clean.rf", folder.read("m.rf")).run("predict clean.rf pbc.csv").ok().column("relative_risk");
    for (name, bytes) in variants {
        assert_eq!(folder.train(bytes, "").status, 0, "{name}");
        assert!(folder.run("predict m.rf pbc.csv").ok().column("relative_risk") == clean, "trained on {name}");
        let piped = folder
            .command("predict clean.rf - --out piped.csv")
            .stdin(std::fs::File::open(folder.path("cohort.csv")).unwrap())
            .output();
        let output = Output::of_csv(folder.read("piped.csv"));
        assert!(piped.unwrap().status.success() && output.column("relative_risk") == clean, "predicted from {name}");
    }
}

#[test]
fn follow_up_can_be_two_dates_and_an_ambiguous_order_is_asked_for() {
    let folder = Folder::new();
    folder.train(VETERAN, "").ok();
    let clean = folder.run("predict m.rf veteran.csv --times 100").ok().out;
    let train = |format: &str, flags: &str| {
        let dated = edit(VETERAN, |row, cells| {
            let start = jiff::civil::date(1999, 3, 1 + (row % 12) as i8);
            let end = start + jiff::Span::new().days(cells[0].parse().unwrap_or(0));
            cells[0] = if row == 0 {
                "from,to".into()
            } else {
                format!("{},{}", start.strftime(format), end.strftime(format))
            };
        });
        folder
            .write("c.csv", dated)
            .run(&format!("train c.csv --start from --end to --event status --trees 40 --out m.rf {flags}"))
    };
    for format in
        ["%Y-%m-%d", "%Y-%m-%dT08:30:00", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%d%b%Y", "%B %d %Y", "%Y%m%d"]
    {
        assert!(
            train(format, "").ok().notes.contains("999 days")
                && folder.run("predict m.rf veteran.csv --times 100").ok().out == clean,
            "{format}"
        );
    }
    folder.run("verify m.rf c.csv").ok();
    train("%d/%m/%y", "").refused(1, &["row 2", "four-digit year"]);
    train("%d/%m/%Y", "--date-order mdy").refused(1, &["order"]);
    let short = |flags: &str| {
        folder.run(&format!("train c.csv --start a --end b --event e --out m.rf --min-leaf-rows 1 {flags}"))
    };
    folder.write("c.csv", "a,b,e,x\n01/02/2020,03/04/2020,1,5\n01/03/2020,02/02/2020,1,7");
    short("").refused(1, &["row 2", "--date-order"]);
    short("--date-order dmy").refused(1, &["row 3", "before the start"]);
    assert!(short("--date-order mdy").ok().notes.contains("62 days"));
}

#[test]
fn a_column_that_would_make_nonsense_is_refused_with_its_row_and_a_remedy() {
    let folder = Folder::new();
    let added = |cell: &dyn Fn(usize, &[String]) -> String| with_column(PBC, "extra", cell);
    let cases = [
        (PBC.replacen(",14.5,", ",<0.1,", 1), vec!["row 2", "bili", "<0.1", "stands_for"]),
        (PBC.replacen(",1718,", ",\"1,718\",", 1), vec!["row 2", "alk.phos", "thousands"]),
        (added(&|row, _| format!("2020-{:02}-{:02}", 1 + row % 12, 1 + row % 5)), vec!["row 2", "extra", "date"]),
        (added(&|row, _| format!("seen again in clinic number {}", row % 300)), vec!["row 2", "extra", "free text"]),
        (added(&|row, _| format!("{} mg", row % 40)), vec!["row 2", "extra", "unit"]),
        (
            added(&|row, cells| if cells[1] == "1" { ["liver", "other"][row % 2] } else { "" }.into()),
            vec!["extra", "gives the outcome away", "missing"],
        ),
        (
            added(&|row, cells| if cells[1] == "1" { ["liver", "other"][row % 2] } else { "none" }.into()),
            vec!["extra", "gives the outcome away"],
        ),
        (
            added(&|_, cells| format!("{:.1}", cells[0].parse::<f64>().unwrap() / 365.25)),
            vec!["extra", "gives the outcome away"],
        ),
        (
            added(&|_, cells| format!("{:.0}", cells[0].parse::<f64>().unwrap() / 365.25)),
            vec!["extra", "gives the outcome away"],
        ),
        (
            added(&|row, cells| if row % 3 == 0 { row.to_string() } else { cells[0].clone() }),
            vec!["extra", "gives the outcome away"],
        ),
        (
            added(&|row, cells| if cells[1] == "1" && row % 9 > 0 { ["liver", "other"][row % 2] } else { "" }.into()),
            vec!["extra", "missing"],
        ),
        (added(&|row, _| if row % 30 == 1 { "<0.1".into() } else { (row % 8).to_string() }), vec!["row 2", "<0.1"]),
        (added(&|row, _| format!("{}-{}", ["Jan", "Mar"][row % 2], 10 + row % 7)), vec!["row 2", "date"]),
        (
            added(&|row, _| if row == 400 { "\"open" } else { ["a", "b"][row % 2] }.into()),
            vec!["row 401", "quote is left open"],
        ),
        (PBC.replacen(",1.1,", ",x,", 1).replace('\n', "\r\n"), vec!["row 3,", "bili"]),
        (VETERAN.replace(',', ";").replacen("411;", "1.411;", 1), vec!["row 3", "thousands"]),
        (VETERAN.replacen("squamous", "squamous.", 1), vec!["row 2", "last mark"]),
        (with_column(PBC, "patient_id", |row, _| (row % 400).to_string()), vec!["row 402", "also in row 2"]),
        (with_column(PBC, " BILI", |_, _| "1".into()), vec!["columns 10 and 20", "same name"]),
        (PBC.replacen(",10.6,3\n", "\n", 1), vec!["row 3", "17 cells"]),
        (PBC.replacen(",10.6,3\n", ",10,6,3\n", 1), vec!["row 3", "20 cells"]),
    ];
    for (csv, message) in cases {
        folder.train(csv, "").refused(1, &message);
    }
    folder.train(workbook(PBC, 2), "").refused(1, &["both have the columns"]);
    folder.train(json_lines(PBC).replacen("\"age\"", "\"bili\"", 1), "").refused(1, &["row 1", "twice"]);
    for whole in [workbook(PBC, 1), parquet(PBC), gzip(PBC.as_bytes())] {
        assert!(!folder.train(&whole[..whole.len() / 2], "").refused(1, &["cohort.csv"]).notes.contains("panic"));
    }
}

#[test]
fn odd_cohorts_are_trained_on_or_refused_with_the_reason() {
    let folder = Folder::new();
    let set = |column: usize, cell: &dyn Fn(usize) -> &'static str| {
        edit(VETERAN, |row, cells| {
            if row > 0 {
                cells[column] = cell(row).into()
            }
        })
    };
    let summary = folder.train(with_column(&set(2, &|_| "1"), "blank", |_, _| String::new()), "").ok().notes;
    assert!(summary.contains("blank (empty), trt (constant)"), "{summary}");
    folder.train(set(1, &|_| "0"), "").refused(1, &["none of the 137 rows has an event"]);
    folder.train(set(1, &|row| if row == 5 { "1" } else { "0" }), "").refused(1, &["too few"]);
    folder.train(VETERAN.lines().take(2).collect::<Vec<_>>().join("\n"), "").refused(1, &["only one row"]);
    folder.train("time,status,x\n", "").refused(1, &["no rows"]);
    folder.train("", "").refused(1, &["empty"]);
    let many_levels = with_column(&simulate(1, 1500, 2, |x| x[0]), "site", |row, _| {
        if row % 300 == 0 { "None".into() } else { format!("s{}", row % 300) }
    });
    for csv in [set(0, &|_| "5"), simulate(1, 80, 5000, |x| x[0]), many_levels] {
        folder.train(csv, "--report r.html").ok();
        let output = folder.run("predict m.rf cohort.csv").ok();
        assert!(
            output.numbers("relative_risk").iter().all(|risk| risk.is_finite() && *risk > 0.0)
                && output.column("imputed").concat().is_empty()
        );
    }
}

#[test]
fn an_output_never_replaces_an_input_and_a_failed_run_leaves_the_old_one() {
    let folder = Folder::with_model();
    std::fs::hard_link(folder.path("pbc.csv"), folder.path("link.csv")).unwrap();
    for line in [
        "predict pbc.rf pbc.csv --out ./pbc.csv",
        "predict pbc.rf pbc.csv --out link.csv",
        "evaluate pbc.rf pbc.csv --report pbc.rf",
        "train pbc.csv --config pbc.toml --out pbc.toml",
    ] {
        folder.run(line).refused(2, &["also an input"]);
    }
    let long = gzip((PBC.to_owned() + &PBC[PBC.find('\n').unwrap() + 1..].repeat(200)).as_bytes());
    folder
        .write("out.csv", "earlier")
        .write("cut.gz", &long[..long.len() - 100])
        .run("predict pbc.rf cut.gz --out out.csv")
        .refused(1, &["damaged"]);
    assert!(folder.read("out.csv") == b"earlier" && folder.read("pbc.csv") == PBC.as_bytes());
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 7);
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    let after_header = |rest: String| format!("{}\n{rest}", PBC.lines().take(40).collect::<Vec<_>>().join("\n"));
    folder.train(after_header(",".repeat(20_001)), "").refused(1, &["row 41", "20000 columns"]);
    folder.train(after_header("x".repeat(70_000)), "").refused(1, &["row 41", "64 KiB"]);
    folder.train(after_header(format!("\"{}", "x".repeat(17 << 20))), "").refused(1, &["16 MiB"]);
    folder
        .train([gzip(PBC.as_bytes()), gzip(format!("{:1023}\n", "").repeat(1024).as_bytes()).repeat(100)].concat(), "")
        .refused(1, &["200 times"]);
    folder
        .train(with_column(&simulate(1, 9000, 1, |_| 0.0), "site", |row, _| format!("s{}", row % 2001)), "")
        .refused(1, &["site", "limit of 2000"]);
}
