//! Reads a file for a model whose fields are known, in order to judge it, verify it or recalibrate it.

use rayon::prelude::*;

use super::cells::{self, Cells};
use super::follow_up::MIN_PLACEHOLDER;
use super::identifiers::{identifier_columns, is_patient_id_name};
use super::missing_codes::is_customary;
use super::objection::{Remedy, refuse};
use super::options::OutcomeOptions;
use super::outcome::{Outcomes, take_outcomes};
use super::outcome_columns::OutcomeColumns;
use super::repeats::repeated_patients;
use super::source::Source;
use super::table::Table;
use crate::cohort::{Cohort, Column, OtherColumn, RowProblem, SampleFile};
use crate::error::{Error, Result};
use crate::model::Card;
use crate::schema::{Encoder, Field, Problem, Recoder, Recoding, text, wording};

/// The message about absent columns suggests a `--missing` flag with at most this many names, to stay readable.
const MAX_SUGGESTED_FIELDS: usize = 20;

/// What a user can say about a file that is read for a model.
#[derive(Debug, Clone, Default)]
pub struct SampleOptions {
    /// What this does not name is read as it was in training.
    pub outcome: OutcomeOptions,
    /// The fields that the file is meant to have no column for.
    pub missing: Vec<String>,
    /// The columns of times in which a value such as 999 is real.
    pub keep: Vec<String>,
    /// Whether the file is read for a second model, which need not have every field in `missing`.
    pub is_for_rival: bool,
    /// More columns to read, as text.
    pub others: Vec<String>,
    /// Whether to read the columns that identify patients, after those.
    pub identifiers: bool,
    /// What the file's times are multiplied by to give the model's.
    pub time_factor: Option<f64>,
}

/// Each field's column in a table. A field without one is an error unless it is in `missing`, because a misspelt header
/// would otherwise be imputed without notice.
pub fn locate_fields(table: &Table, encoder: &Encoder, missing: &[String]) -> Result<Vec<Option<usize>>> {
    let known = |name: &String| {
        encoder.position(name).ok_or_else(|| Error::Options(format!("--missing: the model has no field {name:?}")))
    };
    let missing = text::rejoin(missing, |name| encoder.position(name).is_some());
    let declared_missing: Vec<usize> = missing.iter().map(known).collect::<Result<_>>()?;
    let mut columns = vec![None; encoder.fields().len()];
    for (column, name) in table.header.iter().enumerate() {
        encoder.position(name).into_iter().for_each(|field| columns[field] = Some(column));
    }
    let lacks = |field: &usize| columns[*field].is_none() && !declared_missing.contains(field);
    let absent: Vec<&str> =
        (0..columns.len()).filter(lacks).map(|field| encoder.fields()[field].name.as_str()).collect();
    if absent.is_empty() {
        return Ok(columns);
    }
    let (listed, flag) =
        (wording::listed(&absent), wording::typed(&absent[..absent.len().min(MAX_SUGGESTED_FIELDS)].join(",")));
    Err(table.place().error(format!("there is no column for {listed}. If that is meant, pass --missing {flag}")))
}

/// Encodes the file as `fields` say, which are the card's own or those that it was selected from.
pub fn read_sample(source: Source, card: &Card, fields: &[Field], options: &SampleOptions) -> Result<SampleFile> {
    let trained = &card.cohort.coding;
    let names = OutcomeColumns::named(&options.outcome, Some(trained))?;
    let expected = names.expected();
    let expected: Vec<&str> = fields.iter().map(|field| &field.name).chain(&expected).map(String::as_str).collect();
    let table = Table::open(source, &expected, &options.outcome.rows, Some(&trained.rows))?;
    let mut with_gaps = fields.to_vec();
    with_gaps
        .iter_mut()
        .for_each(|field| field.recodings.extend(options.outcome.rows.na.iter().map(|word| Recoding::gap(word))));
    let encoder = Encoder::new(with_gaps);
    let missing: Vec<String> = options
        .missing
        .iter()
        .filter(|name| !options.is_for_rival || encoder.position(name).is_some())
        .cloned()
        .collect();
    let (of_outcome, of_fields) = (names.locate(&table, &options.outcome)?, locate_fields(&table, &encoder, &missing)?);
    let others = text::rejoin(&options.others, |name| table.position(name).is_some());
    let others = others.iter().filter(|name| encoder.position(name).is_none() || table.position(name).is_some());
    let mut of_others: Vec<usize> = others.map(|name| table.require(name)).collect::<Result<_>>()?;
    let named_others = of_others.len();
    if options.identifiers {
        of_others.extend(identifier_columns(&table, card));
    }
    let of_patients: Vec<usize> = (0..table.header.len()).filter(|&at| is_patient_id_name(&table.header[at])).collect();
    let mut wanted: Vec<usize> =
        of_outcome.iter().chain(of_fields.iter().flatten()).chain(&of_others).chain(&of_patients).copied().collect();
    wanted.sort_unstable();
    wanted.dedup();
    let is_kept = table.require_all(&options.keep)?.iter().any(|kept| of_outcome.iter().any(|own| own == kept));
    let (mut columns, mut origin) = cells::load(table, &wanted)?;
    // A time that training took as real is no placeholder here either.
    let end = card.cohort.follow_up_end;
    let are_times_real = is_kept || (end >= MIN_PLACEHOLDER && is_customary(end));
    let Outcomes { rows: mut outcomes, coding, mut objections, unsteady_columns } =
        take_outcomes(&mut columns, &mut origin, &of_outcome, (&options.outcome, Some(trained)), are_times_real)?;
    let cells_at = |position: &usize| &columns[wanted.partition_point(|earlier| earlier < position)];

    for column in of_fields.iter().flatten().filter(|column| unsteady_columns.contains(column)) {
        let fault = "its value differs between one patient's rows; choose the row to use with --where";
        objections.push(*origin.column(cells_at(column)).objection(fault, Remedy::Stated));
    }
    objections
        .extend((!outcomes.is_empty()).then(|| repeated_patients(&columns, |_| true, &outcomes, &origin)).flatten());
    refuse(&objections)?;
    for outcome in outcomes.iter_mut().filter(|_| options.time_factor.is_some()) {
        let factor = options.time_factor.unwrap_or(1.0);
        outcome.time *= factor;
        *outcome = outcome.entering_at(outcome.entry.max(0.0) * factor);
    }
    let rows = outcomes.len();
    let of_field =
        |(field, column): (usize, &Option<usize>)| encode(&encoder, field, column.as_ref().map(cells_at), rows);
    let (encoded, problems): (Vec<Column>, Vec<Vec<RowProblem>>) =
        of_fields.par_iter().enumerate().map(of_field).unzip();
    let mut problems: Vec<RowProblem> = problems.concat();
    problems.sort_by_key(|own| own.row);
    problems.dedup_by_key(|own| own.row);
    let stated_gaps = Recoder::of_gaps(&options.outcome.rows.na);
    let other = |(at, position): (usize, &usize)| {
        let mut cells = cells_at(position).clone();
        if at < named_others {
            cells.recode(&stated_gaps);
        }
        let (texts, codes) = (cells.texts().map(str::to_owned).collect(), cells.codes.clone());
        OtherColumn {
            name: cells.name.clone(),
            notation: cells.notation,
            is_identifier: at >= named_others,
            texts,
            codes,
        }
    };
    Ok(SampleFile {
        cohort: Cohort::new(fields.iter().cloned().zip(encoded).collect(), &outcomes, coding, Vec::new()),
        problems,
        others: of_others.iter().enumerate().map(other).collect(),
        place: origin.file,
        notes: origin.notes,
        row_numbers: origin.row_numbers,
    })
}

/// A field's column, in which a value that the model refuses is a gap, and the rows that have such a value.
fn encode(encoder: &Encoder, field: usize, cells: Option<&Cells>, rows: usize) -> (Column, Vec<RowProblem>) {
    let Some(cells) = cells else { return (Column::from_dictionary(&[f64::NAN], vec![0; rows]), Vec::new()) };
    let by_text: Vec<std::result::Result<f64, Problem>> =
        cells.inputs().map(|input| encoder.encode(field, input)).collect();
    let problem =
        |(row, &code): (usize, &u32)| Some(RowProblem { row, problem: by_text[code as usize].as_ref().err()?.clone() });
    let dictionary: Vec<f64> = by_text.iter().map(|value| *value.as_ref().unwrap_or(&f64::NAN)).collect();
    (
        Column::from_dictionary(&dictionary, cells.codes.clone()),
        cells.codes.iter().enumerate().filter_map(problem).collect(),
    )
}
