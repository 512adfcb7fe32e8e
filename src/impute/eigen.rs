//! The eigenvectors of a small symmetric matrix, by Jacobi's rotations.
//!
//! A linear algebra library would call the platform's `hypot` or fuse multiplications with additions, and the stored
//! model has to be the same on every machine.

use crate::model::MAX_FACTORS;

pub type Square = [[f64; MAX_FACTORS]; MAX_FACTORS];

/// The method converges quadratically, and takes about six sweeps.
const MAX_SWEEPS: usize = 12;
/// An entry off the diagonal under this is left as it is. The matrices here have a diagonal of about 1 or more.
const NEGLIGIBLE: f64 = 1e-4;

/// Turns the first `size` rows and columns of `matrix` into the diagonal of its eigenvalues, and returns the
/// eigenvectors as rows.
pub fn diagonalise(matrix: &mut Square, size: usize) -> Square {
    let mut vectors: Square =
        std::array::from_fn(|row| std::array::from_fn(|column| f64::from(u8::from(row == column))));
    for _ in 0..MAX_SWEEPS {
        let mut rotated = false;
        for (p, q) in (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q))) {
            let (off_diagonal, at_p, at_q) = (matrix[p][q], matrix[p][p], matrix[q][q]);
            if off_diagonal.abs() < NEGLIGIBLE {
                continue;
            }
            let cotangent = (at_q - at_p) / (2.0 * off_diagonal);
            let tangent = 1f64.copysign(cotangent) / (cotangent.abs() + (cotangent * cotangent + 1.0).sqrt());
            let cosine = 1.0 / (tangent * tangent + 1.0).sqrt();
            for square in [&mut *matrix, &mut vectors] {
                let (row_p, row_q) = (square[p], square[q]);
                square[p] = std::array::from_fn(|at| cosine * (row_p[at] - tangent * row_q[at]));
                square[q] = std::array::from_fn(|at| cosine * (row_q[at] + tangent * row_p[at]));
            }
            [matrix[p][p], matrix[q][q]] = [at_p - tangent * off_diagonal, at_q + tangent * off_diagonal];
            [matrix[p][q], matrix[q][p]] = [0.0; 2];
            let (row_p, row_q) = (matrix[p], matrix[q]);
            for (at, row) in matrix.iter_mut().enumerate().take(size) {
                [row[p], row[q]] = [row_p[at], row_q[at]];
            }
            rotated = true;
        }
        if !rotated {
            break;
        }
    }
    vectors
}
