//! The papers' regression models. Nothing here is on the serving path.
//!
//! A matrix has one row for each patient, in a cohort's order. Cox's likelihood itself is in [`crate::survival::cox`].

pub mod lasso;
pub mod linear;
pub mod loess;
pub mod mars;
pub mod spike_slab;
pub mod spline;
pub mod stepwise;

use nalgebra::DMatrix;

/// The dot product. It keeps sixteen separate sums, so that vectors of them are added side by side.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let sums =
        a_runs.iter().zip(b_runs).fold([0.0; 16], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

pub fn column(x: &DMatrix<f64>, at: usize) -> &[f64] {
    &x.as_slice()[at * x.nrows()..][..x.nrows()]
}

/// Some columns of a matrix, in the order given.
pub fn columns(x: &DMatrix<f64>, chosen: &[usize]) -> DMatrix<f64> {
    DMatrix::from_vec(x.nrows(), chosen.len(), chosen.iter().map(|&at| column(x, at)).collect::<Vec<_>>().concat())
}
