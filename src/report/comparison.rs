//! What `compare` found.

use super::dot_chart::{DotChart, DotRow};
use super::findings::{Findings, Subject};
use super::{figure, figure_with_interval, rows_and_events, terms};
use crate::analysis::{ComparedModel, Comparison};

/// An estimate and its interval.
type WithInterval = (Option<f64>, Option<[f64; 2]>);

const COMPETING_NOTE: &str = "each Cox model is a pair of cause-specific ones, for the event and the competing event. The \
    concordance is that of the event's own hazard, and the CRPS that of its cumulative incidence";

impl Findings {
    pub fn of_comparison(found: &Comparison, subject: &Subject<'_>) -> Self {
        let facts = [
            ("Derivation", Some(rows_and_events(found.derivation_rows, found.derivation_events))),
            ("Validation", Some(rows_and_events(found.validation_rows, found.validation_events))),
            ("Selected", Some(found.selected.join(", "))),
            ("Data digest", Some(found.data_digest.clone())),
        ];
        let method = "differences are from the first model, paired, in the validation part. In the derivation part a forest \
                      is scored on rows that it did not see, and a Cox model on those that it was fitted to";
        let notes = found
            .models
            .iter()
            .filter_map(|own| Some(format!("{}: {}", own.model, own.note.as_ref()?)))
            .chain((found.competing_events > 0).then(|| COMPETING_NOTE.into()))
            .chain([method.into()])
            .collect();
        let figures = found.models.iter().map(|own| {
            let (fields, concordance) = (
                figure(own.fields.map(|count| count as f64), 0),
                figure_with_interval(own.concordance, own.concordance_interval, 3),
            );
            [own.model.clone(), fields, figure(own.derivation_concordance, 3), concordance, figure(own.crps, 4)]
        });
        let differences = found.models.iter().skip(1).map(|own| {
            let concordance = figure_with_interval(own.concordance_difference, own.concordance_difference_interval, 3);
            [own.model.clone(), concordance, figure_with_interval(own.crps_difference, own.crps_difference_interval, 4)]
        });
        let chart = |title: &str, axis: &str, of: &dyn Fn(&ComparedModel) -> WithInterval| {
            let label = |model: &str| model.trim_end_matches(" fields").to_owned();
            let rows = found
                .models
                .iter()
                .filter_map(|own| Some(DotRow::new(&label(&own.model), of(own).0?, of(own).1)))
                .collect();
            DotChart { title, axis, rows, rule: Some(0.0), ..DotChart::default() }.draw()
        };
        let plots = vec![
            chart("Concordance, less the survival forest's", "Higher is better", &|own| {
                (own.concordance_difference, own.concordance_difference_interval)
            }),
            chart("CRPS, less the survival forest's", "Lower is better", &|own| {
                (own.crps_difference, own.crps_difference_interval)
            }),
        ];
        let question =
            "Which kind of model predicts the outcome best, for patients that it was not fitted to?".to_owned();
        let terms = vec![terms::CONCORDANCE, terms::CRPS, terms::PARTS, terms::LASSO];
        Self { plots, terms, ..Self::new("Forests and Cox models compared", facts, notes) }
            .opening(question, subject, conclusion(found))
            .with_table(["Model", "Fields", "Derivation concordance", "Validation concordance", "CRPS"], figures)
            .with_table(["Model", "Difference in concordance", "Difference in CRPS"], differences)
    }
}

fn conclusion(found: &Comparison) -> String {
    let highest =
        found.models.iter().filter_map(|own| Some((own.concordance?, &own.model))).max_by(|a, b| a.0.total_cmp(&b.0));
    let Some((concordance, best)) = highest else { return "No model could be judged.".into() };
    let clearly = |verdict: &str, holds: fn([f64; 2]) -> bool| {
        let models = found.models.iter().filter(|own| own.concordance_difference_interval.is_some_and(holds));
        match models.map(|own| own.model.as_str()).collect::<Vec<_>>().as_slice() {
            [] => format!("none ranks patients clearly {verdict}"),
            names => format!("these rank patients clearly {verdict}: {}", names.join("; ")),
        }
    };
    format!(
        "The highest concordance, {concordance:.3}, is that of \"{best}\". Against the survival forest on all fields, {}, and {}.",
        clearly("better", |[low, _]| low > 0.0),
        clearly("worse", |[_, high]| high < 0.0)
    )
}
