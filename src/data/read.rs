//! Reads a cohort for training, when its fields have to be found in the file, and runs every check on it.

use foldhash::HashMap;
use rayon::prelude::*;

use super::cells::{self, Cells, Origin};
use super::column_field::{Told, field_of_column};
use super::objection::{Objection, Remedy, refuse};
use super::options::{FieldOptions, ReadOptions};
use super::outcome::{Outcomes, take_outcomes};
use super::outcome_columns::OutcomeColumns;
use super::source::Source;
use super::table::Table;
use super::{identifiers, leaks, repeats};
use crate::cohort::{Cohort, Column};
use crate::error::{Error, Result};
use crate::schema::{Field, LeftOut, Reason, wording};

/// Reads a cohort to train on.
pub fn read_cohort(source: Source, options: &ReadOptions) -> Result<Cohort> {
    survey(source, options)?.into_cohort()
}

/// All that could be made of a file, and all that is wrong with it.
pub struct Survey {
    /// It has no rows if the outcome cannot be read at all.
    pub cohort: Cohort,
    pub objections: Vec<Objection>,
    pub header: Vec<String>,
    /// What a user should know about rows that were left out.
    pub notes: Vec<String>,
    origin: Origin,
}

impl Survey {
    pub fn into_cohort(self) -> Result<Cohort> {
        refuse(&self.objections)?;
        if self.cohort.rows() == 1 {
            return Err(self.origin.file.error("there is only one row"));
        }
        if self.cohort.fields.is_empty() {
            let reasons = wording::listed(self.cohort.left_out.iter().map(ToString::to_string));
            return Err(self.origin.file.error(format!("no column can serve as a predictor. Left out: {reasons}")));
        }
        Ok(self.cohort)
    }

    pub fn left_out(&self) -> &[LeftOut] {
        &self.cohort.left_out
    }
}

/// What the options say about the columns of one table, by their positions.
struct Roles<'a> {
    outcome: OutcomeColumns<usize>,
    ignored: Vec<usize>,
    only: Option<Vec<usize>>,
    kept: Vec<usize>,
    stated: HashMap<usize, &'a FieldOptions>,
}

impl<'a> Roles<'a> {
    fn new(table: &Table, outcome: OutcomeColumns<usize>, options: &'a ReadOptions) -> Result<Self> {
        let named = |names: &Option<Vec<String>>| names.as_deref().map(|names| table.require_all(names)).transpose();
        let stated = options.fields.iter().flatten().map(|(name, stated)| Ok((table.require(name)?, stated)));
        let roles = Self {
            outcome,
            ignored: named(&options.ignore)?.unwrap_or_default(),
            only: named(&options.only)?,
            kept: named(&options.keep)?.unwrap_or_default(),
            stated: stated.collect::<Result<_>>()?,
        };
        match roles.only.iter().flatten().find(|&&column| roles.is_outcome(column) || roles.ignored.contains(&column)) {
            Some(&column) => Err(Error::Options(format!(
                "{:?} is in --only, but is also ignored or part of the outcome",
                table.header[column]
            ))),
            None => Ok(roles),
        }
    }

    fn is_outcome(&self, column: usize) -> bool {
        self.outcome.iter().any(|&own| own == column)
    }

    fn is_outside_only(&self, column: usize) -> bool {
        self.only.as_ref().is_some_and(|only| !only.contains(&column) && !self.kept.contains(&column))
    }

    fn is_wanted(&self, column: usize) -> bool {
        !self.is_outside_only(column) && !self.ignored.contains(&column)
    }

    /// Whether the user has said that the column is known at the start.
    fn is_vouched_for(&self, column: usize) -> bool {
        self.kept.contains(&column) || self.stated.get(&column).is_some_and(|stated| stated.kind.is_some())
    }
}

pub fn survey(source: Source, options: &ReadOptions) -> Result<Survey> {
    let names = OutcomeColumns::named(&options.outcome, None)?;
    let table = Table::open(
        source,
        &names.expected().iter().map(String::as_str).collect::<Vec<_>>(),
        &options.outcome.rows,
        None,
    )?;
    let (roles, header) = (Roles::new(&table, names.locate(&table, &options.outcome)?, options)?, table.header.clone());
    // An ignored column is read too: it may show that patients repeat, or that another column gives the outcome away.
    let is_read = |&column: &usize| {
        roles.is_outcome(column)
            || !roles.is_outside_only(column)
            || identifiers::is_identifier_name(&header[column], column)
    };
    let (read, unread): (Vec<usize>, Vec<usize>) = (0..header.len()).partition(is_read);
    let (mut columns, mut origin) = cells::load(table, &read)?;
    let is_outcome_kept = roles.outcome.iter().any(|column| roles.kept.contains(column));
    let Outcomes { rows: outcomes, coding, mut objections, unsteady_columns } =
        take_outcomes(&mut columns, &mut origin, &roles.outcome, (&options.outcome, None), is_outcome_kept)?;
    columns.retain(|cells| !roles.is_outcome(cells.position));
    let is_vouched_for = |cells: &Cells| roles.is_vouched_for(cells.position);
    let repeated = (!outcomes.is_empty())
        .then(|| repeats::repeated_patients(&columns, is_vouched_for, &outcomes, &origin))
        .flatten();

    let mut found = FieldColumns::of(columns, &roles, &coding.rows.na, &unsteady_columns, &origin);
    found
        .left_out
        .extend(unread.iter().map(|&column| LeftOut { name: header[column].clone(), reason: Reason::NotChosen }));
    if let Some(repeated) = &repeated {
        found.objections.retain(|own| own.column() != repeated.column());
    }
    objections.extend(repeated.into_iter().chain(found.objections));
    let whole = Cohort::new(found.fields, &outcomes, coding, found.left_out);
    let positions: HashMap<&str, usize> = header.iter().map(String::as_str).zip(0..).collect();
    let column_of = |field: usize| positions[whole.fields[field].name.as_str()];
    let wanted: Vec<usize> = (0..whole.fields.len()).filter(|&field| roles.is_wanted(column_of(field))).collect();
    let leaks = if outcomes.len() > 1 { leaks::find(&whole) } else { vec![None; whole.fields.len()] };
    for &field in wanted.iter().filter(|&&field| !roles.is_vouched_for(column_of(field))) {
        let place = origin.file.clone().column(&whole.fields[field].name);
        objections.extend(
            leaks[field]
                .as_ref()
                .map(|how| *place.objection(format!("this field gives the outcome away: {how}"), Remedy::LeaveOutLeak)),
        );
    }
    let cohort = if wanted.len() == whole.fields.len() { whole } else { whole.with_fields(&wanted) };
    if !is_outcome_kept
        && !cohort.fields.is_empty()
        && !objections.iter().any(|own| matches!(own.remedy, Remedy::Repeats { .. }))
    {
        objections.extend(repeats::copied_rows(&cohort, &origin));
    }
    Ok(Survey { cohort, objections, header, notes: origin.notes.clone(), origin })
}

/// Codes under this, such as 9 and 99, are ordinary values of many fields.
const LEAST_LARGE_CODE: f64 = 998.0;

/// What the columns other than the outcome's make.
#[derive(Default)]
struct FieldColumns {
    /// Among them are the ignored columns of numbers.
    fields: Vec<(Field, Column)>,
    left_out: Vec<LeftOut>,
    objections: Vec<Objection>,
}

impl FieldColumns {
    fn of(columns: Vec<Cells>, roles: &Roles<'_>, na: &[String], unsteady: &[usize], origin: &Origin) -> Self {
        let no_options = FieldOptions::default();
        let interpret = |cells: Cells| {
            let (column, name) = (cells.position, cells.name.clone());
            let told = Told {
                stated: roles.stated.get(&column).copied().unwrap_or(&no_options),
                na,
                is_chosen: roles.is_wanted(column) && (roles.only.is_some() || roles.is_vouched_for(column)),
                is_kept: roles.kept.contains(&column),
            };
            (column, name, field_of_column(cells, &told, origin))
        };
        let mut found = Self::default();
        for (column, name, made) in columns.into_par_iter().map(interpret).collect::<Vec<_>>() {
            match (made, roles.is_wanted(column)) {
                (Ok(Ok(_) | Err(Reason::Constant)) | Err(_), true) if unsteady.contains(&column) => {
                    let fault = "its value differs between one patient's rows";
                    found
                        .objections
                        .push(*origin.file.clone().column(&name).objection(fault, Remedy::LeaveOutUnsteady));
                }
                (Ok(Err(reason @ Reason::Identifier)), _) | (Ok(Err(reason)), true) => {
                    found.left_out.push(LeftOut { name, reason })
                }
                (made, false) => {
                    found.fields.extend(made.into_iter().flatten().filter(|(field, _)| field.range.is_some()));
                    found.left_out.push(LeftOut { name, reason: Reason::NotChosen });
                }

                (Ok(Ok(field)), true) => found.fields.push(field),
                (Err(objection), true) => found.objections.push(*objection),
            }
        }
        found.mark_codes_that_are_real_elsewhere();
        found
    }

    /// `--na 99` would also take the age of a patient of 99, so such a code has to be given for its own field. A
    /// small one may be real in a later patient even if it is in none of these.
    fn mark_codes_that_are_real_elsewhere(&mut self) {
        for objection in &mut self.objections {
            if let Remedy::Recode { gaps, is_real_elsewhere, .. } = &mut objection.remedy {
                let accepts = |field: &Field, gap: &String| {
                    let is_within = |range: crate::schema::Range| {
                        gap.parse().is_ok_and(|code| (range.min..=range.max).contains(&code))
                    };
                    field.range.is_some_and(is_within)
                        || field.levels.iter().any(|level| gap.parse::<f64>().is_ok() && level.value == *gap)
                };
                let is_small =
                    |gap: &String| gap.parse().is_ok_and(|code: f64| (0.0..LEAST_LARGE_CODE).contains(&code));
                *is_real_elsewhere = gaps.iter().any(is_small)
                    || self.fields.iter().any(|(field, _)| gaps.iter().any(|gap| accepts(field, gap)));
            }
        }
    }
}
