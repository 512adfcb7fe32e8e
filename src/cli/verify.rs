//! `riskforest verify` trains or recalibrates a model again on its cohort, and says whether the result is identical.

use anyhow::{Result, ensure};
use riskforest::analysis::{answered_rows, select_again};
use riskforest::data::SampleOptions;
use riskforest::train::{require_current_recipe, train_with, verify, verify_recalibration};
use riskforest::{Cohort, Model, format};

use super::console;
use super::model_and_cohort::ModelAndCohort;

pub fn run(args: ModelAndCohort) -> Result<()> {
    let model = args.load_model(&[])?.model;
    let Some(first) = model.card().recalibrations.first().map(|first| first.parent.clone()) else {
        require_current_recipe(model.card().recipe)?;
        let file = args.read(model.card(), model.training_fields(), SampleOptions::default())?;
        return verify_training(&model, &file.into_whole_cohort()?, "");
    };
    // The file is that of one of the sites, or else has to be the training cohort.
    let file = args.read(model.card(), &model.card().fields, SampleOptions::default())?;
    let site = answered_rows(&model, &file)?.0;
    let (digest, mut step) = (site.digest(), model);
    while let Some(parent) = step.parent() {
        if step.card().recalibrations.last().is_some_and(|last| last.data_digest == digest) {
            let parent = match verify_recalibration(&step, &site)? {
                true => "the rest is its parent's file",
                false => "its parent was in format 1, so compare the forest with that file's by their predictions",
            };
            return console::print(&format!(
                "identical: recalibrating again gives the same model, and {parent}. Give the training cohort to regrow the forest"
            ));
        }
        step = parent;
    }
    require_current_recipe(step.card().recipe)?;
    ensure!(
        format::digest(&step.to_bytes()?) == first,
        "the forest is not that of the model file that it was recalibrated from"
    );
    let file = if step.card().settings.selected_from.is_some() {
        args.read(step.card(), step.training_fields(), SampleOptions::default())?
    } else {
        file
    };
    verify_training(&step, &file.into_whole_cohort()?, ". Give a site's cohort to check its recalibration")
}

fn verify_training(model: &Model, cohort: &Cohort, remark: &str) -> Result<()> {
    let card = model.card();
    let trees = card.settings.all_trees();
    let train_again = |cohort: &Cohort| {
        if card.settings.selected_from.is_some() {
            console::note("Running the selection again");
            return select_again(model, cohort, &|| {});
        }
        let bar = console::progress("regrowing trees", trees.into());
        let again = train_with(cohort, card.settings.clone(), &card.about, &|| bar.inc(1));
        bar.finish_and_clear();
        again
    };
    verify(model, cohort, train_again)?;
    console::print(&format!(
        "identical: all {trees} trees were regrown from the seed chain, and everything else that follows from the \
         cohort is the same{remark}"
    ))
}
