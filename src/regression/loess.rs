//! Cleveland's local quadratic regression, with tricube weights.

use nalgebra::{Matrix3, Vector3};

/// Smaller singular values are treated as 0, so that a neighbourhood with only one or two distinct x still has a fit.
const MIN_SINGULAR_VALUE: f64 = 1e-10;

/// The fit at `at`, from the nearest `span` of the points. `None` if those give it no width.
pub fn loess(points: &[[f64; 2]], span: f64, at: f64) -> Option<f64> {
    let mut distances: Vec<f64> = points.iter().map(|[x, _]| (x - at).abs()).collect();
    let neighbours = ((span * points.len() as f64) as usize).max(1).checked_sub(1).filter(|_| !points.is_empty())?;
    let bandwidth =
        Some(*distances.select_nth_unstable_by(neighbours, f64::total_cmp).1).filter(|&bandwidth| bandwidth > 0.0)?;
    let (mut gram, mut products) = (Matrix3::zeros(), Vector3::zeros());
    for (offset, y) in points.iter().map(|[x, y]| ((x - at) / bandwidth, y)).filter(|(offset, _)| offset.abs() < 1.0) {
        let (powers, weight) = (Vector3::new(1.0, offset, offset * offset), (1.0 - offset.abs().powi(3)).powi(3));
        gram += powers * powers.transpose() * weight;
        products += powers * (weight * y);
    }
    Some((gram.pseudo_inverse(MIN_SINGULAR_VALUE).ok()? * products)[0]).filter(|_| gram[(0, 0)] > 0.0)
}
