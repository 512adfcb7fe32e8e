//! Turns rows of patients into the rows that `predict` writes.

use anyhow::{Context, Result};
use csv::ByteRecord;
use riskforest::data::{Row, Table, identifier_columns};
use riskforest::predict::{Explanation, Patient, Prediction, Predictor, Timeline};
use riskforest::schema::number::{self, Notation};
use riskforest::schema::{Input, Problem, text};
use riskforest::{Card, Error, Field};

use super::console;

/// The message about absent columns suggests a `--missing` flag with at most this many names, to stay readable.
const MAX_SUGGESTED_FIELDS: usize = 20;
/// The columns that every row has before `error`, other than its survival: `relative_risk`, `imputed` and `warnings`.
const FIXED_ANSWER_COLUMNS: usize = 3;
/// The columns that an explanation adds beside its contributions: `risk`, `baseline_risk` and `worth_knowing`.
const FIXED_EXPLANATION_COLUMNS: usize = 3;

/// What the user asked to have in the output.
pub struct ScoringOptions {
    /// The times at which to give survival, as they were typed. If empty, the model's horizons are used.
    pub times: Vec<String>,
    /// The fields that the file is meant to have no column for.
    pub missing: Vec<String>,
    /// Whether to explain the risk, and the time at which to do so if one was given.
    pub explain: Option<Option<f64>>,
}

/// Where in the table one of the model's fields is.
struct FieldColumn {
    field: usize,
    column: usize,
    notation: Notation,
}

/// A row that could not be scored.
#[derive(Clone)]
pub struct Refusal {
    pub row: u64,
    pub reason: String,
}

pub struct Scorer<'a> {
    predictor: &'a Predictor,
    timeline: Timeline,
    /// The times as they were typed.
    time_names: Vec<String>,
    /// The time at which risk is explained, if it is.
    explained: Option<Timeline>,
    /// The columns that are copied to the output, so that its rows can be matched to patients.
    identifiers: Vec<usize>,
    columns: Vec<FieldColumn>,
    /// The number of cells in the table's header.
    width: usize,
}

/// Some rows of the output.
pub struct ScoredRows {
    pub csv: Vec<u8>,
    pub refusals: Vec<Refusal>,
}

impl<'a> Scorer<'a> {
    pub fn new(predictor: &'a Predictor, table: &Table, options: &ScoringOptions) -> Result<Self> {
        let card = predictor.card();
        let WantedTimes { values: times, names: time_names } = WantedTimes::new(card, options)?;
        let timeline = timeline_of("--times", predictor, &times)?;
        let explained = (options.explain)
            .map(|time| timeline_of("--explain", predictor, &[time.unwrap_or_else(|| predictor.main_horizon())]));
        let columns = locate_fields(predictor, table, &options.missing)?;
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

    pub fn header(&self, table: &Table) -> Result<ScoredRows> {
        let mut names: Vec<String> =
            self.identifiers.iter().map(|&column| escape_formula(&table.header[column])).collect();
        names.push("relative_risk".into());
        names.extend(self.time_names.iter().map(|time| format!("survival_{time}")));
        if let Some(timeline) = &self.explained {
            names.extend(["risk", "baseline_risk"].map(|name| format!("{name}_{}", timeline.times()[0])));
            names.extend(self.predictor.card().fields.iter().map(|field| format!("contribution_{}", field.name)));
            names.push("worth_knowing".into());
        }
        names.extend(["imputed", "warnings", "error"].map(String::from));
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(names)?;
        Ok(ScoredRows { csv: writer.into_inner()?, refusals: Vec::new() })
    }

    fn patient(&self, row: &Row) -> Result<Patient, String> {
        Table::width_mismatch(row, self.width).map_or(Ok(()), Err)?;
        let mut builder = self.predictor.encoder().patient();
        for &FieldColumn { field, column, notation } in &self.columns {
            builder.set(field, Input::Text(row.cell(column), notation));
        }
        self.predictor.accept(builder).map_err(|problems| Problem::summary(&problems))
    }

    pub fn score(&self, rows: &[Row]) -> Result<ScoredRows> {
        let patients: Vec<_> = rows.iter().map(|row| self.patient(row)).collect();
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = self.predictor.predict_all(&accepted, &self.timeline).into_iter();
        let (mut writer, mut cells, mut refusals) =
            (csv::Writer::from_writer(Vec::new()), ByteRecord::new(), Vec::new());
        for (row, patient) in rows.iter().zip(&patients) {
            cells.clear();
            cells.extend(self.identifiers.iter().map(|&column| escape_formula(row.cell(column))));
            match patient {
                Ok(patient) => {
                    self.add_answer(&mut cells, patient, &predictions.next().context("a patient was not scored")?)
                }
                Err(reason) => {
                    let explained = self
                        .explained
                        .as_ref()
                        .map_or(0, |_| self.predictor.card().fields.len() + FIXED_EXPLANATION_COLUMNS);
                    cells.extend(std::iter::repeat_n("", self.time_names.len() + explained + FIXED_ANSWER_COLUMNS));
                    cells.push_field(escape_formula(reason).as_bytes());
                    refusals.push(Refusal { row: row.number, reason: reason.clone() });
                }
            }
            writer.write_byte_record(&cells)?;
        }
        Ok(ScoredRows { csv: writer.into_inner()?, refusals })
    }

    fn add_answer(&self, cells: &mut ByteRecord, patient: &Patient, prediction: &Prediction<'_>) {
        let explanation = self.explained.as_ref().map(|timeline| self.predictor.explain(patient, timeline));
        let explained = explanation.iter().flat_map(|explanation| self.explained_numbers(explanation));
        let numbers = [prediction.relative_risk].into_iter().chain(prediction.survival.iter().copied());
        numbers.chain(explained).for_each(|number| cells.push_field(zmij::Buffer::new().format(number).as_bytes()));
        if let Some(explanation) = &explanation {
            let ranges =
                explanation.missing.iter().map(|it| format!("{}: {:.3} to {:.3}", it.field, it.risk_low, it.risk_high));
            cells.push_field(escape_formula(&ranges.collect::<Vec<_>>().join("; ")).as_bytes());
        }
        cells.extend([
            escape_formula(&prediction.imputed.join(";")),
            escape_formula(&Problem::summary(&prediction.warnings)),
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

/// The times at which to give survival.
pub struct WantedTimes {
    pub values: Vec<f64>,
    /// As they were typed.
    names: Vec<String>,
}

impl WantedTimes {
    pub fn new(card: &Card, options: &ScoringOptions) -> Result<Self, Error> {
        let names: Vec<String> = match options.times.as_slice() {
            [] => card.cohort.horizons.iter().map(|horizon| horizon.time.to_string()).collect(),
            times => times.iter().map(|time| time.trim().to_owned()).collect(),
        };
        let parse =
            |time: &String| time.parse().map_err(|_| Error::Options(format!("--times: {time:?} is not a number")));
        Ok(Self { values: names.iter().map(parse).collect::<Result<_, _>>()?, names })
    }
}

fn timeline_of(flag: &str, predictor: &Predictor, times: &[f64]) -> Result<Timeline, Error> {
    predictor.timeline(times).map_err(|problem| Error::Options(format!("{flag}: {}", problem.message)))
}

/// Finds each field's column. A field without one is an error unless it is in `missing`, because a misspelt header
/// would otherwise be imputed without notice.
fn locate_fields(predictor: &Predictor, table: &Table, missing: &[String]) -> Result<Vec<FieldColumn>> {
    let encoder = predictor.encoder();
    let known = |name: &String| {
        encoder.position(name).ok_or_else(|| Error::Options(format!("--missing: the model has no field {name:?}")))
    };
    let declared_missing: Vec<usize> = missing.iter().map(known).collect::<Result<_, _>>()?;
    for (Field { name, .. }, _) in predictor.card().measurement_effects() {
        if encoder.position(name).is_some_and(|field| declared_missing.contains(&field)) {
            console::note(&format!(
                "note: a patient without {name} counts as not measured, which this model takes as a sign of risk"
            ));
        }
    }
    let located = |(column, name): (usize, &String)| {
        Some(FieldColumn { field: encoder.position(name)?, column, notation: table.notations[column] })
    };
    let mut columns: Vec<_> = table.header.iter().enumerate().filter_map(located).collect();
    columns.sort_by_key(|located| located.field);
    let lacks = |field: &usize| {
        columns.binary_search_by_key(field, |located| located.field).is_err() && !declared_missing.contains(field)
    };
    let absent: Vec<&str> =
        (0..encoder.fields().len()).filter(lacks).map(|field| encoder.fields()[field].name.as_str()).collect();
    if !absent.is_empty() {
        let (listed, flag) =
            (text::listed(&absent), console::typed(absent[..absent.len().min(MAX_SUGGESTED_FIELDS)].join(",")));
        return Err(table
            .place()
            .error(format!("there is no column for {listed}. If that is meant, pass --missing {flag}"))
            .into());
    }
    Ok(columns)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula. A negative number is left as it is.
fn escape_formula(cell: &str) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && number::parse(cell, Notation::Plain).is_err() { format!("'{cell}") } else { cell.to_owned() }
}
