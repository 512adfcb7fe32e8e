//! Cross-validates models of the best one, two, three and more fields, ranking the fields afresh inside each fold.

use super::permutation;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::model::Model;
use crate::predict::Window;
use crate::survival::{Scores, harrell_value};
use crate::train::scoring::{self, UncalibratedScores};
use crate::train::{CALIBRATION_FOLDS, Trees};

/// The calibration is cross-fitted over these same folds.
pub const FOLDS: usize = CALIBRATION_FOLDS;
/// The smallest model whose concordance is within this of the best is chosen.
const CONCORDANCE_TOLERANCE: f64 = 0.001;
/// Cross-validation is noisy, so the fields kept also have to carry this share of the full model's variance.
const VARIANCE_KEPT: f64 = 0.98;
/// A forest gives some variance even to a field of pure noise. That level is estimated as this multiple of the variance
/// of the median field.
const NOISE_MULTIPLE: f64 = 2.0;
/// The concordance of guessing, which stands in when a fold has no comparable pairs.
const CHANCE_CONCORDANCE: f64 = 0.5;

/// A field's position in the cohort, and the standard deviation of its effect on ln(relative risk).
#[derive(Clone, Copy)]
pub struct FieldEffect {
    pub field: usize,
    pub effect: f64,
}

/// Ranks the fields: the forced ones first, and then by falling effect.
pub fn rank(model: &Model, training: &Cohort) -> Result<Vec<FieldEffect>> {
    let mut effects = permutation::shuffle(model, training, Trees::OutOfBag, None)?.effects();
    if let Some(competing) = &model.competing {
        // A field that raises the competing hazard lowers the risk, by about half the competing risk for each unit of its logarithm.
        let weight =
            model.cohort_incidence(model.card.cohort.start()).competing_risk(model.card.cohort.reliable_end) / 2.0;
        let others =
            permutation::shuffle(&competing.model, &training.for_competing_event(), Trees::OutOfBag, None)?.effects();
        effects.iter_mut().zip(others).for_each(|(own, other)| *own = libm::hypot(*own, weight * other));
    }
    let mut ranking: Vec<_> =
        effects.into_iter().enumerate().map(|(field, effect)| FieldEffect { field, effect }).collect();
    let free = |field: usize| !model.card.settings.force.contains(&training.fields[field].name);
    ranking.sort_by(|a, b| free(a.field).cmp(&free(b.field)).then(b.effect.total_cmp(&a.effect)));
    Ok(ranking)
}

/// The number of leading fields that carry [`VARIANCE_KEPT`] of the variance, once the noise level is taken off each.
pub fn min_size(ranking: &[FieldEffect]) -> usize {
    let noise = NOISE_MULTIPLE * ranking[ranking.len() / 2].effect.powi(2);
    let variances = ranking.iter().map(|FieldEffect { effect, .. }| (effect * effect - noise).max(0.0));
    let mut left = VARIANCE_KEPT * variances.clone().sum::<f64>();
    let covers = |variance: f64| {
        left -= variance;
        left <= 0.0
    };
    1 + variances.into_iter().position(covers).unwrap_or(0)
}

/// What to cross-validate.
pub struct Plan<'a> {
    /// The rising numbers of fields to try. Only the first `eligible` can be chosen.
    pub sizes: &'a [usize],
    pub eligible: usize,
    pub window: &'a Window,
    pub seed: u64,
    /// Trains a model on some rows and fields.
    pub fit: &'a dyn Fn(&Cohort) -> Result<Model>,
    /// Called for each model.
    pub progress: &'a dyn Fn(),
}

/// What each fold's models give the rows that the fold left out.
pub struct NestedModels<'a> {
    plan: &'a Plan<'a>,
    folds: Vec<Fold>,
}

struct Fold {
    min_size: usize,
    by_size: Vec<HeldOut>,
}

/// One model's predictions for the rows that it had not seen.
struct HeldOut {
    scores: Scores,
    uncalibrated: UncalibratedScores,
    concordance: f64,
}

impl<'a> NestedModels<'a> {
    pub fn cross_validate(cohort: &Cohort, plan: &'a Plan<'a>) -> Result<Self> {
        let fold = |fold: usize| {
            let [training, test_rows] = cohort.fold(fold as u32, FOLDS as u32, plan.seed);
            let (training, tested) = (cohort.subset(&training), cohort.subset(&test_rows));
            let all_fields = (plan.fit)(&training)?;
            let ranking = rank(&all_fields, &training)?;
            let best: Vec<usize> = ranking.iter().map(|ranked| ranked.field).collect();
            let held_out = |&size: &usize| {
                let smaller =
                    (size < best.len()).then(|| (plan.fit)(&training.with_fields(&best[..size]))).transpose()?;
                let model = smaller.as_ref().unwrap_or(&all_fields);
                let (mut scores, mut uncalibrated) =
                    scoring::scores_by_stage(model, &tested.view_fields(&best[..size]), plan.window.clone())?;
                scores.rows.clone_from(&test_rows);
                uncalibrated.set_rows(&test_rows);
                let concordance = harrell_value(&scores.outcomes, &scores.log_risks).unwrap_or(CHANCE_CONCORDANCE);
                (plan.progress)();
                Ok(HeldOut { scores, uncalibrated, concordance })
            };
            Ok(Fold { min_size: min_size(&ranking), by_size: plan.sizes.iter().map(held_out).collect::<Result<_>>()? })
        };
        Ok(Self { plan, folds: (0..FOLDS).map(fold).collect::<Result<_>>()? })
    }

    /// The position of the size to choose, given the fewest fields that will do, by the folds other than `skipped_fold`.
    pub fn choose(&self, min_size: usize, skipped_fold: Option<usize>) -> usize {
        let Plan { sizes, eligible, .. } = *self.plan;
        let used = || self.folds.iter().enumerate().filter(|(fold, _)| Some(*fold) != skipped_fold);
        let mean =
            |size: usize| used().map(|(_, fold)| fold.by_size[size].concordance).sum::<f64>() / used().count() as f64;
        let large_enough = sizes.partition_point(|&size| size < min_size).min(eligible - 1)..eligible;
        let best = large_enough.clone().map(mean).fold(0.0, f64::max);
        large_enough.into_iter().find(|&size| mean(size) >= best - CONCORDANCE_TOLERANCE).unwrap_or(0)
    }

    /// Why [`NestedModels::choose`] chooses as it does, in sentences.
    pub fn reason(&self, min_size: usize, fields: usize) -> String {
        let (most, chosen) = (self.plan.sizes[self.plan.eligible - 1], self.plan.sizes[self.choose(min_size, None)]);
        let needed = format!(
            "It takes the best {min_size} to carry {:.0}% of the signal in the model of all {fields}",
            100.0 * VARIANCE_KEPT
        );
        if min_size > most {
            return format!("{needed}, which is more than are allowed, so the most are kept: {most}.");
        }
        format!(
            "{needed}, so no smaller model is taken. Of the sizes from there to {most}, {chosen} is the smallest whose mean concordance over the folds is within {CONCORDANCE_TOLERANCE} of the best."
        )
    }

    /// Every row's scores by the models at one position among the sizes.
    pub fn scores_at(&self, size: usize) -> Scores {
        Scores::merge(&self.folds.iter().map(|fold| &fold.by_size[size].scores).collect::<Vec<_>>())
    }

    /// Every row's values by a whole selection that had not seen it: each fold is scored at the size that the other
    /// folds choose. Also gives each row's fold.
    pub fn unseen(&self) -> (UncalibratedScores, Vec<usize>) {
        let chosen = |(at, fold): (usize, &'_ Fold)| self.choose(fold.min_size, Some(at));
        let sizes = self.folds.iter().enumerate().map(chosen);
        let sets: Vec<_> = self.folds.iter().zip(sizes).map(|(fold, size)| &fold.by_size[size].uncalibrated).collect();
        let merged = UncalibratedScores::merge(&sets);
        let mut fold_of_row = vec![0; merged.event().rows.len()];
        for (fold, set) in sets.iter().enumerate() {
            set.event().rows.iter().for_each(|&row| fold_of_row[row as usize] = fold);
        }
        (merged, fold_of_row)
    }
}
