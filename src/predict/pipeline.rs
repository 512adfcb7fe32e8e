//! The one way from patients' encoded values to their risks. It has four stages: fill the gaps; for each cause, score
//! the forest and the additive model; calibrate; and combine the causes over the window of time that was asked for.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::cause::{Cause, PreparedCause};
use super::compiled_forest::{BlockGaps, PatientBlock, ScoredBlock};
use super::estimate::{Estimate, RiskCurves, RiskParts};
use super::interval::{CohortVariance, Spread, interval};
use super::leaf_sums::ForestMeans;
use super::median::median_time;
use super::time_grid::TimeGrid;
use super::window::Window;
use crate::error::Result;
use crate::impute::{FilledGap, Imputer};
use crate::model::Model;

/// A model, prepared for scoring patients.
pub struct Pipeline<'m> {
    model: Cow<'m, Model>,
    causes: Vec<PreparedCause>,
    /// It is made when it is first needed, since a complete patient's prediction does not use it.
    imputer: OnceLock<Option<Imputer>>,
}

/// A window, prepared once for any number of patients.
#[derive(Debug, Clone)]
pub struct Schedule {
    pub window: Window,
    /// One for each cause.
    pub grids: Vec<TimeGrid>,
    /// Whether to find the median time. The window's last time then has to be the end of follow-up.
    pub finds_median: bool,
    gives_intervals: bool,
}

impl<'m> Pipeline<'m> {
    /// A pipeline for any times.
    pub fn new(model: Cow<'m, Model>) -> Result<Self> {
        Self::prepare(model, None)
    }

    /// A pipeline for this window only, with its schedule. It gives the same risks faster, but no median time, and an
    /// uncalibrated model's cumulative hazard may be NaN.
    pub fn for_window(model: Cow<'m, Model>, window: Window) -> Result<(Self, Schedule)> {
        let pipeline = Self::prepare(model, Some(&window))?;
        let schedule = pipeline.schedule(window);
        Ok((pipeline, schedule))
    }

    fn prepare(model: Cow<'m, Model>, window: Option<&Window>) -> Result<Self> {
        let causes = model.causes().map(|cause| PreparedCause::new(cause, window)).collect::<Result<_>>()?;
        Ok(Self { model, causes, imputer: OnceLock::new() })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn causes(&self) -> impl Iterator<Item = Cause<'_>> {
        self.model.causes().zip(&self.causes).map(|(model, prepared)| Cause { model, prepared })
    }

    /// The first cause.
    pub fn event(&self) -> Cause<'_> {
        Cause { model: &self.model, prepared: &self.causes[0] }
    }

    pub fn schedule(&self, window: Window) -> Schedule {
        Schedule {
            grids: self.causes().map(|cause| cause.grid(&window)).collect(),
            window,
            finds_median: false,
            gives_intervals: false,
        }
    }

    /// Makes a schedule give intervals too.
    pub fn add_intervals(&self, schedule: &mut Schedule) {
        schedule.gives_intervals = true;
        for (cause, grid) in self.model.causes().zip(&mut schedule.grids) {
            grid.cohort_variances = CohortVariance::in_window(&cause.card.life_table, &schedule.window);
        }
    }

    /// `None` for a model that leaves gaps to its trees, as the presets and the models of recipe 1 do.
    pub fn imputer(&self) -> Option<&Imputer> {
        self.imputer.get_or_init(|| self.model.imputation.clone().map(Imputer::new)).as_ref()
    }

    /// Hands each patient's position and risks to `take`, in order.
    pub fn run(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        schedule: &Schedule,
        mut take: impl FnMut(usize, &RiskCurves),
    ) {
        let filled = self.fill(block);
        let (gaps, causes) = (self.block_gaps(&filled), || self.causes().zip(&schedule.grids));
        let mut scored: Vec<_> = causes().map(|(cause, grid)| cause.forest().score(block, gaps, grid)).collect();
        let (mut estimates, mut all_parts) = (vec![Estimate::default(); scored.len()], Vec::new());
        let mut curves = RiskCurves::default();
        for patient in 0..block.patients {
            all_parts.clear();
            for (((cause, grid), scored), estimate) in causes().zip(&mut scored).zip(&mut estimates) {
                let (forest, parts) = cause.parts(scored, block, gaps, patient, grid);
                estimate.set_from(forest, &parts);
                cause.finish(estimate, &parts, grid);
                all_parts.push(parts);
            }
            schedule.window.combine(&mut estimates, &mut curves);
            if schedule.gives_intervals {
                let own_gaps = gaps.map(|all| BlockGaps { gaps: all.of(patient), ..all });
                let spread = |((cause, scored), parts): ((_, &mut ScoredBlock<'_>), _)| {
                    Spread::new(
                        cause,
                        &scored.group_totals(patient),
                        parts,
                        |field| (block.value)(patient, field),
                        own_gaps,
                    )
                };
                let spreads: Vec<Spread> = self.causes().zip(&mut scored).zip(&all_parts).map(spread).collect();
                curves.interval = Some(interval(&spreads, &schedule.grids, &schedule.window, &curves));
            }
            if schedule.finds_median {
                let risks_at = |times: &[f64]| {
                    let other = self.schedule(Window::new(&self.model, times, schedule.window.from));
                    self.risks_again(&mut scored, patient, &all_parts, &other, &mut estimates)
                };
                curves.median_time = median_time(&self.model.card.life_table, &schedule.window, &curves.risk, risks_at);
            }
            take(patient, &curves);
        }
    }

    /// The risks, on another schedule, of a patient who has just been scored.
    fn risks_again(
        &self,
        scored: &mut [ScoredBlock<'_>],
        patient: usize,
        parts: &[RiskParts],
        schedule: &Schedule,
        estimates: &mut [Estimate],
    ) -> Vec<f64> {
        for (at, (cause, grid)) in self.causes().zip(&schedule.grids).enumerate() {
            estimates[at].set_from(scored[at].means_again(patient, grid), &parts[at]);
            cause.finish(&mut estimates[at], &parts[at], grid);
        }
        let mut curves = RiskCurves::default();
        schedule.window.combine(estimates, &mut curves);
        curves.risk
    }

    /// The first stage: the draws for the patients' gaps.
    pub fn fill(&self, block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>) -> Vec<FilledGap> {
        let has_gap = |patient| (0..self.model.card.fields.len()).any(|field| (block.value)(patient, field).is_nan());
        let imputer = (0..block.patients).any(has_gap).then(|| self.imputer()).flatten();
        imputer.map_or_else(Vec::new, |imputer| imputer.fill(block.patients, &block.value))
    }

    pub(super) fn block_gaps<'a>(&'a self, gaps: &'a [FilledGap]) -> Option<BlockGaps<'a>> {
        (!gaps.is_empty()).then(|| self.imputer()).flatten().map(|imputer| BlockGaps { imputer, gaps })
    }

    /// The second stage alone: hands each cause's number, and each patient's position, forest values and parts, to `take`.
    pub fn score(
        &self,
        block: &PatientBlock<'_, impl Fn(usize, usize) -> f64>,
        gaps: &[FilledGap],
        schedule: &Schedule,
        mut take: impl FnMut(usize, usize, &ForestMeans, RiskParts),
    ) {
        let gaps = self.block_gaps(gaps);
        for (number, (cause, grid)) in self.causes().zip(&schedule.grids).enumerate() {
            let mut scored = cause.forest().score(block, gaps, grid);
            for patient in 0..block.patients {
                let (forest, parts) = cause.parts(&mut scored, block, gaps, patient, grid);
                take(number, patient, forest, parts);
            }
        }
    }
}
