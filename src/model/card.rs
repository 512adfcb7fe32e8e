//! What a model says about itself: its fields, its cohort and how well it did.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Calibration, Settings};
use crate::schema::{Field, LeftOut, OutcomeCoding};
use crate::survival::{LifeTable, Validation};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub about: About,
    pub fields: Vec<Field>,
    pub settings: Settings,
    pub cohort: CohortSummary,
    /// The life table of the training rows. Trees count time in its steps.
    pub life_table: LifeTable,
    /// A patient less complete than this is refused.
    pub completeness_floor: f64,
    pub calibration: Option<Calibration>,
    pub validation: Option<Validation>,
    /// The 1st to 99th percentiles of the training rows' out-of-bag relative risk. Empty without calibration.
    pub risk_percentiles: Vec<f64>,
}

/// What the trainer stated about the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default)]
pub struct About {
    #[arg(skip)]
    pub title: Option<String>,
    #[arg(skip)]
    pub version: Option<String>,
    /// The event, in words.
    #[arg(skip)]
    pub outcome: Option<String>,
    /// When follow-up starts.
    #[arg(skip)]
    pub time_origin: Option<String>,
    /// Whom the model is for.
    #[arg(skip)]
    pub population: Option<String>,
    /// The unit of time; without it, nothing claims a unit
    #[arg(long, value_name = "U", ignore_case = true)]
    pub time_unit: Option<TimeUnit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Days,
    Weeks,
    Months,
    Years,
}

impl About {
    /// A time with the model's unit, if it has one.
    pub fn time(&self, time: f64) -> String {
        self.time_unit.map_or_else(|| time.to_string(), |unit| format!("{time} {}", unit.name()))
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CohortSummary {
    pub rows: u32,
    pub events: u32,
    /// Rows of the cohort file that were kept out of training.
    pub held_out_rows: u32,
    /// A digest of the content of the cohort file: its outcomes and the model's fields.
    pub digest: String,
    pub coding: OutcomeCoding,
    pub left_out: Vec<LeftOut>,
    /// The longest follow-up. A later time is refused.
    pub follow_up_end: f64,
    /// The last time with ten patients at risk. A later time gets a warning.
    pub reliable_end: f64,
    /// By the reverse Kaplan-Meier method.
    pub median_follow_up: Option<f64>,
    /// Round times at which to report risk.
    pub horizons: Vec<Horizon>,
    /// Round times with their numbers at risk, for the axis under a curve.
    pub at_risk: Vec<Horizon>,
}

impl CohortSummary {
    pub fn labelled_horizons(&self) -> impl Iterator<Item = (f64, &str)> {
        self.horizons.iter().map(|horizon| (horizon.time, horizon.label.as_str()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Horizon {
    pub time: f64,
    /// Such as "5 years".
    pub label: String,
    /// Training patients still followed at that time.
    pub at_risk: u32,
}
