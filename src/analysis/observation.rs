//! Checks what the observed risks assume: that being under observation does not depend on a patient's risk.

use crate::survival::{Outcome, Scores, Statistic, Status, cox};

/// A dependence counts if it is this many standard errors from none, and at least this strong. Its strength is the log
/// hazard ratio of censoring for one standard deviation of ln(relative risk), or the correlation with the time of entry.
const MIN_Z: f64 = 4.0;
const MIN_STRENGTH: f64 = 0.2;

/// A note if the sample's censoring or entry clearly depends on the predicted risk.
pub fn caution(scores: &Scores) -> Option<String> {
    let (outcomes, risks) = (&scores.outcomes, &scores.log_risks);
    let standardised = |values: Vec<f64>| {
        let mean = Statistic::mean(outcomes, values.iter().copied()).value;
        let spread = Statistic::mean(outcomes, values.iter().map(|value| (value - mean).powi(2))).value.sqrt();
        values.iter().map(|value| (value - mean) / spread.max(f64::MIN_POSITIVE)).collect::<Vec<f64>>()
    };
    // At a tied time the events leave first, which also keeps the rows in a cohort's order.
    let of_censoring = |own: &Outcome| match own.status {
        Status::Censored => Outcome::new(own.time, Status::Event),
        _ => Outcome::new(own.time.next_down(), Status::Censored),
    };
    let (risks, entries) =
        (standardised(risks.clone()), standardised(outcomes.iter().map(|own| own.entry.max(0.0)).collect()));
    let with_entry =
        Statistic::mean(outcomes, risks.iter().zip(&entries).map(|(risk, entry)| risk * entry)).estimate(outcomes);
    let with_censoring = cox::slope(&outcomes.iter().map(of_censoring).collect::<Vec<_>>(), &risks);
    let found = [("the time of entry", Some(with_entry)), ("the length of follow-up", with_censoring)];
    let (what, _) = found
        .into_iter()
        .find(|(_, own)| own.is_some_and(|own| own.value.abs() >= MIN_STRENGTH.max(MIN_Z * own.error)))?;
    Some(format!(
        "{what} depends on the patients' risk here, which biases the observed risk, the Brier score and the AUC of the \
         whole sample, though not the model; trust the concordance and the calibration slope, and use --by for the rest"
    ))
}
