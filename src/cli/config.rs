//! The options of every command that trains, from flags and from a TOML file. A flag wins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::Error;
use riskforest::data::{Cohort, ReadOptions, Source, read_cohort};
use riskforest::model::About;
use riskforest::schema::text;
use riskforest::train::TrainOptions;
use serde::{Deserialize, Serialize};

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// The cohort: one row for each patient; - is standard input
    pub data: PathBuf,
    /// A TOML file of these options, and of labels, units and limits
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    flags: Config,
}

#[derive(Default, clap::Args)]
pub struct Config {
    #[command(flatten)]
    pub read: ReadOptions,
    #[command(flatten)]
    pub about: About,
    #[command(flatten)]
    pub train: TrainOptions,
    #[command(flatten)]
    pub threads: Threads,
}

#[derive(Default, Serialize, Deserialize, clap::Args)]
pub struct Threads {
    /// The number of threads, which does not change a result [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<u16>,
}

impl Threads {
    pub fn apply(&self) -> Result<()> {
        match self.threads {
            Some(count @ 1..=1024) => Ok(rayon::ThreadPoolBuilder::new().num_threads(count.into()).build_global()?),
            Some(_) => Err(Error::Options("--threads must be from 1 to 1024".into()).into()),
            None => Ok(()),
        }
    }
}

impl TrainingArgs {
    pub fn inputs(&self) -> [Option<&Path>; 2] {
        [Some(&self.data), self.config.as_deref()]
    }

    pub fn load(&self) -> Result<(Cohort, Config)> {
        self.flags.load(&self.data, self.config.as_deref())
    }
}

impl Config {
    /// Lays these flags over a config file, and reads the cohort.
    pub fn load(&self, data: &Path, file: Option<&Path>) -> Result<(Cohort, Self)> {
        let read = |path: &Path| std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause));
        let name = file.unwrap_or(Path::new("options")).display();
        let config = Self::parse(&file.map(read).transpose()?.unwrap_or_default(), self)
            .map_err(|fault| Error::Options(format!("{name}: {fault}")))?;
        config.train.check()?;
        config.threads.apply()?;
        Ok((read_cohort(Source::open(data)?, &config.read)?, config))
    }

    pub fn parse(toml: &str, flags: &Self) -> Result<Self> {
        let written = toml.parse::<toml::Table>()?;
        let count = written.len();
        let mut keys: toml::Table = written.into_iter().map(|(key, value)| (key.replace('-', "_"), value)).collect();
        anyhow::ensure!(keys.len() == count, "a key is given twice, with - and with _");
        keys.extend(flags.keys()?);
        if let Some(version) = keys.get_mut("version").filter(|version| version.is_integer()) {
            *version = version.to_string().into();
        }
        let part = || toml::Value::Table(keys.clone());
        let config = Self {
            read: part().try_into()?,
            about: part().try_into()?,
            train: part().try_into()?,
            threads: part().try_into()?,
        };
        let understood = config.keys()?;
        if let Some(unknown) = keys.keys().find(|key| !understood.contains_key(*key)) {
            anyhow::bail!("{} is not a key of the config; docs/training.md lists them", text::quoted(unknown));
        }
        Ok(config)
    }

    /// The options that are set.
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
