//! The 2011 paper's table 4: forests and Cox models on one derivation and validation split.

use serde::Serialize;

use super::cox_model::{self, CoxModel, Method};
use super::selection::{SelectedModel, SelectionOptions, select_from};
use super::terms::Terms;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::{About, ForestKind, Model};
use crate::schema::wording;
use crate::survival::{Censoring, Estimate, Scores, Statistic, harrell, harrell_value};
use crate::train::{TrainOptions, scoring, train};

pub const COMPARED_MODELS: usize = 9;
/// The share of the rows on which the models are compared, unless a holdout is stated.
const VALIDATION_SHARE: f64 = 1.0 / 3.0;
/// The lasso and stepwise models are also fitted to this many of the forest's best fields.
const LASSO_FIELDS: usize = 100;
const STEPWISE_FIELDS: usize = 50;
/// Splines take up to three terms a field, so with more fields than this they are fitted to the best ones.
const SPLINE_FIELDS: usize = 50;
/// With fewer events, the concordances are too noisy to compare.
const MIN_VALIDATION_EVENTS: usize = 10;

#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub derivation_rows: usize,
    pub derivation_events: usize,
    pub validation_rows: usize,
    pub validation_events: usize,
    /// If there are any, each Cox model is a pair of cause-specific ones, and the CRPS is that of the cumulative incidence.
    pub competing_events: usize,
    pub data_digest: String,
    /// The forest's selection, the best first.
    pub selected: Vec<String>,
    /// The first is the survival forest on all fields, from which the differences of the others are measured.
    pub models: Vec<ComparedModel>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct ComparedModel {
    pub model: String,
    pub fields: Option<usize>,
    /// Out of bag or cross-validated for a forest; for a Cox model, on the rows that it was fitted to.
    pub derivation_concordance: Option<f64>,
    pub concordance: Option<f64>,
    pub concordance_interval: Option<[f64; 2]>,
    pub crps: Option<f64>,
    pub concordance_difference: Option<f64>,
    pub concordance_difference_interval: Option<[f64; 2]>,
    pub crps_difference: Option<f64>,
    pub crps_difference_interval: Option<[f64; 2]>,
    /// Why it has no figures, or what was left out of it.
    pub note: Option<String>,
}

/// A model that was fitted to the derivation rows, with its predictions for the validation rows.
#[derive(Clone)]
struct Fitted {
    fields: usize,
    derivation_concordance: Option<f64>,
    scores: Scores,
    note: Option<String>,
}

/// A model's name, with its fit or the reason that it has none.
type Entry = (String, std::result::Result<Fitted, String>);

/// `progress` is called for each of the selection's steps, and then for each of the [`COMPARED_MODELS`].
pub fn compare(
    cohort: &Cohort,
    options: &TrainOptions,
    about: &About,
    progress: &(dyn Fn() + Sync),
) -> Result<Comparison> {
    if options.forest.is_some() || options.preset.is_some_and(|preset| preset != crate::model::Preset::Paper2011) {
        return Err(Error::Options(
            "compare grows both kinds of forest, so it takes no --forest or --preset paper-2004".into(),
        ));
    }
    options.check()?;
    let seed = options.seed.unwrap_or(1);
    let share = options.holdout.filter(|&share| share > 0.0).unwrap_or(VALIDATION_SHARE);
    let [derivation, validation] = cohort.partition(0.0..share, seed).map(|rows| cohort.subset(&rows));
    if validation.events() < MIN_VALIDATION_EVENTS {
        return Err(Error::Cohort(format!(
            "{} events in the validation part are too few to compare models; it takes {MIN_VALIDATION_EVENTS}",
            validation.events()
        )));
    }
    let options = TrainOptions { holdout: None, ..options.clone() };
    let forest = train(&derivation, &options, about, &|| {})?;
    let SelectedModel { model: small, selection, .. } =
        select_from(&forest, &derivation, &options, about, &SelectionOptions::default(), progress)?;
    let position = |name: &String| cohort.fields.iter().position(|field| field.name == *name);
    let ranking: Vec<usize> = selection.ranking.iter().filter_map(|ranked| position(&ranked.field)).collect();
    let top = |count: usize| &ranking[..count.min(ranking.len())];
    let (all, selected, times) =
        (top(usize::MAX), top(selection.selected.len()), scoring::validation_times(&forest.card, &[]));

    let of_forest = |model: &Model, fields: &[usize]| -> Result<Fitted> {
        let own = model.card.validation.as_ref().and_then(|figures| figures.concordance);
        let scores = scoring::scores(model, &validation.view_fields(fields), &times)?;
        Ok(Fitted { fields: fields.len(), derivation_concordance: own, scores, note: None })
    };
    let (window, for_competing) =
        (scoring::window(&forest, &times), forest.competing.as_ref().map(|_| derivation.for_competing_event()));
    let of_terms = |terms: Terms, method: Method| -> Result<Fitted> {
        let (terms, collinear) = if matches!(method, Method::Lasso { .. }) {
            (terms, Vec::new())
        } else {
            terms.check_determined(&derivation)?;
            terms.without_collinear(&derivation)
        };
        let model = CoxModel::fit(&derivation, &terms, method)?;
        let own = harrell_value(&derivation.outcomes, &model.log_risks(&derivation));
        // A rare competing event often has too few rows for every term, and the lasso then stands in.
        let of_competing = for_competing.as_ref().map(|rows| {
            let fitted = CoxModel::fit(rows, &terms, method)
                .or_else(|_| CoxModel::fit(rows, &terms, Method::Lasso { lambda: None, seed }));
            (fitted.unwrap_or_else(|_| CoxModel::null()), rows)
        });
        let note =
            (!collinear.is_empty()).then(|| format!("collinear terms were left out: {}", wording::listed(collinear)));
        let causes = [(&model, &derivation)].into_iter().chain(of_competing.iter().map(|(model, rows)| (model, *rows)));
        let scores = cox_model::scores(&causes.collect::<Vec<_>>(), &validation, &window);
        Ok(Fitted { fields: model.terms.groups().len(), derivation_concordance: own, scores, note })
    };
    let of_cox = |fields: &[usize], method: Method| of_terms(Terms::new(&derivation, fields.iter().copied())?, method);
    let spline_fields = if all.len() > SPLINE_FIELDS { format!("top {SPLINE_FIELDS}") } else { "all".into() };
    let relative_risk = TrainOptions {
        forest: Some(ForestKind::RelativeRisk),
        preset: None,
        mtry: None,
        cuts: None,
        ..options.clone()
    };
    let lasso = Method::Lasso { lambda: None, seed };
    let reference = of_forest(&forest, all)?;
    let step = |name: String, entry: Result<Fitted>| {
        progress();
        (name, entry.map_err(|fault| fault.to_string()))
    };
    let of_relative_risk = train(&derivation, &relative_risk, about, &|| {}).and_then(|model| of_forest(&model, all));
    let cox_of_all = step("Cox, all fields".into(), of_cox(all, Method::AllTerms));
    let lasso_of_all = step("Lasso Cox, all fields".into(), of_cox(all, lasso));
    // With few fields the best ones are all of them, and that fit is not made twice.
    let on_best = |name: String, fields: &[usize], method: Method, of_all: &Entry| match fields.len() == all.len() {
        true => {
            progress();
            (name, of_all.1.clone())
        }
        false => step(name, of_cox(fields, method)),
    };
    let entries: [Entry; COMPARED_MODELS] = [
        step("Survival forest, all fields".into(), Ok(reference.clone())),
        step("Relative risk forest, all fields".into(), of_relative_risk),
        cox_of_all.clone(),
        lasso_of_all.clone(),
        step("Survival forest, selected fields".into(), of_forest(&small, selected)),
        on_best("Cox, selected fields".into(), selected, Method::AllTerms, &cox_of_all),
        on_best(format!("Lasso Cox, top {} fields", top(LASSO_FIELDS).len()), top(LASSO_FIELDS), lasso, &lasso_of_all),
        step(
            format!("Stepwise Cox, top {} fields", top(STEPWISE_FIELDS).len()),
            of_cox(top(STEPWISE_FIELDS), Method::Stepwise),
        ),
        step(
            format!("Spline Cox, {spline_fields} fields"),
            Terms::with_splines(&derivation, top(SPLINE_FIELDS)).and_then(|terms| of_terms(terms, Method::AllTerms)),
        ),
    ];
    let of_reference = statistics(&reference.scores);
    let describe = |(place, (model, entry)): (usize, Entry)| match entry {
        Ok(entry) => ComparedModel { model, ..figures(entry, Some(&of_reference).filter(|_| place > 0)) },
        Err(fault) => ComparedModel { model, note: Some(fault), ..ComparedModel::default() },
    };
    Ok(Comparison {
        derivation_rows: derivation.rows(),
        derivation_events: derivation.events(),
        validation_rows: validation.rows(),
        validation_events: validation.events(),
        competing_events: cohort.competing_events(),
        data_digest: cohort.digest(),
        models: entries.into_iter().enumerate().map(describe).collect(),
        selected: selection.selected,
    })
}

/// The concordance and the CRPS.
fn statistics(scores: &Scores) -> [Option<Statistic>; 2] {
    [harrell(&scores.outcomes, &scores.log_risks), scores.crps(&Censoring::new(&scores.outcomes))]
}

/// A model's figures on the validation rows, with its paired differences from the `reference` model.
fn figures(fitted: Fitted, reference: Option<&[Option<Statistic>; 2]>) -> ComparedModel {
    let Fitted { fields, derivation_concordance, scores, note } = fitted;
    let [own, crps] = statistics(&scores);
    let estimate = |statistic: &Statistic| statistic.estimate(&scores.outcomes);
    let gain = reference.and_then(|[concordance, _]| Some(estimate(&own.as_ref()?.less(concordance.as_ref()?))));
    let loss = reference.and_then(|[_, of_reference]| Some(estimate(&crps.as_ref()?.less(of_reference.as_ref()?))));
    ComparedModel {
        model: String::new(),
        fields: Some(fields),
        derivation_concordance,
        concordance: own.as_ref().map(|own| own.value),
        concordance_interval: own.map(|own| estimate(&own).unit_interval()),
        crps: crps.map(|crps| crps.value),
        concordance_difference: gain.map(|gain| gain.value),
        concordance_difference_interval: gain.map(Estimate::interval),
        crps_difference: loss.map(|loss| loss.value),
        crps_difference_interval: loss.map(Estimate::interval),
        note,
    }
}
