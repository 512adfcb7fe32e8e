//! The arguments of every command that takes a model and a cohort with outcomes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::analysis::{answered_rows, other_unit};
use riskforest::cohort::SampleFile;
use riskforest::data::{SampleOptions, Source, read_sample};
use riskforest::format::{self, ModelFile};
use riskforest::report::Subject;
use riskforest::{Card, Cohort, Error, Field, Model, TimeUnit};

use super::console;
use super::files::check_outputs;
use super::flags::{OutcomeFlags, Threads, TimeUnitFlag};

#[derive(clap::Args)]
pub struct ModelAndCohort {
    model: PathBuf,
    /// A cohort with outcomes, in the training file's columns unless others are named; - is standard input
    pub data: PathBuf,
    #[command(flatten)]
    outcome: OutcomeFlags,
    /// Fields that the file is meant to have no column for; they are imputed
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    missing: Vec<String>,
    /// The column of times, if a value in it such as 999 is real and not a placeholder
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    keep: Vec<String>,
    /// The unit of the file's times, which are then converted to the model's
    #[arg(long, value_name = "U", ignore_case = true, conflicts_with = "time_factor")]
    time_unit: Option<TimeUnitFlag>,
    /// What to multiply the file's times by to get the model's; 1 says that they are right as they are
    #[arg(long, value_name = "X")]
    time_factor: Option<f64>,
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
    pub fn open(path: &Path) -> Result<Self> {
        let ModelFile { model, digest, .. } = ModelFile::open(path)?;
        Ok(Self { name: format::name_of(path), digest, model })
    }

    /// The rows that the model would answer. A note counts the others.
    pub fn answered_rows(&self, file: &SampleFile) -> Result<Cohort> {
        let (cohort, refusals) = answered_rows(&self.model, file)?;
        for reason in refusals {
            console::note(&format!("note: rows that the model would refuse are left out: {}", reason.describe()));
        }
        Ok(cohort)
    }

    pub fn subject<'a>(&'a self, file: &'a str, cohort: &'a Cohort) -> Subject<'a> {
        Subject { file, cohort, about: &self.model.card().about, model: Some([&self.name, &self.digest]) }
    }
}

impl ModelAndCohort {
    /// The model, and the rows that it would answer. `output` is a file that the command will write.
    pub fn load(&self, output: Option<&Path>) -> Result<(Loaded, Cohort)> {
        let loaded = self.load_model(&[output])?;
        let card = loaded.model.card();
        let cohort = loaded.answered_rows(&self.read(card, &card.fields, SampleOptions::default())?)?;
        Ok((loaded, cohort))
    }

    pub fn load_model(&self, outputs: &[Option<&Path>]) -> Result<Loaded> {
        self.threads.apply()?;
        check_outputs(outputs, &[Some(&self.model), Some(&self.data)])?;
        let loaded = Loaded::open(&self.model)?;
        console::note_if_outdated(&self.model, loaded.model.card());
        Ok(loaded)
    }

    /// Reads these fields, the columns that `more` asks for, and the outcome as the model was trained to.
    pub fn read(&self, card: &Card, fields: &[Field], more: SampleOptions) -> Result<SampleFile> {
        let time_factor = self.time_factor(card)?;
        let options = SampleOptions {
            outcome: self.outcome.clone().into(),
            missing: self.missing.clone(),
            keep: self.keep.clone(),
            time_factor,
            ..more
        };
        let file = read_sample(Source::open(&self.data)?, card, fields, &options)?;
        if !options.is_for_rival {
            file.notes.iter().for_each(|note| console::note(&format!("note: {note}")));
        }
        if time_factor.is_none() && file.cohort.coding().is_in_days() && card.about.time_unit != Some(TimeUnit::Days) {
            let advice = if card.about.time_unit.is_some() { "--time-unit days" } else { "--time-factor" };
            return Err(Error::Options(format!(
                "dates give days, and the model's times are not in days; convert them with {advice}"
            ))
            .into());
        }
        if let Some(reason) = other_unit(card, file.cohort.outcomes()).filter(|_| time_factor.is_none()) {
            let advice = match card.about.time_unit {
                Some(_) => "Give the file's unit with --time-unit",
                None => "Give what to multiply the file's times by with --time-factor, or 1 if they are right",
            };
            return Err(file.place.error(format!("{reason}. {advice}")).into());
        }
        Ok(file)
    }

    fn time_factor(&self, card: &Card) -> Result<Option<f64>, Error> {
        match (self.time_unit.map(TimeUnit::from), card.about.time_unit, self.time_factor) {
            (Some(own), Some(of_model), _) => Ok(Some(own.days() / of_model.days())),
            (Some(_), None, _) => {
                Err(Error::Options("the model has no unit of time to convert to; use --time-factor".into()))
            }
            (.., Some(factor)) if !(1e-9..=1e9).contains(&factor) => {
                Err(Error::Options("--time-factor has to be over 0: from 1e-9 to 1e9".into()))
            }
            (.., factor) => Ok(factor),
        }
    }
}
