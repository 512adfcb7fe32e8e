//! Reads the columns of the outcome and of the study's design.

use std::collections::BTreeSet;

use super::cells::{Cells, Origin};
use super::options::OutcomeOptions;
use super::status;
use super::table::Table;
use crate::cohort::set_clusters;
use crate::error::{Error, Result};
use crate::schema::levels::LevelKey;
use crate::schema::{OutcomeCoding, number, text};
use crate::survival::{Outcome, Status};

/// The columns that hold the outcome and the design: at first their names, then their positions, and then their cells.
pub struct OutcomeColumns<T> {
    /// The time, or the start and the end.
    times: Vec<T>,
    event: T,
    entry: Option<T>,
    weights: Option<T>,
    pub cluster: Option<T>,
}

impl<T> OutcomeColumns<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.times.iter().chain([&self.event]).chain([&self.entry, &self.weights, &self.cluster].into_iter().flatten())
    }

    /// Changes each column, in the order of [`OutcomeColumns::iter`].
    pub fn try_map<U>(&self, mut change: impl FnMut(&T) -> Result<U>) -> Result<OutcomeColumns<U>> {
        Ok(OutcomeColumns {
            times: self.times.iter().map(&mut change).collect::<Result<_>>()?,
            event: change(&self.event)?,
            entry: self.entry.as_ref().map(&mut change).transpose()?,
            weights: self.weights.as_ref().map(&mut change).transpose()?,
            cluster: self.cluster.as_ref().map(&mut change).transpose()?,
        })
    }
}

impl<'a> OutcomeColumns<&'a str> {
    /// A column that the options do not name is taken from the model's training file.
    pub fn named(options: &'a OutcomeOptions, trained: Option<&'a OutcomeCoding>) -> Result<Self> {
        let times = match (&options.time, &options.start, &options.end) {
            (Some(time), None, None) => Some(vec![time]),
            (None, Some(start), Some(end)) => Some(vec![start, end]),
            (None, None, None) => trained.map(|coding| coding.time_columns.iter().collect()),
            _ => None,
        };
        let named = times.zip(options.event.as_ref().or(trained.map(|coding| &coding.event_column)));
        let unnamed = "name the outcome with --event COL, and either --time COL or both --start COL and --end COL";
        let (times, event) = named.ok_or_else(|| Error::Options(unnamed.into()))?;
        let or_trained = |own: &'a Option<String>, of: fn(&OutcomeCoding) -> &Option<String>| {
            own.as_deref().or(trained.and_then(|coding| of(coding).as_deref()))
        };
        Ok(Self {
            times: times.into_iter().map(String::as_str).collect(),
            event,
            entry: or_trained(&options.entry, |coding| &coding.entry_column),
            weights: or_trained(&options.weights, |coding| &coding.weight_column),
            cluster: or_trained(&options.cluster, |coding| &coding.cluster_column),
        })
    }

    /// The columns' positions. Weights and clusters belong to one sample, so another file need not have those of the
    /// training file.
    pub fn locate(mut self, table: &Table, options: &OutcomeOptions) -> Result<OutcomeColumns<usize>> {
        self.weights = self.weights.filter(|name| options.weights.is_some() || table.position(name).is_some());
        self.cluster = self.cluster.filter(|name| options.cluster.is_some() || table.position(name).is_some());
        let positions = self.try_map(|name| table.require(name))?;
        if positions.iter().collect::<BTreeSet<_>>().len() < positions.iter().count() {
            return Err(Error::Options("two parts of the outcome name the same column".into()));
        }
        Ok(positions)
    }
}

impl OutcomeColumns<&Cells> {
    pub fn read(
        &self,
        options: &OutcomeOptions,
        trained: Option<&OutcomeCoding>,
        origin: &Origin,
    ) -> Result<(Vec<Outcome>, OutcomeCoding)> {
        let times = match self.times[..] {
            [start, end] => super::dates::days_between(start, end, options.date_order, origin)?,
            _ => read_numbers(self.times[0], "time", origin)?,
        };
        let (statuses, meanings) = read_statuses(self.event, options, trained, origin)?;
        let mut outcomes: Vec<Outcome> =
            times.into_iter().zip(statuses).map(|(time, status)| Outcome::new(time, status)).collect();
        let refuse = |cells: &Cells, row: usize, fault: String| {
            Err(origin.column(cells).row(origin.row_numbers[row]).error(fault))
        };
        if let Some(cells) = self.entry {
            for (row, (outcome, entry)) in
                outcomes.iter_mut().zip(read_numbers(cells, "entry time", origin)?).enumerate()
            {
                if entry > outcome.time {
                    let time = outcome.time;
                    return refuse(
                        cells,
                        row,
                        format!(
                            "the entry, {entry}, is after the end of follow-up, {time}; both count from the same origin"
                        ),
                    );
                }
                *outcome = outcome.entering_at(entry);
            }
        }
        if let Some(cells) = self.weights {
            for (row, (outcome, weight)) in outcomes.iter_mut().zip(read_numbers(cells, "weight", origin)?).enumerate()
            {
                if weight == 0.0 {
                    return refuse(
                        cells,
                        row,
                        "the weight is 0; a weight has to be positive, so remove the row".into(),
                    );
                }
                outcome.weight = weight;
            }
        }
        if let Some(cells) = self.cluster {
            set_clusters(&mut outcomes, &read_clusters(cells, origin)?);
        }
        let values = |wanted: Status| {
            meanings.iter().filter(|(_, own)| **own == wanted).map(|(status, _)| status.clone()).collect()
        };
        let name = |cells: &Cells| cells.name.clone();
        let coding = OutcomeCoding {
            time_columns: self.times.iter().copied().map(name).collect(),
            event_column: name(self.event),
            event_values: values(Status::Event),
            censored_values: values(Status::Censored),
            competing_values: values(Status::Competing),
            entry_column: self.entry.map(name),
            weight_column: self.weights.map(name),
            cluster_column: self.cluster.map(name),
        };
        Ok((outcomes, coding))
    }
}

/// Each row's number, which has to be there and not be negative.
fn read_numbers(cells: &Cells, what: &str, origin: &Origin) -> Result<Vec<f64>> {
    let read = |(code, cell): (usize, &str)| {
        let fault = match number::parse(cell, cells.notation) {
            Ok(number) if number >= 0.0 => return Ok(number),
            Ok(number) => format!("the {what} {number} is negative"),
            Err(_) if text::is_gap(cell) => format!("the {what} is missing; fill it in or remove the row"),
            Err(_) if super::dates::looks_like_date(cell) => {
                "this is a date; name two columns of dates with --start and --end".to_owned()
            }
            Err(unreadable) => unreadable.explain(cell),
        };
        Err(origin.first(cells, code).error(fault))
    };
    let numbers = cells.texts().enumerate().map(read).collect::<Result<Vec<f64>>>()?;
    Ok(cells.by_row(&numbers))
}

fn read_statuses(
    cells: &Cells,
    options: &OutcomeOptions,
    trained: Option<&OutcomeCoding>,
    origin: &Origin,
) -> Result<(Vec<Status>, status::Meanings)> {
    if let Some(code) = cells.texts().position(text::is_gap) {
        return Err(origin.first(cells, code).error("the status is missing; fill it in or remove the row"));
    }
    let statuses: Vec<String> = cells.texts().map(|cell| status::canonical(cell, cells.notation)).collect();
    let meanings =
        status::place(&cells.name, &statuses.iter().cloned().collect(), options, trained).map_err(|fault| {
            let code = statuses.iter().position(|status| Some(status) == fault.status.as_ref());
            code.map_or_else(|| origin.column(cells), |code| origin.first(cells, code)).error(fault.message)
        })?;
    Ok((cells.by_row(&statuses.iter().map(|status| meanings[status]).collect::<Vec<_>>()), meanings))
}

/// Each row's cluster, as a number that does not depend on the order of the rows or on how a label is spelled.
fn read_clusters(cells: &Cells, origin: &Origin) -> Result<Vec<usize>> {
    if let Some(code) = cells.texts().position(text::is_gap) {
        return Err(origin.first(cells, code).error("the cluster is missing; fill it in or remove the row"));
    }
    let labels: Vec<LevelKey> = cells.texts().map(|cell| LevelKey::of_label(cell, cells.notation)).collect();
    let mut sorted: Vec<&LevelKey> = labels.iter().collect();
    sorted.sort_unstable();
    Ok(cells.by_row(&labels.iter().map(|label| sorted.partition_point(|&earlier| earlier < label)).collect::<Vec<_>>()))
}
