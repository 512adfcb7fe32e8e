//! Multivariate adaptive regression splines (Friedman, 1991): a forward pass, then pruning by GCV.
//!
//! A model is a sum of terms, and a term is a product of hinge functions. Each step of the forward pass multiplies an
//! existing term, the parent, by the pair of hinges that most lowers the residual sum of squares. Pruning then drops
//! terms, and keeps the size with the best generalised cross-validation (GCV) score.
//!
//! The forward pass keeps an orthonormal basis of the terms so far, and for each candidate hinge the part that lies
//! outside the basis. A step therefore only has to project out the newest basis vectors.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::linear::gram;
use super::{column, dot};

/// Limits that keep the equation readable: on its terms, and on the hinges in one term.
const MAX_TERMS: usize = 35;
const MAX_DEGREE: usize = 3;
/// A variable's candidate knots are its percentiles. Their positions have to fit a byte.
const MAX_KNOTS: usize = 100;
/// A knot needs this many of its parent's rows on each side, so that a hinge cannot fit a few outliers.
const END_SPAN: f64 = 10.0;
/// The forward pass stops when a step adds less than this to R-squared.
const MIN_GAIN: f64 = 1e-4;
/// What each knot costs in the GCV, in parameters. Friedman suggests 3 for a model with interactions.
const KNOT_COST: f64 = 3.0;
/// A vector with less than this share of its squared length outside the basis adds nothing but rounding error.
const MIN_NEW_SHARE: f64 = 1e-8;
/// For that test, a hinge counts as at least this share of the linear hinge's squared length, because its own length is
/// found by subtracting sums of that size.
const MIN_HINGE_SHARE: f64 = 1e-4;

/// max(0, x - knot) if it is `rising`, or else max(0, knot - x).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hinge {
    pub variable: usize,
    pub knot: f64,
    pub rising: bool,
}

/// A coefficient times a product of hinges. The first term has none.
#[derive(Debug, Clone)]
pub struct Term {
    pub coefficient: f64,
    pub hinges: Vec<Hinge>,
}

fn product(hinges: &[Hinge], x: &DMatrix<f64>) -> Vec<f64> {
    let value = |hinge: &Hinge, row: usize| {
        ((x[(row, hinge.variable)] - hinge.knot) * if hinge.rising { 1.0 } else { -1.0 }).max(0.0)
    };
    (0..x.nrows()).map(|row| hinges.iter().map(|hinge| value(hinge, row)).product()).collect()
}

pub fn predict(terms: &[Term], x: &DMatrix<f64>) -> Vec<f64> {
    let add = |sum: DVector<f64>, term: &Term| sum + DVector::from_vec(product(&term.hinges, x)) * term.coefficient;
    terms.iter().fold(DVector::zeros(x.nrows()), add).data.into()
}

/// A variable's knots, the first of them its minimum, and for each row the last knot at or under its value.
struct Knots {
    values: Vec<f64>,
    by_row: Vec<u8>,
}

impl Knots {
    fn new(x: &[f64]) -> Self {
        let mut sorted = x.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut values: Vec<f64> = (0..MAX_KNOTS).map(|knot| sorted[knot * sorted.len() / MAX_KNOTS]).collect();
        values.dedup();
        Self {
            by_row: x.iter().map(|value| (values.partition_point(|knot| knot <= value) - 1) as u8).collect(),
            values,
        }
    }
}

/// A row in which a parent term is not 0. No other row matters to its hinges.
struct ParentRow {
    row: u32,
    /// The last knot at or under the row's value.
    knot: u8,
    parent_value: f64,
    /// The row's value less the first knot.
    offset: f64,
}

/// The rising hinges of one variable, at each of its knots, multiplied by one parent term. The first knot is the
/// minimum, so its hinge is linear. That one and a rising hinge span the same space as a rising and a falling hinge do.
struct CandidateHinges {
    parent: usize,
    variable: usize,
    rows: Vec<ParentRow>,
    /// Each knot less the first.
    offsets: Vec<f64>,
    /// Whether each knot has enough rows on both sides.
    allowed: Vec<bool>,
    /// Each hinge's squared length.
    lengths: Vec<f64>,
    /// The squared length of each hinge's part outside the basis.
    unexplained: Vec<f64>,
    /// The dot product of that part with the same part of the linear hinge.
    with_linear: Vec<f64>,
    /// How many basis vectors have been projected out so far.
    vectors_projected: usize,
}

struct BestKnot {
    /// The fall in the residual sum of squares.
    gain: f64,
    knot: usize,
}

impl CandidateHinges {
    fn new(parent: usize, values: &[f64], variable: usize, x: &[f64], knots: &Knots) -> Self {
        let describe = |(row, &value): (usize, &f64)| {
            (value != 0.0).then(|| ParentRow {
                row: row as u32,
                knot: knots.by_row[row],
                parent_value: value,
                offset: x[row] - knots.values[0],
            })
        };
        let rows: Vec<_> = values.iter().enumerate().filter_map(describe).collect();
        let offsets: Vec<f64> = knots.values.iter().map(|knot| knot - knots.values[0]).collect();
        let sums = sums_from_knot(offsets.len(), &rows, |_, parent, x| {
            [1.0, parent * parent, parent * parent * x, parent * parent * x * x]
        });
        let lengths: Vec<f64> =
            sums.iter().zip(&offsets).map(|(sum, t)| sum[3] - 2.0 * t * sum[2] + t * t * sum[1]).collect();
        Self {
            parent,
            variable,
            allowed: sums
                .iter()
                .enumerate()
                .map(|(knot, sum)| sum[0] >= END_SPAN && (knot == 0 || sums[0][0] - sum[0] >= END_SPAN))
                .collect(),
            with_linear: sums.iter().zip(&offsets).map(|(sum, t)| sum[3] - t * sum[2]).collect(),
            unexplained: lengths.clone(),
            lengths,
            rows,
            offsets,
            vectors_projected: 0,
        }
    }

    /// Each hinge's product with a vector.
    fn products(&self, vector: &[f64]) -> Vec<f64> {
        let sums = sums_from_knot(self.offsets.len(), &self.rows, |row, parent, x| {
            [parent * vector[row], parent * vector[row] * x]
        });
        sums.iter().zip(&self.offsets).map(|(sum, t)| sum[1] - t * sum[0]).collect()
    }

    /// The knot whose pair of hinges most lowers the residual sum of squares.
    fn best(&mut self, basis: &[Vec<f64>], residuals: &[f64]) -> BestKnot {
        for vector in &basis[std::mem::replace(&mut self.vectors_projected, basis.len())..] {
            let products = self.products(vector);
            for (knot, product) in products.iter().enumerate() {
                self.unexplained[knot] -= product * product;
                self.with_linear[knot] -= product * products[0];
            }
        }
        let products = self.products(residuals);
        let inverse =
            if self.unexplained[0] > MIN_NEW_SHARE * self.lengths[0] { 1.0 / self.unexplained[0] } else { 0.0 };
        let gain = |knot: usize| {
            let beyond = self.unexplained[knot] - self.with_linear[knot].powi(2) * inverse;
            let excess = products[knot] - self.with_linear[knot] * products[0] * inverse;
            products[0].powi(2) * inverse
                + if beyond > MIN_NEW_SHARE * self.lengths[knot].max(self.lengths[0] * MIN_HINGE_SHARE) {
                    excess * excess / beyond
                } else {
                    0.0
                }
        };
        (0..self.offsets.len())
            .filter(|&knot| self.allowed[knot])
            .map(|knot| BestKnot { gain: gain(knot), knot })
            .fold(BestKnot { gain: 0.0, knot: 0 }, |best, next| if next.gain > best.gain { next } else { best })
    }
}

/// For each knot, the sums of `parts` over the rows at or above it. `parts` is given a row's number, parent value and
/// offset.
fn sums_from_knot<const COUNT: usize>(
    knots: usize,
    rows: &[ParentRow],
    parts: impl Fn(usize, f64, f64) -> [f64; COUNT],
) -> Vec<[f64; COUNT]> {
    let add = |a: [f64; COUNT], b: [f64; COUNT]| std::array::from_fn(|at| a[at] + b[at]);
    let mut sums = vec![[0.0; COUNT]; knots];
    rows.iter().for_each(|&ParentRow { row, knot, parent_value, offset }| {
        sums[usize::from(knot)] = add(sums[usize::from(knot)], parts(row as usize, parent_value, offset))
    });
    (1..knots).rev().for_each(|knot| sums[knot - 1] = add(sums[knot - 1], sums[knot]));
    sums
}

pub fn fit(x: &DMatrix<f64>, y: &[f64]) -> Vec<Term> {
    prune(forward(x, y), x, y)
}

fn forward(x: &DMatrix<f64>, y: &[f64]) -> Vec<Vec<Hinge>> {
    let knots: Vec<Knots> = (0..x.ncols()).map(|variable| Knots::new(column(x, variable))).collect();
    let (mut terms, mut basis, mut candidates) =
        (Vec::<Vec<Hinge>>::new(), Vec::<Vec<f64>>::new(), Vec::<CandidateHinges>::new());
    let (mut residuals, mut additions, mut total) = (y.to_vec(), vec![Vec::new()], None);
    let remove = |from: &mut [f64], unit: &[f64]| {
        let along = dot(from, unit);
        from.iter_mut().zip(unit).for_each(|(value, unit)| *value -= along * unit);
    };
    loop {
        let before = terms.len();
        for hinges in additions {
            let values = product(&hinges, x);
            let mut vector = values.clone();
            basis.iter().for_each(|unit| remove(&mut vector, unit));
            let length = dot(&vector, &vector);
            if length <= MIN_NEW_SHARE * dot(&values, &values) {
                continue;
            }
            vector.iter_mut().for_each(|value| *value /= length.sqrt());
            remove(&mut residuals, &vector);
            let free = (0..x.ncols())
                .into_par_iter()
                .filter(|&variable| hinges.len() < MAX_DEGREE && hinges.iter().all(|hinge| hinge.variable != variable));
            candidates.par_extend(free.map(|variable| {
                CandidateHinges::new(terms.len(), &values, variable, column(x, variable), &knots[variable])
            }));
            basis.push(vector);
            terms.push(hinges);
        }
        let total = *total.get_or_insert_with(|| dot(&residuals, &residuals));
        if terms.len() == before || terms.len() + 2 > MAX_TERMS {
            return terms;
        }
        let gains: Vec<BestKnot> = candidates.par_iter_mut().map(|hinges| hinges.best(&basis, &residuals)).collect();
        let best =
            gains.into_iter().zip(&candidates).reduce(|best, next| if next.0.gain > best.0.gain { next } else { best });
        let Some((BestKnot { knot, .. }, &CandidateHinges { parent, variable, .. })) =
            best.filter(|(best, _)| best.gain > MIN_GAIN * total)
        else {
            return terms;
        };
        let hinge = |rising: bool| Hinge { variable, knot: knots[variable].values[knot], rising };
        additions = [true, false].map(|rising| [&terms[parent][..], &[hinge(rising)]].concat()).into();
    }
}

/// Drops one term at a time, the least useful first, and keeps the size with the least GCV.
fn prune(products: Vec<Vec<Hinge>>, x: &DMatrix<f64>, y: &[f64]) -> Vec<Term> {
    let basis =
        DMatrix::from_vec(y.len(), products.len(), products.iter().flat_map(|hinges| product(hinges, x)).collect());
    let (gram, with_y) = (gram(&basis), basis.tr_mul(&DVector::from_column_slice(y)));
    let mut kept: Vec<usize> = (0..products.len()).collect();
    let mut best =
        (f64::INFINITY, vec![Term { coefficient: y.iter().sum::<f64>() / y.len() as f64, hinges: Vec::new() }]);
    while !kept.is_empty() {
        let Some(inverse) = gram.select_rows(&kept).select_columns(&kept).cholesky().map(|factor| factor.inverse())
        else {
            kept.pop();
            continue;
        };
        let coefficients = &inverse * with_y.select_rows(&kept);
        let unused = 1.0 - (kept.len() as f64 + KNOT_COST * (kept.len() - 1) as f64 / 2.0) / y.len() as f64;
        let gcv = (dot(y, y) - coefficients.dot(&with_y.select_rows(&kept))) / (unused * unused);
        if unused > 0.0 && gcv <= best.0 {
            best = (
                gcv,
                kept.iter()
                    .zip(&coefficients)
                    .map(|(&at, &coefficient)| Term { coefficient, hinges: products[at].clone() })
                    .collect(),
            );
        }
        let loss = |place: &usize| coefficients[*place].powi(2) / inverse[(*place, *place)];
        kept.remove((1..kept.len()).min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap_or(0));
    }
    best.1
}
