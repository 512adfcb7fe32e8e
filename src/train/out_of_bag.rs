//! The out-of-bag pass: scores each training row by the trees and the additive model that had not seen it.

use super::additive::{self, AdditiveFit};
use super::cross_fit::{Calibrations, FOLDS};
use super::replicates::replicates;
use super::scoring::{self, UncalibratedScores};
use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::{Calibration, Model, Replicates};
use crate::survival::Scores;

/// The result of the out-of-bag pass.
pub struct OutOfBag {
    /// For each cause. `None` if the model is not to be calibrated, or too few of the cause's events were out of bag.
    pub calibrations: Vec<Option<Calibration>>,
    /// That of the event.
    pub additive: Option<AdditiveFit>,
    /// Nothing that made a row's score had seen the row.
    pub scores: Scores,
}

/// One cause's additive model, with its replicates if they were asked for.
struct FittedAdditive {
    fit: AdditiveFit,
    replicates: Option<Replicates>,
}

/// Whether to make what the intervals need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intervals {
    Wanted,
    NotWanted,
}

/// Fits the additive model and the calibration, and scores the training rows at `times` by what had not seen them.
pub fn out_of_bag(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    times: &[f64],
    intervals: Intervals,
) -> Result<OutOfBag> {
    let (unseen, mut additives) = uncalibrated(model, training, draws, times, intervals)?;
    let fitted = Calibrations::fit(model, training, &unseen, false, |cause| additives[cause].is_some());
    let rows = unseen.event();
    let scores =
        Scores { twins: training.twins(&rows.rows), ..fitted.cross_fitted(|at| rows.outcomes[at].fold(at, FOLDS)) };
    Ok(OutOfBag {
        calibrations: stored(fitted, &additives),
        additive: additives.swap_remove(0).map(|own| own.fit),
        scores,
    })
}

/// The calibrations alone, without the cross-fitting that their figures need.
pub fn calibrations(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    intervals: Intervals,
) -> Result<Vec<Option<Calibration>>> {
    if !model.card.settings.calibrate {
        return Ok(Vec::new());
    }
    let (unseen, additives) = uncalibrated(model, training, draws, &[], intervals)?;
    Ok(stored(Calibrations::fit(model, training, &unseen, false, |cause| additives[cause].is_some()), &additives))
}

fn stored(fitted: Calibrations<'_>, additives: &[Option<FittedAdditive>]) -> Vec<Option<Calibration>> {
    fitted.with_effects(|cause| {
        additives[cause].as_ref().map(|own| (own.fit.effects(), own.replicates.clone())).unwrap_or_default()
    })
}

/// The rows' parts and forest curves, and the additive model of each cause that is to be calibrated and can be.
fn uncalibrated(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    times: &[f64],
    intervals: Intervals,
) -> Result<(UncalibratedScores, Vec<Option<FittedAdditive>>)> {
    let settings = &model.card.settings;
    let fit = |cohort: &Cohort| {
        let fit = settings.calibrate.then(|| additive::fit(cohort, draws, settings.selected_from))?;
        let replicates = (intervals == Intervals::Wanted).then(|| replicates(&model.card, cohort, &fit)).flatten();
        Some(FittedAdditive { fit, replicates })
    };
    let (unseen, (of_event, of_competing)) = rayon::join(
        || scoring::forest_out_of_bag(model, training, draws, scoring::calibration_window(model, times)),
        || rayon::join(|| fit(training), || model.competing.as_ref().map(|_| fit(&training.for_competing_event()))),
    );
    let (mut unseen, mut additives) = (unseen?, Vec::new());
    for (cause, additive) in unseen.causes.iter_mut().zip([of_event].into_iter().chain(of_competing)) {
        let additive = additive.filter(|_| cause.forest.has_enough_events());
        if let Some(additive) = &additive {
            additive.fit.cross_fit(&cause.forest.rows, draws, &mut cause.parts);
        }
        additives.push(additive);
    }
    Ok((unseen, additives))
}
