//! `riskforest cox` fits a Cox model: on all fields, by the lasso or stepwise.

use std::path::PathBuf;

use anyhow::Result;
use riskforest::Error;
use riskforest::analysis::{Method, cox_summary};
use riskforest::report::{Findings, Subject};

use super::config::ConfigKeys;
use super::files::check_outputs;
use super::flags::{AboutFlags, ReadFlags, Threads};
use super::outputs::{Outputs, file_name};

/// Penalties outside this range are in effect zero or infinite.
const LAMBDA_RANGE: std::ops::Range<f64> = 1e-8..1e8;

#[derive(clap::Args)]
pub struct Args {
    /// The cohort: one row for each patient; - is standard input
    data: PathBuf,
    /// A training config, for its outcome and its fields' kinds and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    about: AboutFlags,
    /// Fit the lasso, with its penalty chosen by 10-fold cross-validation
    #[arg(long, conflicts_with = "stepwise")]
    lasso: bool,
    /// The lasso's penalty, on glmnet's scale, in place of cross-validation
    #[arg(long, requires = "lasso", value_name = "PENALTY")]
    lambda: Option<f64>,
    /// Choose fields by AIC, in both directions from the full model
    #[arg(long)]
    stepwise: bool,
    /// Give each number a restricted cubic spline, in place of a straight line
    #[arg(long)]
    splines: bool,
    /// The seed of the lasso's folds
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<()> {
    if args.lambda.is_some_and(|lambda| !LAMBDA_RANGE.contains(&lambda)) {
        return Err(Error::Options("--lambda has to be over 0: from 1e-8 to 1e8".into()).into());
    }
    check_outputs(&[args.outputs.report.as_deref()], &[Some(&args.data), args.config.as_deref()])?;
    let (cohort, config) =
        ConfigKeys { read: args.read, about: args.about, threads: args.threads, ..ConfigKeys::default() }
            .load(&args.data, args.config.as_deref())?;
    let method = match (args.lasso, args.stepwise) {
        (true, _) => Method::Lasso { lambda: args.lambda, seed: args.seed },
        (_, true) => Method::Stepwise,
        _ => Method::AllTerms,
    };
    let found = cox_summary(&cohort, method, args.splines)?;
    let subject = Subject { file: &file_name(&args.data), cohort: &cohort, about: &config.about, model: None };
    args.outputs.emit_findings(&found, &Findings::of_cox(&found, &subject))
}
