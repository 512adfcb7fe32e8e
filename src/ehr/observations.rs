//! Chooses the result that stands for a field: the newest valid one, or none.

use serde_json::Value;

use super::chart::{Chart, Resource, coded_as, items};
use super::dates::{Assessment, Interval};
use super::reading::Finding;
use super::source::Measured;
use crate::schema::written::spelled;
use crate::schema::{number, text};

pub const STALE: &str = "is stale";
const UCUM: &str = "http://unitsofmeasure.org";

/// A valid result. Its value may still be one that cannot be used.
struct Valid {
    when: Interval,
    date: String,
    basis: Option<String>,
    /// The value for the model, and a conversion's original.
    value: Result<(String, Option<String>), String>,
}

/// The time that a result is about, as it was written and as an interval. `issued` only stands in for a missing one.
pub fn time_of(observation: &Value, at: &Assessment) -> Option<(String, Interval)> {
    let period = &observation["effectivePeriod"];
    let has_effective = observation.as_object()?.keys().any(|key| key.starts_with("effective"));
    let effective =
        [&observation["effectiveDateTime"], &observation["effectiveInstant"], &period["end"], &period["start"]];
    let written =
        if has_effective { effective.into_iter().find_map(Value::as_str) } else { observation["issued"].as_str() }?;
    Some((written.chars().take(10).collect(), at.interval(written)?))
}

pub fn find(chart: &Chart<'_>, measured: &Measured, at: &Assessment) -> Finding {
    let (mut valid, mut passed_over) = (Vec::new(), Vec::new());
    let wanted = |resource: &&Resource<'_>| resource.has_code(measured.codes.iter().chain(&measured.component));
    for resource in chart.of_kind("Observation").filter(wanted) {
        let observation = resource.parse();
        let holders: Vec<&Value> = match measured.component.as_slice() {
            codes if codes.is_empty() || resource.has_code(codes) => vec![&observation],
            codes => items(&observation["component"]).filter(|component| coded_as(&component["code"], codes)).collect(),
        };
        let time = time_of(&observation, at);
        for holder in holders {
            match (objection(&observation, holder, time.as_ref(), measured, at), time.clone()) {
                (None, Some((date, when))) => {
                    valid.push(Valid { when, date, basis: resource.reference(), value: value_of(holder, measured) })
                }
                (objection, time) => passed_over.push((time.map(|(_, when)| when.last), objection.unwrap_or_default())),
            }
        }
    }
    let newest = valid.iter().max_by_key(|result| (result.when.first, &result.basis));
    // Only what might have been newer than the result chosen is worth a mention.
    passed_over.retain(|(time, _)| newest.zip(*time).is_none_or(|(newest, time)| time >= newest.when.first));
    passed_over.sort_by(|a, b| b.cmp(a));
    passed_over.dedup_by(|a, b| a.1 == b.1);
    let passed_over: Vec<String> = passed_over.into_iter().take(3).map(|(_, objection)| objection).collect();
    let Some(newest) = newest else {
        return if passed_over.is_empty() {
            Finding::nothing("there is no result in the chart")
        } else {
            Finding::unknown(passed_over.join("; "))
        };
    };
    // An older result would hide that a newer one exists, so there is no falling back.
    let rivals = || valid.iter().filter(|other| other.when.last >= newest.when.first);
    if let Some(fault) = rivals().find_map(|rival| rival.value.as_ref().err()) {
        return Finding::unknown(format!("the newest result, of {}, {fault}", newest.date));
    }
    match &newest.value {
        Ok((value, original)) if rivals().flat_map(|rival| &rival.value).all(|(other, _)| other == value) => Finding {
            value: Some(value.clone()),
            date: Some(newest.date.clone()),
            basis: newest.basis.clone(),
            remarks: original.iter().map(|original| format!("converted from {original}")).chain(passed_over).collect(),
            recorded: true,
        },
        _ => Finding::unknown(format!("the newest results, of {}, conflict", newest.date)),
    }
}

/// Why a result does not count, if it does not.
fn objection(
    observation: &Value,
    holder: &Value,
    time: Option<&(String, Interval)>,
    measured: &Measured,
    at: &Assessment,
) -> Option<String> {
    let Some((date, when)) = time else { return Some("a result has no valid date".into()) };
    let status = observation["status"].as_str().unwrap_or("missing");
    let has_value = holder.as_object().is_some_and(|members| members.keys().any(|key| key.starts_with("value")));
    let fault = if !(["final", "amended", "corrected"].contains(&status)
        || (status == "preliminary" && measured.accept_preliminary))
    {
        format!("has the status {}", text::quoted(status))
    } else if !observation["modifierExtension"].is_null() || !holder["modifierExtension"].is_null() {
        "has a modifier extension".into()
    } else if when.first > at.time {
        "is after the assessment".into()
    } else if at.days_since(when.first) > measured.max_age_days.into() {
        format!("{STALE}: more than {} days old", measured.max_age_days)
    } else if !has_value || !holder["dataAbsentReason"].is_null() {
        "has no value".into()
    } else {
        return None;
    };
    Some(format!("the result of {date} {fault}"))
}

fn value_of(holder: &Value, measured: &Measured) -> Result<(String, Option<String>), String> {
    if !measured.values.is_empty() {
        let mut known = measured
            .values
            .iter()
            .filter(|(code, _)| coded_as(&holder["valueCodeableConcept"], [*code]))
            .map(|(_, value)| value);
        return match known.next() {
            Some(value) if known.all(|other| other == value) => Ok((spelled(value), None)),
            Some(_) => Err("has codes that contradict each other".into()),
            None => Err("has an answer that the mapping does not list".into()),
        };
    }
    let quantity = &holder["valueQuantity"];
    if !quantity["comparator"].is_null() {
        return Err("has a comparator, so it is only a bound".into());
    }
    let amount = quantity["value"].as_f64().or(holder["valueInteger"].as_f64()).ok_or("is not a number")?;
    let coded = quantity["code"].as_str().filter(|_| quantity["system"].is_null() || quantity["system"] == UCUM);
    let (shown, unit) = (quantity["unit"].as_str(), coded.or(quantity["unit"].as_str()).unwrap_or(""));
    let conversion = measured.units.get(unit).ok_or_else(|| match unit {
        "" => "has no unit".to_owned(),
        unit => format!("is in {}, a unit that the mapping does not list", text::quoted(unit)),
    })?;
    // A display unit that is not listed may be only another spelling, but not if just one of the two is molar.
    let molar = |unit: &str| unit.to_lowercase().contains("mol");
    let contradicts =
        |shown: &str| measured.units.get(shown).map_or(molar(shown) != molar(unit), |other| other != conversion);
    if shown.is_some_and(contradicts) {
        return Err("names two different units".into());
    }
    if conversion.apply(1.0) == 1.0 {
        return Ok((amount.to_string(), None));
    }
    // Twelve digits drop what the arithmetic adds, so that 31 g/L is exactly 3.1 g/dL.
    Ok((number::significant(conversion.apply(amount), 12).to_string(), Some(format!("{amount} {unit}"))))
}
