//! `riskforest verify` trains a model again on its cohort, and says whether the result is identical.

use anyhow::Result;

use super::console;
use super::model_and_cohort::{Loaded, ModelAndCohort};

pub fn run(args: ModelAndCohort) -> Result<()> {
    let (Loaded { model, .. }, cohort) = args.load(None)?;
    let trees = model.card().settings.trees;
    let bar = console::progress("regrowing trees", trees.into());
    let verdict = riskforest::train::verify(&model, &cohort, &|| bar.inc(1));
    bar.finish_and_clear();
    verdict?;
    console::print(&format!(
        "identical: all {trees} trees were regrown from the seed chain, and everything else that follows from the \
         cohort is the same"
    ))
}
