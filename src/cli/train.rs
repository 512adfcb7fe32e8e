use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::DecimalBytes;
use riskforest::model::Model;

use super::config::TrainingArgs;
use super::console::{self, typed};
use super::summary::{self, line};

#[derive(clap::Args)]
pub struct Args {
    /// The model file to write
    #[arg(long, value_name = "NAME.rf")]
    out: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
}

pub fn run(args: Args) -> Result<()> {
    console::check_outputs(&[Some(&args.out)], &args.training.inputs())?;
    let (cohort, config) = args.training.load()?;
    let bar = console::progress("growing trees", config.train.settings(&cohort)?.trees.into());
    let model = riskforest::train::train(&cohort, &config.train, &config.about, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let saved = save(&model, &args.out, &args.training.data)?;
    console::note(&saved);
    // The process is about to end, which frees a large forest faster.
    std::mem::forget((model, cohort));
    Ok(())
}

/// Writes the model, and returns the closing summary.
pub fn save(model: &Model, out: &Path, data: &Path) -> Result<String> {
    let size = DecimalBytes(model.save(out)? as u64);
    let (file, data) = (typed(out), typed(data));
    let mut lines = summary::training(&model.card);
    lines.extend(model.card.validation.iter().flat_map(summary::validation));
    lines.extend([
        line("Model file", format!("{}, {size}", out.display())),
        line("Next", format!("riskforest evaluate {file} {data} --report report.html")),
        line("", format!("riskforest predict {file} patients.csv")),
        line("", format!("riskforest serve {file}")),
    ]);
    Ok(console::table(lines))
}
