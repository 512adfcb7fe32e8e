//! What a chart yields for each of a model's fields, and why.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chart::{Chart, items};
use super::clinical::{self, ClinicalStatus};
use super::dates::Assessment;
use super::finding::{Finding, GapKind};
use super::mapping::{Mapping, Population};
use super::observations;
use super::refusal::Refusal;
use super::source::{Gender, Presence, Source};
use crate::model::TimeUnit;
use crate::predict::{Patient, Predictor};
use crate::schema::Problem;
use crate::schema::written::spelled;

/// Ages are counted in years of 365.25 days, so on a birthday the count can be up to 0.75 days short of a whole year.
const BIRTHDAY_GRACE_DAYS: f64 = 0.76;

/// Whether the patient is one of those whom the model is for.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Eligibility {
    Eligible,
    /// The chart has none of the Conditions that the model is for.
    NoCondition,
    Outside(&'static str),
    Deceased,
}

/// A chart, read through a mapping at one moment.
#[derive(Debug, Clone)]
pub struct Reading {
    pub at: Assessment,
    /// The Patient's reference.
    pub subject: Option<String>,
    /// In years.
    pub age: Option<f64>,
    pub eligibility: Eligibility,
    /// In the order of the model's fields.
    pub findings: Vec<Finding>,
}

impl Reading {
    /// Reads a whole chart that a caller has asked to have scored. A chart without a living Patient is refused.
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
            Source::None {} => {
                Finding { gap: GapKind::NotMapped, ..Finding::unknown("it is not taken from the chart") }
            }
            Source::Age {} => age.map_or_else(
                || Finding::unknown("the Patient has no birth date"),
                |Age { years, exact }| Finding {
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
            age: age.map(|age| age.years),
            eligibility: if alive {
                eligibility(chart, &mapping.population, age.map(|age| age.years), gender, &at)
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
        predictor.patient(named.map(|(field, finding)| (field.name.as_str(), finding.input()))).map_err(|problems| {
            // If the model asks for a missing field, the message says why the chart did not give it.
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

#[derive(Clone, Copy)]
struct Age {
    years: f64,
    /// False if the birth date has only a year or a month.
    exact: bool,
}

fn age(patient: &Value, at: &Assessment) -> Result<Option<Age>, Refusal> {
    if patient["birthDate"].is_null() {
        return Ok(None);
    }
    let born =
        patient["birthDate"].as_str().and_then(|written| at.interval(written)).filter(|born| born.first <= at.time);
    let born = born.ok_or_else(|| Refusal::Rule("the birth date is not a date, or is after the assessment".into()))?;
    let [most, least] = [born.first, born.last].map(|time| at.days_since(time).max(0) as f64);
    Ok(Some(Age { years: most.midpoint(least) / TimeUnit::Years.days(), exact: most == least }))
}

fn presence_of(status: ClinicalStatus, presence: &Presence) -> Finding {
    let absent =
        |remark: &str| Finding { value: presence.absent.as_ref().map(spelled), ..Finding::not_recorded(remark) };
    match status {
        ClinicalStatus::Present(basis) => Finding::known(spelled(&presence.present), basis),
        ClinicalStatus::Past(basis) if presence.include_past => Finding::known(spelled(&presence.present), basis),
        ClinicalStatus::Past(_) => absent("the chart has only a past record of it"),
        ClinicalStatus::NotRecorded => absent("the chart has no record of it"),
        ClinicalStatus::Uncertain => Finding::unknown("the chart's record of it is not certain"),
    }
}

fn eligibility(
    chart: &Chart<'_>,
    people: &Population,
    age: Option<f64>,
    gender: Option<Gender>,
    at: &Assessment,
) -> Eligibility {
    // The population is stated in completed years.
    let years = age.map(|age| (age + BIRTHDAY_GRACE_DAYS / TimeUnit::Years.days()) as u32);
    let ages = people.min_age.unwrap_or(0)..=people.max_age.unwrap_or(u32::MAX);
    if people.min_age.or(people.max_age).is_some() && !years.is_some_and(|years| ages.contains(&years)) {
        Eligibility::Outside("the age is unknown, or outside its range")
    } else if people.sex.is_some() && people.sex != gender {
        Eligibility::Outside("it is for another sex, or the sex is unknown")
    } else if people.conditions.is_empty()
        || matches!(clinical::condition(chart, &people.conditions, at), ClinicalStatus::Present(_))
    {
        Eligibility::Eligible
    } else {
        Eligibility::NoCondition
    }
}
