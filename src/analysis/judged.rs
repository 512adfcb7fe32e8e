//! Scores the rows of a file as the model would answer them, and counts those that it would refuse.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::cohort::{Cohort, SampleFile};
use crate::error::{Error, Result};
use crate::impute::CohortDraws;
use crate::model::Model;
use crate::predict::refusals_for_gaps;
use crate::schema::Problem;
use crate::survival::{Sample, Scores};
use crate::train::{AdditiveFit, Intervals, Trees, out_of_bag, scoring};

/// The rows that are refused for one reason.
#[derive(Debug, Clone, Serialize)]
pub struct RefusedRows {
    pub code: &'static str,
    pub field: Option<String>,
    pub rows: usize,
    /// The first of them, and what `predict` would say of it.
    pub first_row: u64,
    pub message: String,
}

/// A model's predictions for a file.
pub struct Judged<'a> {
    pub sample: Sample,
    /// The rows that `scores` number. Out of bag they include any that are refused, since the trees were grown on them.
    pub cohort: Cow<'a, Cohort>,
    pub scores: Scores,
    /// The refused rows, by their position in the file.
    pub refused: BTreeMap<usize, Problem>,
    pub trees: Trees,
    /// Out of bag, the additive models that had not seen each row.
    pub additive: Option<AdditiveFit>,
    pub data_digest: String,
}

/// For each row of the file's cohort, why the model would refuse it, if it would.
fn refusals(model: &Model, file: &SampleFile) -> Vec<Option<Problem>> {
    let of_value = |given: u32| {
        let at = file.problems.binary_search_by_key(&(given as usize), |own| own.row).ok()?;
        Some(file.problems[at].problem.clone())
    };
    let for_gaps = refusals_for_gaps(model, &file.cohort);
    file.cohort.given_order().iter().zip(for_gaps).map(|(&given, for_gaps)| of_value(given).or(for_gaps)).collect()
}

/// Those of some rows of the file's cohort that the model would answer, and the others by their position in the file.
fn sift(model: &Model, file: &SampleFile, rows: Vec<u32>) -> Result<(Vec<u32>, BTreeMap<usize, Problem>)> {
    let (mut problems, mut refused) = (refusals(model, file), BTreeMap::new());
    let is_answered = |&row: &u32| {
        let problem = problems[row as usize].take();
        problem.map(|problem| refused.insert(file.cohort.given_order()[row as usize] as usize, problem)).is_none()
    };
    let answered: Vec<u32> = rows.into_iter().filter(is_answered).collect();
    match refused.first_key_value().filter(|_| answered.is_empty()) {
        Some((&row, problem)) => Err(file
            .place
            .clone()
            .row(file.row_numbers[row])
            .error(format!("{problem}. The model would refuse every one of the {} rows", refused.len()))),
        None => Ok((answered, refused)),
    }
}

/// The rows that the model would answer, and a count of the others.
pub fn answered_rows(model: &Model, file: &SampleFile) -> Result<(Cohort, Vec<RefusedRows>)> {
    let (answered, refused) = sift(model, file, (0..file.cohort.rows() as u32).collect())?;
    Ok((file.cohort.subset(&answered), by_reason(&refused, file)))
}

/// The commonest reason first.
pub fn by_reason(refused: &BTreeMap<usize, Problem>, file: &SampleFile) -> Vec<RefusedRows> {
    let mut reasons = BTreeMap::new();
    for (&row, Problem { code, field, message }) in refused {
        let first = || RefusedRows {
            code,
            field: field.clone(),
            rows: 0,
            first_row: file.row_numbers[row],
            message: message.clone(),
        };
        reasons.entry((code, field)).or_insert_with(first).rows += 1;
    }
    let mut reasons: Vec<RefusedRows> = reasons.into_values().collect();
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.rows));
    reasons
}

impl RefusedRows {
    pub fn describe(&self) -> String {
        let field = self.field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default();
        format!(
            "{} for {}; the first is row {} ({field}{})",
            self.rows,
            self.code.replace('_', " "),
            self.first_row,
            self.message
        )
    }
}

/// On its own training file, a model is judged by its held-out rows or out of bag. `external` is the user's word that the
/// file shares no patient with that one.
pub fn judge<'a>(model: &Model, file: &'a SampleFile, external: bool, times: &[f64]) -> Result<Judged<'a>> {
    let (card, cohort, data_digest) = (&model.card, &file.cohort, file.cohort.digest());
    let is_training_file = data_digest == card.cohort.digest;
    if is_training_file && (external || !card.recalibrations.is_empty()) {
        let consequence =
            if external { "it is not external" } else { "evaluate the model from before its recalibration instead" };
        return Err(Error::Cohort(format!("this is the cohort that the model was trained on, so {consequence}")));
    }
    let (sample, rows) = match is_training_file {
        true if card.settings.holdout > 0.0 => {
            let [_, held_out] = cohort.partition(0.0..card.settings.holdout, card.settings.seed);
            (Sample::HeldOut, held_out)
        }
        true => (Sample::OutOfBag, (0..cohort.rows() as u32).collect()),
        false => (if external { Sample::External } else { Sample::Unverified }, (0..cohort.rows() as u32).collect()),
    };
    if rows.is_empty() {
        return Err(Error::Cohort("the model's holdout has no rows, so this file cannot judge it".into()));
    }
    let (answered, refused) = sift(model, file, rows)?;
    if sample != Sample::OutOfBag {
        let cohort =
            if answered.len() < cohort.rows() { Cow::Owned(cohort.subset(&answered)) } else { Cow::Borrowed(cohort) };
        // A recalibration keeps the digest of the rows that were answered.
        let digest = (external && !card.recalibrations.is_empty()).then(|| cohort.digest());
        if card.recalibrations.iter().any(|site| Some(&site.data_digest) == digest.as_ref()) {
            return Err(Error::Cohort("the model was recalibrated to this cohort, so it is not external".into()));
        }
        let scores = scoring::scores(model, &cohort, times)?;
        return Ok(Judged { sample, cohort, scores, refused, trees: Trees::All, additive: None, data_digest });
    }
    let draws = CohortDraws::new(model.imputation.as_ref(), cohort);
    let pass = out_of_bag(model, cohort, draws.as_ref(), times, Intervals::NotWanted)?;
    let scores = match refused.is_empty() {
        true => pass.scores,
        false => pass.scores.filter(|at| answered.binary_search(&pass.scores.rows[at]).is_ok()),
    };
    Ok(Judged {
        sample,
        cohort: Cow::Borrowed(cohort),
        scores,
        refused,
        trees: Trees::OutOfBag,
        additive: pass.additive,
        data_digest,
    })
}

impl Judged<'_> {
    /// For each row of a file with so many, its position among the scores, if it was scored.
    pub fn positions(&self, file_rows: usize) -> Vec<Option<usize>> {
        let mut positions = vec![None; file_rows];
        for (at, &row) in self.scores.rows.iter().enumerate() {
            positions[self.cohort.given_order()[row as usize] as usize] = Some(at);
        }
        positions
    }
}
