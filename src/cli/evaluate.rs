//! `riskforest evaluate` judges a model on a cohort, and shows which fields matter.

use anyhow::Result;
use riskforest::analysis::{Study, study};
use riskforest::report::{figure, figure_with_interval, p_value};

use super::console;
use super::flags::StudyFlags;
use super::model_and_cohort::ModelAndCohort;
use super::outputs::Outputs;
use super::summary::{self, line};

/// The console lists this many fields, so that the table fits a screen. The JSON and the report have them all.
const SHOWN_FIELDS: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    /// Your word that the file shares no patient with the training cohort
    #[arg(long)]
    external: bool,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    study: StudyFlags,
}

pub fn run(args: Args) -> Result<()> {
    let (loaded, cohort) = args.subject.load(args.outputs.report.as_deref())?;
    let study = study(&loaded.model, &cohort, args.external, &args.study.into(), None)?;
    args.outputs.emit_study(&loaded, &study, &table(&study))
}

fn table(study: &Study) -> String {
    let mut lines = summary::validation(&study.validation);
    lines.extend(
        study
            .performance
            .proportional_hazards
            .map(|test| line("Proportional hazards", format!("p {}", p_value(test.p_value)))),
    );
    let subgroups = study.performance.subgroups.iter().map(|group| {
        let concordance = figure_with_interval(group.concordance, group.concordance_interval, 3);
        [format!("{}: {}", group.field, group.group), group.rows.to_string(), group.events.to_string(), concordance]
    });
    let fields = study.importance.iter().take(SHOWN_FIELDS).map(|field| {
        [
            field.field.clone(),
            figure(Some(field.effect), 3),
            figure(Some(field.minimal_depth), 2),
            figure(field.permutation, 4),
        ]
    });
    let depth = format!("Minimal depth (threshold {:.2})", study.minimal_depth_threshold);
    let halves = study.convergence.iter().flat_map(|found| &found.split_half);
    console::paragraphs([
        console::table(lines),
        summary::horizons(&study.validation),
        console::headed(["Subgroup", "Rows", "Events", "Concordance"], subgroups),
        console::headed(["Field", "Effect (SD)", &depth, "Permutation importance"], fields),
        console::headed(
            ["F", "Split-half R²"],
            halves.map(|half| [half.random_fields.to_string(), figure(half.r_squared, 3)]),
        ),
    ])
}
