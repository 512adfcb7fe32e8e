//! Compares the values of one month with those of the training cohort, by counts alone.
//!
//! A number is judged by the shares of its values beyond the training median and the 5th and 95th percentiles, which a
//! change of unit moves whatever the shape of the distribution. A category is judged by the shares of its levels.

use serde::Serialize;

use crate::model::Card;
use crate::schema::{Field, Range};

/// A share has drifted if it is this far from that of training, after this many standard errors are allowed.
const MIN_SHIFT: f64 = 0.2;
const ERRORS_ALLOWED: f64 = 3.0;
/// The training cohort's own percentiles of risk.
const PERCENTILES: Range = Range { min: 0.0, usual_low: 5.0, median: 49.5, usual_high: 94.0, max: 99.0 };

/// One field, or the risk, in one month.
#[derive(Serialize)]
pub struct FieldMonth {
    pub field: String,
    pub model_digest: String,
    pub imputed_share: f64,
    pub training_imputed_share: f64,
    /// For a number.
    pub mean: Option<f64>,
    pub training_median: Option<f64>,
    /// How it differs from training, if it does.
    pub drift: Vec<&'static str>,
}

/// The counts of one model's patients.
pub struct Tally {
    patients: u64,
    risk: Counts,
    fields: Vec<Counts>,
}

#[derive(Clone, Default)]
struct Counts {
    given: u64,
    sum: f64,
    /// The values under the 5th percentile, under the median, over the median and over the 95th percentile.
    beyond: [u64; 4],
    by_level: Vec<u64>,
}

impl Counts {
    fn add_number(&mut self, value: f64, range: &Range) {
        let is_beyond = [value < range.usual_low, value < range.median, value > range.median, value > range.usual_high];
        self.beyond.iter_mut().zip(is_beyond).for_each(|(count, is)| *count += u64::from(is));
        (self.given, self.sum) = (self.given + 1, self.sum + value);
    }

    fn drift_of_number(&self) -> Option<&'static str> {
        let [lowest, low, high, highest] = [(0, 0.05), (1, 0.5), (2, 0.5), (3, 0.05)]
            .map(|(at, usual)| exceeds(self.beyond[at] as f64 / self.given as f64 - usual, self.given));
        match (lowest || low, high || highest) {
            (true, true) => Some("is more spread out than in training"),
            (true, false) => Some("is lower than in training"),
            (false, true) => Some("is higher than in training"),
            (false, false) => None,
        }
    }

    fn drift_of_levels(&self, field: &Field) -> Option<&'static str> {
        let trained: f64 = field.levels.iter().map(|level| f64::from(level.rows)).sum();
        let shifts = field
            .levels
            .iter()
            .zip(&self.by_level)
            .map(|(level, &count)| (count as f64 / self.given as f64 - f64::from(level.rows) / trained).abs());
        exceeds(shifts.fold(0.0, f64::max), self.given).then_some("has other levels than in training")
    }
}

/// Whether a share among so many values has shifted by more than chance and ordinary differences between sites explain.
fn exceeds(shift: f64, values: u64) -> bool {
    // A share's standard error is never over a half of one over the root of the count.
    values > 0 && shift > MIN_SHIFT + ERRORS_ALLOWED * 0.5 / (values as f64).sqrt()
}

impl Tally {
    pub fn new(card: &Card) -> Self {
        let counts = |field: &Field| Counts { by_level: vec![0; field.levels.len()], ..Counts::default() };
        Self { patients: 0, risk: Counts::default(), fields: card.fields.iter().map(counts).collect() }
    }

    pub fn add(&mut self, card: &Card, values: &[f64], percentile: Option<f64>) {
        self.patients += 1;
        percentile.into_iter().for_each(|own| self.risk.add_number(own, &PERCENTILES));
        for ((field, counts), &value) in
            card.fields.iter().zip(&mut self.fields).zip(values).filter(|(_, value)| !value.is_nan())
        {
            match &field.range {
                Some(range) => counts.add_number(value, range),
                None => counts.given += 1,
            }
            let level = if field.range.is_some() {
                (0..field.levels.len()).find(|&at| field.level_number(at) == value)
            } else {
                Some(value as usize)
            };
            level.and_then(|at| counts.by_level.get_mut(at)).into_iter().for_each(|count| *count += 1);
        }
    }

    pub fn summary(&self, card: &Card, digest: &str) -> Vec<FieldMonth> {
        let describe =
            |name: &str, counts: &Counts, range: Option<Range>, usually_imputed: f64, drift: Option<&'static str>| {
                let imputed_share = 1.0 - counts.given as f64 / self.patients as f64;
                let of_gaps = exceeds(imputed_share - usually_imputed, self.patients)
                    .then_some("is imputed more often than in training");
                FieldMonth {
                    field: name.to_owned(),
                    model_digest: digest.to_owned(),
                    imputed_share,
                    training_imputed_share: usually_imputed,
                    mean: range.filter(|_| counts.given > 0).map(|_| counts.sum / counts.given as f64),
                    training_median: range.map(|own| own.median),
                    drift: drift.into_iter().chain(of_gaps).collect(),
                }
            };
        let of_field = |(field, counts): (&Field, &Counts)| {
            let drift = if field.levels.is_empty() { counts.drift_of_number() } else { counts.drift_of_levels(field) };
            describe(
                &field.name,
                counts,
                field.range,
                f64::from(field.missing_rows) / f64::from(card.cohort.rows),
                drift,
            )
        };
        let risk = (self.risk.given > 0)
            .then(|| describe("risk percentile", &self.risk, Some(PERCENTILES), 0.0, self.risk.drift_of_number()));
        risk.into_iter().chain(card.fields.iter().zip(&self.fields).map(of_field)).collect()
    }
}
