//! `riskforest audit review` says how a model has been used, and whether it is still right.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use riskforest::analysis::Study;
use riskforest::audit::Filter;
use riskforest::data::Source;
use riskforest::output::Replacement;
use riskforest::report::Findings;
use riskforest::review::{Outcomes, Review};
use serde::Serialize;

use super::audit::{Log, instant};
use super::files::{check_outputs, escape_formula};
use super::flags::{OutcomeFlags, StudyFlags};
use super::outputs::Outputs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    log: Log,
    /// The model's name or digest
    #[arg(long)]
    model: String,
    /// From this day in UTC, such as 2026-01-31, or this time with its offset
    #[arg(long, value_name = "DATE", value_parser = instant)]
    since: Option<Timestamp>,
    /// Up to this day or time, which is not included
    #[arg(long, value_name = "DATE", value_parser = instant)]
    before: Option<Timestamp>,
    /// A table with the column subject, and --time from that subject's first real prediction, or --end, a date
    #[arg(long, value_name = "FILE")]
    outcomes: Option<PathBuf>,
    #[command(flatten)]
    outcome: OutcomeFlags,
    /// Write those patients' values and outcomes as CSV, for `recalibrate`
    #[arg(long, value_name = "FILE", requires = "outcomes")]
    cohort: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    study: StudyFlags,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    review: &'a Review,
    #[serde(flatten)]
    study: Option<&'a Study>,
}

pub async fn run(args: Args) -> Result<()> {
    check_outputs(&[args.outputs.report.as_deref(), args.cohort.as_deref()], &[args.outcomes.as_deref()])?;
    let read = args.outcomes.as_deref().map(|path| Outcomes::read(Source::open(path)?, args.outcome.clone().into()));
    let (outcomes, first) = read.transpose()?.unzip();
    let mut first = first.unwrap_or_default();
    let filter =
        Filter { model: Some(args.model.clone()), since: args.since, before: args.before, ..Filter::default() };
    let (mut review, models) = Review::read(&mut args.log.open().await?, filter, &mut first).await?;
    let digest =
        review.digests.last().ok_or_else(|| anyhow!("the log has no real prediction by a model {:?}", args.model))?;
    let latest = models[digest].as_ref().map_err(|reason| anyhow!("the last record cannot be read: {reason}"))?;
    let mut study = None;
    if let Some(outcomes) = outcomes {
        ensure!(
            latest.card().cohort.entry.is_none(),
            "this model's time does not count from a prediction, so judge it with `evaluate`"
        );
        let options: riskforest::analysis::StudyOptions<'_> = args.study.into();
        let file = outcomes.cohort(&first, &models, latest, &options.by)?;
        if let Some(reason) = riskforest::analysis::other_unit(latest.card(), file.cohort.outcomes()) {
            review.findings.push(format!("{reason}, so check that the times are in the model's unit"));
        }
        let (mut judged, findings) = Outcomes::judge(&file, &first, &models, latest, options)?;
        judged.validation.notes.extend(file.notes.iter().cloned());
        review.findings.extend(findings);
        if let Some(path) = &args.cohort {
            let mut writer = csv::Writer::from_writer(Vec::new());
            for row in Outcomes::for_recalibration(&file, latest) {
                writer.write_record(row.iter().map(|cell| escape_formula(cell)))?;
            }
            Replacement::write(path, &writer.into_inner()?)?;
        }
        study = Some(judged);
    }
    args.outputs.emit_findings(
        &Json { review: &review, study: study.as_ref() },
        &Findings::of_review(&review, latest.card(), study.as_ref()),
    )
}
