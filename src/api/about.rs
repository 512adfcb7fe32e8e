//! Which model an answer comes from, and what its trainer stated about it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::model;

/// Which model answered.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct ModelId<'a> {
    pub name: &'a str,
    /// The SHA-256 of the model file.
    pub digest: &'a str,
}

/// What the trainer stated about the model.
#[derive(Debug, Default, Serialize, ToSchema)]
// This makes the schema say that each member is null by default.
#[serde(default)]
pub struct About<'a> {
    title: Option<&'a str>,
    version: Option<&'a str>,
    /// The event, in words.
    outcome: Option<&'a str>,
    /// The competing event, in words.
    competing_outcome: Option<&'a str>,
    /// When follow-up starts.
    time_origin: Option<&'a str>,
    /// Whom the model is for.
    population: Option<&'a str>,
    /// What the model is meant to be used for.
    intended_use: Option<&'a str>,
    /// Whom it must not be used for.
    exclusions: Option<&'a str>,
    /// What else a user has to know.
    limitations: Option<&'a str>,
    /// Who answers for it.
    contact: Option<&'a str>,
    /// The unit of time; without it, nothing claims a unit
    time_unit: Option<TimeUnit>,
}

impl<'a> From<&'a model::About> for About<'a> {
    fn from(about: &'a model::About) -> Self {
        Self {
            title: about.title.as_deref(),
            version: about.version.as_deref(),
            outcome: about.outcome.as_deref(),
            competing_outcome: about.competing_outcome.as_deref(),
            time_origin: about.time_origin.as_deref(),
            population: about.population.as_deref(),
            intended_use: about.intended_use.as_deref(),
            exclusions: about.exclusions.as_deref(),
            limitations: about.limitations.as_deref(),
            contact: about.contact.as_deref(),
            time_unit: about.time_unit.map(TimeUnit::from),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Days,
    Weeks,
    Months,
    Years,
}

impl From<model::TimeUnit> for TimeUnit {
    fn from(unit: model::TimeUnit) -> Self {
        match unit {
            model::TimeUnit::Days => Self::Days,
            model::TimeUnit::Weeks => Self::Weeks,
            model::TimeUnit::Months => Self::Months,
            model::TimeUnit::Years => Self::Years,
        }
    }
}
