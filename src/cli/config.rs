//! The options of every command that trains, from flags and from a TOML file. A flag overrides the file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::Cohort;
use riskforest::Error;
use riskforest::data::{ReadOptions, Source, survey};
use riskforest::model::About;
use riskforest::schema::wording;
use riskforest::train::TrainOptions;

use super::flags::{AboutFlags, ReadFlags, Threads, TrainFlags};

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// The cohort: one row for each patient; - is standard input
    pub data: PathBuf,
    /// A TOML file of these options, and of labels, units and limits
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    flags: ConfigKeys,
}

// Everything that can be given either as a flag or as a key of the config file.
#[derive(Default, clap::Args)]
pub struct ConfigKeys {
    #[command(flatten)]
    pub read: ReadFlags,
    #[command(flatten)]
    pub about: AboutFlags,
    #[command(flatten)]
    pub train: TrainFlags,
    #[command(flatten)]
    pub threads: Threads,
}

/// The library's options, once the flags and the config file have been merged.
pub struct Config {
    pub read: ReadOptions,
    pub about: About,
    pub train: TrainOptions,
    /// The same options, as the keys of a config file.
    pub keys: toml::Table,
    threads: Threads,
}

impl Config {
    /// The options in the text of a config file, with no flags.
    pub fn parse(toml: &str) -> Result<Self> {
        ConfigKeys::default().merge_with(toml)
    }
}

impl TrainingArgs {
    pub fn inputs(&self) -> [Option<&Path>; 2] {
        [Some(&self.data), self.config.as_deref()]
    }

    pub fn load(&self) -> Result<(Cohort, Config)> {
        self.flags.load(&self.data, self.config.as_deref())
    }

    pub fn config(&self) -> Result<Config> {
        self.flags.config(self.config.as_deref())
    }
}

impl ConfigKeys {
    /// Reads the cohort as these flags and a config file say.
    pub fn load(&self, data: &Path, file: Option<&Path>) -> Result<(Cohort, Config)> {
        let config = self.config(file)?;
        let found = survey(Source::open(data)?, &config.read)?;
        found.notes.iter().for_each(|note| super::console::note(&format!("note: {note}")));
        Ok((found.into_cohort()?, config))
    }

    /// Merges these flags with a config file, and sizes the thread pool.
    fn config(&self, file: Option<&Path>) -> Result<Config> {
        let read = |path: &Path| std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause));
        let name = file.unwrap_or(Path::new("options")).display();
        let config = self
            .merge_with(&file.map(read).transpose()?.unwrap_or_default())
            .map_err(|fault| Error::Options(format!("{name}: {fault}")))?;
        config.train.check()?;
        config.threads.apply()?;
        Ok(config)
    }

    fn merge_with(&self, toml: &str) -> Result<Config> {
        let written = toml.parse::<toml::Table>()?;
        let count = written.len();
        let mut keys: toml::Table = written.into_iter().map(|(key, value)| (key.replace('-', "_"), value)).collect();
        anyhow::ensure!(keys.len() == count, "a key is given twice, with - and with _");
        keys.extend(self.keys()?);
        // A version is text, but people write `version = 2`.
        if let Some(version) = keys.get_mut("version").filter(|version| version.is_integer()) {
            *version = version.to_string().into();
        }
        let part = || toml::Value::Table(keys.clone());
        let merged = Self {
            read: part().try_into()?,
            about: part().try_into()?,
            train: part().try_into()?,
            threads: part().try_into()?,
        };
        // Each group skips the keys of the others, so an unknown key shows only by being in none of them.
        let understood = merged.keys()?;
        if let Some(unknown) = keys.keys().find(|key| !understood.contains_key(*key)) {
            anyhow::bail!("{} is not a key of the config; docs/training.md lists them", wording::quoted(unknown));
        }
        Ok(Config {
            read: merged.read.into(),
            about: merged.about.into(),
            train: merged.train.into(),
            keys: understood,
            threads: merged.threads,
        })
    }

    /// The options that are set, as the keys of a config file.
    fn keys(&self) -> Result<toml::Table> {
        let parts = [
            toml::Table::try_from(&self.read)?,
            toml::Table::try_from(&self.about)?,
            toml::Table::try_from(&self.train)?,
            toml::Table::try_from(&self.threads)?,
        ];
        Ok(parts.into_iter().flatten().collect())
    }
}
