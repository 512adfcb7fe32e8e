//! Format 2, which this release writes: one named section for each part of a model.

use rayon::prelude::*;

use super::codec::decode_numbers;
use super::record::{Record, record};
use super::sections::Need::{Optional, Required};
use super::sections::{Sections, section};
use super::{Unreadable, v1};
use crate::model::{self, Card, CompetingEvent, CompetingParts, Model, Recipe};
use crate::{schema, survival};

const REQUIRED_SECTIONS: [&str; 15] = [
    "recipe",
    "about",
    "fields",
    "settings",
    "cohort",
    "life_table",
    "completeness_floor",
    "calibration",
    "risk_percentiles",
    "imputation",
    "thresholds",
    "tree",
    "recalibrations",
    "competing_event",
    "competing_tree",
];

/// The sections of the body, in order.
pub fn write(Model { card, thresholds, trees, imputation, selection, competing }: &Model) -> Vec<Vec<u8>> {
    let mut sections = vec![
        section("recipe", Required, &card.recipe.0),
        section("about", Required, &About::of(&card.about)),
        section("fields", Required, &Vec::<Field>::of(&card.fields)),
        section("settings", Required, &Settings::of(&card.settings)),
        section("cohort", Required, &CohortSummary::of(&card.cohort)),
        section("life_table", Required, &LifeTable::of(&card.life_table)),
        section("completeness_floor", Required, &card.completeness_floor),
        section("risk_percentiles", Required, &card.risk_percentiles),
        section("thresholds", Required, thresholds),
    ];
    sections.extend(card.calibration.iter().map(|part| section("calibration", Required, &Calibration::of(part))));
    sections.extend(card.validation.iter().map(|part| section("validation", Optional, &Validation::of(part))));
    if card.settings.curve_share < 1.0 {
        sections.push(section("curve_share", Optional, &card.settings.curve_share));
    }
    if !card.recalibrations.is_empty() {
        sections.push(section("recalibrations", Required, &Vec::<Recalibration>::of(&card.recalibrations)));
    }
    sections.extend(imputation.iter().map(|part| section("imputation", Required, &Imputation::of(part))));
    sections.extend(selection.iter().map(|part| section("selection", Optional, &SelectionInputs::of(part))));
    sections.par_extend(trees.par_iter().map(|tree| section("tree", Required, &v1::Tree::of(tree))));
    if let Some(CompetingEvent { model, knots }) = competing.as_deref() {
        let (life_table, calibration) = (Record::of(&model.card.life_table), Record::of(&model.card.calibration));
        let head =
            CompetingHead { life_table, calibration, thresholds: model.thresholds.clone(), knots: knots.clone() };
        sections.push(section("competing_event", Required, &head));
        sections
            .par_extend(model.trees.par_iter().map(|tree| section("competing_tree", Required, &v1::Tree::of(tree))));
    }
    sections
}

pub fn read(body: &[u8]) -> Result<Model, Unreadable> {
    let mut sections = Sections::split(body).ok_or(Unreadable::Corrupt)?;
    sections.refuse_unknown(&REQUIRED_SECTIONS)?;
    let card = Card {
        recipe: Recipe(sections.take("recipe")?),
        about: sections.take::<About>("about")?.restore(),
        fields: sections.take::<Vec<Field>>("fields")?.restore(),
        settings: model::Settings {
            curve_share: sections.take_optional("curve_share")?.unwrap_or(1.0),
            ..sections.take::<Settings>("settings")?.restore()
        },
        cohort: sections.take::<CohortSummary>("cohort")?.restore(),
        life_table: sections.take::<LifeTable>("life_table")?.restore(),
        completeness_floor: sections.take("completeness_floor")?,
        calibration: sections.take_optional::<Calibration>("calibration")?.restore(),
        validation: sections.take_optional::<Validation>("validation")?.restore(),
        risk_percentiles: sections.take("risk_percentiles")?,
        recalibrations: sections.take_optional::<Vec<Recalibration>>("recalibrations")?.unwrap_or_default().restore(),
    };
    let mut model = Model {
        card,
        thresholds: sections.take("thresholds")?,
        trees: take_trees(&mut sections, "tree")?,
        imputation: sections.take_optional::<Imputation>("imputation")?.restore(),
        selection: sections.take_optional::<SelectionInputs>("selection")?.restore(),
        competing: None,
    };
    if let Some(CompetingHead { life_table, calibration, thresholds, knots }) =
        sections.take_optional("competing_event")?
    {
        let (life_table, calibration) = (life_table.restore(), calibration.restore());
        let trees = take_trees(&mut sections, "competing_tree")?;
        model.add_competing_event(CompetingParts { life_table, calibration, thresholds, trees, knots });
    }
    Ok(model)
}

fn take_trees(sections: &mut Sections<'_>, name: &str) -> Result<Vec<model::Tree>, Unreadable> {
    let read_tree = |content| decode_numbers(content).map(v1::Tree::restore).ok_or(Unreadable::Corrupt);
    sections.take_all(name).into_par_iter().map(read_tree).collect()
}

/// The model of the competing event, but for its trees and what it shares with the model of the event.
#[derive(serde::Serialize, serde::Deserialize)]
struct CompetingHead {
    life_table: LifeTable,
    calibration: Option<Calibration>,
    thresholds: Vec<Vec<f64>>,
    knots: Vec<f64>,
}

record!(struct Field for schema::Field {
    name: String,
    label: Option<String>,
    unit: Option<String>,
    kind: v1::Kind,
    required: bool,
    missing_rows: u32,
    levels: Vec<v1::Level>,
    range: Option<v1::Range>,
    limits: Option<[f64; 2]>,
    example: Option<String>,
    next_on_scale: Vec<f64>,
    gap_may_carry_risk: bool,
    recodings: Vec<Recoding>,
});
record!(struct Recoding for schema::Recoding { written: String, meant: String });

record!(struct Imputation for model::Imputation {
    seed: u64,
    strata: Vec<f32>,
    marginals: Vec<Marginal>,
    columns: Vec<ScoreColumn>,
    reference_hazard: f64,
});
record!(enum Marginal for model::Marginal {
    Quantiles { values: Vec<f64> },
    Levels { values: Vec<f64>, shares: Vec<f32>, indicators: u32 },
});
record!(struct ScoreColumn for model::ScoreColumn { mean: f32, spread: f32, loadings: Vec<f32>, own_variance: f32 });

record!(struct SelectionInputs for model::SelectionInputs {
    candidates: Vec<Field>,
    max_fields: u32,
    mtry: Option<u32>,
    min_leaf_rows: Option<u32>,
    min_leaf_events: Option<u32>,
});

record!(struct Calibration for model::Calibration {
    coefficients: v1::CalibrationCoefficients,
    bounds: CalibrationBounds,
    effects: Vec<v1::AdditiveEffect>,
    measurement_effects: Vec<MeasurementEffect>,
    baseline: Option<Vec<f64>>,
    replicates: Option<Replicates>,
});
record!(struct MeasurementEffect for model::MeasurementEffect { field: u32, measured: f64, unmeasured: f64 });
record!(struct CalibrationBounds for model::CalibrationBounds {
    cohort_share: f64,
    min_forest_survival: f64,
    max_log_hazard: f64,
    max_log_risk: f64,
});

record!(struct About for model::About {
    title: Option<String>,
    version: Option<String>,
    outcome: Option<String>,
    time_origin: Option<String>,
    population: Option<String>,
    time_unit: Option<v1::TimeUnit>,
    competing_outcome: Option<String>,
    intended_use: Option<String>,
    exclusions: Option<String>,
    limitations: Option<String>,
    contact: Option<String>,
});

record!(enum ForestKind for model::ForestKind { Survival, RelativeRisk });
record!(struct Settings for model::Settings {
    forest: ForestKind,
    preset: Option<v1::Preset>,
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
    min_leaf_competing_events: Option<u32>,
} lacking { curve_share: 1.0 });

record!(struct CohortSummary for model::CohortSummary {
    rows: u32,
    events: u32,
    held_out_rows: u32,
    digest: String,
    coding: OutcomeCoding,
    left_out: Vec<v1::LeftOut>,
    follow_up_end: f64,
    reliable_end: f64,
    median_follow_up: Option<f64>,
    horizons: Vec<v1::Horizon>,
    at_risk: Vec<v1::Horizon>,
    competing_events: u32,
    clusters: Option<u32>,
    weighted: bool,
    entry: Option<DelayedEntry>,
});
record!(struct DelayedEntry for model::DelayedEntry { first: f64, reliable_start: f64, thin_stretches: Vec<[f64; 2]> });
record!(struct OutcomeCoding for schema::OutcomeCoding {
    time_columns: Vec<String>,
    event_column: String,
    event_values: Vec<String>,
    censored_values: Vec<String>,
    competing_values: Vec<String>,
    entry_column: Option<String>,
    weight_column: Option<String>,
    cluster_column: Option<String>,
    time_source: TimeSource,
    rows: RowChoice,
});
record!(enum TimeSource for schema::TimeSource { Numbers, Durations, Dates });
record!(struct RowChoice for schema::RowChoice {
    sheet: Option<String>,
    conditions: Vec<String>,
    one_row_per: Option<String>,
    drop_bad_outcomes: bool,
    na: Vec<String>,
});
record!(struct LifeTable for survival::LifeTable { times: Vec<f64>, events: Vec<f64>, at_risk: Vec<f64> });

record!(struct Validation for survival::Validation {
    sample: v1::Sample,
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
record!(struct HorizonFigures for survival::HorizonFigures {
    time: f64,
    label: String,
    auc: Option<f64>,
    brier: f64,
    brier_no_covariates: f64,
    observed_risk: f64,
    expected_risk: f64,
    auc_interval: Option<[f64; 2]>,
    brier_interval: Option<[f64; 2]>,
    observed_over_expected: Option<f64>,
    observed_over_expected_interval: Option<[f64; 2]>,
});

record!(struct Replicates for model::Replicates {
    tilt: f64,
    deviations: Vec<EffectDeviations>,
    design_effect: f64,
    level_variance: f64,
    slope_variance: f64,
    reach: f64,
});
record!(struct EffectDeviations for model::EffectDeviations {
    field: u32,
    thresholds: Vec<f64>,
    steps: Vec<[i8; 16]>,
    scale: f32,
});

record!(struct Recalibration for model::Recalibration {
    recipe: u32,
    parent: String,
    data_digest: String,
    rows: u32,
    events: u32,
    adjustments: Vec<Adjustment>,
    before: Validation,
    life_tables: Vec<LifeTable>,
    replaced: Replaced,
});
record!(struct Adjustment for model::Adjustment { level: f64, slope: Option<f64> });
record!(struct Replaced for model::Replaced {
    cohort: CohortSummary,
    calibrations: Vec<Option<Calibration>>,
    validation: Option<Validation>,
    risk_percentiles: Vec<f64>,
});

impl Record<Recipe> for u32 {
    fn of(recipe: &Recipe) -> Self {
        recipe.0
    }

    fn restore(self) -> Recipe {
        Recipe(self)
    }
}
