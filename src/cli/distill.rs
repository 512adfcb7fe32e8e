//! `riskforest distill` turns a forest into an equation.

use anyhow::Result;
use riskforest::analysis::{DistillOptions, distill};
use riskforest::report::Findings;

use super::model_and_cohort::ModelAndCohort;
use super::outputs::{Outputs, file_name};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    #[command(flatten)]
    options: DistillFlags,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
struct DistillFlags {
    /// The most terms that the equation may use
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=50))]
    max_fields: u32,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl From<DistillFlags> for DistillOptions {
    fn from(flags: DistillFlags) -> Self {
        Self { max_fields: flags.max_fields, seed: flags.seed }
    }
}

pub fn run(args: Args) -> Result<()> {
    let (loaded, cohort) = args.subject.load(args.outputs.report.as_deref())?;
    let found = distill(&loaded.model, &cohort, &args.options.into())?;
    args.outputs.emit_findings(
        &found,
        &Findings::of_distillation(&found, &loaded.subject(&file_name(&args.subject.data), &cohort)),
    )
}
