//! `riskforest recalibrate` writes a new model whose risks fit a site's own outcomes.

use std::path::PathBuf;

use anyhow::Result;
use riskforest::api::Description;
use riskforest::data::SampleOptions;
use riskforest::output::Replacement;
use riskforest::report::{figure_with_interval, training_facts};
use riskforest::train::refuse_training_cohort;
use riskforest::{Predictor, Validation, format, recalibrate};

use super::console::{self, typed};
use super::model_and_cohort::ModelAndCohort;
use super::summary::{self, line};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: ModelAndCohort,
    /// The model file to write
    #[arg(long, value_name = "NEW.rf")]
    out: PathBuf,
    /// Print the new model's description as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let parent = args.subject.load_model(&[Some(&args.out)])?;
    let file = args.subject.read(parent.model.card(), &parent.model.card().fields, SampleOptions::default())?;
    // The training cohort is known by all its rows, so it has to be looked for before any is left out.
    refuse_training_cohort(parent.model.card(), &file.cohort.digest())?;
    let site = parent.answered_rows(&file)?;
    if let Some(name) =
        parent.model.card().cohort.coding.weight_column.as_ref().filter(|_| site.coding().weight_column.is_none())
    {
        anyhow::bail!(
            "the model was trained with the weights in {name:?}, and the file has no such column; name its own with --weights, or add a column of 1s if it is a whole cohort"
        );
    }
    let model = recalibrate(&parent.model, &parent.digest, &site)?;
    let (bytes, card) = (model.to_bytes()?, model.card());
    Replacement::write(&args.out, &bytes)?;
    if args.json {
        return console::print_json(&Description::new(&format::name_of(&args.out), &Predictor::from_bytes(&bytes)?));
    }
    let mut lines: Vec<_> = training_facts(card).into_iter().filter(|[label, _]| label == "Recalibrated").collect();
    lines.extend([
        line("Times supported", format!("up to {}", card.about.time(card.cohort.follow_up_end))),
        line("Model file", args.out.display().to_string()),
        line("Next", format!("riskforest serve {}", typed(&args.out))),
    ]);
    let figures = |title: &str, figures: &Validation| {
        let slope = figure_with_interval(figures.calibration_slope, figures.calibration_slope_interval, 2);
        format!("{title}: calibration slope {slope}\n{}", summary::horizons(figures))
    };
    let before = card.recalibrations.last().map(|last| figures("Before", &last.before));
    let after = card.validation.as_ref().map(|own| figures("After, cross-validated", own));
    console::print(&console::paragraphs([console::table(lines)].into_iter().chain(before).chain(after)))
}
