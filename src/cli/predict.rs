use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use rayon::prelude::*;
use riskforest::data::{Row, Source, Table, identifier_columns};
use riskforest::model::read_bytes;
use riskforest::output::Replacement;
use riskforest::predict::{Ensemble, Explanation, Patient, Prediction, Predictor, Timeline};
use riskforest::schema::number::{self, Notation};
use riskforest::schema::{Input, Problem, text};
use riskforest::{Error, Model};

use super::config::Threads;
use super::console;

#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The patients: one row each; - is standard input
    data: PathBuf,
    /// The times at which to give survival [default: the model's horizons]
    #[arg(long, value_name = "T,T,...", value_delimiter = ',', allow_negative_numbers = true)]
    times: Vec<String>,
    /// Write here instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Fields that the file is meant to have no column for; they are imputed
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    missing: Vec<String>,
    /// Add each field's contribution to the risk at time T [default: the model's middle horizon]
    #[arg(long, value_name = "T", num_args = 0..=1, allow_negative_numbers = true)]
    explain: Option<Option<f64>>,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    console::check_outputs(&[args.out.as_deref()], &[Some(&args.model), Some(&args.data)])?;
    let (predictor, mut table) = open(&args)?;
    // The process is about to end, which frees a large forest faster.
    let predictor = &*Box::leak(Box::new(predictor));
    let scorer = Scorer::new(predictor, &table, &args)?;
    let mut file = args.out.as_deref().map(Replacement::begin).transpose()?;
    let mut stdout = io::stdout();
    let out: &mut (dyn Write + Send) = if let Some(file) = &mut file { file.file() } else { &mut stdout };

    // One batch is scored while the one before it is written and the one after it is read.
    let (mut batch, mut next, mut scored) = (Vec::new(), Vec::new(), vec![scorer.header(&table)?]);
    let (mut rows, mut refused, mut first_refusal) = (0, 0, None);
    table.next_batch(&mut batch)?;
    while !scored.is_empty() {
        let write_and_read = || -> Result<()> {
            scored.iter().try_for_each(|block: &Block| out.write_all(&block.csv))?;
            Ok(table.next_batch(&mut next)?)
        };
        let score = || batch.par_chunks(Ensemble::BLOCK).map(|rows| scorer.score(rows)).collect::<Result<Vec<_>>>();
        let (moved, blocks) = rayon::join(write_and_read, score);
        scored = moved.and(blocks)?;
        rows += batch.len();
        refused += scored.iter().map(|block| block.refusals.len()).sum::<usize>();
        first_refusal = first_refusal.or_else(|| scored.iter().flat_map(|block| &block.refusals).next().cloned());
        std::mem::swap(&mut batch, &mut next);
    }
    out.flush()?;
    file.map(Replacement::commit).transpose()?;
    if table.blank_rows > 0 {
        console::note(&format!(
            "note: {} rows of {} were wholly empty, and have no row in the output",
            table.blank_rows, table.name
        ));
    }
    if let Some((row, reason)) = first_refusal {
        bail!(
            "{refused} of {rows} rows were refused; see the error column. The first is {}: {reason}",
            table.place().row(row)
        );
    }
    Ok(())
}

/// Prepares the forest for the times wanted, while the table's header is being found.
fn open(args: &Args) -> Result<(Predictor, Table)> {
    let (model, digest) = Predictor::decode(&read_bytes(&args.model)?).map_err(|fault| fault.in_file(&args.model))?;
    let compile = || match args.explain {
        None => Ensemble::for_timeline(&model, &wanted_times(&model, args)?.1),
        Some(_) => Ensemble::new(&model),
    };
    let names: Vec<&str> = model.card.fields.iter().map(|field| field.name.as_str()).collect();
    let (table, ensemble) = rayon::join(|| Table::open(Source::open(&args.data)?, &names), compile);
    Ok((Predictor::assemble(model, digest, ensemble?), table?))
}

struct Scorer<'a> {
    predictor: &'a Predictor,
    timeline: Timeline,
    /// The times as they were typed.
    time_names: Vec<String>,
    explained: Option<Timeline>,
    identifiers: Vec<usize>,
    /// Each field that has a column, with the column and its notation.
    columns: Vec<(usize, usize, Notation)>,
    width: usize,
}

/// Some rows of the output.
struct Block {
    csv: Vec<u8>,
    refusals: Vec<(u64, String)>,
}

impl<'a> Scorer<'a> {
    fn new(predictor: &'a Predictor, table: &Table, args: &Args) -> Result<Self> {
        let card = predictor.card();
        let (time_names, timeline) = wanted_times(predictor.model(), args)?;
        let explained = (args.explain).map(|time| {
            timeline_of("--explain", predictor.model(), &[time.unwrap_or_else(|| predictor.main_horizon())])
        });
        let columns = locate_fields(predictor, table, &args.missing)?;
        let coding = &card.cohort.coding;
        let outcome: Vec<_> =
            coding.time_columns.iter().chain([&coding.event_column]).map(|name| table.position(name)).collect();
        let mut identifiers = identifier_columns(table, &card.cohort.left_out);
        identifiers.retain(|&column| {
            !outcome.contains(&Some(column)) && predictor.encoder().position(&table.header[column]).is_none()
        });
        Ok(Self {
            predictor,
            timeline,
            time_names,
            explained: explained.transpose()?,
            identifiers,
            columns,
            width: table.header.len(),
        })
    }

    fn header(&self, table: &Table) -> Result<Block> {
        let mut names: Vec<String> = self.identifiers.iter().map(|&column| inert(&table.header[column])).collect();
        names.push("relative_risk".into());
        names.extend(self.time_names.iter().map(|time| format!("survival_{time}")));
        if let Some(timeline) = &self.explained {
            names.extend(["risk", "baseline_risk"].map(|name| format!("{name}_{}", timeline.times[0])));
            names.extend(self.predictor.card().fields.iter().map(|field| format!("contribution_{}", field.name)));
            names.push("worth_knowing".into());
        }
        names.extend(["imputed", "warnings", "error"].map(String::from));
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(names)?;
        Ok(Block { csv: writer.into_inner()?, refusals: Vec::new() })
    }

    fn patient(&self, row: &Row) -> Result<Patient, String> {
        Table::raggedness(row, self.width).map_or(Ok(()), Err)?;
        let mut builder = self.predictor.encoder().patient();
        for &(field, column, notation) in &self.columns {
            builder.set(field, Input::Text(row.cell(column), notation));
        }
        self.predictor.accept(builder).map_err(|problems| Problem::summary(&problems))
    }

    fn score(&self, rows: &[Row]) -> Result<Block> {
        let patients: Vec<_> = rows.iter().map(|row| self.patient(row)).collect();
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = self.predictor.predict_all(&accepted, &self.timeline).into_iter();
        let (mut writer, mut refusals) = (csv::Writer::from_writer(Vec::new()), Vec::new());
        for (row, patient) in rows.iter().zip(&patients) {
            self.identifiers.iter().try_for_each(|&column| writer.write_field(inert(row.cell(column))))?;
            match patient.as_ref().map(|patient| (patient, predictions.next())) {
                Ok((patient, Some(prediction))) => self.write_answer(&mut writer, patient, &prediction)?,
                Ok((_, None)) => bail!("a patient was not scored"),
                Err(reason) => {
                    let explained = self.explained.as_ref().map_or(0, |_| self.predictor.card().fields.len() + 3);
                    (0..self.time_names.len() + explained + 3).try_for_each(|_| writer.write_field(""))?;
                    writer.write_record([inert(reason)])?;
                    refusals.push((row.number, reason.clone()));
                }
            }
        }
        Ok(Block { csv: writer.into_inner()?, refusals })
    }

    fn write_answer(
        &self,
        writer: &mut csv::Writer<Vec<u8>>,
        patient: &Patient,
        prediction: &Prediction<'_>,
    ) -> Result<()> {
        let explanation = self.explained.as_ref().map(|timeline| self.predictor.explain(patient, timeline));
        let explained = explanation.iter().flat_map(|explanation| self.explained_numbers(explanation));
        for number in [prediction.relative_risk].into_iter().chain(prediction.survival.iter().copied()).chain(explained)
        {
            writer.write_field(zmij::Buffer::new().format(number))?;
        }
        if let Some(explanation) = &explanation {
            let moves =
                explanation.missing.iter().map(|it| format!("{}: {:.3} to {:.3}", it.field, it.risk_low, it.risk_high));
            writer.write_field(inert(&moves.collect::<Vec<_>>().join("; ")))?;
        }
        Ok(writer.write_record([
            inert(&prediction.imputed.join(";")),
            inert(&Problem::summary(&prediction.warnings)),
            String::new(),
        ])?)
    }

    /// The risk, the baseline, and the contributions in field order.
    fn explained_numbers(&self, explanation: &Explanation<'_>) -> Vec<f64> {
        let mut contributions: Vec<_> = explanation.contributions.iter().collect();
        contributions.sort_by_cached_key(|part| self.predictor.encoder().position(part.field));
        [explanation.risk, explanation.baseline_risk]
            .into_iter()
            .chain(contributions.iter().map(|part| part.contribution))
            .collect()
    }
}

/// The times at which to give survival, and their names as they were typed.
fn wanted_times(model: &Model, args: &Args) -> Result<(Vec<String>, Timeline), Error> {
    let names: Vec<String> = match args.times.as_slice() {
        [] => model.card.cohort.horizons.iter().map(|horizon| horizon.time.to_string()).collect(),
        times => times.iter().map(|time| time.trim().to_owned()).collect(),
    };
    let parse = |time: &String| time.parse().map_err(|_| Error::Options(format!("--times: {time:?} is not a number")));
    let times: Vec<f64> = names.iter().map(parse).collect::<Result<_, _>>()?;
    Ok((names, timeline_of("--times", model, &times)?))
}

fn timeline_of(flag: &str, model: &Model, times: &[f64]) -> Result<Timeline, Error> {
    Timeline::checked(model, times).map_err(|problem| Error::Options(format!("{flag}: {}", problem.message)))
}

fn locate_fields(predictor: &Predictor, table: &Table, missing: &[String]) -> Result<Vec<(usize, usize, Notation)>> {
    let encoder = predictor.encoder();
    let known = |name: &String| {
        encoder.position(name).ok_or_else(|| Error::Options(format!("--missing: the model has no field {name:?}")))
    };
    let excused: Vec<usize> = missing.iter().map(known).collect::<Result<_, _>>()?;
    let located = |(column, name): (usize, &String)| Some((encoder.position(name)?, column, table.notations[column]));
    let mut columns: Vec<_> = table.header.iter().enumerate().filter_map(located).collect();
    columns.sort_by_key(|&(field, ..)| field);
    let lacks =
        |field: &usize| columns.binary_search_by_key(field, |&(field, ..)| field).is_err() && !excused.contains(field);
    let absent: Vec<&str> =
        (0..encoder.fields().len()).filter(lacks).map(|field| encoder.fields()[field].name.as_str()).collect();
    if !absent.is_empty() {
        let (listed, flag) = (text::listed(&absent), console::typed(absent[..absent.len().min(20)].join(",")));
        return Err(table
            .place()
            .error(format!("there is no column for {listed}. If that is meant, pass --missing {flag}"))
            .into());
    }
    Ok(columns)
}

/// Text that a spreadsheet will not take for a formula.
fn inert(cell: &str) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && number::parse(cell, Notation::Plain).is_err() { format!("'{cell}") } else { cell.to_owned() }
}
