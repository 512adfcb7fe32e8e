//! Calibrates every cause of a model, and scores each row by calibrations that had not seen it.

use rayon::prelude::*;

use super::calibrate::{CalibrationData, FittedCalibration};
use super::scoring::UncalibratedScores;
use crate::cohort::Cohort;
use crate::model::{AdditiveEffect, Calibration, Model, Replicates};
use crate::predict::{CohortHazard, finish};
use crate::survival::Scores;

pub const FOLDS: usize = 5;

/// The calibrations of a model's causes, fitted to all the unseen rows.
pub struct Calibrations<'a> {
    model: &'a Model,
    unseen: &'a UncalibratedScores,
    /// `None` for a cause that is not calibrated.
    causes: Vec<Option<(CalibrationData<'a>, FittedCalibration)>>,
}

impl<'a> Calibrations<'a> {
    /// `wanted` takes a cause's number. See [`CalibrationData::new`] for the rest.
    pub fn fit(
        model: &'a Model,
        cohort: &Cohort,
        unseen: &'a UncalibratedScores,
        is_from_selection: bool,
        wanted: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        let fit = |(number, (cause, unseen)): (usize, (&'a Model, _))| {
            let data = wanted(number).then(|| CalibrationData::new(&cause.card, cohort, unseen, is_from_selection))?;
            let whole = data.fit_all();
            Some((data, whole))
        };
        let causes: Vec<_> = model.causes().zip(&unseen.causes).collect();
        Self { model, unseen, causes: causes.into_par_iter().enumerate().map(fit).collect() }
    }

    /// Every row's scores, by fits that left out its fold. `fold_of` takes a position among the rows.
    pub fn cross_fitted(&self, fold_of: impl Fn(usize) -> usize + Sync) -> Scores {
        let of_cause = |(data, whole): &(CalibrationData<'_>, FittedCalibration)| -> Vec<FittedCalibration> {
            (0..FOLDS).into_par_iter().map(|fold| data.fit_part(whole, &|at| fold_of(at) != fold)).collect()
        };
        let fits: Vec<Vec<FittedCalibration>> =
            self.causes.iter().map(|cause| cause.as_ref().map(of_cause).unwrap_or_default()).collect();
        self.scores_by(fits.iter().map(Vec::as_slice).collect(), &fold_of)
    }

    /// Every row's scores by the fits to all of them.
    pub fn scores(&self) -> Scores {
        let fits =
            self.causes.iter().map(|cause| cause.as_ref().map_or(&[][..], |(_, whole)| std::slice::from_ref(whole)));
        self.scores_by(fits.collect(), &|_| 0)
    }

    /// `fits` has some for each calibrated cause, and `fit_of` says which of them a row gets.
    fn scores_by(&self, fits: Vec<&[FittedCalibration]>, fit_of: &(dyn Fn(usize) -> usize + Sync)) -> Scores {
        let of_cause = |(cause, fits): (&Model, &&[FittedCalibration])| {
            fits.iter().map(|fitted| fitted.cohort_hazards(&cause.card, &self.unseen.window)).collect()
        };
        let hazards: Vec<Vec<Vec<CohortHazard>>> = self.model.causes().zip(&fits).map(of_cause).collect();
        self.unseen.finished(|cause, at, parts, estimate| match fits[cause].get(fit_of(at)) {
            Some(fitted) => fitted.apply(at, parts, estimate, &hazards[cause][fit_of(at)]),
            None => finish(None, estimate, parts, &[]),
        })
    }

    /// What the model stores. `effects` takes the number of a calibrated cause, and gives its additive effects and replicates.
    pub fn with_effects(
        self,
        effects: impl Fn(usize) -> (Vec<AdditiveEffect>, Option<Replicates>),
    ) -> Vec<Option<Calibration>> {
        let stored = |(number, cause): (usize, Option<(_, FittedCalibration)>)| {
            let (fitted, (effects, replicates)) = (cause?.1, effects(number));
            Some(fitted.with_effects(effects, replicates))
        };
        self.causes.into_iter().enumerate().map(stored).collect()
    }
}
