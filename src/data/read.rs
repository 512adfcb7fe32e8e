//! Reads a cohort for training, when its fields have to be found in the file.

use foldhash::HashMap;
use rayon::prelude::*;

use super::cells::{self, Cells, Origin};
use super::options::{FieldOptions, OutcomeOptions, ReadOptions};
use super::outcome::OutcomeColumns;
use super::source::Source;
use super::table::Table;
use super::{identifiers, infer, leaks};
use crate::cohort::{Cohort, Column};
use crate::error::{Error, Result};
use crate::schema::{Encoder, Field, Input, LeftOut, OutcomeCoding, Reason, text};
use crate::survival::Outcome;

/// Dates can be all different too. A column is taken for dates, not identifiers, if this many first cells are dates.
const DATE_SAMPLE_CELLS: usize = 20;

/// Reads a cohort to train on.
pub fn read_cohort(source: Source, options: &ReadOptions) -> Result<Cohort> {
    let names = OutcomeColumns::named(&options.outcome, None)?;
    let table = Table::open(source, &names.iter().copied().collect::<Vec<_>>())?;
    let positions = names.locate(&table, &options.outcome)?;
    let outcome_columns: Vec<usize> = positions.iter().copied().collect();
    let named = |names: &Option<Vec<String>>| -> Result<Vec<usize>> {
        names.iter().flatten().map(|name| table.require(name)).collect()
    };
    let (ignored, only) = (named(&options.ignore)?, named(&options.only)?);
    if let Some(&column) = only.iter().find(|column| outcome_columns.contains(column) || ignored.contains(column)) {
        let name = &table.header[column];
        return Err(Error::Options(format!("{name:?} is in --only, but is also ignored or part of the outcome")));
    }
    let locate = |(name, stated)| Ok((table.require(name)?, stated));
    let stated: HashMap<usize, &FieldOptions> = options
        .fields
        .iter()
        .flatten()
        .map(|(name, stated)| (name.as_str(), stated))
        .map(locate)
        .collect::<Result<_>>()?;
    let has_stated_kind = |column: usize| stated.get(&column).is_some_and(|stated| stated.kind.is_some());

    let mut left_out = Vec::new();
    let mut wanted = outcome_columns.clone();
    for (column, name) in table.header.iter().enumerate().filter(|(column, _)| !outcome_columns.contains(column)) {
        // A column that names patients is read even if it is ignored, to check that none is there twice.
        let unchosen = (options.only.is_some() && !only.contains(&column)) || ignored.contains(&column);
        if unchosen && !identifiers::is_identifier_name(name, column) {
            left_out.push(LeftOut { name: name.clone(), reason: Reason::NotChosen });
        } else {
            wanted.push(column);
        }
    }
    let (mut columns, origin) = cells::load(table, &wanted)?;
    let (outcomes, coding) = take_outcomes(&mut columns, &positions, &options.outcome, None, &origin)?;

    if outcomes.len() == 1 {
        return Err(origin.file.error("there is only one row"));
    }
    let no_options = FieldOptions::default();
    let interpret = |cells: Cells| {
        identifiers::check_no_repeated_patient(&cells, &outcomes, &origin)?;
        let chosen =
            only.contains(&cells.position) || (has_stated_kind(cells.position) && !ignored.contains(&cells.position));
        let name = cells.name.clone();
        let stated = stated.get(&cells.position).copied().unwrap_or(&no_options);
        Ok(predictor(cells, stated, chosen, &origin)?.map_err(|reason| LeftOut { name, reason }))
    };
    let interpreted: Vec<Result<_>> = columns.into_par_iter().map(interpret).collect();
    let mut predictors = Vec::new();
    for column in interpreted {
        match column? {
            Ok(predictor) => predictors.push(predictor),
            Err(other) => left_out.push(other),
        }
    }
    if predictors.is_empty() {
        let reasons = text::listed(left_out.iter().map(ToString::to_string));
        return Err(origin.file.error(format!("no column can serve as a predictor. Left out: {reasons}")));
    }
    let cohort = Cohort::new(predictors, &outcomes, coding, left_out);
    let exempt_from_leak_check: Vec<_> =
        (options.fields.iter().flatten()).filter_map(|(name, stated)| stated.kind.map(|_| text::key(name))).collect();
    let leak = cohort.fields.par_iter().zip(&cohort.columns).find_map_first(|(field, column)| {
        let how = leaks::find(&cohort, field, column)
            .filter(|_| !exempt_from_leak_check.contains(&text::key(&field.name)))?;
        Some(origin.file.clone().column(&field.name).error(format!(
            "this field gives the outcome away: {how}. Pass --ignore {}, or, if it really is known when follow-up \
             starts, state its kind in the config",
            field.name
        )))
    });
    leak.map_or(Ok(cohort), Err)
}

/// Removes the first columns, which are those at `positions`, and reads them.
fn take_outcomes(
    columns: &mut Vec<Cells>,
    positions: &OutcomeColumns<usize>,
    options: &OutcomeOptions,
    trained: Option<&OutcomeCoding>,
    origin: &Origin,
) -> Result<(Vec<Outcome>, OutcomeCoding)> {
    let (taken, mut next) = (columns.drain(..positions.iter().count()).collect::<Vec<Cells>>(), 0);
    let cells = positions.try_map(|_| {
        next += 1;
        Ok(&taken[next - 1])
    })?;
    cells.read(options, trained, origin)
}

/// Turns a column into a predictor, or gives the reason to leave it out. A column that the user has `chosen` is never
/// taken for an identifier.
fn predictor(
    cells: Cells,
    stated: &FieldOptions,
    chosen: bool,
    origin: &Origin,
) -> Result<std::result::Result<(Field, Column), Reason>> {
    let holds_identifiers = || {
        identifiers::holds_identifiers(&cells)
            && !cells.texts().take(DATE_SAMPLE_CELLS).all(super::dates::looks_like_date)
    };
    if !chosen && (identifiers::is_identifier_name(&cells.name, cells.position) || holds_identifiers()) {
        return Ok(Err(Reason::Identifier));
    }
    if cells.name.is_empty() {
        return Ok(Err(Reason::Unnamed));
    }
    let (field, column) = encode(infer::field(&cells, stated, origin)?, cells, origin)?;
    Ok(match column.values.len() {
        0 => Err(Reason::Empty),
        1 => Err(Reason::Constant),
        _ => Ok((field, column)),
    })
}

fn encode(field: Field, cells: Cells, origin: &Origin) -> Result<(Field, Column)> {
    let encoder = Encoder::new(vec![field.clone()]);
    let encode = |(code, cell)| {
        let value = encoder.encode(0, Input::Text(cell, cells.notation));
        value.map_err(|problem| origin.first(&cells, code).error(problem.message))
    };
    let dictionary = cells.texts().enumerate().map(encode).collect::<Result<Vec<f64>>>()?;
    Ok((field, Column::from_dictionary(&dictionary, cells.codes)))
}
