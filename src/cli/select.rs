//! `riskforest select` chooses a few fields and writes a small model.

use anyhow::Result;
use riskforest::analysis::{SelectedModel, SelectionOptions, select};
use riskforest::report::{figure, figure_with_interval};

use super::console;

#[derive(clap::Args)]
#[group(id = "select")]
pub struct Args {
    #[command(flatten)]
    training: super::train::Args,
    /// The most fields to keep
    #[arg(long, value_name = "N", default_value_t = SelectionOptions::default().max_fields, value_parser = clap::value_parser!(u32).range(1..))]
    max_fields: u32,
}

pub fn run(args: Args) -> Result<()> {
    let (cohort, config) = args.training.load()?;
    let options = SelectionOptions { max_fields: args.max_fields, times: args.training.study.times.clone() };
    let bar = console::progress("fitting nested models", options.steps(cohort.fields().len()) as u64);
    let SelectedModel { model, cohort: small, selection } =
        select(&cohort, &config.train, &config.about, &options, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let nested = selection.nested.iter().map(|nested| {
        let chosen = if nested.fields == selection.selected.len() { "chosen" } else { "" };
        [
            nested.fields.to_string(),
            figure_with_interval(nested.concordance, nested.concordance_interval, 3),
            figure(nested.crps, 4),
            chosen.into(),
        ]
    });
    let table = console::paragraphs([
        console::headed(["Fields", "Cross-validated concordance", "CRPS", ""], nested),
        selection.reason.clone(),
        format!("Selected, best first: {}", selection.selected.join(", ")),
    ]);
    args.training.finish(model, small, Some(selection), &table)
}
