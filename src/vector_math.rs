//! An exponential that vectorises and gives the same bits on every machine.

/// Adding this to a number under 2^51 leaves its nearest integer in the low bits of the sum.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// exp(x) for x up to 700, to a relative error under 1e-15. Below -700 it is exp(-700).
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // ln 2 in two parts, of which the first has so few bits that its multiples are exact.
    const LN_2_HIGH: f64 = 0.693_145_751_953_125;
    const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;
    const INVERSE_FACTORIALS: [f64; 13] = {
        let mut terms = [1.0; 13];
        let mut n = 1;
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let x = if x < -700.0 { -700.0 } else { x };
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    let series = INVERSE_FACTORIALS.iter().rev().fold(0.0, |sum, term| sum * rest + term);
    series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_libm() {
        assert_eq!(super::exp(0.0), 1.0);
        for x in (-700_000..700_000).step_by(37).map(|x| f64::from(x) / 1000.0) {
            assert!((super::exp(x) / libm::exp(x) - 1.0).abs() < 1e-15, "{x}");
        }
    }
}
