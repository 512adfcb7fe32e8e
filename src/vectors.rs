//! Which vector instructions the kernels use. Every choice gives the same results.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The widest that the processor has. With `RISKFOREST_VECTORS=avx2` it is at most AVX2, which shows on one machine how fast
/// another would be.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let widest = Level::new();
        #[cfg(target_arch = "x86_64")]
        if std::env::var_os("RISKFOREST_VECTORS").is_some_and(|asked| asked.eq_ignore_ascii_case("avx2")) {
            return widest.as_avx2().map_or(widest, Level::Avx2);
        }
        widest
    });
    *LEVEL
}
