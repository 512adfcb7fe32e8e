//! Builds a cohort from columns in memory.

use foldhash::HashMap;

use super::describe::{Accepted, describe_numbers};
use super::{Cohort, Column, set_clusters};
use crate::error::{Error, Result};
use crate::limits::{MAX_COLUMNS, MAX_LEVELS, MAX_ROWS};
use crate::schema::levels::{Spelling, levels_of};
use crate::schema::number::{self, Notation};
use crate::schema::{Encoder, Field, Kind, LeftOut, OutcomeCoding, Reason, text, wording};
use crate::survival::{Outcome, Status, StudyDesign};

/// A cohort that is being put together, one column at a time. [`Cohort::builder`] starts one.
///
/// The same values give the same forest as they would from a file. Unlike a file's, these columns are all taken to be
/// predictors that were known when follow-up started: none is checked for being an identifier or giving the outcome away.
#[derive(Debug)]
pub struct CohortBuilder {
    outcomes: Vec<Outcome>,
    predictors: Vec<(Field, Column)>,
    left_out: Vec<LeftOut>,
    /// The keys of the names so far.
    names: foldhash::HashSet<String>,
}

impl Cohort {
    /// Starts a cohort from each patient's follow-up time, and whether that follow-up ended with the event.
    pub fn builder(times: &[f64], events: &[bool]) -> Result<CohortBuilder> {
        if times.len() != events.len() || !(2..=MAX_ROWS).contains(&times.len()) {
            let (times, events) = (times.len(), events.len());
            return Err(Error::Cohort(format!(
                "there are {times} times and {events} statuses; give as many of each, from 2 to {MAX_ROWS}"
            )));
        }
        let outcome = |(row, (&time, &event)): (usize, (&f64, &bool))| match number::canonical(time) {
            Some(time) if time >= 0.0 => Ok(Outcome::new(time, if event { Status::Event } else { Status::Censored })),
            _ => Err(Error::Cohort(format!("the time at index {row} is {time}, and has to be 0 or more, and finite"))),
        };
        let outcomes = times.iter().zip(events).enumerate().map(outcome).collect::<Result<_>>()?;
        Ok(CohortBuilder { outcomes, predictors: Vec::new(), left_out: Vec::new(), names: Default::default() })
    }
}

impl CohortBuilder {
    /// Marks the patients whose follow-up ended with a competing event, after which the event could not happen.
    pub fn competing_events(self, had_one: &[bool]) -> Result<Self> {
        self.set_each("competing event", had_one, |outcome, had_one| match had_one {
            true if outcome.is_event() => Err("belongs to a patient who had the event"),
            true => Ok(Outcome { status: Status::Competing, ..outcome }),
            false => Ok(outcome),
        })
    }

    /// Gives the time at which each patient came under observation, on the scale of the follow-up times.
    pub fn entry_times(self, times: &[f64]) -> Result<Self> {
        self.set_each("entry time", times, |outcome, time| {
            let entry = number::canonical(time).filter(|entry| (0.0..=outcome.time).contains(entry));
            entry.map(|entry| outcome.entering_at(entry)).ok_or("is not from 0 to the end of that follow-up")
        })
    }

    /// Gives each patient's sampling weight: the number of people whom they stand for.
    pub fn weights(self, weights: &[f64]) -> Result<Self> {
        self.set_each("weight", weights, |outcome, weight| {
            let weight = number::canonical(weight).filter(|&weight| weight > 0.0);
            weight.map(|weight| Outcome { weight, ..outcome }).ok_or("is not a finite number over 0")
        })
    }

    /// Says which rows belong together, such as those of one patient or one centre.
    pub fn clusters<Label: Ord>(self, labels: &[Label]) -> Result<Self> {
        let mut builder = self.set_each("cluster", &vec![(); labels.len()], |outcome, ()| Ok(outcome))?;
        set_clusters(&mut builder.outcomes, labels);
        Ok(builder)
    }

    fn set_each<T: Copy>(
        mut self,
        what: &str,
        values: &[T],
        set: impl Fn(Outcome, T) -> std::result::Result<Outcome, &'static str>,
    ) -> Result<Self> {
        if values.len() != self.outcomes.len() {
            return Err(Error::Cohort(format!(
                "there are {} {what}s for {} patients",
                values.len(),
                self.outcomes.len()
            )));
        }
        for (row, (outcome, &value)) in self.outcomes.iter_mut().zip(values).enumerate() {
            *outcome =
                set(*outcome, value).map_err(|fault| Error::Cohort(format!("the {what} at index {row} {fault}")))?;
        }
        Ok(self)
    }

    /// Adds a numeric field. NaN is a gap.
    pub fn numbers(self, name: &str, values: &[f64]) -> Result<Self> {
        let canonical = |(row, &value): (usize, &f64)| match number::canonical(value) {
            None if !value.is_nan() => Err(fault(name, &format!("{value:e}, at index {row}, is not a usable number"))),
            canonical => Ok(canonical.unwrap_or(f64::NAN)),
        };
        let values: Vec<f64> = values.iter().enumerate().map(canonical).collect::<Result<_>>()?;
        let column = Column::from_dictionary(&values, (0..values.len() as u32).collect());
        let mut field = Field::new(name, Kind::Numeric);
        describe_numbers(&mut field, &column.counted_values(), Accepted::FromData);
        self.add(field, column)
    }

    /// Adds a field of unordered levels. Letter case and spacing do not matter, and an empty text or `NA` is a gap.
    pub fn categories<T: AsRef<str>>(self, name: &str, values: impl IntoIterator<Item = T>) -> Result<Self> {
        let values: Vec<T> = values.into_iter().collect();
        let (mut spellings, mut positions) = (Vec::new(), HashMap::default());
        let mut codes = Vec::with_capacity(values.len());
        for text in values.iter().map(AsRef::as_ref) {
            let position = *positions.entry(text).or_insert(spellings.len());
            if position == spellings.len() {
                spellings.push(Spelling { text, number: number::parse(text, Notation::Plain).ok(), rows: 0 });
            }
            spellings[position].rows += 1;
            codes.push(position as u32);
        }
        let texts: Vec<&str> = spellings.iter().map(|spelling| spelling.text).collect();
        spellings.retain(|spelling| !text::is_gap(spelling.text));
        let field = Field { levels: levels_of(&spellings), ..Field::new(name, Kind::Unordered) };
        if field.levels.len() > MAX_LEVELS {
            return Err(fault(name, &format!("{} levels are more than the limit of {MAX_LEVELS}", field.levels.len())));
        }
        let encoder = Encoder::new(vec![field.clone()]);
        let encode = |text: &str| encoder.encode(0, text.into()).map_err(|problem| fault(name, &problem.message));
        let dictionary: Vec<f64> = texts.into_iter().map(encode).collect::<Result<_>>()?;
        self.add(field, Column::from_dictionary(&dictionary, codes))
    }

    /// The cohort. A field that is empty or constant is left out of it.
    pub fn build(self) -> Result<Cohort> {
        if self.predictors.is_empty() {
            return Err(Error::Cohort("no field has two different values, so none can serve as a predictor".into()));
        }
        // What a file of further patients has to call its outcome, in order to be judged by this cohort's model.
        let design = StudyDesign::of(&self.outcomes);
        let coding = OutcomeCoding {
            time_columns: vec!["time".into()],
            event_column: "status".into(),
            event_values: vec!["1".into()],
            censored_values: vec!["0".into()],
            competing_values: design.competing_events.then(|| "2".into()).into_iter().collect(),
            entry_column: design.delayed_entry.then(|| "entry".into()),
            time_source: Default::default(),
            rows: Default::default(),
            weight_column: design.weights.then(|| "weight".into()),
            cluster_column: design.clusters.then(|| "cluster".into()),
        };
        Ok(Cohort::new(self.predictors, &self.outcomes, coding, self.left_out))
    }

    fn add(mut self, field: Field, column: Column) -> Result<Self> {
        let (values, rows) = (column.ranks.len(), self.outcomes.len());
        if values != rows {
            return Err(fault(&field.name, &format!("there are {values} values for {rows} patients")));
        }
        if field.name.is_empty() || !self.names.insert(text::key(&field.name).into_owned()) {
            return Err(fault(&field.name, "each field needs a name of its own"));
        }
        if self.names.len() > MAX_COLUMNS {
            return Err(fault(&field.name, &format!("there are more than the limit of {MAX_COLUMNS} fields")));
        }
        match column.values.len() {
            0 => self.left_out.push(LeftOut { name: field.name, reason: Reason::Empty }),
            1 => self.left_out.push(LeftOut { name: field.name, reason: Reason::Constant }),
            _ => self.predictors.push((Field { missing_rows: column.gaps() as u32, ..field }, column)),
        }
        Ok(self)
    }
}

fn fault(field: &str, message: &str) -> Error {
    Error::Cohort(format!("field {}: {message}", wording::quoted(field)))
}
