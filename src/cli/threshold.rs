//! `riskforest threshold` finds the cut-off of a numeric field.

use anyhow::Result;
use riskforest::analysis::{ThresholdOptions, threshold};
use riskforest::report::Findings;

use super::model_and_cohort::ModelAndCohort;
use super::outputs::{Outputs, file_name};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    #[command(flatten)]
    options: ThresholdFlags,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
struct ThresholdFlags {
    /// The numeric field
    #[arg(long, value_name = "COL")]
    field: String,
    /// Bootstrap samples for the interval; 0 gives none
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(..=100_000))]
    bootstrap: u32,
    /// Test each other field for an interaction with this one
    #[arg(long)]
    screen: bool,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl From<ThresholdFlags> for ThresholdOptions {
    fn from(flags: ThresholdFlags) -> Self {
        Self { field: flags.field, bootstrap: flags.bootstrap, screen: flags.screen, seed: flags.seed }
    }
}

pub fn run(args: Args) -> Result<()> {
    let (loaded, cohort) = args.subject.load(args.outputs.report.as_deref())?;
    let bar = super::console::progress("bootstrap samples", args.options.bootstrap.into());
    let found = threshold(&loaded.model, &cohort, &args.options.into(), &|| bar.inc(1))?;
    bar.finish_and_clear();
    args.outputs.emit_findings(
        &found,
        &Findings::of_threshold(&found, loaded.model.card(), &loaded.subject(&file_name(&args.subject.data), &cohort)),
    )
}
