//! `riskforest compare` sets forests against Cox models on one split of a cohort.

use anyhow::Result;
use riskforest::analysis::{COMPARED_MODELS, SelectionOptions, compare};
use riskforest::report::{Findings, Subject};

use super::config::TrainingArgs;
use super::console;
use super::files::check_outputs;
use super::outputs::{Outputs, file_name};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<()> {
    check_outputs(&[args.outputs.report.as_deref()], &args.training.inputs())?;
    let (cohort, config) = args.training.load()?;
    let steps = SelectionOptions::default().steps(cohort.fields().len()) + COMPARED_MODELS;
    let bar = console::progress("fitting models", steps as u64);
    let found = compare(&cohort, &config.train, &config.about, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let subject = Subject { file: &file_name(&args.training.data), cohort: &cohort, about: &config.about, model: None };
    args.outputs.emit_findings(&found, &Findings::of_comparison(&found, &subject))
}
