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

/// The dot product. It keeps four separate sums, so that the compiler can use vector instructions.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums =
        a_fours.iter().zip(b_fours).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

pub fn column(x: &DMatrix<f64>, at: usize) -> &[f64] {
    &x.as_slice()[at * x.nrows()..][..x.nrows()]
}

/// Some columns of a matrix, in the order given.
pub fn columns(x: &DMatrix<f64>, chosen: &[usize]) -> DMatrix<f64> {
    DMatrix::from_vec(x.nrows(), chosen.len(), chosen.iter().map(|&at| column(x, at)).collect::<Vec<_>>().concat())
}
