//! What a chart yields for each of a model's fields, and why.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chart::{Chart, items};
use super::clinical::{self, Standing};
use super::dates::Assessment;
use super::mapping::{Mapping, Population};
use super::source::{Gender, Presence, Source};
use super::{Refusal, observations};
use crate::model::TimeUnit;
use crate::predict::{Patient, Predictor};
use crate::schema::Problem;
use crate::schema::written::spelled;

/// One field's value, or the lack of one.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Finding {
    /// In the field's unit.
    pub value: Option<String>,
    pub date: Option<String>,
    /// The resource that the value came from.
    pub basis: Option<String>,
    /// Why there is no value, or what else to know about it.
    pub remarks: Vec<String>,
    /// False if the chart has no record on the matter, which means something only if the chart is whole.
    #[serde(skip)]
    pub recorded: bool,
}

impl Finding {
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { remarks: vec![reason.into()], recorded: true, ..Self::default() }
    }

    pub(super) fn nothing(reason: &str) -> Self {
        Self { recorded: false, ..Self::unknown(reason) }
    }

    /// Whether older results could not change it: there is a value, or the results have run into stale ones.
    pub(super) fn is_settled_by_newest(&self) -> bool {
        self.value.is_some() || self.remarks.iter().any(|remark| remark.contains(observations::STALE))
    }

    fn known(value: String, basis: Option<String>) -> Self {
        Self { value: Some(value), basis, recorded: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Eligibility {
    Eligible,
    /// The chart has none of the Conditions that the model is for.
    NoCondition,
    Outside(&'static str),
    Deceased,
}

#[derive(Debug, Clone)]
pub struct Reading {
    pub at: Assessment,
    /// The Patient's reference.
    pub subject: Option<String>,
    pub eligibility: Eligibility,
    /// In the order of the model's fields.
    pub findings: Vec<Finding>,
}

impl Reading {
    /// A whole chart, for an explicit request.
    pub fn of_chart(chart: &Chart<'_>, mapping: &Mapping, at: Assessment) -> Result<Self, Refusal> {
        match Self::new(chart, mapping, at)? {
            None => Err(Refusal::Rule("the Bundle has no Patient".into())),
            Some(reading) if reading.eligibility == Eligibility::Deceased => {
                Err(Refusal::Rule("the patient is deceased".into()))
            }
            Some(reading) => Ok(reading),
        }
    }

    /// `None` if the chart has no Patient.
    pub(super) fn new(chart: &Chart<'_>, mapping: &Mapping, at: Assessment) -> Result<Option<Self>, Refusal> {
        let Some(patient) = chart.patient()? else { return Ok(None) };
        let record = patient.parse();
        if items(&record["link"]).any(|link| link["type"] == "replaced-by") || !record["modifierExtension"].is_null() {
            return Err(Refusal::Rule(
                "the Patient has been replaced by another record, or has a modifier extension".into(),
            ));
        }
        let (age, gender) = (age(&record, &at)?, Gender::deserialize(&record["gender"]).ok());
        let find = |source: &Source| match source {
            Source::None {} => Finding::unknown("it is not taken from the chart"),
            Source::Age {} => age.map_or_else(
                || Finding::unknown("the Patient has no birth date"),
                |(years, exact)| Finding {
                    remarks: (!exact)
                        .then(|| "the birth date is partial, so its midpoint is used".into())
                        .into_iter()
                        .collect(),
                    ..Finding::known(years.to_string(), patient.reference())
                },
            ),
            Source::Sex { values } => match gender.and_then(|gender| values.get(&gender)) {
                Some(value) => Finding::known(spelled(value), patient.reference()),
                None => Finding::unknown("the Patient's gender is missing, or is not one that the model knows"),
            },
            Source::Observation(measured) => observations::find(chart, measured, &at),
            Source::Condition(presence) => presence_of(clinical::condition(chart, &presence.codes, &at), presence),
            Source::Medication(presence) => presence_of(clinical::medication(chart, &presence.codes, &at), presence),
        };
        let alive = record["deceasedDateTime"].is_null()
            && record["_deceasedDateTime"].is_null()
            && (record["deceasedBoolean"].is_null() || record["deceasedBoolean"] == false);
        let reading = Self {
            at,
            subject: patient.reference(),
            eligibility: if alive {
                eligibility(chart, &mapping.population, age.map(|age| age.0), gender, &at)
            } else {
                Eligibility::Deceased
            },
            findings: mapping.sources.iter().map(find).collect(),
        };
        chart.check_readable().map(|()| Some(reading))
    }

    /// The values go through the model's encoder, as those of a JSON patient do.
    pub fn patient(&self, predictor: &Predictor) -> Result<Patient, Vec<Problem>> {
        let named = predictor.card().fields.iter().zip(&self.findings);
        predictor
            .patient(named.filter_map(|(field, finding)| Some((field.name.as_str(), finding.value.as_deref()?.into()))))
            .map_err(|problems| {
                // A field that is asked for comes with the reason why the chart did not give it.
                let explain = |problem: Problem| {
                    let finding = problem
                        .field
                        .as_deref()
                        .and_then(|name| predictor.encoder().position(name))
                        .map(|at| &self.findings[at]);
                    let lacking = finding.filter(|finding| finding.value.is_none());
                    Problem {
                        message: lacking
                            .map_or(problem.message, |finding| format!("needed, but {}", finding.remarks.join("; "))),
                        ..problem
                    }
                };
                problems.into_iter().map(explain).collect()
            })
    }

    /// Why the model is not meant for this patient, if it is not.
    pub fn outside_population(&self) -> Option<String> {
        let reason = match self.eligibility {
            Eligibility::Eligible | Eligibility::Deceased => return None,
            Eligibility::NoCondition => "the chart has none of the Conditions that it is for",
            Eligibility::Outside(reason) => reason,
        };
        Some(format!("The patient is outside the model's intended population: {reason}."))
    }
}

/// The age in years, and whether the birth date was a full one.
fn age(patient: &Value, at: &Assessment) -> Result<Option<(f64, bool)>, Refusal> {
    if patient["birthDate"].is_null() {
        return Ok(None);
    }
    let born =
        patient["birthDate"].as_str().and_then(|written| at.interval(written)).filter(|born| born.first <= at.time);
    let born = born.ok_or_else(|| Refusal::Rule("the birth date is not a date, or is after the assessment".into()))?;
    let [most, least] = [born.first, born.last].map(|time| at.days_since(time).max(0) as f64);
    Ok(Some((most.midpoint(least) / TimeUnit::Years.days(), most == least)))
}

fn presence_of(standing: Standing, presence: &Presence) -> Finding {
    let absent = |remark: &str| Finding { value: presence.absent.as_ref().map(spelled), ..Finding::nothing(remark) };
    match standing {
        Standing::Present(basis) => Finding::known(spelled(&presence.present), basis),
        Standing::Past(basis) if presence.include_past => Finding::known(spelled(&presence.present), basis),
        Standing::Past(_) => absent("the chart has only a past record of it"),
        Standing::NotRecorded => absent("the chart has no record of it"),
        Standing::Uncertain => Finding::unknown("the chart's record of it is not certain"),
    }
}

fn eligibility(
    chart: &Chart<'_>,
    people: &Population,
    age: Option<f64>,
    gender: Option<Gender>,
    at: &Assessment,
) -> Eligibility {
    // In completed years; the day's grace is for the leap days that 365.25 spreads out.
    let years = age.map(|age| (age + 0.76 / TimeUnit::Years.days()) as u32);
    let ages = people.min_age.unwrap_or(0)..=people.max_age.unwrap_or(u32::MAX);
    if people.min_age.or(people.max_age).is_some() && !years.is_some_and(|years| ages.contains(&years)) {
        Eligibility::Outside("the age is unknown, or outside its range")
    } else if people.sex.is_some() && people.sex != gender {
        Eligibility::Outside("it is for another sex, or the sex is unknown")
    } else if people.conditions.is_empty()
        || matches!(clinical::condition(chart, &people.conditions, at), Standing::Present(_))
    {
        Eligibility::Eligible
    } else {
        Eligibility::NoCondition
    }
}
