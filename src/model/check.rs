//! What a model from a file has to satisfy, so that nothing that uses it need check again.

use rayon::prelude::*;

use super::{
    AdditiveEffect, Calibration, Card, CompetingEvent, CurveKind, DRAWS, EffectDeviations, Imputation, Jump,
    LeafCurves, MAX_DRAWN_LEVELS, MAX_FACTORS, Marginal, Model, Node, QUANTILES, Recalibration, Replicates,
    ScoreColumn, SelectionInputs, Tree,
};
use crate::limits::{MAX_COLUMNS, MAX_LEVELS};
use crate::schema::{Field, Kind};
use crate::survival::LifeTable;

/// No relative risk or baseline hazard is above this, and no relative risk under its inverse. It keeps the fixed-point
/// sums of prediction from overflowing.
const MAX_RISK: f32 = 1e9;
/// No coefficient or additive effect is farther from 0 than this, which keeps every exponential finite.
const MAX_COEFFICIENT: f64 = 50.0;
const MAX_MAGNITUDE: f64 = 1e100;
const MAX_HORIZONS: usize = 16;
const MAX_KNOTS: usize = 100;

/// The first fault found, if any.
type Verdict = Result<(), &'static str>;

fn ensure(holds: bool, fault: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(fault) }
}

fn rises(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_finite()) && values.is_sorted_by(|a, b| a < b)
}

impl Model {
    pub(crate) fn check(&self) -> Verdict {
        check_card(&self.card)?;
        ensure(!self.trees.is_empty() && self.trees.len() == self.card.settings.trees as usize, "trees are missing")?;
        let fit = |thresholds: &Vec<f64>| thresholds.len() < usize::from(u16::MAX) && rises(thresholds);
        let one_each = self.thresholds.len() == self.card.fields.len();
        ensure(one_each && self.thresholds.iter().all(fit), "the thresholds are not valid")?;
        let fields = &self.card.fields;
        ensure(self.imputation.as_ref().is_none_or(|own| imputation_fits(own, fields)), "the imputation is not valid")?;
        let selection_fits = |own: &SelectionInputs| own.max_fields > 0 && fields_fit(&own.candidates);
        ensure(self.selection.as_ref().is_none_or(selection_fits), "the record of the selection is not valid")?;
        ensure(self.competing.is_some() == self.card.has_competing_event(), "the competing event is not valid")?;
        let site_fits = |site: &Recalibration| {
            site.life_tables.len() == self.causes().count() && site.life_tables.iter().all(life_table_fits)
        };
        ensure(self.card.recalibrations.iter().all(site_fits), "the record of a recalibration is not valid")?;
        if let Some(CompetingEvent { model, knots }) = self.competing.as_deref() {
            let within = knots.iter().all(|knot| (0.0..=MAX_MAGNITUDE).contains(knot));
            ensure(knots.len() <= MAX_KNOTS && rises(knots) && within, "the competing event is not valid")?;
            model.check()?;
        }
        self.trees.par_iter().try_for_each(|tree| self.check_tree(tree))
    }

    fn check_tree(&self, tree: &Tree) -> Verdict {
        // `open` counts the children that are still to come.
        let (mut open, mut all_rows, mut all_jumps) = (1usize, 0u64, 0u64);
        for node in &tree.nodes {
            open = open.checked_sub(1).ok_or("a tree has nodes after its last leaf")?;
            match *node {
                Node::Split { field, cut, .. } => {
                    let (field, cut) = (usize::from(field), cut as usize);
                    let known = self.card.fields.get(field).ok_or("a split is on an unknown field")?;
                    let fits = if known.splits_by_set() {
                        cut + known.levels.len().div_ceil(16) <= tree.level_sets.len()
                    } else {
                        cut < self.thresholds[field].len()
                    };
                    ensure(fits, "a split has an unknown cut")?;
                    open += 2;
                }
                Node::Leaf { rows, risk, jumps } => {
                    ensure(rows > 0 && (1.0 / MAX_RISK..MAX_RISK).contains(&risk), "a leaf is not valid")?;
                    all_rows += u64::from(rows);
                    all_jumps += u64::from(jumps);
                }
            }
        }
        ensure(open == 0 && all_rows <= u64::from(u32::MAX), "a tree's shape is not valid")?;
        ensure(all_jumps == tree.curves.jumps().len() as u64, "a tree's jumps do not match its leaves")?;
        let steps = self.card.life_table.times.len();
        let is_counted = |jump: &Jump| (jump.steps > 0) & (jump.events > 0) & (jump.events <= jump.at_risk);
        let is_within = |jumps: &[Jump]| jumps.iter().map(|jump| u64::from(jump.steps)).sum::<u64>() <= steps as u64;
        match (&tree.curves, self.card.curve_kind()) {
            (LeafCurves::KaplanMeier(jumps), CurveKind::KaplanMeier) => ensure(
                jumps.iter().all(is_counted) && tree.leaves().all(|leaf| is_within(leaf.jumps)),
                "a leaf's curve is not valid",
            ),
            (LeafCurves::ScaledBaseline(baseline), CurveKind::ScaledBaseline) => {
                let bounded = baseline.iter().all(|hazard| (0.0..MAX_RISK).contains(hazard));
                ensure(baseline.len() == steps + 1 && bounded && baseline.is_sorted(), "a tree's baseline is not valid")
            }
            _ => Err("a tree is of the wrong kind"),
        }
    }
}

fn check_card(card: &Card) -> Verdict {
    ensure(fields_fit(&card.fields), "a field is not valid")?;
    let (table, cohort, settings) = (&card.life_table, &card.cohort, &card.settings);
    ensure(life_table_fits(table), "the life table is not valid")?;
    let follow_up = 0.0..=cohort.follow_up_end;
    let mut times =
        cohort.horizons.iter().chain(&cohort.at_risk).map(|horizon| horizon.time).chain([cohort.reliable_end]);
    let starts_fit = cohort
        .entry
        .as_ref()
        .is_none_or(|entry| [0.0, entry.first, entry.reliable_start, cohort.reliable_end].is_sorted());
    let has_time_columns =
        cohort.coding.time_columns.len() > usize::from(cohort.coding.time_source == crate::schema::TimeSource::Dates);
    let has_horizon = (1..=MAX_HORIZONS).contains(&cohort.horizons.len());
    ensure(
        has_time_columns
            && has_horizon
            && starts_fit
            && cohort.follow_up_end <= MAX_MAGNITUDE
            && times.all(|time| follow_up.contains(&time)),
        "the follow-up is not valid",
    )?;
    let forced_exist = settings.force.iter().all(|name| card.fields.iter().any(|field| field.name == *name));
    let candidates = (1..=card.fields.len()).contains(&(settings.mtry as usize + settings.force.len()));
    let sized = settings.min_leaf_rows > 0
        && (super::Settings::MIN_CURVE_SHARE..=1.0).contains(&settings.curve_share)
        && (0.0..1.0).contains(&settings.holdout);
    ensure(forced_exist && candidates && sized, "the settings are not valid")?;
    let calibrated =
        card.calibration.as_ref().is_none_or(|part| calibration_fits(part, card.fields.len(), table.times.len()));
    let percentiles = [0, 99].contains(&card.risk_percentiles.len()) && card.risk_percentiles.is_sorted();
    ensure(calibrated && percentiles && (0.0..=1.0).contains(&card.completeness_floor), "the calibration is not valid")
}

fn calibration_fits(
    Calibration { coefficients: c, bounds, effects, measurement_effects, baseline, replicates }: &Calibration,
    fields: usize,
    steps: usize,
) -> bool {
    let is_small = |term: &f64| term.abs() <= MAX_COEFFICIENT;
    let is_power = |power: &f64| (0.0..=MAX_COEFFICIENT).contains(power);
    let is_share = |share: &f64| (f64::EPSILON..1.0).contains(share);
    let effect_fits = |AdditiveEffect { thresholds, effects }: &AdditiveEffect| {
        let stepped = thresholds.is_empty() || effects.len() == thresholds.len() + 1;
        stepped && rises(thresholds) && effects.iter().all(|&effect| is_small(&effect.into()))
    };
    [c.risk_intercept, c.forest, c.additive, c.curve_intercept, c.curve_power].iter().all(is_small)
        && [c.shape, c.cohort_power, bounds.max_log_hazard, bounds.max_log_risk].iter().all(is_power)
        && [bounds.cohort_share, bounds.min_forest_survival].iter().all(is_share)
        && baseline
            .as_ref()
            .is_none_or(|own| own.len() == steps + 1 && own[0] == 0.0 && own.is_sorted() && own[steps] < MAX_MAGNITUDE)
        && replicates.as_ref().is_none_or(|own| replicates_fit(own, fields))
        && effects.len() == fields
        && effects.iter().all(effect_fits)
        && measurement_effects
            .iter()
            .all(|own| (own.field as usize) < fields && is_small(&own.measured) && is_small(&own.unmeasured))
}

fn replicates_fit(replicates: &Replicates, fields: usize) -> bool {
    let Replicates { tilt, deviations, design_effect, level_variance, slope_variance, reach } = replicates;
    let fits = |EffectDeviations { field, thresholds, steps, scale }: &EffectDeviations| {
        (*field as usize) < fields
            && rises(thresholds)
            && steps.len() == thresholds.len() + 1
            && (0.0..=1.0).contains(scale)
    };
    (0.01..=1.0).contains(tilt)
        && [design_effect, level_variance, slope_variance, reach].iter().all(|own| (0.0..MAX_MAGNITUDE).contains(*own))
        && deviations.iter().all(fits)
}

fn life_table_fits(table: &LifeTable) -> bool {
    let is_counted = |(events, at_risk): (&f64, &f64)| *events > 0.0 && events <= at_risk && at_risk.is_finite();
    let aligned = table.events.len() == table.times.len() && table.at_risk.len() == table.times.len();
    aligned && table.events.iter().zip(&table.at_risk).all(is_counted) && rises(&table.times)
}

fn imputation_fits(imputation: &Imputation, fields: &[Field]) -> bool {
    let Imputation { strata, marginals, columns, reference_hazard, .. } = imputation;
    let is_share = |share: &f32| (f32::MIN_POSITIVE..=1.0).contains(share);
    let marginal_fits = |(marginal, field): (&Marginal, &Field)| {
        let is_level = |value: &f64| (0.0..field.levels.len() as f64).contains(value);
        let values_fit = marginal
            .values()
            .iter()
            .all(|value| if field.splits_by_set() { is_level(value) } else { value.is_finite() });
        values_fit
            && match marginal {
                Marginal::Quantiles { values } => values.len() == QUANTILES && values.is_sorted(),
                Marginal::Levels { values, shares, indicators } => {
                    (*indicators as usize + 1..=MAX_DRAWN_LEVELS).contains(&values.len())
                        && shares.len() == values.len()
                        && shares.iter().all(is_share)
                }
            }
    };
    let factors = columns.len().min(MAX_FACTORS);
    let column_fits = |ScoreColumn { mean, spread, loadings, own_variance }: &ScoreColumn| {
        let is_unit = |value: &f32| value.abs() <= 1.0;
        is_unit(mean)
            && spread.is_normal()
            && is_share(own_variance)
            && loadings.len() == factors
            && loadings.iter().all(is_unit)
    };
    strata.len() == DRAWS
        && strata.iter().all(|score| score.is_finite())
        && (1.0 / f64::from(MAX_RISK)..MAX_COEFFICIENT).contains(reference_hazard)
        && marginals.len() == fields.len()
        && marginals.iter().zip(fields).all(marginal_fits)
        && columns.len() == marginals.iter().map(Marginal::columns).sum::<usize>()
        && columns.iter().all(column_fits)
}

fn fields_fit(fields: &[Field]) -> bool {
    (1..=MAX_COLUMNS).contains(&fields.len()) && fields.iter().all(field_fits)
}

fn field_fits(field: &Field) -> bool {
    let levels_fit = match field.kind {
        Kind::Numeric => field.range.is_some() && (0..field.levels.len()).all(|at| field.level_number(at).is_finite()),
        Kind::Ordered | Kind::Unordered => !field.levels.is_empty() && field.range.is_none(),
    };
    levels_fit && (field.kind == Kind::Numeric || field.next_on_scale.is_empty()) && field.levels.len() <= MAX_LEVELS
}
