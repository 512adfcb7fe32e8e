//! Turns rows of patients into the rows that `predict` writes.

use anyhow::Result;
use csv::ByteRecord;
use riskforest::data::{Row, Table, identifier_columns, locate_fields};
use riskforest::predict::{Explanation, Patient, Prediction, Predictor, Timeline, TimelineOptions};
use riskforest::schema::number::Notation;
use riskforest::schema::{PatientBuilder, Problem, Recoder, RowChoice, wording};
use riskforest::{Card, Error};

use super::console;
use super::files::escape_formula;
use super::in_sample::Tally;

/// What the user asked to have in the output.
#[derive(clap::Args)]
pub struct ScoringOptions {
    /// The times at which to give risks [default: the model's horizons]
    #[arg(long, value_name = "T,T,...", value_delimiter = ',', allow_negative_numbers = true)]
    times: Vec<String>,
    /// Give everything for a patient who is still free of any event at this time, or at the time in this column
    #[arg(long, value_name = "T|COL", allow_negative_numbers = true)]
    from: Option<String>,
    /// Add 95% intervals: how far each figure could move with another training cohort of the same size
    #[arg(long)]
    interval: bool,
    /// Fields that the file is meant to have no column for; they are imputed
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    missing: Vec<String>,
    /// Columns to copy to the output
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    carry: Vec<String>,
    /// Add each field's contribution to the risk at time T [default: the model's middle horizon]
    #[arg(long, value_name = "T", num_args = 0..=1, allow_negative_numbers = true)]
    explain: Option<Option<f64>>,
    #[command(flatten)]
    table: super::flags::TableFlags,
}

impl ScoringOptions {
    pub fn rows(&self) -> RowChoice {
        self.table.clone().into()
    }

    /// The time that `--from` gives, unless it names a column.
    pub fn fixed_from(&self) -> Option<f64> {
        self.from.as_ref()?.trim().parse().ok()
    }

    /// Whether every row is scored at the same times, and at no others.
    pub fn has_one_timeline(&self) -> bool {
        self.explain.is_none() && self.from.is_some() == self.fixed_from().is_some()
    }

    /// The times at which to give risks, each with its name as it was typed.
    pub fn times(&self, card: &Card) -> Result<(Vec<f64>, Vec<String>), Error> {
        let names: Vec<String> = match self.times.as_slice() {
            [] => card.horizon_times(self.fixed_from()).iter().map(f64::to_string).collect(),
            times => times.iter().map(|time| time.trim().to_owned()).collect(),
        };
        let parse =
            |time: &String| time.parse().map_err(|_| Error::Options(format!("--times: {time:?} is not a number")));
        Ok((names.iter().map(parse).collect::<Result<_, _>>()?, names))
    }
}

/// Where in the table a value is.
#[derive(Clone, Copy)]
struct Cell {
    column: usize,
    notation: Notation,
}

/// A row that could not be scored.
#[derive(Clone)]
pub struct Refusal {
    pub row: u64,
    pub reason: String,
}

/// Takes one kind of curve from a prediction.
type Curve = for<'p> fn(&'p Prediction<'_>) -> &'p [f64];

/// The times for the patients with one `from`.
struct Timelines {
    curves: Timeline,
    /// If the risk is to be explained, and that time is not before `from`.
    explained: Option<Timeline>,
}

enum TimelineSource {
    Shared(Box<Timelines>),
    /// Each row's `from` is in this cell.
    FromCell(Cell),
}

pub struct Scorer<'a> {
    predictor: &'a Predictor,
    times: Vec<f64>,
    explained_time: Option<f64>,
    interval: bool,
    timelines: TimelineSource,
    curves: Vec<Curve>,
    /// Whether an explanation adds its risk, which it does unless a curve has that column already.
    explains_risk: bool,
    /// The columns that are copied to the output.
    copied: Vec<usize>,
    /// Each field that has a column, with its position among the model's.
    fields: Vec<(usize, Cell)>,
    /// The words for a gap that were given for this file.
    gaps: Recoder,
    /// The number of cells in the table's header.
    width: usize,
    header: Vec<String>,
}

/// Some rows of the output.
pub struct ScoredRows {
    pub csv: Vec<u8>,
    pub refusals: Vec<Refusal>,
    pub tally: Tally,
}

impl<'a> Scorer<'a> {
    pub fn new(predictor: &'a Predictor, table: &Table, options: &ScoringOptions) -> Result<Self> {
        let (card, cell) = (predictor.card(), |column: usize| Cell { column, notation: table.notations[column] });
        if let Some(reason) = card.lacks_intervals().filter(|_| options.interval) {
            return Err(Error::Options(format!("--interval: {reason}")).into());
        }
        let (times, time_names) = options.times(card)?;
        let located = locate_fields(table, predictor.encoder(), &options.missing)?;
        for (field, _) in card.measurement_effects().filter(|(field, _)| table.position(&field.name).is_none()) {
            console::note(&format!(
                "note: a patient without {} counts as not measured, which this model takes as a sign of risk",
                field.name
            ));
        }
        let from_column = options
            .from
            .as_ref()
            .filter(|_| options.fixed_from().is_none())
            .map(|name| table.require(name))
            .transpose()?;
        let mut copied = identifier_columns(table, card);
        for column in table.require_all(&options.carry)? {
            copied.extend(Some(column).filter(|column| !copied.contains(column)));
        }
        let kinds: [(&str, bool, Curve); 5] = [
            ("survival", true, |own| &own.survival),
            ("risk", options.interval || card.has_competing_event(), |own| &own.risk),
            ("competing_risk", card.has_competing_event(), |own| own.competing_risk.as_deref().unwrap_or_default()),
            ("risk_low", options.interval, |own| own.interval.as_ref().map_or(&[], |own| &own.risk_low)),
            ("risk_high", options.interval, |own| own.interval.as_ref().map_or(&[], |own| &own.risk_high)),
        ];
        let kinds = kinds.iter().filter(|(_, is_wanted, _)| *is_wanted);
        let mut header = vec!["relative_risk".to_owned()];
        header.extend(kinds.clone().flat_map(|(kind, ..)| time_names.iter().map(move |time| format!("{kind}_{time}"))));
        header.extend(
            ["relative_risk_low", "relative_risk_high"].into_iter().filter(|_| options.interval).map(String::from),
        );
        let explained_time =
            options.explain.map(|time| time.unwrap_or_else(|| card.main_horizon(options.fixed_from())));
        let explained_risk = explained_time.map(|time| format!("risk_{time}")).filter(|name| !header.contains(name));
        if let Some(time) = explained_time {
            header.extend(explained_risk.clone().into_iter().chain([format!("baseline_risk_{time}")]));
            header.extend(
                card.fields.iter().map(|field| format!("contribution_{}", field.name)).chain(["worth_knowing".into()]),
            );
        }
        header.extend(["imputed", "warnings", "error"].map(String::from));
        if let Some(name) = copied.iter().map(|&column| &table.header[column]).find(|name| header.contains(name)) {
            return Err(Error::Options(format!(
                "the column {name:?} cannot be copied, since the output has one of that name"
            ))
            .into());
        }
        let mut scorer = Self {
            predictor,
            times,
            explained_time,
            interval: options.interval,
            timelines: TimelineSource::FromCell(cell(from_column.unwrap_or(0))),
            curves: kinds.map(|&(.., curve)| curve).collect(),
            explains_risk: explained_risk.is_some(),
            fields: located
                .into_iter()
                .enumerate()
                .filter_map(|(field, column)| Some((field, cell(column?))))
                .collect(),
            gaps: Recoder::of_gaps(&options.rows().na),
            width: table.header.len(),
            header: copied.iter().map(|&column| escape_formula(&table.header[column])).chain(header).collect(),
            copied,
        };
        // With a column, the times are still checked once, from the earliest time that a row could have.
        let from = if from_column.is_some() {
            card.cohort.entry.as_ref().map(|entry| entry.first)
        } else {
            options.fixed_from()
        };
        let timelines =
            scorer.timelines_from(from, f64::NEG_INFINITY).map_err(|problem| Error::Options(format!("--{problem}")))?;
        if from_column.is_none() {
            scorer.timelines = TimelineSource::Shared(timelines.into());
        }
        Ok(scorer)
    }

    /// Times before `earliest` are left out.
    fn timelines_from(&self, from: Option<f64>, earliest: f64) -> Result<Timelines, Problem> {
        let options = TimelineOptions { from, interval: self.interval, skip_median: true };
        let later: Vec<f64> = self.times.iter().copied().filter(|&time| time.is_nan() || time >= earliest).collect();
        let explained = |time: f64| {
            let timeline = self.predictor.timeline_with(&[time], TimelineOptions { interval: false, ..options });
            timeline.map_err(|problem| Problem { field: Some("explain".into()), ..problem })
        };
        Ok(Timelines {
            curves: self.predictor.timeline_with(if later.is_empty() { &self.times } else { &later }, options)?,
            explained: self
                .explained_time
                .filter(|&time| time.is_nan() || time >= earliest)
                .map(explained)
                .transpose()?,
        })
    }

    pub fn header(&self) -> Result<ScoredRows> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&self.header)?;
        Ok(ScoredRows {
            csv: writer.into_inner()?,
            refusals: Vec::new(),
            tally: Tally::new(self.predictor.card().fields.len()),
        })
    }

    fn encode(&self, row: &Row) -> PatientBuilder<'_> {
        let mut builder = self.predictor.encoder().patient();
        for &(field, Cell { column, notation }) in &self.fields {
            builder.set(field, self.gaps.recode(row.input(column, notation)));
        }
        builder
    }

    fn patient(&self, row: &Row) -> Result<Patient, String> {
        Table::width_mismatch(row, self.width).map_or(Ok(()), Err)?;
        self.predictor.accept(self.encode(row)).map_err(|problems| Problem::summary(&problems))
    }

    fn timelines_of_row(&self, row: &Row, Cell { column, notation }: Cell) -> Result<Timelines, String> {
        let from = row
            .input(column, notation)
            .number()
            .map_err(|_| format!("from: {} is not a time", wording::quoted(&row.cell(column))))?;
        self.timelines_from(Some(from), from).map_err(|problem| problem.to_string())
    }

    pub fn score(&self, rows: &[Row]) -> Result<ScoredRows> {
        let patients: Vec<_> = rows.iter().map(|row| self.patient(row)).collect();
        let accepted: Vec<&Patient> = patients.iter().flatten().collect();
        let mut predictions = match &self.timelines {
            TimelineSource::Shared(own) => self.predictor.predict_all(&accepted, &own.curves).into_iter(),
            TimelineSource::FromCell(_) => Default::default(),
        };
        let (mut writer, mut cells, mut refusals) =
            (csv::Writer::from_writer(Vec::new()), ByteRecord::new(), Vec::new());
        let mut tally = Tally::new(self.predictor.card().fields.len());
        for (row, patient) in rows.iter().zip(&patients) {
            cells.clear();
            cells.extend(self.copied.iter().map(|&column| escape_formula(&row.cell(column))));
            match patient {
                Ok(patient) => tally.add(patient.values()),
                // A row with too many gaps to be answered may still have been trained on.
                Err(_) if Table::width_mismatch(row, self.width).is_none() => {
                    self.encode(row).finish().iter().for_each(|values| tally.add(values));
                }
                Err(_) => {}
            }
            let answered = patient.as_ref().map_err(String::clone).and_then(|patient| {
                match (&self.timelines, predictions.next()) {
                    (TimelineSource::Shared(timelines), Some(prediction)) => {
                        self.add_answer(&mut cells, patient, &prediction, timelines)
                    }
                    (TimelineSource::Shared(_), None) => return Err("the patient was not scored".to_owned()),
                    (&TimelineSource::FromCell(cell), _) => {
                        let timelines = self.timelines_of_row(row, cell)?;
                        self.add_answer(
                            &mut cells,
                            patient,
                            &self.predictor.predict(patient, &timelines.curves),
                            &timelines,
                        );
                    }
                }
                Ok(())
            });
            if let Err(reason) = answered {
                cells.extend(std::iter::repeat_n("", self.header.len() - cells.len() - 1));
                cells.push_field(escape_formula(&reason).as_bytes());
                refusals.push(Refusal { row: row.number, reason });
            }
            writer.write_byte_record(&cells)?;
        }
        Ok(ScoredRows { csv: writer.into_inner()?, refusals, tally })
    }

    fn add_answer(
        &self,
        cells: &mut ByteRecord,
        patient: &Patient,
        prediction: &Prediction<'_>,
        timelines: &Timelines,
    ) {
        let add = |cells: &mut ByteRecord, number: f64| cells.push_field(zmij::Buffer::new().format(number).as_bytes());
        add(cells, prediction.relative_risk);
        let from = timelines.curves.from().unwrap_or(0.0);
        for curve in &self.curves {
            // A time before this row's `from` has no risk.
            let mut values = curve(prediction).iter();
            for &time in &self.times {
                match (time >= from).then(|| values.next()).flatten() {
                    Some(&value) => add(cells, value),
                    None => cells.push_field(b""),
                }
            }
        }
        prediction.interval.iter().flat_map(|own| own.relative_risk).for_each(|end| add(cells, end));
        if let Some(explanation) =
            timelines.explained.as_ref().map(|timeline| self.predictor.explain(patient, timeline))
        {
            self.explained_numbers(&explanation).into_iter().for_each(|number| add(cells, number));
            let ranges =
                explanation.missing.iter().map(|it| format!("{}: {:.3} to {:.3}", it.field, it.risk_low, it.risk_high));
            cells.push_field(escape_formula(&ranges.collect::<Vec<_>>().join("; ")).as_bytes());
        }
        let last = [
            escape_formula(&prediction.imputed.join(";")),
            escape_formula(&Problem::summary(&prediction.warnings)),
            String::new(),
        ];
        cells.extend(std::iter::repeat_n("", self.header.len() - cells.len() - last.len()));
        cells.extend(last);
    }

    /// The risk, the baseline, and the contributions in field order.
    fn explained_numbers(&self, explanation: &Explanation<'_>) -> Vec<f64> {
        let mut contributions: Vec<_> = explanation.contributions.iter().collect();
        contributions.sort_by_cached_key(|part| self.predictor.encoder().position(part.field));
        let risks = self.explains_risk.then_some(explanation.risk).into_iter().chain([explanation.baseline_risk]);
        risks.chain(contributions.iter().map(|part| part.contribution)).collect()
    }
}
