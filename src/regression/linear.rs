//! Least squares, and finding the columns that earlier ones already determine.

use nalgebra::{DMatrix, DVector};

use crate::survival::cox::weighted_product;

/// A column is collinear with others if they leave less than this share of its sum of squares unexplained. That much
/// can be rounding error.
pub const COLLINEARITY_TOLERANCE: f64 = 1e-9;

/// The matrix of the dot products of all pairs of columns.
pub fn gram(x: &DMatrix<f64>) -> DMatrix<f64> {
    weighted_product(x, &vec![1.0; x.nrows()], x)
}

/// The columns of a Gram or information matrix that are not linear combinations of those before them.
pub fn independent(gram: &DMatrix<f64>) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    // The rows of the Cholesky factor of the kept columns.
    let mut factor: Vec<Vec<f64>> = Vec::new();
    for candidate in 0..gram.ncols() {
        let mut row = Vec::with_capacity(kept.len() + 1);
        for (&earlier, above) in kept.iter().zip(&factor) {
            row.push((gram[(earlier, candidate)] - super::dot(&above[..row.len()], &row)) / above[row.len()]);
        }
        let own = gram[(candidate, candidate)];
        let unexplained = own - super::dot(&row, &row);
        if unexplained > COLLINEARITY_TOLERANCE * own && own > COLLINEARITY_TOLERANCE {
            row.push(unexplained.sqrt());
            factor.push(row);
            kept.push(candidate);
        }
    }
    kept
}

/// The coefficients of the best fit. A column that the others determine gets 0.
pub fn least_squares(x: &DMatrix<f64>, y: &[f64]) -> DVector<f64> {
    let gram = gram(x);
    let kept = independent(&gram);
    let products = DVector::from_iterator(kept.len(), kept.iter().map(|&at| super::dot(super::column(x, at), y)));
    let solved = gram.select_rows(&kept).select_columns(&kept).cholesky().map(|factor| factor.solve(&products));
    let mut coefficients = DVector::zeros(x.ncols());
    kept.iter().zip(solved.iter().flatten()).for_each(|(&at, &value)| coefficients[at] = value);
    coefficients
}
