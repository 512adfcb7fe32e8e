//! The command line: one file for each subcommand. Nothing else in the project prints.

mod audit;
mod config;
mod console;
mod demo;
mod evaluate;
mod fhir;
mod inspect;
mod keys;
mod predict;
mod select;
mod serve;
mod summary;
mod train;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use riskforest::Error;

/// Survival forests: train on a cohort file, and serve a patient's relative risk and survival curve.
#[derive(Parser)]
#[command(version, max_term_width = 120)]
enum Command {
    /// Train on the bundled Mayo PBC cohort and serve it
    Demo(demo::Args),
    /// Grow a forest on a cohort file and write a model file
    Train(train::Args),
    /// Score the patients in a file, and write CSV
    Predict(predict::Args),
    /// Answer predictions over HTTP
    Serve(serve::Args),
    /// Show what a model file holds
    Inspect(inspect::Args),
    /// Regrow a model from its seed chain; exit 0 if it is identical
    Verify(evaluate::ModelAndCohort),
    /// Judge a model on a cohort, and show which fields matter
    Evaluate(evaluate::Args),
    /// Choose a few fields and write a small model
    Select(select::Args),
    /// Export, replay or prune the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Write and try out a FHIR mapping
    #[command(subcommand)]
    Fhir(fhir::Command),
    /// Manage API keys
    #[command(subcommand)]
    Keys(keys::Command),
}

pub fn run() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Demo(args) => demo::run(args),
        Command::Train(args) => train::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Select(args) => select::run(args),
        Command::Audit(command) => audit::run(command),
        Command::Fhir(command) => fhir::run(command),
        Command::Keys(command) => keys::run(command),
    };
    let Err(fault) = outcome else { return ExitCode::SUCCESS };
    // The reader of a pipe, such as `head`, has had enough.
    if fault.downcast_ref::<std::io::Error>().is_some_and(|fault| fault.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::FAILURE;
    }
    console::note(&format!("error: {fault:#}"));
    ExitCode::from(if matches!(fault.downcast_ref(), Some(Error::Options(_))) { 2 } else { 1 })
}
