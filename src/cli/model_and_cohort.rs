//! The arguments of every command that takes a model and a cohort with outcomes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::data::{Source, read_cohort_for};
use riskforest::format::{self, ModelFile};
use riskforest::{Cohort, Error, Field, Model, TimeUnit};

use super::console;
use super::flags::{OutcomeFlags, Threads};

#[derive(clap::Args)]
pub struct ModelAndCohort {
    model: PathBuf,
    /// A cohort with outcomes, in the training file's columns unless others are named; - is standard input
    data: PathBuf,
    #[command(flatten)]
    outcome: OutcomeFlags,
    #[command(flatten)]
    threads: Threads,
}

/// A model with the name and digest of its file.
pub struct Loaded {
    pub name: String,
    pub digest: String,
    pub model: Model,
}

impl ModelAndCohort {
    /// `report` is a file that the command will write.
    pub fn load(&self, report: Option<&Path>) -> Result<(Loaded, Cohort)> {
        let loaded = self.load_model(report)?;
        console::note_if_outdated(&self.model, loaded.model.card());
        let cohort = self.read_cohort(&loaded.model, &loaded.model.card().fields)?;
        Ok((loaded, cohort))
    }

    pub fn load_model(&self, report: Option<&Path>) -> Result<Loaded> {
        self.threads.apply()?;
        console::check_outputs(&[report], &[Some(&self.model), Some(&self.data)])?;
        let ModelFile { model, digest, .. } = ModelFile::open(&self.model)?;
        Ok(Loaded { name: format::name_of(&self.model), digest, model })
    }

    /// Reads these fields, and the outcome as the model was trained to.
    pub fn read_cohort(&self, model: &Model, fields: &[Field]) -> Result<Cohort> {
        let card = model.card();
        let cohort =
            read_cohort_for(Source::open(&self.data)?, fields, &card.cohort.coding, &self.outcome.clone().into())?;
        if cohort.coding().is_dated() && card.about.time_unit != Some(TimeUnit::Days) {
            return Err(Error::Options("dates give days, and the model's times are not in days".into()).into());
        }
        Ok(cohort)
    }
}
