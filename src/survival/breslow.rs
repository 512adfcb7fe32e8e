//! Breslow's estimate of the cumulative baseline hazard. When every relative risk is 1, it is Nelson-Aalen's.

/// The sums that the estimate is made from, for `MODELS` models side by side. Each list has one entry for each step of
/// a [`LifeTable`](super::LifeTable), step 0 included.
#[derive(Default)]
pub struct Breslow<const MODELS: usize> {
    /// The events that begin each step.
    pub events: Vec<[f64; MODELS]>,
    /// The total relative risk of the rows whose follow-up ends in each step, less that of the rows that enter in it.
    pub leaving_risk: Vec<[f64; MODELS]>,
    /// The result of the last [`Breslow::estimate`].
    pub cumulative_hazard: Vec<[f64; MODELS]>,
}

impl<const MODELS: usize> Breslow<MODELS> {
    /// Empties the sums, for a life table with so many event times.
    pub fn reset(&mut self, event_times: usize) {
        for sums in [&mut self.events, &mut self.leaving_risk, &mut self.cumulative_hazard] {
            sums.clear();
            sums.resize(event_times + 1, [0.0; MODELS]);
        }
    }

    /// Fills in `cumulative_hazard`. It also empties `leaving_risk`, ready for the next round of an iteration.
    #[inline(always)]
    pub fn estimate(&mut self) {
        let mut at_risk = [0.0; MODELS];
        let steps = self.cumulative_hazard.iter_mut().zip(&mut self.leaving_risk).zip(&self.events);
        for ((jumps, leaving), events) in steps.rev() {
            for model in 0..MODELS {
                at_risk[model] += std::mem::take(&mut leaving[model]);
                jumps[model] = if events[model] > 0.0 { events[model] / at_risk[model] } else { 0.0 };
            }
        }
        let mut so_far = [0.0; MODELS];
        for jumps in &mut self.cumulative_hazard {
            so_far = std::array::from_fn(|model| so_far[model] + jumps[model]);
            *jumps = so_far;
        }
    }
}
