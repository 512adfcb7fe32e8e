//! Where a numeric field divides low risk from high: the 2004 paper's figures 1, 4 and 5, and its remark 1.

use rayon::prelude::*;
use serde::Serialize;

use super::cut_scan::{peak, scan};
use super::risk_groups::{observed_curve, predicted_curve};
use super::screen::{Interaction, screen};
use super::terms::Terms;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::regression::loess::loess;
use crate::schema::{Encoder, Kind, wording};
use crate::seed;
use crate::survival::cox;
use crate::survival::{Outcome, count_events};
use crate::train::scoring;

/// Each side of a cut-off has at least this share of the rows.
const MIN_SIDE_SHARE: f64 = 0.05;
/// The candidate cut-offs are evenly spaced quantiles, this many steps apart from first to last.
const CUT_STEPS: u32 = 120;
/// Each point of the smoothed curve is fitted to this share of the rows.
const LOESS_SPAN: f64 = 0.5;
/// The curve is drawn in this many steps, and leaves out this share of the rows at each end, where loess is unsteady.
const CURVE_POINTS: u32 = 80;
const CURVE_TAIL_SHARE: f64 = 0.01;
/// With fewer events, the score statistics are too noisy for their peak to mean anything.
const MIN_EVENTS: usize = 10;
/// The precision of a weak normal prior on the coefficients. It keeps the fit finite when a rare level has no events, as is
/// common in a bootstrap sample.
const PRIOR_PRECISION: f64 = 0.1;
/// The adjustment has at most this many terms, and at most one for so many events, but never fewer than the last.
const MAX_TERMS: usize = 500;
const EVENTS_PER_TERM: usize = 2;
const LEAST_MAX_TERMS: usize = 20;
/// The 95% interval leaves out one in this many bootstrap peaks at each end. It is given only from so many peaks.
const INTERVAL_TAIL_DIVISOR: usize = 40;
const MIN_BOOTSTRAP_PEAKS: usize = 20;

#[derive(Debug, Clone)]
pub struct ThresholdOptions {
    /// The numeric field.
    pub field: String,
    /// Bootstrap samples for the interval; 0 gives none.
    pub bootstrap: u32,
    /// Test each other field for an interaction with this one.
    pub screen: bool,
    /// The seed of the bootstrap samples.
    pub seed: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Threshold {
    pub field: String,
    /// The groups are the values at or under it, and those over it.
    pub threshold: f64,
    pub interval: Option<[f64; 2]>,
    /// Each cut-off with its adjusted score statistic.
    pub scan: Vec<[f64; 2]>,
    /// Values of the field with the loess fit of the log relative risk, and where that crosses 0.
    pub curve: Vec<[f64; 2]>,
    pub crossings: Vec<f64>,
    pub sides: [Side; 2],
    /// The likeliest interaction first.
    pub screen: Vec<Interaction>,
    pub data_digest: String,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Side {
    pub label: String,
    pub rows: usize,
    pub events: usize,
    /// Times with the observed chance of not having had the event, and with the predicted one.
    pub observed: Vec<[f64; 2]>,
    pub predicted: Vec<[f64; 2]>,
    /// Both at the model's horizons.
    pub observed_at_horizons: Vec<Option<f64>>,
    pub predicted_at_horizons: Vec<f64>,
}

/// `progress` is called for each bootstrap sample.
pub fn threshold(
    model: &Model,
    whole: &Cohort,
    options: &ThresholdOptions,
    progress: &(dyn Fn() + Sync),
) -> Result<Threshold> {
    let field = Encoder::new(model.card.fields.clone())
        .position(&options.field)
        .filter(|&at| whole.fields[at].kind == Kind::Numeric);
    let field =
        field.ok_or_else(|| Error::Options(format!("--field: the model has no numeric field {:?}", options.field)))?;
    let (name, design) = (&whole.fields[field].name, whole.design());
    if options.screen && !design.has_true_likelihood() {
        return Err(Error::Options(
            "--screen uses likelihood ratio tests, which have no meaning with weights or clusters".into(),
        ));
    }
    let known: Vec<u32> =
        (0..whole.rows() as u32).filter(|&row| !whole.columns[field].value(row as usize).is_nan()).collect();
    let cohort = whole.subset(&known);
    let (outcomes, own) = (&cohort.outcomes, &cohort.columns[field]);
    let values: Vec<f64> = (0..cohort.rows()).map(|row| own.value(row)).collect();
    let inner_quantiles = |count: u32, edge: f64| {
        own.quantiles((0..=count).map(|step| edge + (1.0 - 2.0 * edge) * f64::from(step) / f64::from(count)))
    };
    let mut cuts = inner_quantiles(CUT_STEPS, MIN_SIDE_SHARE);
    cuts.dedup();
    cuts.retain(|&cut| {
        values.iter().filter(|&&value| value > cut).count() as f64 >= MIN_SIDE_SHARE * values.len() as f64
    });
    if cuts.is_empty() || cohort.events() < MIN_EVENTS {
        return Err(Error::Cohort(format!(
            "a threshold takes {MIN_EVENTS} events, and a value of {name} with 5% of the rows on each side"
        )));
    }

    let most = (cohort.events() / EVENTS_PER_TERM).clamp(LEAST_MAX_TERMS, MAX_TERMS);
    let (terms, of_room) = Terms::of_strongest(model, &cohort, Some(field), most)?;
    let (terms, collinear) = terms.without_collinear(&cohort);
    let others = terms.standardised(&cohort);
    let (zeros, precisions) = (vec![0.0; others.ncols()], vec![PRIOR_PRECISION; others.ncols()]);
    let plain = terms.check_determined(&cohort).ok().and_then(|()| cox::fit(outcomes, &others, &zeros, None).ok());
    let is_unbounded = plain.is_none();
    let shrunk = || cox::fit(outcomes, &others, &zeros, Some(cox::Prior { means: &zeros, precisions: &precisions }));
    let fit = plain.map_or_else(shrunk, Ok).map_err(|failure| terms.explain(failure))?;
    let statistics = scan(outcomes, &values, &cuts, &others, &fit);
    let threshold = peak(&cuts, &statistics);
    let units = cohort.sampling_units();
    let resample = |seeds: seed::TreeSeeds| {
        progress();
        let rows: Vec<usize> = units
            .bootstrap(seeds)
            .into_iter()
            .zip(0..)
            .flat_map(|(copies, row)| std::iter::repeat_n(row, copies.into()))
            .collect();
        let (outcomes, values): (Vec<Outcome>, Vec<f64>) = rows.iter().map(|&row| (outcomes[row], values[row])).unzip();
        let others = others.select_rows(&rows);
        let fit = cox::fit(
            &outcomes,
            &others,
            fit.coefficients.as_slice(),
            Some(cox::Prior { means: fit.coefficients.as_slice(), precisions: &precisions }),
        )
        .ok()?;
        Some(peak(&cuts, &scan(&outcomes, &values, &cuts, &others, &fit)))
    };
    let mut peaks: Vec<f64> =
        seed::chain(options.seed, options.bootstrap).into_par_iter().filter_map(resample).collect();
    peaks.sort_by(f64::total_cmp);

    let points: Vec<[f64; 2]> =
        values.iter().zip(scoring::explained_log_risks(model, &cohort)?).map(|(&value, risk)| [value, risk]).collect();
    let ends = inner_quantiles(1, CURVE_TAIL_SHARE);
    let along = (0..=CURVE_POINTS)
        .into_par_iter()
        .map(|step| ends[0] + (ends[1] - ends[0]) * f64::from(step) / f64::from(CURVE_POINTS));
    let curve: Vec<[f64; 2]> = along.filter_map(|at| Some([at, loess(&points, LOESS_SPAN, at)?])).collect();
    let crossing = |pair: &[[f64; 2]]| {
        ((pair[0][1] > 0.0) != (pair[1][1] > 0.0))
            .then(|| pair[0][0] + (pair[1][0] - pair[0][0]) * pair[0][1] / (pair[0][1] - pair[1][1]))
    };

    let scores = scoring::scores(model, &cohort, &scoring::validation_times(&model.card, &[]))?;
    let side = |over: bool| {
        let sign = if over { ">" } else { "≤" };
        let (part, horizons) = (scores.filter(|row| (values[row] > threshold) == over), &model.card.cohort.horizons);
        Side {
            label: format!("{sign} {threshold}"),
            rows: part.rows.len(),
            events: count_events(&part.outcomes),
            observed: observed_curve(&part.outcomes, &model.card.cohort),
            predicted: predicted_curve(&part),
            observed_at_horizons: horizons
                .iter()
                .map(|at| Some(1.0 - crate::survival::observed_risk(&part.outcomes, at.time)?.0))
                .collect(),
            predicted_at_horizons: horizons.iter().map(|at| 1.0 - part.expected_risk(at.time).value).collect(),
        }
    };
    let notes = [
        Some(
            "the largest of many statistics has no chi-squared p-value, and a smooth effect has a peak too".to_owned(),
        ),
        design.competing_events.then(|| "the threshold is that of the event's cause-specific hazard".to_owned()),
        (!design.has_true_likelihood()).then(|| {
            "with weights or clusters only the place of the peak means something, and not its height".to_owned()
        }),
        (known.len() < whole.rows())
            .then(|| format!("rows without {name} were left out: {}", whole.rows() - known.len())),
        of_room,
 is_unbounded.then(|| "a level or a value of another field goes with no event, so the adjustment's coefficients are shrunk a little".to_owned()),
        (!collinear.is_empty())
            .then(|| format!("collinear terms were left out of the adjustment: {}", wording::listed(collinear))),
        (peaks.len() < options.bootstrap as usize)
            .then(|| format!("only {} bootstrap samples could be fitted", peaks.len())),
    ];
    Ok(Threshold {
        field: name.clone(),
        threshold,
        interval: (peaks.len() >= MIN_BOOTSTRAP_PEAKS).then(|| {
            [peaks[peaks.len() / INTERVAL_TAIL_DIVISOR], peaks[peaks.len() - 1 - peaks.len() / INTERVAL_TAIL_DIVISOR]]
        }),
        scan: cuts.iter().zip(statistics).map(|(&cut, statistic)| [cut, statistic]).collect(),
        crossings: curve.windows(2).filter_map(crossing).collect(),
        curve,
        sides: [false, true].map(side),
        screen: if options.screen { screen(&cohort, field)? } else { Vec::new() },
        data_digest: whole.digest(),
        notes: notes.into_iter().flatten().collect(),
    })
}
