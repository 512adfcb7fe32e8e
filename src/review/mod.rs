//! How a served model has been used, and whether it is still right, from its audit log.
//!
//! [`Review`] counts the records month by month, in memory that follows the months and not the records. With a file of
//! outcomes, `outcomes` judges the risks that were given.

mod drift;
mod outcomes;

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::drift::FieldMonth;
use self::drift::Tally;
pub use self::outcomes::{FirstPredictions, Outcomes};
use crate::audit::{AuditError, Filter, Kind, Reader, Stored, archived};
use crate::predict::Predictor;
use crate::schema::json::PatientJson;

/// A reason for refusal is a finding in a month in which it meets this share of the calls, and this many.
const MIN_REFUSED_SHARE: f64 = 0.1;
const MIN_REFUSED: u64 = 20;

/// The members of a stored answer or refusal that a review reads.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    relative_risk: f64,
    risk_percentile: Option<f64>,
    from: Option<f64>,
    reason: String,
    errors: Vec<RecordedProblem>,
}

#[derive(Deserialize)]
struct RecordedProblem {
    code: String,
    field: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Review {
    pub model: String,
    /// The models that answered under that name, the last one last.
    pub digests: Vec<String>,
    pub predictions: u64,
    pub refusals_recorded: u64,
    /// What-ifs and damaged records, which count nowhere else.
    pub exploratory: u64,
    pub damaged: u64,
    pub months: Vec<Month>,
    /// What needs a look. It is empty if all is as it was in training.
    pub findings: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Month {
    /// Such as 2027-01.
    pub month: String,
    pub predictions: u64,
    pub refusals: u64,
    /// The share of the calls that got a number.
    pub coverage: f64,
    pub refusals_by_reason: BTreeMap<String, u64>,
    /// The risks, as percentiles of the training cohort's, and then each field.
    pub fields: Vec<FieldMonth>,
    #[serde(skip)]
    tallies: HashMap<String, Tally>,
}

/// The archived models that the records name, by digest.
pub type ArchivedModels = HashMap<String, Result<Predictor, String>>;

impl Review {
    /// Reads the records of a filter. `first` is offered every real prediction, oldest first.
    pub async fn read(
        reader: &mut Reader,
        filter: Filter,
        first: &mut FirstPredictions,
    ) -> Result<(Self, ArchivedModels), AuditError> {
        let mut review = Self { model: filter.model.clone().unwrap_or_default(), ..Self::default() };
        let (filter, mut models, mut months) =
            (Filter { with_refusals: true, skips_curves: true, ..filter }, ArchivedModels::new(), BTreeMap::new());
        let mut page = reader.page(&filter, None).await?;
        while !page.is_empty() {
            let counts = |own: &&Stored| [Kind::Prediction, Kind::Refusal].iter().any(|kind| kind.name() == own.kind);
            let (what_ifs, records): (Vec<&Stored>, Vec<&Stored>) =
                page.iter().flatten().filter(counts).partition(|own| own.exploratory);
            for Stored { model_digest: digest, .. } in records.iter().copied() {
                if review.digests.last() != Some(digest) {
                    review.digests.retain(|own| own != digest);
                    review.digests.push(digest.clone());
                }
                if !models.contains_key(digest) {
                    models.insert(digest.clone(), archived(reader.model_file(digest).await?, digest));
                }
            }
            review.exploratory += what_ifs.len() as u64;
            review.damaged += page.iter().filter(|own| own.is_err()).count() as u64;
            let parsed: Vec<_> = records.par_iter().map(|record| parse(record, &models)).collect();
            for (record, parsed) in records.into_iter().zip(parsed) {
                let name: String = record.time.chars().take("2027-01".len()).collect();
                let month: &mut Month = months.entry(name).or_default();
                match parsed {
                    None => review.damaged += 1,
                    Some((answer, ..)) if record.kind == Kind::Refusal.name() => month.add_refusal(answer),
                    Some((answer, predictor, values)) => {
                        month.predictions += 1;
                        let tally = month
                            .tallies
                            .entry(record.model_digest.clone())
                            .or_insert_with(|| Tally::new(predictor.card()));
                        tally.add(predictor.card(), &values, answer.risk_percentile);
                        first.offer(record, &answer, values);
                    }
                }
            }
            page = reader.page(&filter, Some(&page)).await?;
        }
        review.finish(months, &models);
        Ok((review, models))
    }

    fn finish(&mut self, months: BTreeMap<String, Month>, models: &ArchivedModels) {
        let mut months_by_finding: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, mut month) in months {
            let calls = month.predictions + month.refusals;
            month.coverage = month.predictions as f64 / calls.max(1) as f64;
            for digest in &self.digests {
                let own = month.tallies.get(digest).zip(models[digest].as_ref().ok());
                month
                    .fields
                    .extend(own.into_iter().flat_map(|(tally, predictor)| tally.summary(predictor.card(), digest)));
            }
            let is_frequent = |(reason, count): &(&String, &u64)| {
                reason.contains(" in ") && **count >= MIN_REFUSED.max((MIN_REFUSED_SHARE * calls as f64) as u64)
            };
            let refused = month
                .refusals_by_reason
                .iter()
                .filter(is_frequent)
                .map(|(reason, _)| format!("many patients are refused for {reason}"));
            for finding in month
                .fields
                .iter()
                .flat_map(|own| own.drift.iter().map(|how| format!("{} {how}", own.field)))
                .chain(refused)
            {
                months_by_finding.entry(finding).or_default().push(name.clone());
            }
            (self.predictions, self.refusals_recorded) =
                (self.predictions + month.predictions, self.refusals_recorded + month.refusals);
            self.months.push(Month { month: name, ..month });
        }
        self.findings = months_by_finding
            .into_iter()
            .map(|(finding, months)| format!("{finding}, in {}", months.join(", ")))
            .collect();
    }
}

impl Month {
    fn add_refusal(&mut self, answer: Answer) {
        let reason = match answer.errors.into_iter().next() {
            Some(RecordedProblem { code, field: Some(field) }) => format!("{code} in {field}"),
            first => first.map_or(answer.reason, |own| own.code),
        };
        self.refusals += 1;
        *self.refusals_by_reason.entry(reason).or_default() += 1;
    }
}

/// A record's answer, its model and its encoded values. `None` if it is damaged.
fn parse<'m>(record: &Stored, models: &'m ArchivedModels) -> Option<(Answer, &'m Predictor, Vec<f64>)> {
    let (answer, predictor) =
        (serde_json::from_str(record.result.get()).ok()?, models[&record.model_digest].as_ref().ok()?);
    if record.kind == Kind::Refusal.name() {
        return Some((answer, predictor, Vec::new()));
    }
    let patient: PatientJson<'_> = serde_json::from_str(record.patient.get()).ok()?;
    Some((answer, predictor, patient.encode(predictor.encoder()).finish().ok()?))
}
