//! The review of a served model, for the console and as a report.

use super::findings::{Findings, FindingsTable};
use super::numbers::{percent, short};
use super::{performance, tables};
use crate::analysis::Study;
use crate::model::Card;
use crate::review::{FieldMonth, Month, Review};
use crate::schema::wording::counted;

impl Findings {
    /// `card` is that of the last model that answered.
    pub fn of_review(review: &Review, card: &Card, study: Option<&Study>) -> Self {
        let months = review
            .months
            .first()
            .zip(review.months.last())
            .map(|(first, last)| format!("{} to {}", first.month, last.month));
        let conclusion = match (review.findings.len(), study) {
            (0, Some(_)) => "Nothing stands out in the patients, the risks or the outcomes".to_owned(),
            (0, None) => {
                "Nothing stands out in the patients or the risks; without outcomes, accuracy is not judged".to_owned()
            }
            (count, _) => format!("Findings that need a look: {count}"),
        };
        let facts = [
            ("Model", Some(format!("{}: {}", review.model, review.digests.join(", ")))),
            ("Months", months),
            ("Predictions", Some(review.predictions.to_string())),
            ("Refusals", Some(review.refusals_recorded.to_string())),
            (
                "Not counted",
                Some(format!(
                    "{}, {}",
                    counted(review.exploratory, "what-if"),
                    counted(review.damaged, "damaged record")
                )),
            ),
            ("With an outcome", study.map(|own| super::rows_and_events(own.validation.rows, own.validation.events))),
            (
                "Concordance",
                study.map(|own| {
                    super::figure_with_interval(own.validation.concordance, own.validation.concordance_interval, 3)
                }),
            ),
            ("Conclusion", Some(conclusion)),
        ];
        let mut findings = Self::new(
            "Review of a model in use",
            facts,
            study.map(|own| own.validation.notes.clone()).unwrap_or_default(),
        );
        findings.facts.extend(review.findings.iter().map(|finding| ["Finding".to_owned(), finding.clone()]));
        findings.tables = vec![volume(&review.months), drift(&review.months)];
        if let Some(study) = study {
            findings.tables.extend([
                tables::horizons(&study.validation),
                tables::subgroups(study, |name| super::card::title_with_unit(card, name)),
            ]);
            findings.sections = performance::sections(card, study);
        }
        findings
    }
}

fn volume(months: &[Month]) -> FindingsTable {
    let row = |month: &Month| {
        let reasons: Vec<String> =
            month.refusals_by_reason.iter().map(|(reason, count)| format!("{reason}: {count}")).collect();
        [
            month.month.clone(),
            month.predictions.to_string(),
            month.refusals.to_string(),
            percent(month.coverage),
            reasons.join("; "),
        ]
    };
    FindingsTable::new(["Month", "Predictions", "Refusals", "Coverage", "Reasons"], months.iter().map(row))
}

/// Each field's months stand together, so that a change shows down a column.
fn drift(months: &[Month]) -> FindingsTable {
    let mut rows: Vec<(&String, &FieldMonth)> =
        months.iter().flat_map(|month| month.fields.iter().map(|own| (&month.month, own))).collect();
    rows.sort_by_key(|(_, own)| &own.field);
    let number = |value: Option<f64>| value.map(short).unwrap_or_default();
    let row = |(month, own): (&String, &FieldMonth)| {
        let [imputed, in_training] = [own.imputed_share, own.training_imputed_share].map(percent);
        [
            own.field.clone(),
            month.clone(),
            number(own.mean),
            number(own.training_median),
            imputed,
            in_training,
            own.drift.join("; "),
        ]
    };
    FindingsTable::new(
        ["Field", "Month", "Mean", "Training median", "Imputed", "In training", "Drift"],
        rows.into_iter().map(row),
    )
}
