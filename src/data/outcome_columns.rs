//! Finds the columns of the outcome and of the study's design.

use std::collections::BTreeSet;

use super::options::OutcomeOptions;
use super::table::Table;
use crate::error::{Error, Result};
use crate::schema::{OutcomeCoding, TimeSource, text};

/// The columns that hold the outcome and the design: at first their names, then their positions, and then their cells.
pub struct OutcomeColumns<T> {
    pub start: Option<T>,
    /// The times, or with a start the end dates. The first that has a value counts.
    pub times: Vec<T>,
    pub event: Option<T>,
    pub entry: Option<T>,
    pub weights: Option<T>,
    pub cluster: Option<T>,
    /// See [`RowChoice::one_row_per`](crate::schema::RowChoice::one_row_per).
    pub patient: Option<T>,
}

impl<T> OutcomeColumns<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let others = [&self.event, &self.entry, &self.weights, &self.cluster, &self.patient];
        self.start.iter().chain(&self.times).chain(others.into_iter().flatten())
    }

    pub fn try_map<U>(&self, change: impl Fn(&T) -> Result<U>) -> Result<OutcomeColumns<U>> {
        let optional = |column: &Option<T>| column.as_ref().map(&change).transpose();
        Ok(OutcomeColumns {
            start: optional(&self.start)?,
            times: self.times.iter().map(&change).collect::<Result<_>>()?,
            event: optional(&self.event)?,
            entry: optional(&self.entry)?,
            weights: optional(&self.weights)?,
            cluster: optional(&self.cluster)?,
            patient: optional(&self.patient)?,
        })
    }
}

impl OutcomeColumns<String> {
    /// A column that the options do not name is taken from the model's training file.
    pub fn named(options: &OutcomeOptions, trained: Option<&OutcomeCoding>) -> Result<Self> {
        let unnamed = || {
            Error::Options(
                "name the outcome with --event COL, and either --time COL or both --start COL and --end COL".into(),
            )
        };
        let listed = |names: &String| names.split(',').map(str::to_owned).collect::<Vec<_>>();
        let (start, times) = match (&options.time, &options.start, &options.end, trained) {
            (Some(time), None, None, _) => (None, listed(time)),
            (None, Some(start), Some(end), _) => (Some(start.clone()), listed(end)),
            (None, None, None, Some(coding)) => {
                let (start, times) = coding.time_columns.split_at(usize::from(coding.time_source == TimeSource::Dates));
                (start.first().cloned(), times.to_vec())
            }
            _ => return Err(unnamed()),
        };
        let or_trained =
            |own: &Option<String>, of: fn(&OutcomeCoding) -> Option<String>| own.clone().or(trained.and_then(of));
        let ends_say_it = options.end.is_some() && times.len() > 1;
        let event =
            or_trained(&options.event, |coding| Some(coding.event_column.clone()).filter(|name| !name.is_empty()));
        let event = event.filter(|_| options.event.is_some() || !ends_say_it);
        if event.is_none() && (start.is_none() || times.len() < 2) {
            return Err(unnamed());
        }
        Ok(Self {
            start,
            times,
            event,
            entry: or_trained(&options.entry, |coding| coding.entry_column.clone()),
            weights: or_trained(&options.weights, |coding| coding.weight_column.clone()),
            cluster: or_trained(&options.cluster, |coding| coding.cluster_column.clone()),
            patient: or_trained(&options.rows.one_row_per, |coding| coding.rows.one_row_per.clone()),
        })
    }

    /// The names by which to know the header. A name may itself hold commas.
    pub fn expected(&self) -> Vec<String> {
        self.iter().cloned().chain([self.times.join(",")]).collect()
    }

    /// The columns' positions. Weights, clusters and repeats belong to one sample, so another file need not have those of
    /// the training file.
    pub fn locate(mut self, table: &Table, options: &OutcomeOptions) -> Result<OutcomeColumns<usize>> {
        let of_sample = [
            (&mut self.weights, &options.weights),
            (&mut self.cluster, &options.cluster),
            (&mut self.patient, &options.rows.one_row_per),
        ];
        for (column, given) in of_sample {
            column.take_if(|name| given.is_none() && table.position(name).is_none());
        }
        self.times = text::rejoin(&self.times, |name| table.position(name).is_some());
        let positions = self.try_map(|name| table.require(name))?;
        if positions.iter().collect::<BTreeSet<_>>().len() < positions.iter().count() {
            return Err(Error::Options("two parts of the outcome name the same column".into()));
        }
        Ok(positions)
    }
}
