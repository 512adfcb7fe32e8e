//! What passes between the stages of the pipeline for one patient.

use super::interval::Interval;
use super::leaf_sums::ForestMeans;
use crate::model::DRAWS;

/// A forest can give a survival of 0, which counts as this where its logarithm is needed.
const MIN_SURVIVAL: f64 = 1e-12;

/// What the calibration makes a relative risk from.
#[derive(Debug, Clone, Default)]
pub struct RiskParts {
    /// The logarithm of the forest's own relative risk.
    pub forest_log_risk: f64,
    /// The sum of the additive effects, or its mean over the draws.
    pub additive_score: f64,
    /// The sum of the effects of having been measured or not.
    pub measurement_score: f64,
    /// Only for a patient whose gaps were filled by draws.
    pub draws: Option<Box<DrawScores>>,
}

/// How a patient's draws differ.
#[derive(Debug, Clone)]
pub struct DrawScores {
    /// Each from the draw's own share of the trees.
    pub forest_log_risks: [f32; DRAWS],
    pub additive_scores: [f32; DRAWS],
    /// The variance of the draws' forest risks over the square of their mean.
    pub forest_dispersion: f64,
    /// See [`Imputation::reference_hazard`](crate::model::Imputation::reference_hazard).
    pub reference_hazard: f64,
}

/// One patient's relative risk and curves for one cause, as if there were no other: first the forest's own, and then the
/// calibrated ones.
#[derive(Debug, Clone, Default)]
pub struct Estimate {
    pub relative_risk: f64,
    pub log_risk: f64,
    /// At each time of the grid.
    pub survival: Vec<f64>,
    pub cumulative_hazard: Vec<f64>,
    /// Cumulative too. Draw d has a survival of exp(-this × `draw_ratios[d]`). It may be empty without draws.
    pub hazard: Vec<f64>,
    pub draw_ratios: Option<[f64; DRAWS]>,
}

/// What is reported for one patient. Each list has one value for each time asked for.
#[derive(Debug, Clone, Default)]
pub struct RiskCurves {
    pub relative_risk: f64,
    pub log_risk: f64,
    pub risk: Vec<f64>,
    /// Empty without a competing event.
    pub competing_risk: Vec<f64>,
    /// The chance of having had neither.
    pub survival: Vec<f64>,
    /// That of the event.
    pub cumulative_hazard: Vec<f64>,
    /// Empty without draws.
    pub gap_ranges: Vec<RiskRange>,
    /// The chance that such a patient reaches the start of the window without any event.
    pub event_free_at_from: f64,
    pub median_time: Option<f64>,
    pub interval: Option<Interval>,
}

/// The risks of a patient's second lowest and second highest draw: about the 10th and 90th percentiles of the risk that
/// knowing the missing fields would give.
#[derive(Debug, Clone, Copy, Default)]
pub struct RiskRange {
    pub low: f64,
    pub high: f64,
}

impl RiskParts {
    /// The parts that the forest alone gives.
    pub fn of_forest(forest: &ForestMeans, reference_hazard: f64) -> Self {
        let draws = forest.draw_risks.map(|risks| {
            let dispersion = risks.iter().map(|risk| (risk / forest.risk - 1.0).powi(2)).sum::<f64>() / DRAWS as f64;
            Box::new(DrawScores {
                forest_log_risks: risks.map(|risk| libm::logf(risk as f32)),
                additive_scores: [0.0; DRAWS],
                forest_dispersion: dispersion,
                reference_hazard,
            })
        });
        Self { forest_log_risk: libm::log(forest.risk), draws, ..Self::default() }
    }

    /// Sets the additive score from the sum over the given fields, and each draw's sum over the gaps.
    pub fn set_additive_scores(&mut self, of_given: f64, of_gaps: [f32; DRAWS]) {
        self.additive_score = of_given;
        if let Some(draws) = &mut self.draws {
            draws.additive_scores = of_gaps.map(|own| of_given as f32 + own);
            self.additive_score += f64::from(of_gaps.iter().sum::<f32>()) / DRAWS as f64;
        }
    }
}

impl Estimate {
    /// Starts again from a relative risk and a survival curve, reusing the buffers.
    pub fn restart(&mut self, log_risk: f64, survival: impl Iterator<Item = f64>) {
        (self.log_risk, self.draw_ratios) = (log_risk, None);
        [&mut self.survival, &mut self.cumulative_hazard, &mut self.hazard].into_iter().for_each(Vec::clear);
        self.survival.extend(survival);
    }

    /// Starts again from a forest's values.
    pub fn set_from(&mut self, forest: &ForestMeans, parts: &RiskParts) {
        self.restart(parts.forest_log_risk, forest.survival.iter().copied());
        self.relative_risk = forest.risk;
        self.cumulative_hazard.extend(&forest.cumulative_hazard);
    }

    pub(super) fn ensure_hazard(&mut self) {
        if self.hazard.is_empty() {
            self.hazard.extend(self.survival.iter().map(|survival| -libm::log(survival.max(MIN_SURVIVAL))));
        }
    }
}
