//! What `compare` found.

use super::charts::{Dot, dot_chart};
use super::findings::Findings;
use super::{figure, figure_with_interval};
use crate::analysis::{ComparedModel, Comparison};

/// An estimate and its interval.
type WithInterval = (Option<f64>, Option<[f64; 2]>);

const COMPETING_NOTE: &str = "each Cox model is a pair of cause-specific ones, for the event and the competing event. The \
    concordance is that of the event's own hazard, and the CRPS that of its cumulative incidence";

impl Findings {
    pub fn of_comparison(found: &Comparison) -> Self {
        let facts = [
            ("Derivation", Some(format!("{} rows, {} events", found.derivation_rows, found.derivation_events))),
            ("Validation", Some(format!("{} rows, {} events", found.validation_rows, found.validation_events))),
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
            let dots: Vec<Dot> = found
                .models
                .iter()
                .filter_map(|own| Some(Dot { label: label(&own.model), value: of(own).0?, interval: of(own).1 }))
                .collect();
            dot_chart(title, axis, &dots, 0.0)
        };
        let plots = vec![
            chart("Concordance, less the survival forest's", "Higher is better", &|own| {
                (own.concordance_difference, own.concordance_difference_interval)
            }),
            chart("CRPS, less the survival forest's", "Lower is better", &|own| {
                (own.crps_difference, own.crps_difference_interval)
            }),
        ];
        Self { plots, ..Self::new("Forests and Cox models compared", facts, notes) }
            .with_table(["Model", "Fields", "Derivation concordance", "Validation concordance", "CRPS"], figures)
            .with_table(["Model", "Difference in concordance", "Difference in CRPS"], differences)
    }
}
