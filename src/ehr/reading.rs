//! What a chart yields for each of a model's fields, and why.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chart::{Chart, items};
use super::chart_rules::{ChartRules, Population, Rule};
use super::clinical::{self, ClinicalStatus};
use super::codes::Code;
use super::dates::Assessment;
use super::finding::Finding;
use super::refusal::Refusal;
use super::source::{Gender, Measured, Pick, Presence, Source};
use super::{medications, observations};
use crate::model::TimeUnit;
use crate::predict::{Patient, Predictor};
use crate::schema::Problem;
use crate::schema::written::spelled;

/// Ages are counted in years of 365.25 days, so on a birthday the count can be up to 0.75 days short of a whole year.
const BIRTHDAY_GRACE_DAYS: f64 = 0.76;

/// Why the data for a rule may be incomplete.
pub const WITHHELD: &str = "the EHR says that it may have withheld records";
/// A code of this system stands for "unknown", "asked but not answered" and the like.
const NULL_FLAVOR: &str = "v3-NullFlavor";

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
    /// One for each rule: those of the fields, and then those of the formulas' inputs.
    pub findings: Vec<Finding>,
}

impl Reading {
    /// Reads a whole chart that a caller has asked to have scored. A chart without a living Patient is refused.
    pub fn of_chart(chart: &Chart<'_>, rules: &ChartRules, at: Assessment) -> Result<Self, Refusal> {
        match Self::new(chart, rules, at, |_| chart.is_withheld.then_some(WITHHELD))? {
            None => Err(Refusal::Rule("the Bundle has no Patient".into())),
            Some(reading) if reading.eligibility == Eligibility::Deceased => {
                Err(Refusal::Rule("the patient is deceased".into()))
            }
            Some(reading) => Ok(reading),
        }
    }

    /// `None` if the chart has no Patient. `doubt` says why the search behind a rule may be incomplete, if it may.
    pub(super) fn new(
        chart: &Chart<'_>,
        rules: &ChartRules,
        at: Assessment,
        doubt: impl Fn(&Rule) -> Option<&'static str>,
    ) -> Result<Option<Self>, Refusal> {
        let Some(patient) = chart.patient()? else { return Ok(None) };
        let record = patient.parse();
        if items(&record["link"]).any(|link| link["type"] == "replaced-by") || !record["modifierExtension"].is_null() {
            return Err(Refusal::Rule(
                "the Patient has been replaced by another record, or has a modifier extension".into(),
            ));
        }
        let (age, gender) = (age(&record, &at)?, Gender::deserialize(&record["gender"]).ok());
        let find = |source: &Source| match source {
            Source::None {} | Source::Formula { .. } => Finding::unavailable("it is not taken from the chart"),
            Source::Extension { url, values, otherwise } => {
                let codes = extension_codes(&record, url);
                match observations::coded_value(&codes, values)
                    .map(|own| own.or(otherwise.as_ref().filter(|_| !codes.is_empty())))
                {
                    Ok(Some(value)) => Finding::known(spelled(value), patient.reference()),
                    _ => Finding::unknown("the Patient has no such extension, or none that the mapping can read"),
                }
            }
            Source::Procedure(presence) => presence_of(clinical::procedure(chart, presence, &at), presence),
            Source::Encounters(visits) => clinical::encounters(chart, visits, &at),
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
            Source::Condition(presence) => {
                presence_of(clinical::condition(chart, &presence.codes, presence.include_past, &at), presence)
            }
            Source::Medication(presence) => presence_of(medications::medication(chart, presence, &at), presence),
        };
        let with_doubt = |rule: &Rule| match (find(&rule.source), rule.source.searched_kind().and_then(|_| doubt(rule)))
        {
            (finding, None) => finding,
            (finding, Some(reason)) => doubted(finding, &rule.source, reason),
        };
        let mut findings: Vec<Finding> = rules.rules.iter().map(with_doubt).collect();
        for (at, rule) in rules.rules.iter().enumerate() {
            if let Source::Formula { formula } = &rule.source {
                let inputs = formula.inputs().iter().filter_map(|name| Some(&findings[rules.position(name)?]));
                findings[at] = formula.find(&inputs.collect::<Vec<_>>());
            }
        }
        let died_later =
            !at.is_present && at.first_of([&record["deceasedDateTime"]]).is_some_and(|death| at.is_before(death));
        let alive = died_later
            || record["deceasedDateTime"].is_null()
                && record["_deceasedDateTime"].is_null()
                && (record["deceasedBoolean"].is_null() || record["deceasedBoolean"] == false);
        let reading = Self {
            at,
            subject: patient.reference(),
            age: age.map(|age| age.years),
            eligibility: if alive {
                eligibility(chart, &rules.population, age.map(|age| age.years), gender, &at)
            } else {
                Eligibility::Deceased
            },
            findings,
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

    /// The warnings that come from the chart, beside those of the model.
    pub fn warnings(&self, predictor: &Predictor) -> Vec<Problem> {
        let outdated =
            predictor.card().fields.iter().zip(&self.findings).filter(|(_, finding)| finding.may_be_outdated);
        let outdated = outdated.map(|(field, _)| {
            Problem::new(
                "search_incomplete",
                Some(&field.name),
                "the search was incomplete, so there may be a newer result",
            )
        });
        outdated
            .chain(self.outside_population().map(|reason| Problem::new("outside_population", None, reason)))
            .collect()
    }

    /// The resources that the values came from.
    pub fn basis(&self) -> std::collections::BTreeSet<&String> {
        self.findings.iter().flat_map(|finding| &finding.basis).collect()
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
        patient["birthDate"].as_str().and_then(|written| at.interval(written)).filter(|&born| !at.is_before(born));
    let born = born.ok_or_else(|| Refusal::Rule("the birth date is not a date, or is after the assessment".into()))?;
    let [most, least] = [born.first, born.last].map(|time| at.days_since(time).max(0) as f64);
    Ok(Some(Age { years: most.midpoint(least) / TimeUnit::Years.days(), exact: most == least }))
}

fn presence_of(status: ClinicalStatus, presence: &Presence) -> Finding {
    match status {
        ClinicalStatus::Present(basis) => Finding::known(spelled(&presence.present), basis),
        ClinicalStatus::Uncertain(reason) => Finding::unavailable(reason),
        ClinicalStatus::NotRecorded => Finding {
            value: presence.absent.as_ref().map(spelled),
            ..Finding::not_recorded("the chart has no record of it at that time")
        },
    }
}

/// What is left of a finding if records may be missing. What was seen stands, but nothing follows from what was not.
fn doubted(mut finding: Finding, source: &Source, reason: &str) -> Finding {
    match source {
        _ if !finding.recorded || finding.value.is_none() => {
            Finding::unavailable(format!("it is unknown, because {reason}"))
        }
        Source::Observation(Measured { pick: Pick::Newest, .. }) => {
            finding.remarks.push(format!("there may be a newer result, because {reason}"));
            Finding { may_be_outdated: true, ..finding }
        }
        Source::Observation(_) => Finding::unreadable(format!("it is unknown, because {reason}")),
        _ => finding,
    }
}

/// The codes in a Patient's extension, and in the extensions directly inside it, as US Core's race has them.
fn extension_codes(patient: &Value, url: &str) -> Vec<Code> {
    let named = items(&patient["extension"]).filter(|own| own["url"] == url);
    let parts = named.flat_map(|own| items(&own["extension"]).chain([own]));
    let codes = parts.flat_map(|part| {
        Code::all_of(&part["valueCodeableConcept"]).into_iter().chain(Code::of_coding(&part["valueCoding"]))
    });
    codes.filter(|code| !code.system.ends_with(NULL_FLAVOR)).collect()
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
        || matches!(clinical::condition(chart, &people.conditions, false, at), ClinicalStatus::Present(_))
    {
        Eligibility::Eligible
    } else {
        Eligibility::NoCondition
    }
}
