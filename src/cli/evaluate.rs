use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::analysis::{Study, StudyOptions, study};
use riskforest::data::{Cohort, ReadOptions, Source, read_cohort_for};
use riskforest::model::{self, Model};
use riskforest::output::Replacement;
use riskforest::report::{figure, figure_with_interval, model_report, p_value};
use serde::Serialize;

use super::config::Threads;
use super::console;
use super::summary::{self, line};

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
    study: StudyOptions,
}

/// The forms in which a result can be had, beside its table.
#[derive(clap::Args)]
pub struct Outputs {
    /// Print every figure as JSON
    #[arg(long)]
    pub json: bool,
    /// Write a self-contained page with the plots
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl Outputs {
    pub fn give(
        &self,
        result: &impl Serialize,
        report: impl FnOnce() -> String,
        table: impl FnOnce() -> String,
    ) -> Result<()> {
        if let Some(path) = &self.report {
            Replacement::write(path, report().as_bytes())?;
            console::note(&format!("The report is in {}", path.display()));
        }
        match if self.json { None } else { Some(table()) } {
            None => console::print_json(result),
            Some(table) if table.is_empty() => Ok(()),
            Some(table) => console::print(&table),
        }
    }
}

/// A model, and a cohort to be read through its fields.
#[derive(clap::Args)]
pub struct ModelAndCohort {
    model: PathBuf,
    /// A cohort with outcomes; - is standard input
    data: PathBuf,
    /// The column of follow-up times [default: as in training]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The column that says whether the event happened [default: as in training]
    #[arg(long, value_name = "COL")]
    event: Option<String>,
    /// The values of the event column that mean "it happened" [default: as in training]
    #[arg(long, value_name = "V,...", value_delimiter = ',', allow_negative_numbers = true)]
    event_value: Option<Vec<String>>,
    #[command(flatten)]
    threads: Threads,
}

/// A model with the name and digest of its file.
pub struct Loaded {
    pub name: String,
    pub digest: String,
    pub model: Model,
}

impl Loaded {
    pub fn new(path: &Path, file: &[u8], model: Model) -> Self {
        Self { name: model::name_of(path), digest: model::digest(file), model }
    }

    pub fn give_study(&self, outputs: &Outputs, study: &Study, table: impl FnOnce() -> String) -> Result<()> {
        #[derive(Serialize)]
        struct Json<'a> {
            model: riskforest::predict::ModelId<'a>,
            settings: &'a model::Settings,
            #[serde(flatten)]
            study: &'a Study,
        }
        let (card, model) = (&self.model.card, riskforest::predict::ModelId { name: &self.name, digest: &self.digest });
        outputs.give(
            &Json { model, settings: &card.settings, study },
            || model_report(&self.name, &self.digest, card, study),
            table,
        )
    }
}

impl ModelAndCohort {
    pub fn load(&self, report: Option<&Path>) -> Result<(Loaded, Cohort)> {
        self.threads.apply()?;
        console::check_outputs(&[report], &[Some(&self.model), Some(&self.data)])?;
        let file = model::read_bytes(&self.model)?;
        let model = Model::from_bytes(&file).map_err(|fault| fault.in_file(&self.model))?;
        let options = ReadOptions {
            time: self.time.clone(),
            event: self.event.clone(),
            event_value: self.event_value.clone(),
            ..ReadOptions::default()
        };
        let cohort =
            read_cohort_for(Source::open(&self.data)?, &model.card.fields, &model.card.cohort.coding, &options)?;
        Ok((Loaded::new(&self.model, &file, model), cohort))
    }
}

pub fn run(args: Args) -> Result<()> {
    let (loaded, cohort) = args.subject.load(args.outputs.report.as_deref())?;
    let study = study(&loaded.model, &cohort, args.external, &args.study, None)?;
    loaded.give_study(&args.outputs, &study, || table(&study))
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
