//! What a model says about itself: its fields, its cohort and how well it did.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::forest_kind::CurveKind;
use super::recalibration::Recalibration;
use super::settings::Settings;
use crate::schema::{Field, LeftOut, OutcomeCoding};
use crate::survival::{LifeTable, Validation};

/// Everything about a model but its trees.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Card {
    /// The version of the training method that made the model.
    pub recipe: Recipe,
    /// What the trainer stated.
    pub about: About,
    /// The predictors, in order of their names.
    pub fields: Vec<Field>,
    /// How the forest was grown.
    pub settings: Settings,
    /// The training rows.
    pub cohort: CohortSummary,
    /// The life table of the training rows. Trees count time in its steps.
    #[doc(hidden)]
    pub life_table: LifeTable,
    /// A patient less complete than this is refused.
    pub completeness_floor: f64,
    #[doc(hidden)]
    pub calibration: Option<Calibration>,
    /// The model's figures on rows that it had not seen.
    pub validation: Option<Validation>,
    /// The 1st to 99th percentiles of the training rows' out-of-bag relative risk. Empty without calibration.
    pub risk_percentiles: Vec<f64>,
    /// Each time that the model was moved to a new site, the earliest first. The last of them gave `validation`,
    /// `risk_percentiles` and the times in `cohort`.
    pub recalibrations: Vec<Recalibration>,
}

impl Card {
    /// Whether the risk is a cumulative incidence, beside that of a competing event.
    pub fn has_competing_event(&self) -> bool {
        self.settings.min_leaf_competing_events.is_some()
    }

    /// Which cohort the relative risk is measured against, as in "the training cohort".
    pub fn cohort_name(&self) -> &'static str {
        if self.recalibrations.is_empty() { "training" } else { "recalibration" }
    }

    /// Why the model gives no intervals, if it gives none.
    pub fn lacks_intervals(&self) -> Option<&'static str> {
        let has_them = self.calibration.as_ref().is_some_and(|calibration| calibration.replicates.is_some());
        (!has_them).then_some(match self.recipe {
            Recipe::FIRST => "this model is from release 0.1.0, and has no intervals; train it again to get them",
            _ => "this model has no intervals; they need calibration, 32 trees or more, and no preset",
        })
    }

    /// The step of the life table from which hazards are summed, for a risk `from` a time. With delayed entry, what happens
    /// before that time is often hardly known, and so is left out altogether.
    pub(crate) fn origin_step(&self, from: Option<f64>) -> usize {
        from.filter(|_| self.cohort.entry.is_some()).map_or(0, |from| self.life_table.step(from))
    }

    /// C(t) of the calibration, at each step of the life table.
    pub(crate) fn reference_hazards(&self) -> Vec<f64> {
        let own = self.calibration.as_ref().and_then(|calibration| calibration.baseline.clone());
        own.unwrap_or_else(|| self.life_table.nelson_aalen())
    }

    pub(crate) fn curve_kind(&self) -> CurveKind {
        self.settings.forest.curve_kind(self.cohort.entry.is_some())
    }

    /// The fields for which being measured at all says something about risk. Each comes with the hazard ratio of a
    /// patient who was measured, against one who was not and is otherwise the same.
    pub fn measurement_effects(&self) -> impl Iterator<Item = (&Field, f64)> {
        let effects = self.calibration.iter().flat_map(|calibration| &calibration.measurement_effects);
        effects.map(|effect| (&self.fields[effect.field as usize], libm::exp(effect.measured - effect.unmeasured)))
    }
}

/// A version of the training method. One cohort and one set of settings give the same model, to the bit, under one
/// recipe. The number rises whenever a release trains differently; it has no bearing on prediction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe(pub u32);

impl Recipe {
    /// The recipe of every format 1 model.
    pub const FIRST: Self = Self(1);
    /// The recipe by which this release trains.
    pub const CURRENT: Self = Self(2);

    /// The last release that trained by an earlier recipe, and so can verify its models.
    pub fn last_release(self) -> Option<&'static str> {
        (self == Self::FIRST).then_some("0.1.0 (commit d6f7fe5)")
    }
}

/// What the trainer stated about the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// A name for people.
    pub title: Option<String>,
    /// The trainer's own version of the model.
    pub version: Option<String>,
    /// The event, in words.
    pub outcome: Option<String>,
    /// The competing event, in words.
    pub competing_outcome: Option<String>,
    /// When follow-up starts.
    pub time_origin: Option<String>,
    /// Whom the model is for.
    pub population: Option<String>,
    /// What the model is meant to be used for.
    pub intended_use: Option<String>,
    /// Whom it must not be used for.
    pub exclusions: Option<String>,
    /// What else a user has to know.
    pub limitations: Option<String>,
    /// Who answers for it.
    pub contact: Option<String>,
    /// The unit of time. Without it, no answer claims a unit.
    pub time_unit: Option<TimeUnit>,
}

/// The unit of a cohort's follow-up times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Days,
    Weeks,
    Months,
    Years,
}

impl About {
    /// The competing event, in the trainer's words if there are any.
    pub fn competing_name(&self) -> &str {
        self.competing_outcome.as_deref().unwrap_or("A competing event")
    }

    /// A time with the model's unit, if it has one.
    pub fn time(&self, time: f64) -> String {
        self.time_unit.map_or_else(
            || time.to_string(),
            |unit| crate::schema::wording::counted(time, unit.name().trim_end_matches('s')),
        )
    }
}

impl TimeUnit {
    /// The unit's length in days, as UCUM defines it.
    pub fn days(self) -> f64 {
        match self {
            Self::Days => 1.0,
            Self::Weeks => 7.0,
            Self::Months => 30.4375,
            Self::Years => 365.25,
        }
    }

    /// A number of days in this unit. Days stay whole, so that 5 years is day 1826.
    pub fn count(self, days: f64) -> f64 {
        if self == Self::Days { days.floor() } else { crate::schema::number::significant(days / self.days(), 6) }
    }

    /// The unit as a plural word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Days => "days",
            Self::Weeks => "weeks",
            Self::Months => "months",
            Self::Years => "years",
        }
    }
}

/// The training rows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CohortSummary {
    /// The rows that the forest was grown on.
    pub rows: u32,
    /// Those of them that had the event.
    pub events: u32,
    /// Those of them that had a competing event.
    pub competing_events: u32,
    /// The number of clusters that the rows are in, if they are in any.
    pub clusters: Option<u32>,
    /// Whether the rows have sampling weights.
    pub weighted: bool,
    /// Only if some rows came under observation after time 0.
    pub entry: Option<DelayedEntry>,
    /// Rows of the cohort file that were kept out of training.
    pub held_out_rows: u32,
    /// A digest of the content of the cohort file: its outcomes and the model's fields.
    pub digest: String,
    /// How the file wrote the outcome.
    pub coding: OutcomeCoding,
    /// The file's columns that the model does not use, each with the reason.
    pub left_out: Vec<LeftOut>,
    /// The longest follow-up. A later time is refused.
    pub follow_up_end: f64,
    /// The last time with ten patients at risk. A later time gets a warning.
    pub reliable_end: f64,
    /// The median follow-up, by the reverse Kaplan-Meier method.
    pub median_follow_up: Option<f64>,
    /// Round times at which to report risk.
    pub horizons: Vec<Horizon>,
    /// Round times with their numbers at risk, for the axis under a curve.
    pub at_risk: Vec<Horizon>,
}

/// When the rows of a cohort with delayed entry were under observation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DelayedEntry {
    /// The earliest entry. A risk from an earlier time is refused.
    pub first: f64,
    /// The first time with ten patients under observation. A risk from an earlier time gets a warning.
    pub reliable_start: f64,
    /// Any later stretches, before the reliable end, with fewer than ten. A risk over one of them gets a warning.
    pub thin_stretches: Vec<[f64; 2]>,
}

impl CohortSummary {
    /// For a model with delayed entry, the time from which it is judged, and from which its cohort's curve is drawn.
    pub fn start(&self) -> Option<f64> {
        self.entry.as_ref().map(|entry| entry.reliable_start)
    }

    /// A time is reliable while this many training patients are still at risk.
    pub const RELIABLE_AT_RISK: u32 = 10;

    /// Each horizon's time and label.
    pub fn labelled_horizons(&self) -> impl Iterator<Item = (f64, &str)> {
        self.horizons.iter().map(|horizon| (horizon.time, horizon.label.as_str()))
    }
}

/// A round time, with a label for people.
#[derive(Debug, Clone, PartialEq)]
pub struct Horizon {
    /// In the model's own unit.
    pub time: f64,
    /// Such as "5 years".
    pub label: String,
    /// Training patients still followed at that time.
    pub at_risk: u32,
}
