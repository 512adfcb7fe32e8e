//! The out-of-bag pass: scores each training row by the trees and the additive model that had not seen it.

use super::additive::{self, AdditiveFit};
use super::calibrate::{CalibrationData, FOLDS};
use super::scoring::{self, UncalibratedScores};
use crate::cohort::Cohort;
use crate::error::Result;
use crate::impute::CohortDraws;
use crate::model::{Calibration, Model};
use crate::survival::Scores;

/// The result of the out-of-bag pass.
pub struct OutOfBag {
    /// `None` if the model is not to be calibrated, or too few events were out of bag.
    pub calibration: Option<Calibration>,
    pub additive: Option<AdditiveFit>,
    /// Nothing that made a row's score had seen the row.
    pub scores: Scores,
}

/// Scores a model's training rows at `times`, which have to include [`scoring::validation_times`].
pub fn out_of_bag(model: &Model, training: &Cohort, draws: Option<&CohortDraws>, times: &[f64]) -> Result<OutOfBag> {
    let (unseen, additive) = uncalibrated(model, training, draws, times)?;
    let twins = training.twins(&unseen.forest.rows);
    let Some(additive) = additive else {
        return Ok(OutOfBag { calibration: None, additive: None, scores: Scores { twins, ..unseen.forest } });
    };
    let data = CalibrationData::new(&model.card, training, &unseen);
    let whole = data.fit_all();
    let scores = Scores { twins, ..data.cross_fit(&whole, |at| at % FOLDS) };
    Ok(OutOfBag { calibration: Some(whole.with_effects(additive.effects())), additive: Some(additive), scores })
}

/// The calibration alone, without the cross-fitting that its figures need.
pub fn calibration(model: &Model, training: &Cohort, draws: Option<&CohortDraws>) -> Result<Option<Calibration>> {
    if !model.card.settings.calibrate {
        return Ok(None);
    }
    let (unseen, additive) = uncalibrated(model, training, draws, &scoring::calibration_times(&model.card))?;
    let fit = || CalibrationData::new(&model.card, training, &unseen).fit_all();
    Ok(additive.map(|additive| fit().with_effects(additive.effects())))
}

/// The rows' parts and forest curves, and the additive model if the model is to be calibrated and can be.
fn uncalibrated(
    model: &Model,
    training: &Cohort,
    draws: Option<&CohortDraws>,
    times: &[f64],
) -> Result<(UncalibratedScores, Option<AdditiveFit>)> {
    let settings = &model.card.settings;
    let (unseen, additive) = rayon::join(
        || scoring::forest_out_of_bag(model, training, draws, times),
        || settings.calibrate.then(|| additive::fit(training, draws, settings.selected_from)),
    );
    let mut unseen = unseen?;
    let additive = additive.filter(|_| unseen.forest.has_enough_events());
    if let Some(additive) = &additive {
        additive.cross_fit(&unseen.forest.rows, draws, &mut unseen.parts);
    }
    Ok((unseen, additive))
}
