//! Fits the calibration to out-of-bag predictions, and cross-fits it for the figures that are reported.
//!
//! Both fits have a weak prior at values that suit most cohorts, which is what small ones mostly get.

use nalgebra::{DMatrix, Matrix3, Vector3};
use rayon::prelude::*;

use super::scoring::{self, Trees};
use super::trend::{self, FittedTrend};
use crate::data::Cohort;
use crate::error::Result;
use crate::model::{Calibration, Card, CohortHazard, Model, Weights};
use crate::predict::exponential::exp;
use crate::survival::{Censoring, Outcome, Scores, cox};

const FOLDS: usize = 5;
/// Raw forests are timid by about this factor.
const TIMIDITY: f64 = 1.2;
/// For the mean of the forest and the trend, and for half their difference.
const BLEND_PRIOR: [f64; 2] = [1.0, -0.1];
const BLEND_PRECISION: [f64; 2] = [4.0, 15.0];
/// For the curve's intercept, power and shape.
const CURVE_PRIOR: [f64; 3] = [0.0, 1.0, 0.7];
const CURVE_PRECISION: [f64; 3] = [0.1, 2.0, 1.0];

/// The result of the out-of-bag pass.
pub struct OutOfBag {
    pub calibration: Option<Calibration>,
    pub trend: Option<FittedTrend>,
    /// Nothing that made a row's score had seen the row.
    pub scores: Scores,
}

/// Scores a model's training rows at `times`, which have to include [`scoring::validation_times`].
pub fn out_of_bag(model: &Model, training: &Cohort, times: &[f64]) -> Result<OutOfBag> {
    let (scores, trend) = rayon::join(
        || scoring::raw_scores(model, training, Trees::OutOfBag, times),
        || model.card.settings.calibrate.then(|| trend::fit(training, model.card.settings.selected_from)),
    );
    let mut scores = scores?;
    let Some(trend) = trend.filter(|_| scores.has_enough_events()) else {
        return Ok(OutOfBag { calibration: None, trend: None, scores });
    };
    let trends: Vec<f64> = scores.rows.iter().map(|&row| trend.cross_fitted[row as usize]).collect();
    let data = Data::new(&model.card, &scores, &trends);
    let whole = data.fit(|_| true, CURVE_PRIOR.into());
    let start = Vector3::new(whole.curve_intercept, whole.curve_power, whole.shape);
    let folds: Vec<Weights> = (0..FOLDS).into_par_iter().map(|fold| data.fit(|at| at % FOLDS != fold, start)).collect();
    scoring::calibrate(&model.card, &mut scores, |at| (&folds[at % FOLDS], trends[at]));
    let calibration = Calibration { weights: whole, trends: trend.trends.clone() };
    Ok(OutOfBag { calibration: Some(calibration), trend: Some(trend), scores })
}

/// What the fits read.
struct Data<'a> {
    outcomes: &'a [Outcome],
    forest: &'a [f64],
    trends: &'a [f64],
    /// Each row's Nelson-Aalen exposure.
    exposures: Vec<f64>,
    censoring: Censoring<'a>,
    /// At each decile of the event times: the time, ln C, and each row's ln (F / (C R)).
    deciles: Vec<(f64, f64, Vec<f32>)>,
}

impl<'a> Data<'a> {
    fn new(card: &Card, scores: &'a Scores, trends: &'a [f64]) -> Self {
        let (table, hazard) = (&card.life_table, card.life_table.nelson_aalen());
        let decile = |time: f64| {
            let cohort = CohortHazard::new(hazard[table.step(time)]);
            let shape =
                |(survival, log_risk): (f64, &f64)| (cohort.log_forest_hazard(survival) - cohort.log - log_risk) as f32;
            (time, cohort.log, scores.survival_at(time).zip(&scores.log_risks).map(shape).collect())
        };
        Self {
            outcomes: &scores.outcomes,
            forest: &scores.log_risks,
            trends,
            exposures: scores.outcomes.iter().map(|outcome| hazard[table.step(outcome.time)]).collect(),
            censoring: Censoring::new(&scores.outcomes),
            deciles: scoring::event_deciles(card)
                .into_par_iter()
                .filter(|&time| scores.supports(time))
                .map(decile)
                .collect(),
        }
    }

    fn fit(&self, used: impl Fn(usize) -> bool + Sync, start: Vector3<f64>) -> Weights {
        let rows: Vec<usize> = (0..self.outcomes.len()).filter(|&at| used(at)).collect();
        let outcomes: Vec<Outcome> = rows.iter().map(|&at| self.outcomes[at]).collect();
        let blend = |at: usize, sign: f64| (self.trends[at] + sign * TIMIDITY * self.forest[at]) / 2.0;
        let x = DMatrix::from_fn(rows.len(), 2, |row, column| blend(rows[row], [1.0, -1.0][column]));
        let fit = cox::fit(&outcomes, &x, &BLEND_PRIOR, Some(&BLEND_PRECISION));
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
        let curve = self.fit_curve(&log_risks, &used, start);
        Weights { risk_intercept, forest, trend, curve_intercept: curve[0], curve_power: curve[1], shape: curve[2] }
    }

    /// Binomial regression of the status at each decile, with the complementary log-log link, by Fisher scoring.
    fn fit_curve(
        &self,
        log_risks: &[f64],
        used: &(impl Fn(usize) -> bool + Sync),
        start: Vector3<f64>,
    ) -> Vector3<f64> {
        let (prior, precision) = (Vector3::from(CURVE_PRIOR), Matrix3::from_diagonal(&CURVE_PRECISION.into()));
        let mut curve = start;
        for _ in 0..20 {
            let sums = |(time, log_cohort, shapes): &(f64, f64, Vec<f32>)| {
                let (mut score, mut information) = (Vector3::zeros(), Matrix3::zeros());
                for (at, (event, weight)) in
                    self.censoring.at(*time).enumerate().filter(|(at, row)| row.1 > 0.0 && used(*at))
                {
                    let x = Vector3::new(1.0, log_risks[at], shapes[at].into());
                    let hazard = libm::exp((log_cohort + curve.dot(&x)).clamp(-12.0, 3.0));
                    let survival = libm::exp(-hazard);
                    let slope = weight / self.deciles.len() as f64 * hazard / (1.0 - survival);
                    score += x * (slope * (survival - f64::from(u8::from(!event))));
                    information += x * x.transpose() * (slope * hazard * survival);
                }
                (score, information)
            };
            let parts: Vec<_> = self.deciles.par_iter().map(sums).collect();
            let (mut score, mut information) = parts
                .into_iter()
                .fold((precision * (prior - curve), precision), |sum, part| (sum.0 + part.0, sum.1 + part.1));
            // A shape that is pressing against one of its bounds stays there.
            if (curve[2] >= 1.0 && score[2] > 0.0) || (curve[2] <= 0.0 && score[2] < 0.0) {
                (score[2], information[(2, 2)]) = (0.0, 1e30);
            }
            let Some(step) = information.cholesky().map(|factor| factor.solve(&score)) else { break };
            curve += step / step.amax().max(1.0);
            (curve[1], curve[2]) = (curve[1].clamp(0.0, 5.0), curve[2].clamp(0.0, 1.0));
            if step.amax() < 5e-3 {
                break;
            }
        }
        curve
    }
}
