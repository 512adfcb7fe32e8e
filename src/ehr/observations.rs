//! Chooses the result that stands for a field: the newest, lowest or highest valid one, or none.

use serde_json::Value;

use super::chart::{Chart, Resource, items};
use super::codes::Code;
use super::dates::{Assessment, Interval};
use super::finding::Finding;
use super::source::{Measured, Pick};
use crate::schema::written::spelled;
use crate::schema::{number, wording};

/// The words with which a remark says that a result is too old to use.
const STALE: &str = "is stale";
const UCUM: &str = "http://unitsofmeasure.org";
/// The most remarks about results that were passed over, which keeps a card short.
const MAX_PASSED_OVER: usize = 3;
/// Rounding to this many digits removes the floating-point error of a conversion, so that 31 g/L is exactly 3.1 g/dL.
const CONVERTED_DIGITS: usize = 12;

/// The time that a result is about.
#[derive(Clone)]
pub struct ResultTime {
    /// The day, as the chart writes it.
    date: String,
    pub when: Interval,
}

/// A result that counts, by its status and its time. Its value may still be unusable.
struct ValidResult {
    when: Interval,
    date: String,
    basis: Option<String>,
    /// The value, or why it cannot be used.
    value: Result<ResultValue, String>,
}

struct ResultValue {
    /// In the field's unit.
    for_model: String,
    /// The amount and unit in the chart, if they were converted.
    original: Option<String>,
}

/// Reads `effective[x]`, or `issued` if there is none.
pub fn time_of(observation: &Value, at: &Assessment) -> Option<ResultTime> {
    let period = &observation["effectivePeriod"];
    let has_effective = observation.as_object()?.keys().any(|key| key.starts_with("effective"));
    let effective =
        [&observation["effectiveDateTime"], &observation["effectiveInstant"], &period["end"], &period["start"]];
    let written =
        if has_effective { effective.into_iter().find_map(Value::as_str) } else { observation["issued"].as_str() }?;
    Some(ResultTime { date: written.chars().take("2000-01-01".len()).collect(), when: at.interval(written)? })
}

pub fn find(chart: &Chart<'_>, measured: &Measured, at: &Assessment) -> Finding {
    let (mut valid, mut passed_over) = (Vec::new(), Vec::new());
    let wanted = |resource: &&Resource<'_>| {
        measured.codes.has_any(&resource.codes) || measured.component.has_any(&resource.codes)
    };
    for resource in chart.of_kind("Observation").filter(wanted) {
        let observation = resource.parse();
        let holders: Vec<&Value> = match &measured.component {
            codes if codes.is_empty() || codes.has_any(&resource.codes) => vec![&observation],
            codes => items(&observation["component"])
                .filter(|component| codes.has_any(&Code::all_of(&component["code"])))
                .collect(),
        };
        let time = time_of(&observation, at);
        for holder in holders {
            match (objection(&observation, holder, time.as_ref(), measured, at), time.clone()) {
                (None, Some(ResultTime { date, when })) => valid.push(ValidResult {
                    when,
                    date,
                    basis: resource.reference(),
                    value: value_of(holder, measured),
                }),
                (objection, time) => passed_over.push((time.map(|time| time.when.last), objection.unwrap_or_default())),
            }
        }
    }
    let has_stale = passed_over.iter().any(|(_, objection)| objection.contains(STALE));
    let finding = match measured.pick {
        Pick::Lowest | Pick::Highest if !valid.is_empty() => extreme(&valid, measured.pick),
        _ => newest(&valid, passed_over),
    };
    Finding { is_settled_by_newest: has_stale || (measured.pick == Pick::Newest && finding.value.is_some()), ..finding }
}

/// The lowest or highest of some results, of which there is at least one. Any that cannot be used may have been it.
fn extreme(valid: &[ValidResult], pick: Pick) -> Finding {
    if let Some((date, fault)) = valid.iter().find_map(|result| Some((&result.date, result.value.as_ref().err()?))) {
        return Finding::unreadable(format!("the result of {date} {fault}"));
    }
    let (sign, word) = if pick == Pick::Lowest { (-1.0, "lowest") } else { (1.0, "highest") };
    let signed = valid
        .iter()
        .filter_map(|result| Some((sign * result.value.as_ref().ok()?.for_model.parse::<f64>().ok()?, result)));
    let best =
        signed.max_by(|a, b| a.0.total_cmp(&b.0).then((a.1.when.first, &a.1.basis).cmp(&(b.1.when.first, &b.1.basis))));
    best.map_or_else(Finding::default, |(value, result)| Finding {
        date: Some(result.date.clone()),
        remarks: vec![format!("the {word} of {}", valid.len())],
        ..Finding::known((sign * value).to_string(), result.basis.clone())
    })
}

/// `passed_over` has the time of each result that does not count, and why.
fn newest(valid: &[ValidResult], mut passed_over: Vec<(Option<jiff::Timestamp>, String)>) -> Finding {
    let newest = valid.iter().max_by_key(|result| (result.when.first, &result.basis));
    // A result that was passed over is mentioned only if it might be newer than the one chosen.
    passed_over.retain(|(time, _)| newest.zip(*time).is_none_or(|(newest, time)| time >= newest.when.first));
    passed_over.sort_by(|a, b| b.cmp(a));
    passed_over.dedup_by(|a, b| a.1 == b.1);
    let passed_over: Vec<String> =
        passed_over.into_iter().take(MAX_PASSED_OVER).map(|(_, objection)| objection).collect();
    let Some(newest) = newest else {
        return if passed_over.is_empty() {
            Finding::not_recorded("there is no result in the chart")
        } else {
            Finding::unknown(passed_over.join("; "))
        };
    };
    // If the newest result is unusable, no older one is used instead, because that would hide that a newer one exists.
    // Its rivals are the results that could be as new, given how vague their dates are. They all have to agree.
    let rivals = || valid.iter().filter(|other| other.when.last >= newest.when.first);
    if let Some(fault) = rivals().find_map(|rival| rival.value.as_ref().err()) {
        return Finding::unreadable(format!("the newest result, of {}, {fault}", newest.date));
    }
    match &newest.value {
        Ok(ResultValue { for_model: value, original })
            if rivals().flat_map(|rival| &rival.value).all(|other| other.for_model == *value) =>
        {
            Finding {
                value: Some(value.clone()),
                date: Some(newest.date.clone()),
                basis: newest.basis.clone(),
                remarks: original
                    .iter()
                    .map(|original| format!("converted from {original}"))
                    .chain(passed_over)
                    .collect(),
                recorded: true,
                ..Finding::default()
            }
        }
        _ => Finding::unreadable(format!("the newest results, of {}, conflict", newest.date)),
    }
}

/// Why a result does not count, if it does not. `holder` has the value: it is the Observation or one of its components.
fn objection(
    observation: &Value,
    holder: &Value,
    time: Option<&ResultTime>,
    measured: &Measured,
    at: &Assessment,
) -> Option<String> {
    let Some(ResultTime { date, when }) = time else { return Some("a result has no valid date".into()) };
    let status = observation["status"].as_str().unwrap_or("missing");
    let has_value = holder.as_object().is_some_and(|members| members.keys().any(|key| key.starts_with("value")));
    let fault = if !(["final", "amended", "corrected"].contains(&status)
        || (status == "preliminary" && measured.accept_preliminary))
    {
        format!("has the status {}", wording::quoted(status))
    } else if !observation["modifierExtension"].is_null() || !holder["modifierExtension"].is_null() {
        "has a modifier extension".into()
    } else if !observation["focus"].is_null() {
        "is about someone else, such as a donor".into()
    } else if at.is_before(*when) {
        "is after the assessment".into()
    } else if !at.is_present && at.first_of([&observation["issued"]]).is_some_and(|issued| at.is_before(issued)) {
        "was issued after the assessment".into()
    } else if at.days_since(when.first) > measured.max_age_days.into() {
        format!("{STALE}: more than {} days old", measured.max_age_days)
    } else if !has_value || !holder["dataAbsentReason"].is_null() {
        "has no value".into()
    } else {
        return None;
    };
    Some(format!("the result of {date} {fault}"))
}

fn value_of(holder: &Value, measured: &Measured) -> Result<ResultValue, String> {
    if !measured.values.is_empty() {
        let answer = coded_value(&Code::all_of(&holder["valueCodeableConcept"]), &measured.values)?;
        let answer = answer.ok_or("has an answer that the mapping does not list")?;
        return Ok(ResultValue { for_model: spelled(answer), original: None });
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
        unit => format!("is in {}, a unit that the mapping does not list", wording::quoted(unit)),
    })?;
    // A quantity has a coded unit and a displayed one. If the mapping does not list the displayed one, it is taken for
    // another spelling of the coded one, unless only one of the two is molar.
    let molar = |unit: &str| unit.to_lowercase().contains("mol");
    let contradicts =
        |shown: &str| measured.units.get(shown).map_or(molar(shown) != molar(unit), |other| other != conversion);
    if shown.is_some_and(contradicts) {
        return Err("names two different units".into());
    }
    if conversion.changes_nothing() {
        return Ok(ResultValue { for_model: amount.to_string(), original: None });
    }
    let for_model = number::significant(conversion.apply(amount), CONVERTED_DIGITS).to_string();
    Ok(ResultValue { for_model, original: Some(format!("{amount} {unit}")) })
}

/// The value that some codes stand for, if any of them is listed.
pub fn coded_value<'m>(
    codes: &[Code],
    values: &'m std::collections::BTreeMap<Code, toml::Value>,
) -> Result<Option<&'m toml::Value>, &'static str> {
    let mut known = codes.iter().filter_map(|code| values.get(code));
    let first = known.next();
    if known.all(|other| Some(other) == first) { Ok(first) } else { Err("has codes that contradict each other") }
}
