//! Turns rows of patients into the rows that `predict` writes.

use anyhow::{Context, Result};
use csv::ByteRecord;
use riskforest::data::{Row, Table, identifier_columns};
use riskforest::predict::{Explanation, Patient, Prediction, Predictor, Timeline};
use riskforest::schema::number::{self, Notation};
use riskforest::schema::{Input, Problem, text};
use riskforest::{Error, Model};

use super::console;
use super::predict::Args;

pub struct Scorer<'a> {
    predictor: &'a Predictor,
    timeline: Timeline,
    /// The times as they were typed.
    time_names: Vec<String>,
    explained: Option<Timeline>,
    identifiers: Vec<usize>,
    /// Each field that has a column, with the column and its notation.
    columns: Vec<(usize, usize, Notation)>,
    width: usize,
}

/// Some rows of the output.
pub struct Block {
    pub csv: Vec<u8>,
    pub refusals: Vec<(u64, String)>,
}

impl<'a> Scorer<'a> {
    pub fn new(predictor: &'a Predictor, table: &Table, args: &Args) -> Result<Self> {
        let card = predictor.card();
        let (time_names, timeline) = wanted_times(predictor.model(), args)?;
        let explained = (args.explain).map(|time| {
            timeline_of("--explain", predictor.model(), &[time.unwrap_or_else(|| predictor.main_horizon())])
        });
        let columns = locate_fields(predictor, table, &args.missing)?;
        let coding = &card.cohort.coding;
        let outcome: Vec<_> =
            coding.time_columns.iter().chain([&coding.event_column]).map(|name| table.position(name)).collect();
        let mut identifiers = identifier_columns(table, &card.cohort.left_out);
        identifiers.retain(|&column| {
            !outcome.contains(&Some(column)) && predictor.encoder().position(&table.header[column]).is_none()
        });
        Ok(Self {
            predictor,
            timeline,
            time_names,
            explained: explained.transpose()?,
            identifiers,
            columns,
            width: table.header.len(),
        })
    }

    pub fn header(&self, table: &Table) -> Result<Block> {
        let mut names: Vec<String> = self.identifiers.iter().map(|&column| inert(&table.header[column])).collect();
        names.push("relative_risk".into());
        names.extend(self.time_names.iter().map(|time| format!("survival_{time}")));
        if let Some(timeline) = &self.explained {
            names.extend(["risk", "baseline_risk"].map(|name| format!("{name}_{}", timeline.times[0])));
            names.extend(self.predictor.card().fields.iter().map(|field| format!("contribution_{}", field.name)));
            names.push("worth_knowing".into());
        }
        names.extend(["imputed", "warnings", "error"].map(String::from));
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(names)?;
        Ok(Block { csv: writer.into_inner()?, refusals: Vec::new() })
    }

    fn patient(&self, row: &Row) -> Result<Patient, String> {
        Table::raggedness(row, self.width).map_or(Ok(()), Err)?;
        let mut builder = self.predictor.encoder().patient();
        for &(field, column, notation) in &self.columns {
            builder.set(field, Input::Text(row.cell(column), notation));
        }
        self.predictor.accept(builder).map_err(|problems| Problem::summary(&problems))
    }

    pub fn score(&self, rows: &[Row]) -> Result<Block> {
        let patients: Vec<_> = rows.iter().map(|row| self.patient(row)).collect();
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = self.predictor.predict_all(&accepted, &self.timeline).into_iter();
        let (mut writer, mut cells, mut refusals) =
            (csv::Writer::from_writer(Vec::new()), ByteRecord::new(), Vec::new());
        for (row, patient) in rows.iter().zip(&patients) {
            cells.clear();
            cells.extend(self.identifiers.iter().map(|&column| inert(row.cell(column))));
            match patient {
                Ok(patient) => {
                    self.add_answer(&mut cells, patient, &predictions.next().context("a patient was not scored")?)
                }
                Err(reason) => {
                    let explained = self.explained.as_ref().map_or(0, |_| self.predictor.card().fields.len() + 3);
                    cells.extend(std::iter::repeat_n("", self.time_names.len() + explained + 3));
                    cells.push_field(inert(reason).as_bytes());
                    refusals.push((row.number, reason.clone()));
                }
            }
            writer.write_byte_record(&cells)?;
        }
        Ok(Block { csv: writer.into_inner()?, refusals })
    }

    fn add_answer(&self, cells: &mut ByteRecord, patient: &Patient, prediction: &Prediction<'_>) {
        let explanation = self.explained.as_ref().map(|timeline| self.predictor.explain(patient, timeline));
        let explained = explanation.iter().flat_map(|explanation| self.explained_numbers(explanation));
        let numbers = [prediction.relative_risk].into_iter().chain(prediction.survival.iter().copied());
        numbers.chain(explained).for_each(|number| cells.push_field(zmij::Buffer::new().format(number).as_bytes()));
        if let Some(explanation) = &explanation {
            let moves =
                explanation.missing.iter().map(|it| format!("{}: {:.3} to {:.3}", it.field, it.risk_low, it.risk_high));
            cells.push_field(inert(&moves.collect::<Vec<_>>().join("; ")).as_bytes());
        }
        cells.extend([
            inert(&prediction.imputed.join(";")),
            inert(&Problem::summary(&prediction.warnings)),
            String::new(),
        ]);
    }

    /// The risk, the baseline, and the contributions in field order.
    fn explained_numbers(&self, explanation: &Explanation<'_>) -> Vec<f64> {
        let mut contributions: Vec<_> = explanation.contributions.iter().collect();
        contributions.sort_by_cached_key(|part| self.predictor.encoder().position(part.field));
        [explanation.risk, explanation.baseline_risk]
            .into_iter()
            .chain(contributions.iter().map(|part| part.contribution))
            .collect()
    }
}

/// The times at which to give survival, and their names as they were typed.
pub fn wanted_times(model: &Model, args: &Args) -> Result<(Vec<String>, Timeline), Error> {
    let names: Vec<String> = match args.times.as_slice() {
        [] => model.card.cohort.horizons.iter().map(|horizon| horizon.time.to_string()).collect(),
        times => times.iter().map(|time| time.trim().to_owned()).collect(),
    };
    let parse = |time: &String| time.parse().map_err(|_| Error::Options(format!("--times: {time:?} is not a number")));
    let times: Vec<f64> = names.iter().map(parse).collect::<Result<_, _>>()?;
    Ok((names, timeline_of("--times", model, &times)?))
}

fn timeline_of(flag: &str, model: &Model, times: &[f64]) -> Result<Timeline, Error> {
    Timeline::checked(model, times).map_err(|problem| Error::Options(format!("{flag}: {}", problem.message)))
}

fn locate_fields(predictor: &Predictor, table: &Table, missing: &[String]) -> Result<Vec<(usize, usize, Notation)>> {
    let encoder = predictor.encoder();
    let known = |name: &String| {
        encoder.position(name).ok_or_else(|| Error::Options(format!("--missing: the model has no field {name:?}")))
    };
    let excused: Vec<usize> = missing.iter().map(known).collect::<Result<_, _>>()?;
    let located = |(column, name): (usize, &String)| Some((encoder.position(name)?, column, table.notations[column]));
    let mut columns: Vec<_> = table.header.iter().enumerate().filter_map(located).collect();
    columns.sort_by_key(|&(field, ..)| field);
    let lacks =
        |field: &usize| columns.binary_search_by_key(field, |&(field, ..)| field).is_err() && !excused.contains(field);
    let absent: Vec<&str> =
        (0..encoder.fields().len()).filter(lacks).map(|field| encoder.fields()[field].name.as_str()).collect();
    if !absent.is_empty() {
        let (listed, flag) = (text::listed(&absent), console::typed(absent[..absent.len().min(20)].join(",")));
        return Err(table
            .place()
            .error(format!("there is no column for {listed}. If that is meant, pass --missing {flag}"))
            .into());
    }
    Ok(columns)
}

/// Text that a spreadsheet will not take for a formula.
fn inert(cell: &str) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && number::parse(cell, Notation::Plain).is_err() { format!("'{cell}") } else { cell.to_owned() }
}
