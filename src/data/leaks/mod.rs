//! Finds the fields that give the outcome away, such as a cause of death or a second follow-up time.
//!
//! The thresholds are rules of thumb. They are strict on purpose, because a leak stops training and a field that is
//! merely a strong predictor must not.

mod event;
mod partner;
mod time;

use rayon::prelude::*;

use crate::cohort::Cohort;

/// For each field, how it gives the outcome away, if it does.
pub fn find(cohort: &Cohort) -> Vec<Option<String>> {
    let fields = || cohort.fields.par_iter().zip(&cohort.columns);
    let of_time: Vec<_> = fields()
        .map(|(field, column)| (!field.splits_by_set()).then(|| time::find(cohort, column)).flatten())
        .collect();
    let mut found: Vec<Option<String>> = fields()
        .zip(&of_time)
        .map(|((field, column), of_time)| {
            event::find(cohort, field, column).or(of_time.map(|own| own.describe().to_owned()))
        })
        .collect();
    for (end, start) in time::differences(cohort) {
        found[end].get_or_insert_with(|| format!("it less {:?} is the follow-up time", cohort.fields[start].name));
    }
    for (second, leak) in of_time.iter().enumerate().filter_map(|(field, own)| Some((field, (*own)?))) {
        for status in partner::statuses_of(cohort, second, leak) {
            found[status].get_or_insert_with(|| {
                format!("it is the status of a second endpoint, whose time is {:?}", cohort.fields[second].name)
            });
        }
    }
    found
}

/// The logarithm of the number of ways to choose `some` from `all`.
fn log_binomial(all: usize, some: usize) -> f64 {
    let log_factorial = |count: usize| libm::lgamma(count as f64 + 1.0);
    log_factorial(all) - log_factorial(some) - log_factorial(all - some)
}
