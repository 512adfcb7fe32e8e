//! The command line: one file for each subcommand. Nothing else in the project prints.

mod audit;
mod compare;
mod config;
mod console;
mod cox;
mod demo;
mod distill;
mod evaluate;
mod extract;
mod fhir;
mod files;
mod flags;
mod health;
mod in_sample;
mod init;
mod inspect;
mod interrupt;
mod keys;
mod model_and_cohort;
mod outputs;
mod predict;
mod predictions_file;
mod recalibrate;
mod review;
mod scorer;
mod select;
mod serve;
mod summary;
mod threshold;
mod train;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use riskforest::Error;

/// Survival forests: train on a cohort file, and serve a patient's relative risk and survival curve.
#[derive(Parser)]
#[command(version, max_term_width = 120)]
enum Command {
    /// Train on the bundled cohorts and serve the models
    Demo(demo::Args),
    /// Write a commented config for a cohort file
    Init(init::Args),
    /// Grow a forest on a cohort file and write a model file
    Train(train::Args),
    /// Score the patients in a file, and write CSV
    Predict(predict::Args),
    /// Answer predictions over HTTP
    Serve(serve::Args),
    /// Show what a model file holds
    Inspect(inspect::Args),
    /// Regrow a model from its seed chain; exit 0 if it is identical
    Verify(model_and_cohort::ModelAndCohort),
    /// Judge a model on a cohort, and show which fields matter
    Evaluate(evaluate::Args),
    /// Write a new model whose risks fit a site's own outcomes
    Recalibrate(recalibrate::Args),
    /// Choose a few fields and write a small model
    Select(select::Args),
    /// Compare forests with Cox models on one split of a cohort
    Compare(compare::Args),
    /// Fit a Cox model: on all fields, by the lasso or stepwise
    Cox(cox::Args),
    /// Find the cut-off of a numeric field
    Threshold(threshold::Args),
    /// Turn a forest into an equation
    Distill(distill::Args),
    /// Export, replay, review, prune or migrate the audit log, or get a model back from it
    #[command(subcommand)]
    Audit(audit::Command),
    /// Write and try out a FHIR mapping, and read a bulk export with it
    #[command(subcommand)]
    Fhir(fhir::Command),
    /// Exit 0 if the server on this machine is ready
    Health(health::Args),
    /// Manage API keys
    #[command(subcommand)]
    Keys(keys::Command),
}

/// The exit status for wrong options, which is the one that clap uses for wrong flags.
const USAGE_ERROR: u8 = 2;

pub fn run() -> ExitCode {
    // The libraries for binary formats can panic on a damaged file. The reader reports that as an ordinary error, so
    // the panic's own message is hidden.
    let show_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(riskforest::data::READER_THREAD) {
            show_panic(panic);
        }
    }));
    let outcome = match Command::parse() {
        command @ (Command::Demo(_) | Command::Serve(_) | Command::Health(_)) => dispatch(command),
        command => {
            interrupt::discard_outputs_on_signal();
            console::with_sign_of_life(|| dispatch(command))
        }
    };
    let Err(fault) = outcome else { return ExitCode::SUCCESS };
    // A program such as `head` has closed the pipe on purpose, so there is nothing to report.
    let of_writing = match fault.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(cause)) => Some(cause),
        _ => fault.downcast_ref::<std::io::Error>(),
    };
    if of_writing.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::FAILURE;
    }
    let (message, status) = match fault.downcast_ref() {
        // The library names a setting as its own options do, and each has a flag of that name.
        Some(Error::Setting { name, fault }) => (format!("--{} {fault}", name.replace('_', "-")), USAGE_ERROR.into()),
        Some(Error::Options(_)) => (format!("{fault:#}"), USAGE_ERROR.into()),
        _ => (format!("{fault:#}"), ExitCode::FAILURE),
    };
    console::note(&format!("error: {message}"));
    status
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Train(args) => train::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Recalibrate(args) => recalibrate::run(args),
        Command::Select(args) => select::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Cox(args) => cox::run(args),
        Command::Threshold(args) => threshold::run(args),
        Command::Distill(args) => distill::run(args),
        Command::Audit(command) => audit::run(command),
        Command::Fhir(command) => fhir::run(command),
        Command::Health(args) => health::run(args),
        Command::Keys(command) => keys::run(command),
    }
}
