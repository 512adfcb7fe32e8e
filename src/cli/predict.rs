//! `riskforest predict` scores a file of patients, a batch at a time, and writes CSV.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use riskforest::Model;
use riskforest::data::{Source, Table};
use riskforest::predict::Predictor;

use super::console;
use super::files::{check_outputs, write_to};
use super::flags::Threads;
use super::in_sample::Tally;
use super::scorer::{Refusal, ScoredRows, Scorer, ScoringOptions};

#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The patients: one row each; - is standard input
    data: PathBuf,
    /// Write here instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: ScoringOptions,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> Result<()> {
    let options = args.options;
    args.threads.apply()?;
    check_outputs(&[args.out.as_deref()], &[Some(&args.model), Some(&args.data)])?;
    let (predictor, mut table) = open(&args.model, &args.data, &options)?;
    let scorer = Scorer::new(&predictor, &table, &options)?;
    let Totals { rows, refused, first_refusal, tally } =
        write_to(args.out.as_deref(), |out| score_all(&scorer, &mut table, predictor.card().fields.len(), out))?;
    if tally.is_training_cohort(predictor.card()) {
        console::note(
            "note: these are the model's own training patients, so their risks are in-sample and look better than they \
             are; `evaluate --predictions` gives out-of-bag ones",
        );
    }
    if table.unchosen_rows > 0 {
        console::note(&format!(
            "note: rows that do not meet --where, as given here or in training, have no row in the output: {}",
            table.unchosen_rows
        ));
    }
    if table.blank_rows > 0 {
        console::note(&format!(
            "note: the wholly empty rows of {} have no row in the output: {}",
            table.name, table.blank_rows
        ));
    }
    if let Some(Refusal { row, reason }) = first_refusal {
        bail!(
            "{refused} of {rows} rows were refused; see the error column. The first is {}: {reason}",
            table.place().row(row)
        );
    }
    Ok(())
}

struct Totals {
    rows: usize,
    refused: usize,
    first_refusal: Option<Refusal>,
    tally: Tally,
}

/// One batch is scored while the one before it is written and the one after it is read.
fn score_all(scorer: &Scorer<'_>, table: &mut Table, fields: usize, out: &mut (dyn Write + Send)) -> Result<Totals> {
    let (mut batch, mut next, mut scored) = (Vec::new(), Vec::new(), vec![scorer.header()?]);
    let mut totals = Totals { rows: 0, refused: 0, first_refusal: None, tally: Tally::new(fields) };
    table.next_batch(&mut batch)?;
    while !scored.is_empty() {
        let write_and_read = || -> Result<()> {
            scored.iter().try_for_each(|block: &ScoredRows| out.write_all(&block.csv))?;
            Ok(table.next_batch(&mut next)?)
        };
        let score = || batch.par_chunks(Predictor::BLOCK).map(|rows| scorer.score(rows)).collect::<Result<Vec<_>>>();
        let (transferred, blocks) = rayon::join(write_and_read, score);
        scored = transferred.and(blocks)?;
        totals.rows += batch.len();
        console::doing(format!("{} rows scored", totals.rows));
        for block in &scored {
            totals.tally.merge(&block.tally);
            totals.refused += block.refusals.len();
            totals.first_refusal = totals.first_refusal.or_else(|| block.refusals.first().cloned());
        }
        std::mem::swap(&mut batch, &mut next);
    }
    Ok(totals)
}

/// Loads the model and opens the table at the same time. Where every row has the same times, the forest is prepared only
/// for those.
fn open(path: &Path, data: &Path, options: &ScoringOptions) -> Result<(Predictor, Table)> {
    let model = Model::load(path)?;
    console::note_if_outdated(path, model.card());
    let times = options.times(model.card())?.0;
    let names: Vec<String> = model.card().fields.iter().map(|field| field.name.clone()).collect();
    let trained = model.card().cohort.coding.rows.clone();
    let compile = || Predictor::unnamed(model, options.has_one_timeline().then_some((&times, options.fixed_from())));
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let (table, predictor) =
        rayon::join(|| Table::open(Source::open(data)?, &names, &options.rows(), Some(&trained)), compile);
    Ok((predictor?, table?))
}
