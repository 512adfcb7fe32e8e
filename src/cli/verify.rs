//! `riskforest verify` trains a model again on its cohort, and says whether the result is identical.

use anyhow::Result;
use riskforest::Cohort;
use riskforest::analysis::select_again;
use riskforest::train::{require_current_recipe, train_with, verify};

use super::console;
use super::model_and_cohort::{Loaded, ModelAndCohort};

pub fn run(args: ModelAndCohort) -> Result<()> {
    let Loaded { model, .. } = args.load_model(None)?;
    let card = model.card();
    require_current_recipe(card.recipe)?;
    let cohort = args.read_cohort(&model, model.training_fields())?;
    let trees = card.settings.trees;
    let train_again = |cohort: &Cohort| {
        if card.settings.selected_from.is_some() {
            console::note("Running the selection again");
            return select_again(&model, cohort, &|| {});
        }
        let bar = console::progress("regrowing trees", trees.into());
        let again = train_with(cohort, card.settings.clone(), &card.about, &|| bar.inc(1));
        bar.finish_and_clear();
        again
    };
    verify(&model, &cohort, train_again)?;
    console::print(&format!(
        "identical: all {trees} trees were regrown from the seed chain, and everything else that follows from the \
         cohort is the same"
    ))
}
