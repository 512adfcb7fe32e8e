//! Spike-and-slab regression by Gibbs sampling: each coefficient is either 0 or drawn from a wide normal.

use nalgebra::DMatrix;
use rand_distr::{Beta, Gamma, StandardNormal};

use super::linear::gram;
use super::{column, dot};
use crate::seed::SeededRng;

/// The sampler discards this many passes over the coefficients, and then averages over this many more.
const BURN_IN: usize = 200;
const SWEEPS: usize = 800;
/// Keeps the variances above 0 when the response is constant or is fitted exactly.
const MIN_SUM_OF_SQUARES: f64 = 1e-12;

/// The posterior mean of each coefficient. The columns have to be standardised.
pub fn posterior_means(x: &DMatrix<f64>, y: &[f64], draws: &mut SeededRng) -> Vec<f64> {
    let (rows, count) = (y.len() as f64, x.ncols());
    let mean = y.iter().sum::<f64>() / rows;
    let y: Vec<f64> = y.iter().map(|value| value - mean).collect();
    let (gram, total) = (gram(x), dot(&y, &y).max(MIN_SUM_OF_SQUARES));
    let products: Vec<f64> = (0..count).map(|at| dot(column(x, at), &y)).collect();
    // The prior variance of a coefficient is the response's variance, which a standardised effect is unlikely to exceed.
    let slab_variance = total / rows;
    let (mut coefficients, mut residual_products, mut sums) = (vec![0.0; count], products.clone(), vec![0.0; count]);
    let (mut noise_variance, mut included_share) = (slab_variance, 0.5f64);
    for sweep in 0..BURN_IN + SWEEPS {
        for at in 0..count {
            let precision = gram[(at, at)] / noise_variance + 1.0 / slab_variance;
            let centre = (residual_products[at] + gram[(at, at)] * coefficients[at]) / noise_variance / precision;
            let log_odds = libm::log(included_share / (1.0 - included_share))
                + (centre * centre * precision - libm::log(precision * slab_variance)) / 2.0;
            let inclusion_probability = 1.0 / (1.0 + libm::exp(-log_odds));
            let drawn = if draws.unit() < inclusion_probability {
                centre + draws.sample::<f64>(StandardNormal) / precision.sqrt()
            } else {
                0.0
            };
            let change = drawn - std::mem::replace(&mut coefficients[at], drawn);
            if change != 0.0 {
                residual_products
                    .iter_mut()
                    .zip(column(&gram, at))
                    .for_each(|(residual_products, entry)| *residual_products -= change * entry);
            }
            sums[at] += if sweep < BURN_IN { 0.0 } else { inclusion_probability * centre };
        }
        let unexplained = (total - dot(&coefficients, &products) - dot(&coefficients, &residual_products))
            .max(total * MIN_SUM_OF_SQUARES);
        let included = coefficients.iter().filter(|&&value| value != 0.0).count() as f64;
        noise_variance =
            Gamma::new(rows / 2.0, 2.0 / unexplained).map_or(noise_variance, |precision| 1.0 / draws.sample(precision));
        included_share =
            Beta::new(1.0 + included, 1.0 + count as f64 - included).map_or(0.5, |share| draws.sample(share));
    }
    sums.iter().map(|sum| sum / SWEEPS as f64).collect()
}
