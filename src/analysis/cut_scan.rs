//! The score statistic of a split at each of a number's cut-offs, given a Cox model of other terms.

use nalgebra::DMatrix;

use crate::regression::column;
use crate::regression::linear::COLLINEARITY_TOLERANCE;
use crate::survival::Outcome;
use crate::survival::cox::{Fit, RiskSets};

/// For each rising cut-off, the score statistic for adding the indicator of `value <= cut` to the Cox model `fit`, whose
/// columns are `others`.
///
/// The indicators are never written out. Each is the one before it and one more bin of rows, so a sum over the rows of each
/// bin, and a running sum over the bins, serves them all.
pub fn scan(outcomes: &[Outcome], values: &[f64], cuts: &[f64], others: &DMatrix<f64>, fit: &Fit) -> Vec<f64> {
    let sets = RiskSets::new(outcomes, (others * &fit.coefficients).as_slice());
    let bins: Vec<u16> = values.iter().map(|&value| cuts.partition_point(|&cut| cut < value) as u16).collect();
    let up_to_each_cut = |by_row: &[f64]| {
        let mut sums = vec![0.0; cuts.len() + 1];
        bins.iter().zip(by_row).for_each(|(&bin, value)| sums[usize::from(bin)] += value);
        sums.truncate(cuts.len());
        (1..cuts.len()).for_each(|cut| sums[cut] += sums[cut - 1]);
        sums
    };
    let (expected, means) = (sets.expected(|_| 1.0), sets.means(others));
    let with_term = |term: usize| {
        let mut parts = sets.expected(|event| means[(event, term)]);
        parts
            .iter_mut()
            .zip(column(others, term))
            .zip(&expected)
            .for_each(|((part, x), expected)| *part = x * expected - *part);
        up_to_each_cut(&parts)
    };
    let cross_information =
        DMatrix::from_row_iterator(others.ncols(), cuts.len(), (0..others.ncols()).flat_map(with_term));
    let (scores, explained) = (up_to_each_cut(&sets.residuals(|_| 1.0)), &fit.covariance * &cross_information);
    let (in_all, squared_shares) = (up_to_each_cut(&expected), sets.squared_shares(&bins, cuts.len()));
    let statistic = |cut: usize| {
        let own = in_all[cut] - squared_shares[cut];
        let variance = own - cross_information.column(cut).dot(&explained.column(cut));
        let is_determined = variance > COLLINEARITY_TOLERANCE * own && own > COLLINEARITY_TOLERANCE;
        if is_determined { scores[cut].powi(2) / variance } else { 0.0 }
    };
    (0..cuts.len()).map(statistic).collect()
}

/// The cut-off with the largest statistic.
pub fn peak(cuts: &[f64], statistics: &[f64]) -> f64 {
    let higher =
        |best: (f64, f64), (&cut, &statistic): (&f64, &f64)| if statistic > best.1 { (cut, statistic) } else { best };
    cuts.iter().zip(statistics).fold((f64::NAN, -1.0), higher).0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::{Purpose, SeededRng};
    use crate::survival::{Status, cox};

    #[test]
    fn the_running_sums_agree_with_a_column_for_each_cut() {
        let mut rng = SeededRng::new(3, Purpose::Sampling);
        let mut outcome = |row: usize| {
            let (time, status) =
                ((100 - row / 4) as f64, if row.is_multiple_of(4) { Status::Censored } else { Status::Event });
            Outcome { weight: 0.5 + rng.unit(), ..Outcome::new(time, status) }
                .entering_at(time * rng.unit() * (row % 2) as f64)
        };
        let outcomes: Vec<Outcome> = (0..300).map(&mut outcome).collect();
        let (values, others): (Vec<f64>, _) =
            ((0..300).map(|_| rng.unit()).collect(), DMatrix::from_fn(300, 3, |_, _| rng.unit()));
        let (fit, cuts) = (cox::fit(&outcomes, &others, &[0.0; 3], None).expect("a fit"), [0.1, 0.3, 0.35, 0.8]);
        let sets = RiskSets::new(&outcomes, (&others * &fit.coefficients).as_slice());
        for (cut, fast) in cuts.iter().zip(scan(&outcomes, &values, &cuts, &others, &fit)) {
            let split = DMatrix::from_fn(300, 1, |row, _| f64::from(u8::from(values[row] <= *cut)));
            let cross = sets.information(&others, &split, |_| 1.0);
            let variance = sets.information(&split, &split, |_| 1.0)[0] - cross.dot(&(&fit.covariance * &cross));
            let plain = sets.score(&split, |_| 1.0)[0].powi(2) / variance;
            assert!((fast - plain).abs() < 1e-9 * plain.max(1.0), "{fast} for {plain}");
        }
    }
}
