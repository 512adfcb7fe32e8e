//! `riskforest train` grows a forest and writes a model file. `select` shares its arguments and its summary.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;
use riskforest::analysis::{Selection, strongest_fields, study};
use riskforest::cohort::SampleFile;
use riskforest::format::{digest, name_of};
use riskforest::output::Replacement;
use riskforest::report::training_facts;
use riskforest::{Cohort, Model};

use super::config::{Config, TrainingArgs};
use super::console::{self, typed};
use super::files::check_outputs;
use super::flags::StudyFlags;
use super::model_and_cohort::Loaded;
use super::outputs::Outputs;
use super::summary::{self, line};

/// The summary asks about this many fields.
const STRONGEST_FIELDS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The model file to write
    #[arg(long, value_name = "NAME.rf")]
    out: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    pub study: StudyFlags,
}

pub fn run(args: Args) -> Result<()> {
    let (cohort, config) = args.load()?;
    let bar = console::progress("growing trees", config.train.settings(&cohort)?.all_trees().into());
    let model = riskforest::train::train(&cohort, &config.train, &config.about, &|| bar.inc(1))?;
    bar.finish_and_clear();
    args.finish(model, cohort, None, "")
}

impl Args {
    pub fn load(&self) -> Result<(Cohort, Config)> {
        check_outputs(&[Some(&self.out), self.outputs.report.as_deref()], &self.training.inputs())?;
        self.training.load()
    }

    /// Writes the model and the closing summary, and then `table` or the other outputs that were asked for.
    pub fn finish(&self, model: Model, cohort: Cohort, selection: Option<Selection>, table: &str) -> Result<()> {
        let bytes = model.to_bytes()?;
        Replacement::write(&self.out, &bytes)?;
        let (file, data) = (typed(&self.out), typed(&self.training.data));
        let mut lines = training_facts(model.card());
        lines.extend(model.card().validation.iter().flat_map(summary::validation));
        lines.extend([
            line("Strongest fields", strongest_fields(&model, &cohort, STRONGEST_FIELDS).join(", ")),
            line(
                "",
                "Was each known at the start of follow-up? No check can be sure of that; --ignore any that was not.",
            ),
            line("Model file", format!("{}, {}", self.out.display(), DecimalBytes(bytes.len() as u64))),
            line("Next", format!("riskforest evaluate {file} {data} --report report.html")),
            line("", format!("riskforest predict {file} patients.csv")),
            line("", format!("riskforest serve {file}")),
        ]);
        console::note(&console::table(lines));
        if self.outputs.json || self.outputs.report.is_some() {
            let (study, _) = study(&model, &SampleFile::of(cohort), &self.study.clone().into(), selection)?;
            return self.outputs.emit_study(
                &Loaded { name: name_of(&self.out), digest: digest(&bytes), model },
                &study,
                table,
            );
        }
        console::print(table)
    }
}
