//! A paired comparison of a model with another, or with an existing score, on the rows that both can score.

use serde::Serialize;

use super::decisions::net_benefit;
use super::judged::{Judged, judge};
use crate::cohort::{OtherColumn, SampleFile};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::schema::{number, text, wording};
use crate::survival::{Censoring, Scores, Statistic};

/// What a model is compared with.
#[derive(Clone, Copy)]
pub enum Rival<'a> {
    /// Another model, with the same file read for its fields.
    Model { name: &'a str, model: &'a Model, file: &'a SampleFile },
    /// A column of the file, in which higher means riskier.
    Score(&'a OtherColumn),
}

/// One figure for both, and the model's less the rival's.
#[derive(Debug, Clone, Serialize)]
pub struct Paired {
    pub model: f64,
    pub other: f64,
    pub difference: f64,
    pub interval: [f64; 2],
}

#[derive(Debug, Clone, Serialize)]
pub struct RivalComparison {
    pub name: String,
    /// The rows that both scored.
    pub rows: usize,
    pub concordance: Option<Paired>,
    pub crps: Option<Paired>,
    pub horizons: Vec<PairedHorizon>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct PairedHorizon {
    pub time: f64,
    pub label: String,
    pub auc: Option<Paired>,
    /// These two need the rival to give risks.
    pub brier: Option<Paired>,
    pub thresholds: Vec<Reclassification>,
}

/// The patients who are at or over a threshold by one of the two only.
#[derive(Debug, Clone, Serialize)]
pub struct Reclassification {
    pub threshold: f64,
    pub net_benefit: Paired,
    /// Flagged by the model and not by the rival, and those of them who had the event by the horizon.
    pub moved_up: usize,
    pub moved_up_with_event: usize,
    pub moved_down: usize,
    pub moved_down_with_event: usize,
}

/// The model's scores and the rival's, for the same rows.
struct Pair {
    own: Scores,
    other: Scores,
    /// Whether the rival's survival is a chance at the horizons, and whether at every time. Otherwise it only ranks.
    gives_risks: bool,
    gives_curves: bool,
    notes: Vec<String>,
}

pub fn compare_with(
    rival: Rival<'_>,
    model: &Model,
    judged: &Judged<'_>,
    horizons: &[(f64, &str)],
    thresholds: &[f64],
) -> Result<RivalComparison> {
    let (name, mut pair) = match rival {
        Rival::Model { name, model: other, file } => (name, with_model(model, judged, other, file, horizons)?),
        Rival::Score(column) => (column.name.as_str(), with_score(judged, column, horizons.len() == 1)?),
    };
    let Pair { own, other, gives_risks, gives_curves, .. } = &pair;
    if !own.has_enough_events() {
        return Err(Error::Cohort(format!(
            "the {} rows that {name} scores too have too few events to compare by",
            own.rows.len()
        )));
    }
    let censoring = Censoring::new(&own.outcomes);
    let paired = |figure: &dyn Fn(&Scores) -> Option<Statistic>| {
        let (model, other) = (figure(own)?, figure(other)?);
        let difference = model.less(&other).estimate(&own.outcomes);
        Some(Paired {
            model: model.value,
            other: other.value,
            difference: difference.value,
            interval: difference.interval(),
        })
    };
    let at_horizon = |&(time, label): &(f64, &str)| {
        let (own_risks, other_risks) = (own.risks_at(time), other.risks_at(time));
        let reclassification = |&threshold: &f64| {
            let moved = |up: bool| {
                (0..own.rows.len())
                    .filter(|&at| (own_risks[at] >= threshold) == up && (other_risks[at] >= threshold) != up)
                    .collect::<Vec<_>>()
            };
            let with_event = |rows: &[usize]| {
                rows.iter().filter(|&&at| own.outcomes[at].is_event() && own.outcomes[at].time <= time).count()
            };
            let (up, down) = (moved(true), moved(false));
            Some(Reclassification {
                threshold,
                net_benefit: paired(&|scores| {
                    Some(net_benefit(&own.outcomes, &scores.risks_at(time), time, threshold))
                })?,
                moved_up: up.len(),
                moved_up_with_event: with_event(&up),
                moved_down: down.len(),
                moved_down_with_event: with_event(&down),
            })
        };
        PairedHorizon {
            time,
            label: label.to_owned(),
            auc: paired(&|scores| scores.auc(&censoring, time)),
            brier: paired(&|scores| gives_risks.then(|| censoring.brier(time, scores.survival_at(time)))),
            thresholds: thresholds.iter().filter(|_| *gives_risks).filter_map(reclassification).collect(),
        }
    };
    let (concordance, crps) =
        (paired(&Scores::harrell), paired(&|scores| gives_curves.then(|| scores.crps(&censoring)).flatten()));
    let (rows, horizons) =
        (own.rows.len(), horizons.iter().filter(|(time, _)| own.supports(*time)).map(at_horizon).collect());
    if rows < judged.scores.rows.len() {
        pair.notes.push(format!(
            "{name} gives nothing for {} of the rows, which are left out of both sides",
            judged.scores.rows.len() - rows
        ));
    }
    if concordance.as_ref().is_some_and(|own| own.other < 0.5) {
        pair.notes.push(format!(
            "{name} does worse than chance; if a higher value of it means a lower risk, reverse its sign"
        ));
    }
    Ok(RivalComparison { name: name.to_owned(), rows, concordance, crps, horizons, notes: pair.notes })
}

/// Each scored row's position in the file.
fn in_file(judged: &Judged<'_>, scores: &Scores, at: usize) -> usize {
    judged.cohort.given_order()[scores.rows[at] as usize] as usize
}

fn with_model(
    model: &Model,
    judged: &Judged<'_>,
    other: &Model,
    file: &SampleFile,
    horizons: &[(f64, &str)],
) -> Result<Pair> {
    let (own_card, card) = (&model.card, &other.card);
    let differ = |what: &str| Err(Error::Cohort(format!("the two models cannot be compared: {what}")));
    if own_card.about.time_unit.zip(card.about.time_unit).is_some_and(|(own, other)| own != other) {
        return differ("their units of time differ");
    }
    if own_card.cohort.entry.is_some() != card.cohort.entry.is_some() {
        return differ("only one has delayed entry");
    }
    if horizons.iter().any(|&(time, _)| time > card.cohort.follow_up_end && judged.scores.supports(time)) {
        return differ(&format!(
            "the other's follow-up ends at {}; choose earlier --times",
            card.about.time(card.cohort.follow_up_end)
        ));
    }
    let theirs = judge(other, file, false, &judged.scores.times)?;
    let positions = theirs.positions(file.row_numbers.len());
    let own = judged.scores.filter(|at| positions[in_file(judged, &judged.scores, at)].is_some());
    let matching = (0..own.rows.len()).filter_map(|at| positions[in_file(judged, &own, at)]);
    let other = Scores { outcomes: own.outcomes.clone(), ..theirs.scores.pick(matching) };
    let gives_curves = own.times.last().is_some_and(|&last| last <= card.cohort.follow_up_end);
    let note = (theirs.sample != crate::survival::Sample::Unverified)
        .then(|| format!("the other model was trained on this file, so it is judged {}", theirs.sample.describe()));
    Ok(Pair { own, other, gives_risks: true, gives_curves, notes: note.into_iter().collect() })
}

fn with_score(judged: &Judged<'_>, column: &OtherColumn, has_one_horizon: bool) -> Result<Pair> {
    let read = |cell: &String| match number::parse(cell, column.notation) {
        Err(_) if text::is_gap_among_numbers(cell) => Ok(f64::NAN),
        parsed => parsed.map_err(|_| {
            Error::Options(format!("--against: {} in {} is not a number", wording::quoted(cell), column.name))
        }),
    };
    let by_text: Vec<f64> = column.texts.iter().map(read).collect::<Result<_>>()?;
    let score = |scores: &Scores, at: usize| by_text[column.codes[in_file(judged, scores, at)] as usize];
    let own = judged.scores.filter(|at| !score(&judged.scores, at).is_nan());
    let values: Vec<f64> = (0..own.rows.len()).map(|at| score(&own, at)).collect();
    let is_chance =
        values.iter().all(|value| (0.0..=1.0).contains(value)) && values.iter().any(|value| value.fract() != 0.0);
    let gives_risks = is_chance && has_one_horizon;
    // A score that is not a risk is replaced by its rank, which single precision can hold.
    let mut sorted = values.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let as_risk = |value: &f64| {
        if gives_risks { *value } else { sorted.partition_point(|own| own < value) as f64 / sorted.len() as f64 }
    };
    let survival =
        values.iter().flat_map(|value| std::iter::repeat_n((1.0 - as_risk(value)) as f32, own.times.len())).collect();
    let note = match gives_risks {
        true => format!("{} lies between 0 and 1, so it is taken as the risk at the horizon", column.name),
        false => format!(
            "{} is compared by its order only. To compare it as a risk, give it from 0 to 1, and its one horizon with --times",
            column.name
        ),
    };
    let other = Scores { log_risks: values, survival, competing_risk: Vec::new(), twins: Vec::new(), ..own.clone() };
    Ok(Pair { own, other, gives_risks, gives_curves: false, notes: vec![note] })
}
