//! Agreement between two series of predictions.

/// A sum of squares under this is rounding error, and its series counts as constant.
const MIN_SUM_OF_SQUARES: f64 = 1e-20;

/// The squared correlation of two series. `None` if either is constant.
pub fn r_squared(a: &[f64], b: &[f64]) -> Option<f64> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (mean_a, mean_b) = (mean(a), mean(b));
    let [ab, aa, bb] = a.iter().zip(b).fold([0.0; 3], |[ab, aa, bb], (a, b)| {
        let (a, b) = (a - mean_a, b - mean_b);
        [ab + a * b, aa + a * a, bb + b * b]
    });
    (aa > MIN_SUM_OF_SQUARES && bb > MIN_SUM_OF_SQUARES).then(|| ab * ab / (aa * bb))
}
