//! Format 1, which release 0.1.0 wrote. It is frozen: no record here may gain, lose or move a field.
//!
//! The body is a list of length-prefixed sections. The first holds the card and the thresholds, and each of the others
//! holds one tree. Format 2 goes on using those of these records that it has had no reason to change.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::codec::{decode, decode_numbers, take_length_prefixed};
use super::record::{Record, record};
use crate::limits::MAX_TREES;
use crate::model::{self, CalibrationBounds, LeafCurves, Model, Recipe};
use crate::{schema, seed, survival};

/// Release 0.1.0 had these in its code, and format 1 does not store them.
const BOUNDS: CalibrationBounds =
    CalibrationBounds { cohort_share: 0.02, min_forest_survival: 1e-6, max_log_hazard: 6.0, max_log_risk: 50.0 };

pub fn read(mut body: &[u8]) -> Option<Model> {
    let (card, thresholds): (Card, Vec<Vec<f64>>) = decode(take_length_prefixed(&mut body)?)?;
    let mut trees = Vec::new();
    while !body.is_empty() && trees.len() <= MAX_TREES as usize {
        trees.push(take_length_prefixed(&mut body)?);
    }
    let trees = trees.par_iter().map(|tree| decode_numbers(tree).map(Tree::restore)).collect::<Option<_>>()?;
    let calibration = card.calibration.map(|calibration| model::Calibration {
        coefficients: calibration.coefficients.restore(),
        bounds: BOUNDS,
        effects: calibration.effects.restore(),
        measurement_effects: Vec::new(),
        baseline: None,
        replicates: None,
    });
    let mut card = model::Card {
        recipe: Recipe::FIRST,
        about: card.about.restore(),
        fields: card.fields.restore(),
        settings: card.settings.restore(),
        cohort: card.cohort.restore(),
        life_table: card.life_table.restore(),
        completeness_floor: card.completeness_floor,
        calibration,
        validation: card.validation.restore(),
        risk_percentiles: card.risk_percentiles,
        recalibrations: Vec::new(),
    };
    if card.cohort.coding.time_columns.len() == 2 {
        card.cohort.coding.time_source = schema::TimeSource::Dates;
    }
    Some(Model { card, thresholds, trees, imputation: None, selection: None, competing: None })
}

#[derive(Deserialize)]
struct Card {
    about: About,
    fields: Vec<Field>,
    settings: Settings,
    cohort: CohortSummary,
    life_table: LifeTable,
    completeness_floor: f64,
    calibration: Option<Calibration>,
    validation: Option<Validation>,
    risk_percentiles: Vec<f64>,
}

record!(struct About for model::About {
    title: Option<String>,
    version: Option<String>,
    outcome: Option<String>,
    time_origin: Option<String>,
    population: Option<String>,
    time_unit: Option<TimeUnit>,
} lacking { competing_outcome: None, intended_use: None, exclusions: None, limitations: None, contact: None });
record!(enum TimeUnit for model::TimeUnit { Days, Weeks, Months, Years });

record!(struct Field for schema::Field {
    name: String,
    label: Option<String>,
    unit: Option<String>,
    kind: Kind,
    required: bool,
    missing_rows: u32,
    levels: Vec<Level>,
    range: Option<Range>,
    limits: Option<[f64; 2]>,
    example: Option<String>,
} lacking { next_on_scale: Vec::new(), gap_may_carry_risk: false, recodings: Vec::new() });
record!(enum Kind for schema::Kind { Numeric, Ordered, Unordered });
record!(struct Level for schema::Level { value: String, label: Option<String>, rows: u32 });
record!(struct Range for schema::Range { min: f64, usual_low: f64, median: f64, usual_high: f64, max: f64 });

record!(struct Settings for model::Settings {
    forest: ForestKind,
    preset: Option<Preset>,
    trees: u32,
    seed: u64,
    mtry: u32,
    cuts: u32,
    min_leaf_rows: u32,
    min_leaf_events: u32,
    force: Vec<String>,
    holdout: f64,
    calibrate: bool,
    selected_from: Option<u32>,
} lacking { curve_share: 1.0, min_leaf_competing_events: None });
record!(enum ForestKind for model::ForestKind { Survival, RelativeRisk });
record!(enum Preset for model::Preset { Paper2004, Paper2011 });

record!(struct CohortSummary for model::CohortSummary {
    rows: u32,
    events: u32,
    held_out_rows: u32,
    digest: String,
    coding: OutcomeCoding,
    left_out: Vec<LeftOut>,
    follow_up_end: f64,
    reliable_end: f64,
    median_follow_up: Option<f64>,
    horizons: Vec<Horizon>,
    at_risk: Vec<Horizon>,
} lacking { competing_events: 0, clusters: None, weighted: false, entry: None });
record!(struct OutcomeCoding for schema::OutcomeCoding {
    time_columns: Vec<String>,
    event_column: String,
    event_values: Vec<String>,
    censored_values: Vec<String>,
} lacking { competing_values: Vec::new(), entry_column: None, weight_column: None, cluster_column: None, time_source: schema::TimeSource::Numbers, rows: Default::default() });
record!(struct LeftOut for schema::LeftOut { name: String, reason: Reason });
record!(enum Reason for schema::Reason { Identifier, NotChosen, Unnamed, Empty, Constant });
record!(struct Horizon for model::Horizon { time: f64, label: String, at_risk: u32 });

#[derive(Deserialize)]
struct LifeTable {
    times: Vec<f64>,
    events: Vec<u32>,
    at_risk: Vec<u32>,
}

impl LifeTable {
    fn restore(self) -> survival::LifeTable {
        let [events, at_risk] = [self.events, self.at_risk].map(|counts| counts.into_iter().map(f64::from).collect());
        survival::LifeTable { times: self.times, events, at_risk }
    }
}

#[derive(Deserialize)]
struct Calibration {
    coefficients: CalibrationCoefficients,
    effects: Vec<AdditiveEffect>,
}

record!(struct CalibrationCoefficients for model::CalibrationCoefficients {
    risk_intercept: f64,
    forest: f64,
    additive: f64,
    curve_intercept: f64,
    curve_power: f64,
    shape: f64,
    cohort_power: f64,
});
record!(struct AdditiveEffect for model::AdditiveEffect { thresholds: Vec<f64>, effects: Vec<f32> });

record!(struct Validation for survival::Validation {
    sample: Sample,
    rows: u32,
    events: u32,
    concordance: Option<f64>,
    concordance_interval: Option<[f64; 2]>,
    uno_concordance: Option<f64>,
    uno_concordance_interval: Option<[f64; 2]>,
    calibration_slope: Option<f64>,
    calibration_slope_interval: Option<[f64; 2]>,
    crps: Option<f64>,
    crps_no_covariates: Option<f64>,
    crps_end: Option<f64>,
    horizons: Vec<HorizonFigures>,
    notes: Vec<String>,
});
record!(enum Sample for survival::Sample { OutOfBag, HeldOut, Unverified, External });
record!(struct HorizonFigures for survival::HorizonFigures {
    time: f64,
    label: String,
    auc: Option<f64>,
    brier: f64,
    brier_no_covariates: f64,
    observed_risk: f64,
    expected_risk: f64,
} lacking {
    auc_interval: None,
    brier_interval: None,
    observed_over_expected: None,
    observed_over_expected_interval: None
});

/// A tree has jumps or a baseline, and the other list is empty.
#[derive(Serialize, Deserialize)]
pub struct Tree {
    seeds: TreeSeeds,
    nodes: Vec<Node>,
    jumps: Vec<Jump>,
    level_sets: Vec<u16>,
    baseline: Vec<f32>,
}

record!(struct TreeSeeds for seed::TreeSeeds { growing: u64, imputation: u64 });
record!(enum Node for model::Node {
    Split { field: u16, cut: u32, left_share: u16 },
    Leaf { rows: u32, risk: f32, jumps: u32 },
});
record!(struct Jump for model::Jump { steps: u32, events: u32, at_risk: u32 });

impl Record<model::Tree> for Tree {
    fn of(tree: &model::Tree) -> Self {
        Self {
            seeds: Record::of(&tree.seeds),
            nodes: Record::of(&tree.nodes),
            jumps: tree.curves.jumps().iter().map(Jump::of).collect(),
            level_sets: tree.level_sets.clone(),
            baseline: tree.curves.baseline().unwrap_or_default().to_vec(),
        }
    }

    fn restore(self) -> model::Tree {
        let curves = match self.baseline.is_empty() {
            true => LeafCurves::KaplanMeier(self.jumps.restore()),
            false => LeafCurves::ScaledBaseline(self.baseline),
        };
        model::Tree { seeds: self.seeds.restore(), nodes: self.nodes.restore(), level_sets: self.level_sets, curves }
    }
}
