//! One field's part of the additive model: its values sorted into bins, and the shapes that its effect is made of.

use crate::cohort::Column;
use crate::impute::{CohortDraws, normal_share_below};
use crate::model::{DRAWS, EffectDeviations, GROUPS};
use crate::schema::Field;
use crate::survival::Outcome;

/// Normal scores are rounded to this, which makes at most 121 bins.
const SCORE_STEP: f64 = 0.05;
/// Normal scores are cut off here, so that the few most extreme values do not steer the fit.
const MAX_SCORE: f64 = 3.0;
/// A shape that the earlier ones leave less than this share of is dropped: the field has too few values for it.
const MIN_OWN_VARIANCE: f64 = 1e-4;
const MAX_DEVIATION_STEPS: usize = 32;

/// The shapes of a number's effect, as functions of its normal score: a line, a bend and an S.
/// All are smooth, and straight or level in the tails, where there are few rows to hold a polynomial down.
pub const SHAPES: usize = 3;
const SHAPE_OF_SCORE: [fn(f64) -> f64; SHAPES] = [|z| z, |z| (1.0 + z * z).sqrt(), |z| z / (1.0 + z * z).sqrt()];

pub struct BinnedField {
    /// The rising values between the bins. After the last bin comes one for gaps, whose effect stays at the average.
    pub thresholds: Vec<f64>,
    /// By row.
    pub bins: Vec<u16>,
    /// By bin, the weight of the rows that were observed in it.
    pub rows: Vec<f64>,
    /// For a number, each shape's value in each bin. Over the rows, the shapes have mean 0 and are uncorrelated. A category
    /// has none, since each of its levels has a coefficient of its own.
    pub shapes: Vec<Vec<f32>>,
}

impl BinnedField {
    /// `weighted` are the cohort's outcomes if they have weights. `draws` are the cohort's, with this field's position.
    pub fn new(
        field: &Field,
        column: &Column,
        weighted: Option<&[Outcome]>,
        draws: Option<(&CohortDraws, usize)>,
    ) -> Self {
        let counts = column.counts();
        let scores = if field.splits_by_set() {
            (0..counts.len()).map(|rank| rank as f64).collect()
        } else {
            normal_scores(&counts)
        };
        let (mut thresholds, mut rows, mut bin_scores, mut bin_of_rank) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (rank, (&score, count)) in scores.iter().zip(counts).enumerate() {
            if bin_scores.last() != Some(&score) {
                thresholds.extend((rank > 0).then(|| column.values[rank - 1].midpoint(column.values[rank])));
                bin_scores.push(score);
                rows.push(0.0);
            }
            rows[bin_scores.len() - 1] += f64::from(count);
            bin_of_rank.push(bin_scores.len() as u16 - 1);
        }
        let gap_bin = thresholds.len() as u16 + 1;
        let bins: Vec<u16> =
            column.ranks.iter().map(|&rank| bin_of_rank.get(rank as usize).copied().unwrap_or(gap_bin)).collect();
        if let Some(outcomes) = weighted {
            rows.fill(0.0);
            for (&bin, outcome) in bins.iter().zip(outcomes).filter(|(bin, _)| **bin != gap_bin) {
                rows[usize::from(bin)] += outcome.weight;
            }
        }
        let shapes = if field.splits_by_set() { Vec::new() } else { orthogonal_shapes(&bin_scores, &rows) };
        let mut binned = Self { thresholds, bins, rows, shapes };
        if let Some((draws, position)) = draws.filter(|_| !field.splits_by_set() && bin_scores.len() > 2) {
            binned.place_gaps(draws, position);
        }
        binned
    }

    /// The number of bins, that of the gaps included.
    pub fn bin_count(&self) -> usize {
        self.thresholds.len() + 2
    }

    pub fn bin_of(&self, value: f64) -> usize {
        if value.is_nan() {
            self.bin_count() - 1
        } else {
            self.thresholds.partition_point(|&threshold| threshold < value)
        }
    }

    /// The stored form of each bin's `changes`. The calibration sets the level of risk by the events, so the changes are
    /// centred on the `events`: rows with their weights.
    pub fn deviations(
        &self,
        field: usize,
        mut changes: Vec<[f32; GROUPS]>,
        events: &[(usize, f32)],
    ) -> EffectDeviations {
        let (mut centre, total) = ([0.0; GROUPS], events.iter().map(|(_, weight)| weight).sum::<f32>());
        for &(row, weight) in events {
            centre
                .iter_mut()
                .zip(changes[usize::from(self.bins[row])])
                .for_each(|(sum, own)| *sum += own * weight / total);
        }
        changes.pop();
        changes.iter_mut().for_each(|own| *own = std::array::from_fn(|group| own[group] - centre[group]));
        // Neighbouring bins of a number share one value, since a spread need not be as fine as the effect.
        let width = if self.shapes.is_empty() { 1 } else { changes.len().div_ceil(MAX_DEVIATION_STEPS) };
        let scale =
            changes.iter().flatten().fold(f32::MIN_POSITIVE, |most, own| most.max(own.abs())) / f32::from(i8::MAX);
        EffectDeviations {
            field: field as u32,
            thresholds: self.thresholds.iter().copied().skip(width - 1).step_by(width).collect(),
            steps: changes
                .chunks(width)
                .map(|some| some[some.len() / 2].map(|own| (own / scale).round() as i8))
                .collect(),
            scale,
        }
    }

    /// Puts each gap at the middle of its draws. A single draw would add noise to the field, and so weaken its effect.
    fn place_gaps(&mut self, draws: &CohortDraws, field: usize) {
        let values = draws.imputer().values(field);
        let bin_of_choice: Vec<u16> = values.iter().map(|&value| self.bin_of(value) as u16).collect();
        for (row, bin) in self.bins.iter_mut().enumerate() {
            if let Some(choices) = draws.field(field).choices(row) {
                *bin = bin_of_choice
                    [(choices.iter().map(|&choice| usize::from(choice)).sum::<usize>() + DRAWS / 2) / DRAWS];
            }
        }
    }
}

/// The rounded normal score of each rank, given how many rows have it.
fn normal_scores(counts: &[u32]) -> Vec<f64> {
    let observed = f64::from(counts.iter().sum::<u32>());
    let (mut below, mut score) = (0.0, -MAX_SCORE);
    let mut next_share = normal_share_below(score + SCORE_STEP / 2.0);
    let normal_score = |&count: &u32| {
        let share = (below + f64::from(count) / 2.0 + 0.5) / (observed + 1.0);
        below += f64::from(count);
        while share > next_share && score + SCORE_STEP / 2.0 < MAX_SCORE {
            score += SCORE_STEP;
            next_share = normal_share_below(score + SCORE_STEP / 2.0);
        }
        score
    };
    counts.iter().map(normal_score).collect()
}

/// Gram-Schmidt over the rows. The line keeps the scale of the normal score, and the other shapes get its variance.
fn orthogonal_shapes(scores: &[f64], rows: &[f64]) -> Vec<Vec<f32>> {
    let all_rows = rows.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mean_product =
        |a: &[f64], b: &[f64]| a.iter().zip(b).zip(rows).map(|((a, b), &rows)| a * b * rows).sum::<f64>() / all_rows;
    let mut kept = vec![vec![1.0; scores.len()]];
    for shape_of in SHAPE_OF_SCORE.iter().take(scores.len().saturating_sub(1).max(1)) {
        let mut shape: Vec<f64> = scores.iter().map(|&score| shape_of(score)).collect();
        for earlier in &kept {
            let overlap = mean_product(&shape, earlier) / mean_product(earlier, earlier).max(f64::MIN_POSITIVE);
            shape.iter_mut().zip(earlier).for_each(|(own, earlier)| *own -= overlap * earlier);
        }
        let variance = mean_product(&shape, &shape);
        match kept.get(1) {
            None => {}
            Some(_) if variance < MIN_OWN_VARIANCE => break,
            Some(line) => {
                let scale = (mean_product(line, line) / variance).sqrt();
                shape.iter_mut().for_each(|own| *own *= scale);
            }
        }
        kept.push(shape);
    }
    kept[1..].iter().map(|shape| shape.iter().map(|&own| own as f32).collect()).collect()
}
