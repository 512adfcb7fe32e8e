//! `riskforest evaluate` judges a model on a cohort, and shows which fields matter.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::analysis::{Rival, Study, StudyOptions, study};
use riskforest::data::SampleOptions;
use riskforest::report::{figure, p_value, tables};
use riskforest::schema::text;
use riskforest::{Card, Error};

use super::files::check_outputs;
use super::flags::StudyFlags;
use super::model_and_cohort::{Loaded, ModelAndCohort};
use super::outputs::Outputs;
use super::summary::{self, line};
use super::{console, predictions_file};

/// The console lists this many fields, so that the table fits a screen. The JSON and the report have them all.
const SHOWN_FIELDS: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    /// Your word that the file shares no patient with the training cohort
    #[arg(long)]
    external: bool,
    /// Compare with another model, or with a score in the file for which higher means riskier
    #[arg(long, value_name = "OTHER.rf|COL")]
    against: Option<String>,
    /// Write each row's outcome and prediction as CSV; on the training cohort they are out of bag
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    study: StudyFlags,
}

pub fn run(args: Args) -> Result<()> {
    let written = [args.outputs.report.as_deref(), args.predictions.as_deref()];
    let other_path = args
        .against
        .as_deref()
        .map(Path::new)
        .filter(|path| path.is_file() || path.extension().is_some_and(|own| own == "rf"));
    check_outputs(&written, &[other_path])?;
    let loaded = args.subject.load_model(&written)?;
    let (card, score) = (loaded.model.card(), args.against.clone().filter(|_| other_path.is_none()));
    let others = args.study.by.iter().cloned().chain(score.clone()).collect();
    let file = args.subject.read(
        card,
        &card.fields,
        SampleOptions { others, identifiers: args.predictions.is_some(), ..Default::default() },
    )?;
    let other = other_path.map(|path| read_for_other(&args.subject, card, path)).transpose()?;
    let is_score = |name: &str| score.as_ref().is_some_and(|score| text::same(score, name));
    let against = match &other {
        Some((Loaded { name, model, .. }, file)) => Some(Rival::Model { name, model, file }),
        None => file.others.iter().find(|column| is_score(&column.name)).map(Rival::Score),
    };
    let options = StudyOptions { external: args.external, against, ..args.study.into() };
    let (study, judged) = study(&loaded.model, &file, &options, None)?;
    if let Some(path) = &args.predictions {
        predictions_file::write(path, &file, &judged, &study.times)?;
    }
    args.outputs.emit_study(&loaded, &study, &table(loaded.model.card(), &study))
}

/// The other model, and the file with its fields and the first model's outcome.
fn read_for_other(
    subject: &ModelAndCohort,
    first: &Card,
    path: &Path,
) -> Result<(Loaded, riskforest::cohort::SampleFile)> {
    if subject.data == Path::new("-") {
        return Err(Error::Options(
            "--against another model reads the cohort twice, so it cannot be standard input".into(),
        )
        .into());
    }
    let other = Loaded::open(path)?;
    let file =
        subject.read(first, &other.model.card().fields, SampleOptions { is_for_rival: true, ..Default::default() })?;
    Ok((other, file))
}

fn with_unit(card: &Card, name: &str) -> String {
    let unit = card.fields.iter().find(|field| field.name == name).and_then(riskforest::Field::unit_label);
    unit.map_or_else(|| name.to_owned(), |unit| format!("{name}, {unit}"))
}

fn table(card: &Card, study: &Study) -> String {
    let mut lines = summary::validation(&study.validation);
    lines.extend(
        study
            .performance
            .proportional_hazards
            .map(|test| line("Proportional hazards", format!("p {}", p_value(test.p_value)))),
    );
    lines.push(line("Sample size", &study.sample_size.summary));
    lines.extend(study.refusals.iter().map(|reason| line("Refused", reason.describe())));
    lines.extend(tables::subgroup_warnings(study).map(|warning| line("Warning", warning)));
    let fields = study.importance.iter().take(SHOWN_FIELDS).map(|field| {
        [
            field.field.clone(),
            figure(Some(field.effect), 3),
            figure(Some(field.minimal_depth), 2),
            figure(field.permutation, 4),
        ]
    });
    let unshown = match study.importance.len().saturating_sub(SHOWN_FIELDS) {
        0 => String::new(),
        more => format!("and {more} more, which --json and --report give"),
    };
    let depth = format!("Minimal depth (threshold {:.2})", study.minimal_depth_threshold);
    let halves = study.convergence.iter().flat_map(|found| &found.split_half);
    let against = study.against.iter().flat_map(|found| {
        let notes: String = found.notes.iter().map(|note| format!("\nNote: {note}.")).collect();
        [format!("Against {}, on {} rows{notes}", found.name, found.rows)]
            .into_iter()
            .chain(tables::against(found).map(|own| console::findings(&own)))
    });
    let subgroups = console::findings(&tables::subgroups(study, |name| with_unit(card, name)));
    let head = [
        console::table(lines),
        summary::horizons(&study.validation),
        console::findings(&tables::calibration(study)),
        console::findings(&tables::thresholds(study)),
    ];
    console::paragraphs(head.into_iter().chain(against).chain([
        if subgroups.is_empty() {
            subgroups
        } else {
            format!("Subgroups, with risks at {}\n{subgroups}", study.performance.subgroup_horizon)
        },
        console::headed(["Field", "Effect (SD)", &depth, "Permutation importance"], fields) + &unshown,
        console::headed(
            ["F", "Split-half R²"],
            halves.map(|half| [half.random_fields.to_string(), figure(half.r_squared, 3)]),
        ),
    ]))
}
