//! Draws values for one patient's gaps.
//!
//! The noise behind the draws is fixed by the model's seed, so one patient always gets the same values. Each field's
//! draws are stratified: one from each sixteenth of its conditional distribution. Which draw gets which stratum follows
//! correlated noise, so that fields which go together are high or low in the same draws.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::factors::{Conditional, FactorModel, Posterior, add_scaled};
use super::scores::{nearest_quantile, write_scores};
use crate::model::{DRAWS, Imputation, MAX_DRAWN_LEVELS, Marginal, ScoreColumn};
use crate::seed::{Purpose, SeededRng};
use crate::vectors;

/// However well the given fields predict a number, its draws keep a little of their spread.
const MAX_EXPLAINED_VARIANCE: f32 = 0.98;

/// The draws for one gap of one patient in a block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FilledGap {
    pub patient: u32,
    pub field: u32,
    /// For each draw, a position in the field's [`Imputer::values`].
    pub choices: [u8; DRAWS],
}

/// An imputation model, prepared for use.
pub struct Imputer {
    stored: Imputation,
    factors: FactorModel,
    /// By field.
    column_ranges: Vec<Range<usize>>,
    /// For each factor and for each field, the strata in a seeded order.
    factor_noise: Vec<[f32; DRAWS]>,
    field_noise: Vec<[f32; DRAWS]>,
    level: Level,
}

impl Imputer {
    pub fn new(stored: Imputation) -> Self {
        let (factors, mut rng) = (FactorModel::new(&stored.columns), SeededRng::new(stored.seed, Purpose::Imputation));
        let mut shuffled_strata = |_| {
            let mut strata: [f32; DRAWS] = from_fn(|stratum| stored.strata[stratum]);
            rng.shuffle(&mut strata);
            strata
        };
        Self {
            column_ranges: column_ranges(&stored.marginals),
            factor_noise: (0..factors.factors()).map(&mut shuffled_strata).collect(),
            field_noise: (0..stored.marginals.len()).map(shuffled_strata).collect(),
            factors,
            stored,
            level: vectors::level(),
        }
    }

    pub fn marginal(&self, field: usize) -> &Marginal {
        &self.stored.marginals[field]
    }

    /// The values that a field's gap can be filled with.
    #[inline(always)]
    pub fn values(&self, field: usize) -> &[f64] {
        self.stored.marginals[field].values()
    }

    /// The value that a gap has in one draw.
    #[inline(always)]
    pub fn value(&self, gap: &FilledGap, draw: usize) -> f64 {
        self.values(gap.field as usize)[usize::from(gap.choices[draw])]
    }

    /// The draws for the gaps of some patients, in order of patient and field. `value` takes a patient and a field.
    pub fn fill(&self, patients: usize, value: impl Fn(usize, usize) -> f64) -> Vec<FilledGap> {
        let fields = 0..self.column_ranges.len();
        let (mut gaps, mut values, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for patient in (0..patients).filter(|&patient| fields.clone().any(|field| value(patient, field).is_nan())) {
            values.clear();
            values.extend(fields.clone().map(|field| value(patient, field)));
            self.fill_patient(patient as u32, &values, &mut scores, &mut gaps);
        }
        gaps
    }

    fn fill_patient(&self, patient: u32, values: &[f64], scores: &mut Vec<f32>, gaps: &mut Vec<FilledGap>) {
        dispatch!(self.level, _ => self.fill_patient_inlined(patient, values, scores, gaps));
    }

    #[inline(always)]
    fn fill_patient_inlined(&self, patient: u32, values: &[f64], scores: &mut Vec<f32>, gaps: &mut Vec<FilledGap>) {
        scores.resize(self.stored.columns.len(), 0.0);
        for ((marginal, columns), &value) in self.stored.marginals.iter().zip(&self.column_ranges).zip(values) {
            write_scores(marginal, value, &mut scores[columns.clone()]);
        }
        for (score, column) in scores.iter_mut().zip(&self.stored.columns) {
            *score = (*score - column.mean) / column.spread;
        }
        let posterior = self.factors.posterior(scores);
        for field in (0..values.len()).filter(|&field| values[field].is_nan()) {
            let choices = match &self.stored.marginals[field] {
                Marginal::Quantiles { .. } => self.draw_quantiles(&posterior, field),
                Marginal::Levels { shares, .. } => self.draw_levels(&posterior, field, shares),
            };
            gaps.push(FilledGap { patient, field: field as u32, choices });
        }
    }

    /// Each draw's stratum, from 0 for the draw whose noise is lowest.
    #[inline(always)]
    fn strata_of_draws(&self, field: usize, conditional: Option<&Conditional>) -> [usize; DRAWS] {
        let mut noise = [0.0; DRAWS];
        add_scaled(&mut noise, &self.field_noise[field], conditional.map_or(1.0, |own| own.own_variance.sqrt()));
        for (factor, &weight) in self.factor_noise.iter().zip(conditional.map_or(&[][..], |own| &own.shared_noise)) {
            add_scaled(&mut noise, factor, weight);
        }
        let mut lower = [0u32; DRAWS];
        for other in noise {
            for draw in 0..DRAWS {
                lower[draw] += u32::from(other < noise[draw]);
            }
        }
        from_fn(|draw| lower[draw] as usize % DRAWS)
    }

    #[inline(always)]
    fn draw_quantiles(&self, posterior: &Posterior, field: usize) -> [u8; DRAWS] {
        let column = self.column_ranges[field].start;
        let conditional = self.factors.conditional(posterior, column);
        // Where many patients share a value, the score column is a coarse copy of the normal variable that is drawn. It
        // has less variance, and so understates how much of that variable the other fields explain.
        let explained_in_column = (1.0 - conditional.variance()).max(f32::EPSILON);
        let explained = (explained_in_column / self.stored.columns[column].spread.powi(2)).min(MAX_EXPLAINED_VARIANCE);
        let (mean, spread) = (conditional.mean * (explained / explained_in_column).sqrt(), (1.0 - explained).sqrt());
        let strata = &self.stored.strata[..DRAWS];
        let by_stratum: [u8; DRAWS] = from_fn(|stratum| nearest_quantile(mean + spread * strata[stratum]));
        let of_draws = self.strata_of_draws(field, Some(&conditional));
        from_fn(|draw| by_stratum[of_draws[draw]])
    }

    /// An indicator's conditional mean is taken as the chance of its level. The levels without one share what is left.
    #[inline(always)]
    fn draw_levels(&self, posterior: &Posterior, field: usize, shares: &[f32]) -> [u8; DRAWS] {
        let (mut chances, mut first) = ([0.0; MAX_DRAWN_LEVELS], None);
        let (chances, columns) = (&mut chances[..shares.len()], self.column_ranges[field].clone());
        for (chance, column) in chances.iter_mut().zip(columns.clone()) {
            let (conditional, ScoreColumn { mean, spread, .. }) =
                (self.factors.conditional(posterior, column), &self.stored.columns[column]);
            *chance = (mean + spread * conditional.mean).clamp(0.0, 1.0);
            first.get_or_insert(conditional);
        }
        let (indicated, others) = chances.split_at_mut(columns.len());
        let left = (1.0 - indicated.iter().sum::<f32>()).max(0.0) / shares[columns.len()..].iter().sum::<f32>();
        others.iter_mut().zip(&shares[columns.len()..]).for_each(|(chance, share)| *chance = share * left);
        // The strata are laid along the levels from the top, since high noise stands for the first level.
        let (mut by_stratum, stratum_width) = ([0; DRAWS], chances.iter().sum::<f32>() / DRAWS as f32);
        let (mut level, mut reached) = (0, chances[0]);
        for (from_top, choice) in by_stratum.iter_mut().rev().enumerate() {
            while reached < (from_top as f32 + 0.5) * stratum_width && level + 1 < chances.len() {
                level += 1;
                reached += chances[level];
            }
            *choice = level as u8;
        }
        let of_draws = self.strata_of_draws(field, first.as_ref());
        from_fn(|draw| by_stratum[of_draws[draw]])
    }
}

/// Each field's score columns.
fn column_ranges(marginals: &[Marginal]) -> Vec<Range<usize>> {
    let next_range =
        |end: &mut usize, marginal: &Marginal| Some(std::mem::replace(end, *end + marginal.columns())..*end);
    marginals.iter().scan(0, next_range).collect()
}
