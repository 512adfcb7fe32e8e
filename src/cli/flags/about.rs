//! The flag and the config keys that describe a model to its readers.

use riskforest::model::{About, TimeUnit};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct AboutFlags {
    #[arg(skip)]
    title: Option<String>,
    #[arg(skip)]
    version: Option<String>,
    #[arg(skip)]
    outcome: Option<String>,
    #[arg(skip)]
    competing_outcome: Option<String>,
    #[arg(skip)]
    time_origin: Option<String>,
    #[arg(skip)]
    population: Option<String>,
    #[arg(skip)]
    intended_use: Option<String>,
    #[arg(skip)]
    exclusions: Option<String>,
    #[arg(skip)]
    limitations: Option<String>,
    #[arg(skip)]
    contact: Option<String>,
    /// The unit of time; without it, nothing claims a unit
    #[arg(long, value_name = "U", ignore_case = true)]
    time_unit: Option<TimeUnitFlag>,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnitFlag {
    Days,
    Weeks,
    Months,
    Years,
}

impl From<AboutFlags> for About {
    fn from(flags: AboutFlags) -> Self {
        Self {
            title: flags.title,
            version: flags.version,
            outcome: flags.outcome,
            competing_outcome: flags.competing_outcome,
            time_origin: flags.time_origin,
            population: flags.population,
            intended_use: flags.intended_use,
            exclusions: flags.exclusions,
            limitations: flags.limitations,
            contact: flags.contact,
            time_unit: flags.time_unit.map(Into::into),
        }
    }
}

impl From<TimeUnitFlag> for TimeUnit {
    fn from(flag: TimeUnitFlag) -> Self {
        match flag {
            TimeUnitFlag::Days => Self::Days,
            TimeUnitFlag::Weeks => Self::Weeks,
            TimeUnitFlag::Months => Self::Months,
            TimeUnitFlag::Years => Self::Years,
        }
    }
}
