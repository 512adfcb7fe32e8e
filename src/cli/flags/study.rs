//! The flags that say what an evaluation or a model's report covers.

use riskforest::analysis::StudyOptions;

#[derive(Clone, clap::Args)]
pub struct StudyFlags {
    /// The horizons at which to judge the model [default: the model's own]
    #[arg(long, value_name = "T,T,...", value_delimiter = ',', allow_negative_numbers = true)]
    times: Vec<f64>,
    /// Fields that make subgroups [default: sex, age and the three most important]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    by: Vec<String>,
    /// Fields for partial dependence; the first four make the conditional panels [default: the nine most important]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    plot: Vec<String>,
}

impl From<StudyFlags> for StudyOptions {
    fn from(flags: StudyFlags) -> Self {
        Self { times: flags.times, by: flags.by, plot: flags.plot }
    }
}
