//! Reads each row's outcome, and leaves out the rows that have none or that repeat a patient's.

use foldhash::HashMap;
use rayon::prelude::*;

use super::cells::{Cells, Origin};
use super::follow_up::{self, FollowUp};
use super::objection::{Checked, Objection, Remedy};
use super::options::OutcomeOptions;
use super::outcome_columns::OutcomeColumns;
use super::row_faults::RowFaults;
use super::status::{self, Meanings};
use crate::cohort::set_clusters;
use crate::error::Result;
use crate::schema::levels::LevelKey;
use crate::schema::{OutcomeCoding, Recoder, RowChoice, TimeSource, text};
use crate::survival::{Outcome, Status};

/// What the outcome's columns say.
#[derive(Default)]
pub struct Outcomes {
    /// One for each row that is left. It is empty if the statuses or the dates cannot be read at all.
    pub rows: Vec<Outcome>,
    pub coding: OutcomeCoding,
    pub objections: Vec<Objection>,
    /// The table's columns whose values differ between the rows of one patient, which count as one.
    pub unsteady_columns: Vec<usize>,
}

/// Reads the outcomes, and takes the rows that do not count out of `columns` and `origin`. `columns` are in the table's
/// order. `are_times_real` says that none is a placeholder.
pub fn take_outcomes(
    columns: &mut [Cells],
    origin: &mut Origin,
    positions: &OutcomeColumns<usize>,
    (options, trained): (&OutcomeOptions, Option<&OutcomeCoding>),
    are_times_real: bool,
) -> Result<Outcomes> {
    let choice = choice_with_trained(&options.rows, trained);
    let with_gaps = |position: &usize| {
        let cells = &columns[columns.partition_point(|own| own.position < *position)];
        Ok(with_stated_gaps(cells, &choice.na, positions.event == Some(*position)))
    };
    let (own, mut faults) = (positions.try_map(with_gaps)?, RowFaults::new(origin, choice.drop_bad_outcomes));
    let read = own.read(options, trained, are_times_real, &mut faults);
    let clusters = own.cluster.as_ref().map(|cells| labels(cells, "cluster", &mut faults));
    let patients = own.patient.as_ref().map(|cells| labels(cells, "patient", &mut faults));
    let mut kept: Vec<usize> = (0..faults.is_faulty.len()).filter(|&row| !faults.is_faulty[row]).collect();
    let (mut objections, mut notes) = faults.finish();
    let (outcomes, meanings) = read.unwrap_or_else(|objection| {
        objections.insert(0, *objection);
        Default::default()
    });
    let mut unsteady_columns = Vec::new();
    if let Some((patients, cells)) = patients.zip(own.patient.as_ref()) {
        let mut first_rows = HashMap::default();
        let pairs: Vec<(usize, usize)> =
            kept.iter().map(|&row| (row, *first_rows.entry(&patients[row]).or_insert(row))).collect();
        if let Some(&(row, first)) = pairs.iter().find(|&&(row, first)| outcomes.get(row) != outcomes.get(first)) {
            let fault = format!(
                "this patient has another outcome in row {}; choose rows with --where, or use --cluster",
                origin.row_numbers[first]
            );
            objections.push(*origin.cell(cells, row).objection(fault, Remedy::Stated));
        }
        let is_unsteady = |cells: &&Cells| pairs.iter().any(|&(row, first)| cells.codes[row] != cells.codes[first]);
        unsteady_columns = columns.iter().filter(is_unsteady).map(|cells| cells.position).collect();
        kept = pairs.iter().filter(|(row, first)| row == first).map(|&(row, _)| row).collect();
        notes.push(format!("{} rows are of {} patients, and each patient counts once", pairs.len(), kept.len()));
    }
    let mut rows: Vec<Outcome> = kept.iter().filter_map(|&row| outcomes.get(row).copied()).collect();
    if let Some(clusters) = clusters {
        set_clusters(&mut rows, &kept.iter().map(|&row| &clusters[row]).collect::<Vec<_>>());
    }
    if kept.is_empty() && objections.is_empty() {
        return Err(origin.file.clone().error("no row has an outcome that can be used"));
    }
    if kept.len() < origin.row_numbers.len() {
        columns.par_iter_mut().for_each(|cells| cells.retain(&kept));
        origin.row_numbers = kept.iter().map(|&row| origin.row_numbers[row]).collect();
    }
    origin.notes.extend(notes);
    Ok(Outcomes { rows, coding: own.coding(&meanings, choice), objections, unsteady_columns })
}

fn choice_with_trained(given: &RowChoice, trained: Option<&OutcomeCoding>) -> RowChoice {
    let mut choice = given.clone();
    if let Some(OutcomeCoding { rows: trained, .. }) = trained {
        choice.drop_bad_outcomes |= trained.drop_bad_outcomes;
        choice.na.extend(trained.na.iter().cloned());
    }
    choice
}

/// The column with the words of `na` made gaps. Outside a status, a number is one only if no value is greater: a
/// follow-up of 999 days is real, whatever 999 means in a laboratory's column.
fn with_stated_gaps(cells: &Cells, na: &[String], is_status: bool) -> Cells {
    let greatest = || cells.numbers().flatten().fold(f64::MIN, f64::max);
    let applies =
        |word: &&String| is_status || word.parse::<f64>().ok().is_none_or(|code| code < 0.0 || code >= greatest());
    let (recoder, mut own) = (Recoder::of_gaps(na.iter().filter(applies)), cells.clone());
    if !recoder.is_empty() {
        own.recode(&recoder);
    }
    own
}

/// Each row's label, in a form that does not depend on how it is spelled.
fn labels(cells: &Cells, what: &str, faults: &mut RowFaults<'_>) -> Vec<LevelKey> {
    let of_row = |(row, cell): (usize, &str)| {
        if text::is_gap(cell) {
            faults.add(cells, row, "missing value", || {
                (format!("the {what} is missing; fill it in or remove the row"), Remedy::Stated)
            });
        }
        LevelKey::of_label(cell, cells.notation)
    };
    cells.rows().into_iter().enumerate().map(of_row).collect()
}

impl OutcomeColumns<Cells> {
    /// An outcome for every row, which means nothing for a row that has a fault.
    fn read(
        &self,
        options: &OutcomeOptions,
        trained: Option<&OutcomeCoding>,
        are_times_real: bool,
        faults: &mut RowFaults<'_>,
    ) -> Checked<(Vec<Outcome>, Meanings)> {
        let columns: Vec<&Cells> = self.times.iter().collect();
        let FollowUp { times, entries, is_from_first } = match &self.start {
            Some(start) => follow_up::from_dates(start, &columns, self.entry.as_ref(), options.date_order, faults)?,
            None => follow_up::from_numbers(&columns, self.entry.as_ref(), are_times_real, faults),
        };
        let (statuses, meanings) = match &self.event {
            Some(cells) => read_statuses(cells, options, trained, faults)?,
            None => (
                is_from_first.iter().map(|&is| if is { Status::Event } else { Status::Censored }).collect(),
                Meanings::new(),
            ),
        };
        let mut outcomes: Vec<Outcome> =
            times.into_iter().zip(statuses).map(|(time, status)| Outcome::new(time, status)).collect();
        if let Some((cells, entries)) = self.entry.as_ref().zip(entries) {
            for (row, (outcome, entry)) in outcomes.iter_mut().zip(entries).enumerate() {
                if entry > outcome.time {
                    let fault = format!(
                        "the entry, {entry}, is after the end of follow-up, {}; both count from the same origin",
                        outcome.time
                    );
                    faults.add(cells, row, "late entry", || (fault, Remedy::Stated));
                }
                *outcome = outcome.entering_at(entry);
            }
        }
        if let Some(cells) = &self.weights {
            let weights = follow_up::read_numbers(&[cells], "weight", &Remedy::Stated, faults);
            for (row, (outcome, weight)) in outcomes.iter_mut().zip(weights).enumerate() {
                if weight == 0.0 {
                    faults.add(cells, row, "zero", || {
                        ("the weight is 0; a weight has to be positive, so remove the row".into(), Remedy::Stated)
                    });
                }
                outcome.weight = weight;
            }
        }
        Ok((outcomes, meanings))
    }

    fn coding(&self, meanings: &Meanings, choice: RowChoice) -> OutcomeCoding {
        let values = |wanted: Status| {
            meanings.iter().filter(|(_, own)| **own == wanted).map(|(status, _)| status.clone()).collect()
        };
        let name = |cells: &Option<Cells>| cells.as_ref().map(|cells| cells.name.clone());
        OutcomeCoding {
            time_columns: self.start.iter().chain(&self.times).map(|cells| cells.name.clone()).collect(),
            time_source: match self.start {
                Some(_) => TimeSource::Dates,
                None if self.times.iter().any(|cells| cells.variable.is_duration) => TimeSource::Durations,
                None => TimeSource::Numbers,
            },
            event_column: name(&self.event).unwrap_or_default(),
            event_values: values(Status::Event),
            censored_values: values(Status::Censored),
            competing_values: values(Status::Competing),
            entry_column: name(&self.entry),
            weight_column: name(&self.weights),
            cluster_column: name(&self.cluster),
            rows: choice,
        }
    }
}

fn read_statuses(
    cells: &Cells,
    options: &OutcomeOptions,
    trained: Option<&OutcomeCoding>,
    faults: &mut RowFaults<'_>,
) -> Checked<(Vec<Status>, Meanings)> {
    let statuses: Vec<Option<String>> =
        cells.texts().map(|cell| (!text::is_gap(cell)).then(|| status::of_cell(cell, cells))).collect();
    for row in (0..cells.codes.len()).filter(|&row| statuses[cells.codes[row] as usize].is_none()) {
        faults.add(cells, row, "missing value", || ("the status is missing".into(), Remedy::DropRows));
    }
    let found = statuses.iter().flatten().cloned().collect();
    let meanings = status::place(&cells.name, &found, options, trained).map_err(|fault| {
        let code = statuses.iter().position(|status| status.is_some() && *status == fault.status);
        let remedy =
            if code.is_some() { Remedy::PlaceStatuses(found.iter().cloned().collect()) } else { Remedy::Stated };
        code.map_or_else(|| faults.origin.column(cells), |code| faults.origin.first(cells, code))
            .objection(fault.message, remedy)
    })?;
    let by_text: Vec<Status> =
        statuses.iter().map(|status| status.as_ref().map_or(Status::Censored, |own| meanings[own])).collect();
    Ok((cells.by_row(&by_text), meanings))
}
