//! The flags that say what an evaluation or a model's report covers.

use riskforest::analysis::StudyOptions;

#[derive(Clone, clap::Args)]
pub struct StudyFlags {
    /// The horizons at which to judge the model [default: the model's own]
    #[arg(long, value_name = "T,T,...", value_delimiter = ',', allow_negative_numbers = true)]
    pub times: Vec<f64>,
    /// Columns that make subgroups; in `evaluate`, any of the file [default: sex, age and the three most important]
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub by: Vec<String>,
    /// Fields for partial dependence; the first four make the conditional panels [default: the nine most important]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    plot: Vec<String>,
    /// Risks, such as 0.2, at which to give net benefit, sensitivity and the share flagged
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = risk)]
    thresholds: Vec<f64>,
}

fn risk(text: &str) -> Result<f64, &'static str> {
    let risk = text
        .trim()
        .strip_suffix('%')
        .map_or_else(|| text.trim().parse(), |percent| percent.parse().map(|own: f64| own / 100.0));
    risk.map_err(|_| "expected a risk such as 0.2 or 20%")
}

impl From<StudyFlags> for StudyOptions<'_> {
    fn from(flags: StudyFlags) -> Self {
        Self { times: flags.times, by: flags.by, plot: flags.plot, thresholds: flags.thresholds, ..Self::default() }
    }
}
