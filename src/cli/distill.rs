use anyhow::Result;
use riskforest::analysis::{DistillOptions, distill};
use riskforest::report::Findings;

use super::model_and_cohort::ModelAndCohort;
use super::outputs::Outputs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    #[command(flatten)]
    options: DistillOptions,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<()> {
    let (loaded, cohort) = args.subject.load(args.outputs.report.as_deref())?;
    let found = distill(&loaded.model, &cohort, &args.options)?;
    args.outputs.give_findings(&found, &Findings::of_distillation(&found))
}
