//! Trains a model again from its own settings, and compares everything that it stores.

use foldhash::HashSet;

use crate::cohort::{Cohort, describe::recounted};
use crate::error::{Error, Result};
use crate::model::{Card, Model, Recipe};
use crate::schema::text;

/// Succeeds if training on `cohort`, which was read through [`Model::training_fields`], gives this very model.
/// `train_again` repeats the training or the selection that made it.
///
/// What the trainer stated, such as titles, labels, limits and the settings themselves, does not follow from the cohort.
/// It is taken from the model, and checked only by its effect on the rest.
pub fn verify(model: &Model, cohort: &Cohort, train_again: impl FnOnce(&Cohort) -> Result<Model>) -> Result<()> {
    let card = &model.card;
    require_current_recipe(card.recipe)?;
    let in_model =
        |name: &str| card.fields.binary_search_by_key(&text::key(name), |field| text::key(&field.name)).is_ok();
    let (used, dropped): (Vec<usize>, Vec<usize>) =
        (0..cohort.fields.len()).partition(|&at| in_model(&cohort.fields[at].name));
    let digest = if dropped.is_empty() { cohort.digest() } else { cohort.with_fields(&used).digest() };
    if digest != card.cohort.digest {
        return Err(Error::Cohort(format!(
            "this is not the cohort that this model was trained on: its content differs ({} rows; the model's file had {})",
            cohort.rows(),
            u64::from(card.cohort.rows) + u64::from(card.cohort.held_out_rows)
        )));
    }
    let fields = cohort.fields.iter().zip(&cohort.columns).map(|(field, column)| recounted(field, column)).collect();
    // How the file names its columns is no part of the cohort's content.
    let (coding, mut left_out) = (card.cohort.coding.clone(), card.cohort.left_out.clone());
    let candidates: HashSet<&str> = dropped.iter().map(|&at| cohort.fields[at].name.as_str()).collect();
    left_out.retain(|column| !candidates.contains(column.name.as_str()));
    match differences(model, &train_again(&Cohort { fields, coding, left_out, ..cohort.clone() })?).as_slice() {
        [] => Ok(()),
        found => Err(Error::Model(format!("training again gives another model: {}", found.join("; ")))),
    }
}

/// Succeeds if the model's last recalibration, done again on `site`, gives this very model, and the parent that it holds is
/// the file that it names. Returns whether that could be checked, which it cannot for a parent in format 1.
pub fn verify_recalibration(model: &Model, site: &Cohort) -> Result<bool> {
    let Some((parent, record)) = model.parent().zip(model.card.recalibrations.last()) else {
        return Err(Error::Model("the model has not been recalibrated".into()));
    };
    require_current_recipe(record.recipe)?;
    parent.check().map_err(|fault| Error::Model(format!("the record of the parent is corrupt: {fault}")))?;
    let mut found = differences(model, &super::recalibrate(&parent, &record.parent, site)?);
    let is_checkable = parent.card.recipe > Recipe::FIRST || !parent.card.recalibrations.is_empty();
    if is_checkable && crate::format::digest(&parent.to_bytes()?) != record.parent {
        found.push("the forest, or another part, is not that of the parent's file".into());
    }
    match found.as_slice() {
        [] => Ok(is_checkable),
        found => Err(Error::Model(format!("recalibrating again gives another model: {}", found.join("; ")))),
    }
}

/// Refuses a model that this release would not train in the same way, and names the release that would.
pub fn require_current_recipe(recipe: Recipe) -> Result<()> {
    if recipe == Recipe::CURRENT {
        return Ok(());
    }
    let release =
        recipe.last_release().map_or("the release that trained it".into(), |name| format!("riskforest {name}"));
    Err(Error::Model(format!(
        "this model was made by training recipe {}, and this release trains by recipe {}, so it cannot regrow it. \
         Verify it with {release}. Its predictions are not affected",
        recipe.0,
        Recipe::CURRENT.0
    )))
}

/// The parts in which two models differ. Both are taken apart in full, so that a new part cannot be forgotten.
fn differences(
    Model { card, thresholds, trees, imputation, selection, competing }: &Model,
    other: &Model,
) -> Vec<String> {
    let Card {
        recipe,
        about,
        fields,
        settings,
        cohort,
        life_table,
        completeness_floor,
        calibration,
        validation,
        risk_percentiles,
        recalibrations,
    } = card;
    let parts = [
        ("the recipe", *recipe == other.card.recipe),
        ("the description", *about == other.card.about),
        ("the summary of the fields", *fields == other.card.fields),
        ("the list of settings", *settings == other.card.settings),
        ("the summary of the cohort", *cohort == other.card.cohort),
        ("the life table", *life_table == other.card.life_table),
        ("the completeness floor", *completeness_floor == other.card.completeness_floor),
        ("the calibration", *calibration == other.card.calibration),
        ("the validation", *validation == other.card.validation),
        ("the table of risk percentiles", *risk_percentiles == other.card.risk_percentiles),
        ("the record of the recalibration", *recalibrations == other.card.recalibrations),
        ("the imputation model", *imputation == other.imputation),
        ("the record of the selection", *selection == other.selection),
        ("the model of the competing event", *competing == other.competing),
        ("the table of thresholds", *thresholds == other.thresholds),
    ];
    let different_trees = trees.iter().zip(&other.trees).filter(|(own, other)| own != other).count();
    let trees = (different_trees > 0).then(|| format!("{different_trees} of the {} trees differ", trees.len()));
    trees.into_iter().chain(parts.iter().filter(|(_, same)| !same).map(|(name, _)| format!("{name} differs"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TrainOptions;
    use crate::test_support::{PBC, cohort, model};

    fn check(model: &Model, cohort: &Cohort) -> Result<()> {
        verify(model, cohort, |cohort| {
            crate::train::train_with(cohort, model.card.settings.clone(), &model.card.about, &|| {})
        })
    }

    #[test]
    fn an_edit_to_any_stored_part_is_named() {
        let pbc = cohort(PBC);
        let trained = model(&pbc, TrainOptions { trees: Some(12), ..Default::default() });
        check(&trained, &pbc).unwrap();
        type Edit = fn(&mut Model);
        let edits: [(&str, Edit); 13] = [
            ("1 of the 12 trees", |model| model.trees[3] = model.trees[4].clone()),
            ("thresholds", |model| model.thresholds[0][0] -= 0.001),
            ("completeness floor", |model| model.card.completeness_floor = 0.01),
            ("fields", |model| model.card.fields[0].range.as_mut().unwrap().max += 1.0),
            ("fields", |model| model.card.fields[0].missing_rows += 1),
            ("cohort", |model| model.card.cohort.follow_up_end *= 2.0),
            ("cohort", |model| model.card.cohort.horizons[0].at_risk += 1),
            ("life table", |model| model.card.life_table.at_risk[0] += 1.0),
            ("calibration", |model| model.card.calibration.as_mut().unwrap().bounds.cohort_share = 0.5),
            ("validation", |model| model.card.validation.as_mut().unwrap().concordance = Some(0.99)),
            ("percentiles", |model| model.card.risk_percentiles[98] += 1.0),
            ("imputation", |model| model.imputation.as_mut().unwrap().columns[2].loadings[1] += 0.01),
            ("recipe 77", |model| model.card.recipe = Recipe(77)),
        ];
        for (part, edit) in edits {
            let mut edited = trained.clone();
            edit(&mut edited);
            let read = Cohort { fields: edited.card.fields.clone(), ..pbc.clone() };
            let fault = check(&edited, &read).unwrap_err().to_string();
            assert!(fault.contains(part), "{part}: {fault}");
        }
    }
}
