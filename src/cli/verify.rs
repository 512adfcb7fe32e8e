use anyhow::{Result, bail};

use super::console;
use super::model_and_cohort::{Loaded, ModelAndCohort};

pub fn run(args: ModelAndCohort) -> Result<()> {
    let (Loaded { model, .. }, cohort) = args.load(None)?;
    let card = &model.card;
    if cohort.digest() != card.cohort.digest {
        bail!(
            "this is not the cohort that this model was trained on: its content differs ({} rows; the model's file had {})",
            cohort.rows(),
            u64::from(card.cohort.rows) + u64::from(card.cohort.held_out_rows)
        );
    }
    let bar = console::progress("regrowing trees", card.settings.trees.into());
    let regrown = riskforest::train::train_with(&cohort, card.settings.clone(), &card.about, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let different = model.trees.iter().zip(&regrown.trees).filter(|(stored, regrown)| stored != regrown).count();
    if different > 0 {
        bail!("{different} of the {} trees differ from those that the seed chain grows", model.trees.len());
    }
    let again = &regrown.card;
    // A selected model's figures come from its selection, which needs the fields that it dropped.
    let figures_match = card.settings.selected_from.is_some() || again.validation == card.validation;
    let same_curves = regrown.thresholds == model.thresholds && again.life_table == card.life_table;
    if !(same_curves
        && again.calibration == card.calibration
        && again.risk_percentiles == card.risk_percentiles
        && figures_match)
    {
        bail!("the trees match, but the thresholds, the calibration or the validation figures do not");
    }
    console::print(&format!("identical: all {} trees were regrown from the seed chain", model.trees.len()))
}
