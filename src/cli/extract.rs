//! `riskforest fhir extract` turns a Bulk FHIR export into a table with one row for each patient.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use riskforest::RowChoice;
use riskforest::data::{Row, Source, Table};
use riskforest::ehr::{Assessment, BulkExport, ChartRules, Eligibility, Finding, Reading, Refusal, export_files};
use riskforest::report::percent;
use riskforest::schema::text;

use super::console;
use super::files::{check_outputs, escape_formula, write_to};

#[derive(clap::Args)]
pub struct Args {
    /// A FHIR mapping; its model need not exist yet
    mapping: PathBuf,
    /// A folder of NDJSON files, plain or gzipped
    folder: PathBuf,
    /// The day or time at which every chart is read [default: now]
    #[arg(long, value_name = "DATE", value_parser = Assessment::at, conflicts_with = "index")]
    as_of: Option<Assessment>,
    /// A table of the patients to read, with the columns subject and as_of; its other columns are copied
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// The CSV file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: super::flags::Threads,
}

/// The patients to read, each at a moment of their own.
#[derive(Default)]
struct Index {
    /// The names of the columns that are copied.
    header: Vec<String>,
    rows: Vec<IndexRow>,
    by_id: HashMap<String, Vec<usize>>,
}

struct IndexRow {
    id: String,
    as_of: String,
    at: Assessment,
    copied: Vec<String>,
}

/// One patient at one moment: the position in the index, the id, and the fields' cells or why there are none.
type Extracted = (usize, String, Result<Vec<String>, String>);

/// By field and kind of gap, how many rows have it, and the reason for one of them.
type GapReasons = BTreeMap<(usize, &'static str), (usize, String)>;

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    check_outputs(&[args.out.as_deref()], &[Some(&args.mapping), args.index.as_deref()])?;
    let (rules, files) = (ChartRules::load(&args.mapping)?, export_files(&args.folder)?);
    let index = args.index.as_deref().map(|path| Index::read(Source::open(path)?)).transpose()?;
    let names: Vec<&String> = rules.rules[..rules.fields].iter().map(|rule| &rule.name).collect();
    if let Some(name) =
        index.iter().flat_map(|own| &own.header).find(|own| names.iter().any(|name| text::same(name, own)))
    {
        bail!("the index has a column {name:?}, which is a field of the mapping too");
    }
    let bar = console::progress(
        "reading the export",
        files.iter().flat_map(|path| path.metadata()).map(|own| own.len()).sum(),
    );
    let export = BulkExport::sort(&files, &rules, &|bytes| bar.set_position(bytes))?;
    bar.set_message("reading the charts");
    for kind in export.absent_kinds() {
        console::note(&format!("note: the export has no {kind}, so what is read from those is unknown"));
    }
    let everyone_at = args.as_of.unwrap_or_else(Assessment::now);
    let moments = |id: &str| match &index {
        Some(index) => index.by_id.get(id).into_iter().flatten().map(|&row| (row, index.rows[row].at)).collect(),
        None => vec![(0, everyone_at)],
    };
    let gaps = Mutex::default();
    let mut extracted: Vec<Extracted> =
        export.read(moments, |id, row, reading| (row, id.to_owned(), cells(reading, rules.fields, &gaps)))?;
    bar.finish_and_clear();
    let mut is_found = vec![false; index.as_ref().map_or(1, |own| own.rows.len())];
    extracted.iter().for_each(|&(row, ..)| is_found[row] = true);
    let unfound = index.iter().flat_map(|own| own.rows.iter().enumerate()).filter(|(row, _)| !is_found[*row]);
    extracted.extend(unfound.map(|(row, own)| (row, own.id.clone(), Err("the export has no such Patient".into()))));
    extracted.sort_unstable();

    write_to(args.out.as_deref(), |out| write(out, &names, index.as_ref(), &everyone_at.written(), &extracted))?;
    report(&names, &extracted, &gaps.into_inner().unwrap_or_default());
    Ok(())
}

/// A gap is written so that `predict` knows, as the server does, whether the field was measured.
fn cells(reading: Result<Reading, Refusal>, fields: usize, gaps: &Mutex<GapReasons>) -> Result<Vec<String>, String> {
    let reading = reading.map_err(|refusal| refusal.to_string())?;
    match reading.outside_population() {
        Some(reason) => Err(reason),
        None if reading.eligibility == Eligibility::Deceased => Err("the patient is deceased".into()),
        None => {
            note_gaps(&reading.findings[..fields], &mut gaps.lock().unwrap_or_else(PoisonError::into_inner));
            Ok(reading.findings[..fields].iter().map(|finding| finding.cell().to_owned()).collect())
        }
    }
}

/// The reason that is kept is the first by the alphabet, so that it does not depend on the order of the threads.
fn note_gaps(findings: &[Finding], gaps: &mut GapReasons) {
    for (field, finding) in findings.iter().enumerate().filter(|(_, finding)| finding.value.is_none()) {
        let own = finding.remarks.first().map_or("", String::as_str);
        let (rows, reason) = gaps.entry((field, finding.gap.gap_cell())).or_default();
        if *rows == 0 || own < reason.as_str() {
            own.clone_into(reason);
        }
        *rows += 1;
    }
}

fn write(
    out: &mut dyn Write,
    names: &[&String],
    index: Option<&Index>,
    as_of: &str,
    extracted: &[Extracted],
) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let header = index.iter().flat_map(|own| &own.header).chain(names.iter().copied()).map(|name| escape_formula(name));
    writer.write_record(["subject".to_owned(), "as_of".to_owned()].into_iter().chain(header))?;
    for (row, id, cells) in extracted {
        let (Ok(cells), indexed) = (cells, index.map(|own| &own.rows[*row])) else { continue };
        let rest = indexed.iter().flat_map(|own| &own.copied).chain(cells).map(|cell| escape_formula(cell));
        writer.write_record(
            [format!("Patient/{id}"), indexed.map_or(as_of, |own| &own.as_of).to_owned()].into_iter().chain(rest),
        )?;
    }
    Ok(writer.flush()?)
}

fn report(names: &[&String], extracted: &[Extracted], gaps: &GapReasons) {
    let (rows, mut reasons) = (extracted.iter().flat_map(|own| &own.2).collect::<Vec<_>>(), BTreeMap::new());
    for (id, reason) in extracted.iter().filter_map(|(_, id, cells)| Some((id, cells.as_ref().err()?))) {
        console::note(&format!("left out: Patient/{id}: {reason}"));
        *reasons.entry(reason).or_insert(0) += 1;
    }
    let coverage = names.iter().enumerate().map(|(field, name)| {
        let given = rows.iter().filter(|cells| !text::is_gap(&cells[field])).count();
        let commonest = gaps.range((field, "")..(field + 1, "")).map(|(_, own)| own).max();
        let example = commonest.map(|(_, reason)| reason.clone()).unwrap_or_default();
        [(*name).clone(), given.to_string(), percent(given as f64 / rows.len().max(1) as f64), example]
    });
    console::note(&console::paragraphs([
        format!("Rows written: {}. Left out: {}.", rows.len(), extracted.len() - rows.len()),
        console::headed(
            ["Left out", "Why"],
            reasons.into_iter().map(|(reason, count): (_, usize)| [count.to_string(), reason.clone()]),
        ),
        console::headed(["Field", "Rows with a value", "Coverage", "One of its commonest gaps"], coverage),
    ]));
}

impl Index {
    fn read(source: Source) -> Result<Self> {
        let mut table = Table::open(source, &["subject", "as_of"], &RowChoice::default(), None)?;
        let [subject, as_of] = [table.require("subject")?, table.require("as_of")?];
        let others: Vec<usize> = (0..table.header.len()).filter(|at| ![subject, as_of].contains(at)).collect();
        let (mut index, mut batch) = (
            Self { header: others.iter().map(|&at| table.header[at].clone()).collect(), ..Self::default() },
            Vec::<Row>::new(),
        );
        table.next_batch(&mut batch)?;
        while !batch.is_empty() {
            for row in &batch {
                let (place, written) = (table.place().row(row.number), row.cell(as_of));
                let written = text::trim(&written);
                Table::width_mismatch(row, table.header.len())
                    .map_or(Ok(()), |fault| Err(place.clone().error(fault)))?;
                let at = Assessment::at(written).map_err(|_| {
                    place.column("as_of").error("write a day such as 2026-01-31, or a time with its zone")
                })?;
                let id = text::trim(&row.cell(subject)).trim_start_matches("Patient/").to_owned();
                index.by_id.entry(id.clone()).or_default().push(index.rows.len());
                index.rows.push(IndexRow {
                    id,
                    as_of: written.to_owned(),
                    at,
                    copied: others.iter().map(|&at| row.cell(at).into_owned()).collect(),
                });
            }
            table.next_batch(&mut batch)?;
        }
        Ok(index)
    }
}
