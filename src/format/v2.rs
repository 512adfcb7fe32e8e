//! Format 2, which this release writes: one named section for each part of a model.

use rayon::prelude::*;

use super::codec::decode_numbers;
use super::record::{Record, record};
use super::sections::Need::{Optional, Required};
use super::sections::{Sections, section};
use super::{Unreadable, v1};
use crate::model::{self, Card, Model, Recipe};
use crate::schema;

const REQUIRED_SECTIONS: [&str; 12] = [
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
];

/// The sections of the body, in order.
pub fn write(Model { card, thresholds, trees, imputation, selection }: &Model) -> Vec<Vec<u8>> {
    let mut sections = vec![
        section("recipe", Required, &card.recipe.0),
        section("about", Required, &v1::About::of(&card.about)),
        section("fields", Required, &Vec::<Field>::of(&card.fields)),
        section("settings", Required, &v1::Settings::of(&card.settings)),
        section("cohort", Required, &v1::CohortSummary::of(&card.cohort)),
        section("life_table", Required, &v1::LifeTable::of(&card.life_table)),
        section("completeness_floor", Required, &card.completeness_floor),
        section("risk_percentiles", Required, &card.risk_percentiles),
        section("thresholds", Required, thresholds),
    ];
    sections.extend(card.calibration.iter().map(|part| section("calibration", Required, &Calibration::of(part))));
    sections.extend(card.validation.iter().map(|part| section("validation", Optional, &v1::Validation::of(part))));
    sections.extend(imputation.iter().map(|part| section("imputation", Required, &Imputation::of(part))));
    sections.extend(selection.iter().map(|part| section("selection", Optional, &SelectionInputs::of(part))));
    sections.par_extend(trees.par_iter().map(|tree| section("tree", Required, &v1::Tree::of(tree))));
    sections
}

pub fn read(body: &[u8]) -> Result<Model, Unreadable> {
    let mut sections = Sections::split(body).ok_or(Unreadable::Corrupt)?;
    sections.refuse_unknown(&REQUIRED_SECTIONS)?;
    let card = Card {
        recipe: Recipe(sections.take("recipe")?),
        about: sections.take::<v1::About>("about")?.restore(),
        fields: sections.take::<Vec<Field>>("fields")?.restore(),
        settings: sections.take::<v1::Settings>("settings")?.restore(),
        cohort: sections.take::<v1::CohortSummary>("cohort")?.restore(),
        life_table: sections.take::<v1::LifeTable>("life_table")?.restore(),
        completeness_floor: sections.take("completeness_floor")?,
        calibration: sections.take_optional::<Calibration>("calibration")?.restore(),
        validation: sections.take_optional::<v1::Validation>("validation")?.restore(),
        risk_percentiles: sections.take("risk_percentiles")?,
    };
    let read_tree = |content| decode_numbers(content).map(v1::Tree::restore).ok_or(Unreadable::Corrupt);
    let trees = sections.take_all("tree").into_par_iter().map(read_tree).collect::<Result<_, _>>()?;
    Ok(Model {
        card,
        thresholds: sections.take("thresholds")?,
        trees,
        imputation: sections.take_optional::<Imputation>("imputation")?.restore(),
        selection: sections.take_optional::<SelectionInputs>("selection")?.restore(),
    })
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
});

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
});
record!(struct MeasurementEffect for model::MeasurementEffect { field: u32, measured: f64, unmeasured: f64 });
record!(struct CalibrationBounds for model::CalibrationBounds {
    cohort_share: f64,
    min_forest_survival: f64,
    max_log_hazard: f64,
    max_log_risk: f64,
});
