//! The record of moving a model to a new site.

use super::{Calibration, CohortSummary, Model, Recipe};
use crate::survival::{LifeTable, Validation};

/// One recalibration of a model to a site's own outcomes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recalibration {
    /// The version of the method.
    pub recipe: Recipe,
    /// The digest of the model file that was recalibrated.
    pub parent: String,
    /// A digest of the site's rows that were used.
    pub data_digest: String,
    pub rows: u32,
    pub events: u32,
    /// For the event, and then for any competing event.
    pub adjustments: Vec<Adjustment>,
    /// The parent's figures at the site. Those afterwards, which are cross-validated, are the model's own.
    pub before: Validation,
    /// The site's own, for each cause. They give the cohort's curve.
    #[doc(hidden)]
    pub life_tables: Vec<LifeTable>,
    #[doc(hidden)]
    pub replaced: Replaced,
}

/// How one cause's hazard was changed.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Adjustment {
    /// What the hazard of a patient with the parent's relative risk of 1 was multiplied by.
    pub level: f64,
    /// What ln(relative risk) was multiplied by. `None` if there were too few events to estimate it.
    pub slope: Option<f64>,
}

/// The parts of the parent that a recalibration replaces. With them the parent can be had back, in order to verify.
#[derive(Debug, Clone, PartialEq)]
pub struct Replaced {
    pub cohort: CohortSummary,
    pub calibrations: Vec<Option<Calibration>>,
    pub validation: Option<Validation>,
    pub risk_percentiles: Vec<f64>,
}

impl Model {
    /// The model that this one was recalibrated from, if it was.
    #[doc(hidden)]
    pub fn parent(&self) -> Option<Self> {
        let mut parent = self.card.recalibrations.last().map(|_| self.clone())?;
        let Replaced { cohort, calibrations, validation, risk_percentiles } =
            parent.card.recalibrations.pop()?.replaced;
        (parent.card.cohort, parent.card.validation, parent.card.risk_percentiles) =
            (cohort, validation, risk_percentiles);
        parent.set_calibrations(calibrations);
        Some(parent)
    }
}
