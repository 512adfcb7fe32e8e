//! Restricted cubic splines, in the form that Harrell's *Regression Modeling Strategies* gives.

/// The customary quantiles for three knots and for four.
pub const THREE_KNOTS: [f64; 3] = [0.1, 0.5, 0.9];
pub const FOUR_KNOTS: [f64; 4] = [0.05, 0.35, 0.65, 0.95];

/// The curved terms that some distinct, rising knots give beside the straight line.
pub fn curved_terms(knots: &[f64]) -> usize {
    knots.len().saturating_sub(2)
}

/// One of those terms at a value. It is 0 up to its own knot, and straight beyond the last.
pub fn curved_term(knots: &[f64], term: usize, value: f64) -> f64 {
    let &[first, .., before_last, last] = knots else { return 0.0 };
    let (own, cube) = (knots[term], |knot: f64| (value - knot).max(0.0).powi(3));
    let tail = (cube(last) * (before_last - own) - cube(before_last) * (last - own)) / (last - before_last);
    (cube(own) + tail) / (last - first).powi(2)
}
