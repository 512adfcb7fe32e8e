//! Turns the hazards of two competing events into the risk of each: their cumulative incidences.
//!
//! Between two *knots*, the fall in the chance of being free of both is shared in proportion to the hazards. Within that
//! stretch, each risk rises as its own hazard does. The knots are the model's, so a risk does not depend on which other
//! times were asked for, and no risk ever falls.

use fearless_simd::dispatch;

use crate::vector_math::exp;
use crate::vectors;

/// One cause's cumulative hazard at the scored times, and what each of `COUNT` draws multiplies it by.
pub struct CauseHazard<'a, const COUNT: usize> {
    pub hazard: &'a [f64],
    pub ratios: [f64; COUNT],
}

/// By cause and draw.
pub type Risks<const COUNT: usize> = [[f64; COUNT]; 2];

/// Gives each draw's relative chance of being event-free at the first knot and, on that scale, its risks since then at
/// each scored time. `knots` are positions among those times.
pub fn cumulative_incidences<const COUNT: usize>(
    causes: &[CauseHazard<'_, COUNT>; 2],
    knots: &[usize],
) -> ([f64; COUNT], Vec<Risks<COUNT>>) {
    let mut by_position = vec![[[0.0; COUNT]; 2]; causes[0].hazard.len()];
    let before = |draw: usize| causes.iter().map(|cause| cause.hazard[knots[0]] * cause.ratios[draw]).sum::<f64>();
    let least = (0..COUNT).map(before).fold(f64::INFINITY, f64::min);
    let at_first_knot: [f64; COUNT] = std::array::from_fn(|draw| exp(least - before(draw)));
    let mut event_free = at_first_knot;
    dispatch!(vectors::level(), _ => {
        for stretch in knots.windows(2) {
            fill_stretch(causes, [stretch[0], stretch[1]], &mut event_free, &mut by_position);
        }
    });
    (at_first_knot, by_position)
}

#[inline(always)]
fn fill_stretch<const COUNT: usize>(
    causes: &[CauseHazard<'_, COUNT>; 2],
    [start, end]: [usize; 2],
    event_free: &mut [f64; COUNT],
    by_position: &mut [Risks<COUNT>],
) {
    let rise = |cause: usize, until: usize| (causes[cause].hazard[until] - causes[cause].hazard[start]).max(0.0);
    // What the risk of each cause alone is multiplied by, to allow for the other.
    let (rises, mut scales) = ([rise(0, end), rise(1, end)], [[0.0; COUNT]; 2]);
    for draw in 0..COUNT {
        let hazards = [rises[0] * causes[0].ratios[draw], rises[1] * causes[1].ratios[draw]];
        let spared = [exp(-hazards[0]), exp(-hazards[1])];
        let fall = event_free[draw] * (1.0 - spared[0] * spared[1]);
        for cause in 0..2 {
            let share = hazards[cause] / (hazards[0] + hazards[1]).max(f64::MIN_POSITIVE);
            scales[cause][draw] = fall * share / (1.0 - spared[cause]).max(f64::EPSILON);
        }
        event_free[draw] -= fall;
    }
    let so_far = by_position[start];
    for (at, risks) in by_position.iter_mut().enumerate().take(end + 1).skip(start + 1) {
        for cause in 0..2 {
            let rise = rise(cause, at);
            for draw in 0..COUNT {
                risks[cause][draw] =
                    so_far[cause][draw] + scales[cause][draw] * (1.0 - exp(-rise * causes[cause].ratios[draw]));
            }
        }
    }
}
