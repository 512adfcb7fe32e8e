//! Notices when the patients that `predict` scores are the model's own training cohort.

use riskforest::{Card, Field};

/// For each field, a summary of the encoded values so far, which the model's card has for its cohort too.
#[derive(Clone)]
pub struct Tally {
    rows: u32,
    fields: Vec<FieldTally>,
}

#[derive(Clone, Copy)]
struct FieldTally {
    gaps: u32,
    min: f64,
    max: f64,
    sum: f64,
}

impl Tally {
    pub fn new(fields: usize) -> Self {
        Self {
            rows: 0,
            fields: vec![FieldTally { gaps: 0, min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0 }; fields],
        }
    }

    pub fn add(&mut self, values: &[f64]) {
        self.rows += 1;
        for (own, &value) in self.fields.iter_mut().zip(values) {
            let is_gap = value.is_nan();
            own.merge(FieldTally {
                gaps: is_gap.into(),
                min: value,
                max: value,
                sum: if is_gap { 0.0 } else { value },
            });
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.fields.iter_mut().zip(&other.fields).for_each(|(own, &other)| own.merge(other));
    }

    /// Whether the number of rows, and every field's gaps, range and levels, are those of the cohort file.
    pub fn is_training_cohort(&self, card: &Card) -> bool {
        let is_same = |(own, field): (&FieldTally, &Field)| {
            let of_levels = (0..field.levels.len()).map(|at| field.level_number(at) * f64::from(field.levels[at].rows));
            own.gaps == field.missing_rows
                && field.range.is_none_or(|range| (range.min, range.max) == (own.min, own.max))
                && (field.levels.is_empty() || (of_levels.sum::<f64>() - own.sum).abs() <= 1e-9 * own.sum.abs())
        };
        self.rows == card.cohort.rows + card.cohort.held_out_rows && self.fields.iter().zip(&card.fields).all(is_same)
    }
}

impl FieldTally {
    fn merge(&mut self, other: Self) {
        // A comparison with a gap is false, so a gap changes neither end.
        let (min, max) = (
            if other.min < self.min { other.min } else { self.min },
            if other.max > self.max { other.max } else { self.max },
        );
        *self = Self { gaps: self.gaps.saturating_add(other.gaps), min, max, sum: self.sum + other.sum };
    }
}
