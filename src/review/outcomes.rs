//! Joins a file of outcomes to each subject's first real prediction, and judges the risks that were given.

use std::collections::HashMap;
use std::io::Cursor;

use rayon::prelude::*;

use super::{Answer, ArchivedModels};
use crate::analysis::{Judged, Study, StudyOptions, study};
use crate::audit::Stored;
use crate::cohort::SampleFile;
use crate::data::{OutcomeOptions, Row, SampleOptions, Source, Table, read_sample};
use crate::error::{Error, Result};
use crate::predict::{Predictor, TimelineOptions};
use crate::schema::{Input, TimeSource, text, was_measured};
use crate::survival::{Scores, Status};

/// The columns that are added to those of the file.
const PERIOD: &str = "period";
const PREDICTED_ON: &str = "predicted_on";
/// Observed over expected is a finding if its interval excludes 1, and it is off by at least this factor.
const MIN_FACTOR_OFF: f64 = 1.15;

struct FirstPrediction {
    time: String,
    digest: String,
    relative_risk: f64,
    from: Option<f64>,
    values: Vec<f64>,
}

/// By subject, for the subjects that have an outcome.
#[derive(Default)]
pub struct FirstPredictions(HashMap<String, Option<FirstPrediction>>);

impl FirstPredictions {
    pub(super) fn offer(&mut self, record: &Stored, answer: &Answer, values: Vec<f64>) {
        if let Some(place @ None) = record.subject.as_ref().and_then(|subject| self.0.get_mut(subject)) {
            let (time, digest) = (record.time.clone(), record.model_digest.clone());
            *place =
                Some(FirstPrediction { time, digest, relative_risk: answer.relative_risk, from: answer.from, values });
        }
    }
}

/// A table with a column `subject`, and an outcome that counts from that subject's first real prediction.
pub struct Outcomes {
    table: Table,
    subject: usize,
    rows: Vec<Row>,
    options: OutcomeOptions,
}

impl Outcomes {
    /// Also gives the subjects whose predictions are wanted.
    pub fn read(source: Source, options: OutcomeOptions) -> Result<(Self, FirstPredictions)> {
        let mut table = Table::open(source, &["subject"], &options.rows, None)?;
        let (subject, mut wanted, mut rows, mut batch) =
            (table.require("subject")?, FirstPredictions::default(), Vec::new(), Vec::new());
        table.next_batch(&mut batch)?;
        while !batch.is_empty() {
            for row in batch.drain(..) {
                let place = || table.place().row(row.number);
                Table::width_mismatch(&row, table.header.len()).map_or(Ok(()), |fault| Err(place().error(fault)))?;
                if wanted.0.insert(text::trim(&row.cell(subject)).to_owned(), None).is_some() {
                    return Err(place().column("subject").error("this subject is in an earlier row too"));
                }
                rows.push(row);
            }
            table.next_batch(&mut batch)?;
        }
        Ok((Self { table, subject, rows, options }, wanted))
    }

    fn first<'f>(&self, row: &Row, first: &'f FirstPredictions) -> Option<&'f FirstPrediction> {
        first.0.get(text::trim(&row.cell(self.subject)))?.as_ref()
    }

    /// The rows that have a prediction, as CSV: the file's columns, the added ones, and the values that were used. Each
    /// row stays on its line, so that a message can name it.
    fn joined(&self, first: &FirstPredictions, models: &ArchivedModels, latest: &Predictor) -> csv::Result<Vec<u8>> {
        let fields = &latest.card().fields;
        let is_replaced = |name: &str| latest.encoder().position(name).is_some() || name == PREDICTED_ON;
        let own: Vec<usize> = (0..self.table.header.len()).filter(|&at| !is_replaced(&self.table.header[at])).collect();
        let added = if self.table.position(PERIOD).is_some() { &[PREDICTED_ON][..] } else { &[PREDICTED_ON, PERIOD] };
        let (mut writer, mut line) = (csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()), 1);
        let names = own.iter().map(|&at| self.table.header[at].as_str()).chain(added.iter().copied());
        writer.write_record(names.chain(fields.iter().map(|field| field.name.as_str())))?;
        for (row, given) in self.rows.iter().filter_map(|row| Some((row, self.first(row, first)?))) {
            let Ok(model) = &models[&given.digest] else { continue };
            (line + 1..row.number).try_for_each(|_| writer.write_record([""; 2]))?;
            line = row.number;
            let quarter = given.time[5..7].parse().map_or(0, |month: u8| month.div_ceil(3));
            let more = [given.time[..10].to_owned(), format!("{} Q{quarter}", &given.time[..4])];
            let values = fields.iter().map(|field| {
                model
                    .encoder()
                    .position(&field.name)
                    .map_or(String::new(), |at| cell(&model.card().fields[at], given.values[at]))
            });
            writer.write_record(
                own.iter().map(|&at| row.cell(at).into_owned()).chain(more.into_iter().take(added.len())).chain(values),
            )?;
        }
        writer.into_inner().map_err(|fault| fault.into_error().into())
    }

    /// The cohort of those who have both, read for the `latest` model, with the columns of `by` and the period.
    pub fn cohort(
        &self,
        first: &FirstPredictions,
        models: &ArchivedModels,
        latest: &Predictor,
        by: &[String],
    ) -> Result<SampleFile> {
        let predicted = self.rows.iter().filter(|row| self.first(row, first).is_some()).count();
        if predicted == 0 {
            return Err(self
                .table
                .place()
                .error("none of its subjects has a real prediction by this model in the log"));
        }
        let joined = self.joined(first, models, latest).map_err(|fault| self.table.place().error(fault.to_string()))?;
        let (card, mut outcome) = (latest.card(), self.options.clone());
        outcome.start = outcome.end.as_ref().map(|_| PREDICTED_ON.into());
        outcome.rows.sheet = None;
        let per_day = card.about.time_unit.map(|unit| 1.0 / unit.days());
        if outcome.end.is_some() && per_day.is_none() {
            return Err(Error::Options("--end needs a model with a unit of time; give --time".into()));
        }
        let others = ["subject", PERIOD].map(String::from).into_iter().chain(by.iter().cloned()).collect();
        let options = SampleOptions {
            time_factor: per_day.filter(|_| outcome.end.is_some()),
            outcome,
            others,
            ..Default::default()
        };
        let mut file = read_sample(Source::new(&self.table.name, Cursor::new(joined)), card, &card.fields, &options)?;
        file.notes.extend(
            (predicted < self.rows.len())
                .then(|| format!("{} subjects have no real prediction in the log", self.rows.len() - predicted)),
        );
        Ok(file)
    }

    /// What `evaluate` would give, for the risks that were given, and the findings among that.
    pub fn judge(
        file: &SampleFile,
        first: &FirstPredictions,
        models: &ArchivedModels,
        latest: &Predictor,
        options: StudyOptions<'_>,
    ) -> Result<(Study, Vec<String>)> {
        let subjects = &file.others[0];
        let given = |judged: &Judged<'_>| {
            let of_row = |&row: &u32| {
                let subject =
                    &subjects.texts[subjects.codes[judged.cohort.given_order()[row as usize] as usize] as usize];
                let own = first.0.get(text::trim(subject))?.as_ref()?;
                Some((own.relative_risk.ln(), curves(own, models[&own.digest].as_ref().ok()?, &judged.scores.times)?))
            };
            let rows: Option<Vec<_>> = judged.scores.rows.par_iter().map(of_row).collect();
            let (log_risks, curves): (Vec<f64>, Vec<[Vec<f32>; 2]>) = rows
                .ok_or_else(|| Error::Cohort("a recorded prediction cannot be computed again".into()))?
                .into_iter()
                .unzip();
            let [survival, competing_risk] =
                [0, 1].map(|kind| curves.iter().flat_map(|own| own[kind].iter().copied()).collect());
            Ok(Scores { log_risks, survival, competing_risk, ..judged.scores.clone() })
        };
        let by = [PERIOD.to_owned()].into_iter().chain(options.by.iter().cloned()).collect();
        let (study, _) = study(latest.model(), file, &StudyOptions { by, given: Some(&given), ..options }, None)?;
        let is_off = |at: &&crate::survival::HorizonFigures| {
            let both = at.observed_over_expected.zip(at.observed_over_expected_interval);
            both.is_some_and(|(ratio, [low, high])| {
                (low > 1.0 && ratio > MIN_FACTOR_OFF) || (high < 1.0 && ratio < 1.0 / MIN_FACTOR_OFF)
            })
        };
        let overall = study.validation.horizons.iter().filter(is_off).map(|at| {
            format!(
                "at {}, the observed risk is {:.1}% and the predicted {:.1}%; consider `recalibrate`",
                at.label,
                100.0 * at.observed_risk,
                100.0 * at.expected_risk
            )
        });
        let findings = overall.chain(crate::report::tables::subgroup_warnings(&study)).collect();
        Ok((study, findings))
    }

    /// The cohort as `recalibrate` reads it: the outcome as the model's training file wrote it, where it can be.
    pub fn for_recalibration(file: &SampleFile, latest: &Predictor) -> Vec<Vec<String>> {
        let (card, cohort, subjects) = (latest.card(), &file.cohort, &file.others[0]);
        let trained = &card.cohort.coding;
        let is_plain = trained.time_source != TimeSource::Dates && trained.time_columns.len() == 1;
        let names =
            if is_plain { [trained.time_columns[0].as_str(), &trained.event_column] } else { ["time", "status"] };
        let status = |wanted: Status| {
            let as_trained =
                trained.meanings().find(|(meaning, _)| is_plain && *meaning == wanted).map(|(_, value)| value.clone());
            as_trained.unwrap_or_else(|| {
                match wanted {
                    Status::Censored => "0",
                    Status::Event => "1",
                    Status::Competing => "2",
                }
                .into()
            })
        };
        let header = ["subject"]
            .into_iter()
            .chain(names)
            .chain(card.fields.iter().map(|field| field.name.as_str()))
            .map(String::from)
            .collect();
        let of_row = |row: usize| {
            let (outcome, subject) =
                (cohort.outcomes()[row], &subjects.texts[subjects.codes[cohort.given_order()[row] as usize] as usize]);
            let values = card.fields.iter().zip(cohort.row(row)).map(|(field, value)| cell(field, value));
            [subject.clone(), outcome.time.to_string(), status(outcome.status)].into_iter().chain(values).collect()
        };
        [header].into_iter().chain((0..cohort.rows()).map(of_row)).collect()
    }
}

fn cell(field: &crate::schema::Field, value: f64) -> String {
    if value.is_nan() {
        return crate::schema::Input::gap(was_measured(value)).gap_cell().to_owned();
    }
    field.level_of(value).map_or_else(|| value.to_string(), |level| level.value.clone())
}

/// The chance of being spared the event, and the competing risk, at some times after a prediction. A model answers a
/// patient the same way every time, so these are the risks that the recorded answer had, at whatever times it was asked.
fn curves(given: &FirstPrediction, model: &Predictor, times: &[f64]) -> Option<[Vec<f32>; 2]> {
    let (card, start) = (model.card(), given.from.unwrap_or(0.0));
    let patient = model.patient(card.fields.iter().zip(&given.values).map(|(field, &value)| {
        let input = if value.is_nan() {
            Input::gap(was_measured(value))
        } else {
            field.level_of(value).map_or(value.into(), |level| level.value.as_str().into())
        };
        (field.name.as_str(), input)
    }));
    let times: Vec<f64> = times.iter().map(|time| (start + time).min(card.cohort.follow_up_end)).collect();
    let timeline =
        model.timeline_with(&times, TimelineOptions { from: given.from, skip_median: true, interval: false }).ok()?;
    let answer = model.predict(&patient.ok()?, &timeline);
    Some([
        answer.risk.iter().map(|risk| (1.0 - risk) as f32).collect(),
        answer.competing_risk.iter().flatten().map(|&risk| risk as f32).collect(),
    ])
}
