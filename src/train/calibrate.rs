//! Fits the calibration to out-of-bag predictions, and cross-fits it for the figures that are reported.
//!
//! Both fits have a weak prior at values that suit most cohorts, which is what small ones mostly get.

use fearless_simd::{Level, dispatch};
use nalgebra::{DMatrix, Matrix4, Vector4};
use rayon::prelude::*;

use super::additive::{self, AdditiveFit};
use super::scoring;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::model::{Calibration, CalibrationBounds, CalibrationCoefficients, Card, Model};
use crate::predict::{Calibrator, CohortHazard, Estimate};
use crate::survival::{Censoring, Outcome, Scores, cox};
use crate::vector_math::exp;

const FOLDS: usize = 5;
const BOUNDS: CalibrationBounds =
    CalibrationBounds { cohort_share: 0.02, min_forest_survival: 1e-6, max_log_hazard: 6.0, max_log_risk: 50.0 };
/// Raw forests are timid by about this factor.
const TIMIDITY: f64 = 1.2;
/// For the mean of the forest and the trend, and for half their difference.
const BLEND_PRIOR: [f64; 2] = [1.0, -0.1];
const BLEND_PRECISION: [f64; 2] = [4.0, 15.0];
/// For the curve's level, power, shape and cohort power.
const CURVE_PRIOR: [f64; 4] = [0.0, 1.0, 0.6, 0.45];
const CURVE_PRECISION: [f64; 4] = [0.1, 2.0, 0.5, 0.5];

/// The result of the out-of-bag pass.
pub struct OutOfBag {
    pub calibration: Option<Calibration>,
    pub additive: Option<AdditiveFit>,
    /// Nothing that made a row's score had seen the row.
    pub scores: Scores,
}

/// The trend, and its cross-fitted value for each row that was scored.
type ScoredTrend = (AdditiveFit, Vec<f64>);

/// The forest's own out-of-bag scores, and the trend if the model is to be calibrated and can be.
fn raw_pass(model: &Model, training: &Cohort, times: &[f64]) -> Result<(Scores, Option<ScoredTrend>)> {
    let (scores, trend) = rayon::join(
        || scoring::forest_out_of_bag(model, training, times),
        || model.card.settings.calibrate.then(|| additive::fit(training, model.card.settings.selected_from)),
    );
    let scores = scores?;
    let trend = trend.filter(|_| scores.has_enough_events()).map(|trend| {
        let values = scores.rows.iter().map(|&row| trend.cross_fitted[row as usize]).collect();
        (trend, values)
    });
    Ok((scores, trend))
}

/// The calibration alone.
pub fn calibration(model: &Model, training: &Cohort) -> Result<Option<Calibration>> {
    if !model.card.settings.calibrate {
        return Ok(None);
    }
    let (scores, trend) = raw_pass(model, training, &scoring::event_deciles(&model.card))?;
    Ok(trend.map(|(trend, values)| Calibration {
        bounds: BOUNDS,
        coefficients: Data::new(&model.card, &scores, &values).fit_all().0,
        effects: trend.effects,
    }))
}

/// Scores a model's training rows at `times`, which have to include [`scoring::validation_times`].
pub fn out_of_bag(model: &Model, training: &Cohort, times: &[f64]) -> Result<OutOfBag> {
    let (mut scores, trend) = raw_pass(model, training, times)?;
    let Some((trend, trends)) = trend else { return Ok(OutOfBag { calibration: None, additive: None, scores }) };
    let data = Data::new(&model.card, &scores, &trends);
    let (whole, start) = data.fit_all();
    let folds: Vec<CalibrationCoefficients> =
        (0..FOLDS).into_par_iter().map(|fold| data.fit(|at| at % FOLDS != fold, start).0).collect();
    let (table, hazard) = (&model.card.life_table, model.card.life_table.nelson_aalen());
    let cohort: Vec<_> = times.iter().map(|&time| CohortHazard::new(hazard[table.step(time)])).collect();
    let rows = scores.survival.par_chunks_mut(cohort.len()).zip(&mut scores.log_risks).enumerate();
    rows.with_min_len(64).for_each_init(Estimate::default, |estimate, (at, (curve, log_risk))| {
        estimate.log_risk = *log_risk;
        estimate.survival.clear();
        estimate.survival.extend(curve.iter().copied().map(f64::from));
        Calibrator { coefficients: &folds[at % FOLDS], bounds: &BOUNDS }.calibrate(estimate, trends[at], &cohort);
        *log_risk = estimate.log_risk;
        curve.iter_mut().zip(&estimate.survival).for_each(|(own, &survival)| *own = survival as f32);
    });
    let calibration = Calibration { coefficients: whole, bounds: BOUNDS, effects: trend.effects.clone() };
    Ok(OutOfBag { calibration: Some(calibration), additive: Some(trend), scores })
}

/// The blend's and the curve's coefficients, from which the next fit can start.
type Solution = ([f64; 2], Vector4<f64>);

/// What the fits read.
struct Data<'a> {
    outcomes: &'a [Outcome],
    forest: &'a [f64],
    trends: &'a [f64],
    /// Each row's Nelson-Aalen exposure.
    exposures: Vec<f64>,
    deciles: Vec<Decile>,
    /// The middle decile's ln C, about which the curve is fitted.
    centre: f64,
}

impl<'a> Data<'a> {
    fn new(card: &Card, scores: &'a Scores, trends: &'a [f64]) -> Self {
        let (table, hazard) = (&card.life_table, card.life_table.nelson_aalen());
        let censoring = Censoring::new(&scores.outcomes);
        let decile = |time: f64| {
            let cohort = CohortHazard::new(hazard[table.step(time)]);
            let shape = |(survival, log_risk): (f64, &f64)| {
                (libm::log(BOUNDS.forest_hazard(survival, cohort.value)) - log_risk) as f32
            };
            Decile {
                log_cohort_hazard: cohort.log,
                shapes: scores.survival_at(time).zip(&scores.log_risks).map(shape).collect(),
                weights: censoring
                    .at(time)
                    .map(|(event, weight)| if event { -weight } else { weight } as f32)
                    .collect(),
            }
        };
        let deciles: Vec<Decile> =
            scoring::event_deciles(card).into_par_iter().filter(|&time| scores.supports(time)).map(decile).collect();
        Self {
            outcomes: &scores.outcomes,
            forest: &scores.log_risks,
            trends,
            exposures: scores.outcomes.iter().map(|outcome| hazard[table.step(outcome.time)]).collect(),
            centre: deciles.get(deciles.len() / 2).map_or(0.0, |middle| middle.log_cohort_hazard),
            deciles,
        }
    }

    fn fit_all(&self) -> (CalibrationCoefficients, Solution) {
        self.fit(|_| true, (BLEND_PRIOR, CURVE_PRIOR.into()))
    }

    fn fit(&self, used: impl Fn(usize) -> bool + Sync, start: Solution) -> (CalibrationCoefficients, Solution) {
        let rows: Vec<usize> = (0..self.outcomes.len()).filter(|&at| used(at)).collect();
        let outcomes: Vec<Outcome> = rows.iter().map(|&at| self.outcomes[at]).collect();
        let blend = |at: usize, sign: f64| (self.trends[at] + sign * TIMIDITY * self.forest[at]) / 2.0;
        let x = DMatrix::from_fn(rows.len(), 2, |row, column| blend(rows[row], [1.0, -1.0][column]));
        let fit =
            cox::fit(&outcomes, &x, &start.0, Some(cox::Prior { means: &BLEND_PRIOR, precisions: &BLEND_PRECISION }));
        let [mean, difference] = fit.map_or(BLEND_PRIOR, |fit| [fit.coefficients[0], fit.coefficients[1]]);
        // Neither part may count backwards.
        let mean = mean.clamp(0.05, 5.0);
        let difference = difference.clamp(-mean, mean);
        let (forest, trend) = (TIMIDITY * (mean - difference) / 2.0, (mean + difference) / 2.0);

        let unscaled: Vec<f64> = self.forest.iter().zip(self.trends).map(|(r, l)| forest * r + trend * l).collect();
        let (exposure, expected) = rows.iter().fold((0.0, 0.0), |(exposure, expected), &at| {
            (exposure + self.exposures[at], expected + self.exposures[at] * exp(unscaled[at].min(50.0)))
        });
        let risk_intercept = if exposure > 0.0 { libm::log(exposure / expected) } else { 0.0 };
        let log_risks: Vec<f64> = unscaled.iter().map(|value| value + risk_intercept).collect();
        let curve = self.fit_curve(&log_risks, &used, start.1);
        let [level, curve_power, shape, cohort_power] = curve.into();
        let curve_intercept = level + (1.0 - shape - cohort_power) * self.centre;
        (
            CalibrationCoefficients {
                risk_intercept,
                forest,
                additive: trend,
                curve_intercept,
                curve_power,
                shape,
                cohort_power,
            },
            ([mean, difference], curve),
        )
    }

    /// Binomial regression of the status at each decile, with the complementary log-log link, by Fisher scoring.
    fn fit_curve(
        &self,
        log_risks: &[f64],
        used: &(impl Fn(usize) -> bool + Sync),
        start: Vector4<f64>,
    ) -> Vector4<f64> {
        let (prior, precision) = (Vector4::from(CURVE_PRIOR), Matrix4::from_diagonal(&CURVE_PRECISION.into()));
        let log_risks: Vec<f32> = log_risks.iter().map(|&risk| risk as f32).collect();
        let included: Vec<f32> = (0..log_risks.len()).map(|at| f32::from(u8::from(used(at)))).collect();
        let mut curve = start;
        for _ in 0..20 {
            let sums =
                |decile: &Decile| dispatch!(Level::new(), _ => decile.sums(&curve, self.centre, &log_risks, &included));
            let parts: Vec<_> = self.deciles.par_iter().map(sums).collect();
            let share = 1.0 / parts.len().max(1) as f64;
            let (mut score, mut information) = (parts.into_iter())
                .fold((precision * (prior - curve), precision), |sum, part| {
                    (sum.0 + part.0 * share, sum.1 + part.1 * share)
                });
            // A power that is pressing against 0 stays there.
            for power in 1..4 {
                if curve[power] <= 0.0 && information.cholesky().is_some_and(|factor| factor.solve(&score)[power] < 0.0)
                {
                    (score[power], information[(power, power)]) = (0.0, 1e30);
                }
            }
            let Some(step) = information.cholesky().map(|factor| factor.solve(&score)) else { break };
            curve += step / step.amax().max(1.0);
            curve.iter_mut().skip(1).for_each(|power| *power = power.clamp(0.0, 5.0));
            // Steps shrink about quadratically, so what is left after this one is negligible.
            if step.amax() < 0.03 {
                break;
            }
        }
        curve
    }
}

/// The rows at one decile of the event times.
struct Decile {
    log_cohort_hazard: f64,
    /// By row: ln (F / R), and the censoring weight, which is negative for a row that has had the event.
    shapes: Vec<f32>,
    weights: Vec<f32>,
}

impl Decile {
    /// The score and the information. Rows are summed in eight fixed strands, so the loop vectorises at any width.
    #[inline(always)]
    fn sums(
        &self,
        curve: &Vector4<f64>,
        centre: f64,
        log_risks: &[f32],
        included: &[f32],
    ) -> (Vector4<f64>, Matrix4<f64>) {
        let cohort = self.log_cohort_hazard - centre;
        let (level, power, shape) = (centre + curve[0] + curve[3] * cohort, curve[1], curve[2]);
        let mut strands = [[0.0; 8]; 9];
        for start in (0..log_risks.len()).step_by(8) {
            let eight = |values: &[f32]| -> [f64; 8] {
                match values[start..].first_chunk::<8>() {
                    Some(whole) => std::array::from_fn(|lane| f64::from(whole[lane])),
                    None => std::array::from_fn(|lane| values.get(start + lane).map_or(0.0, |&value| value.into())),
                }
            };
            let (risks, shapes, weights, included) =
                (eight(log_risks), eight(&self.shapes), eight(&self.weights), eight(included));
            for lane in 0..8 {
                let (r, s, weight) = (risks[lane], shapes[lane] - centre, weights[lane] * included[lane]);
                let hazard = exp((level + power * r + shape * s).clamp(-12.0, 3.0));
                let survival = exp(-hazard);
                let slope = hazard / (1.0 - survival);
                let (u, i) =
                    (slope * (weight.abs() * survival - weight.max(0.0)), weight.abs() * slope * hazard * survival);
                for (strand, part) in
                    strands.iter_mut().zip([u, u * r, u * s, i, i * r, i * s, i * r * r, i * r * s, i * s * s])
                {
                    strand[lane] += part;
                }
            }
        }
        let [u, ur, us, i, ir, is, irr, irs, iss] = strands.map(|strand| strand.iter().sum::<f64>());
        let first = [i, ir, is, i * cohort];
        (
            Vector4::new(u, ur, us, u * cohort),
            [first, [ir, irr, irs, ir * cohort], [is, irs, iss, is * cohort], first.map(|sum| sum * cohort)].into(),
        )
    }
}
