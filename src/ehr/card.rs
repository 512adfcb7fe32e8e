//! The cards that a clinician sees.

use serde_json::{Value, json};
use uuid::Uuid;

use super::chart_prediction::ChartPrediction;
use super::finding::Finding;
use crate::api::ModelId;
use crate::predict::{Explanation, Interval, Predictor};
use crate::schema::{Field, Problem, number};

/// The specification wants a summary of fewer than 140 characters.
const SUMMARY_CHARS: usize = 139;
/// A card is read at a glance, so it names only the largest contributors and cuts long lists short.
const TOPIC_CHARS: usize = 80;
const CONTRIBUTORS: usize = 3;
const LISTED_FIELDS: usize = 30;

/// Escapes text from a chart or a model, so that it cannot become markup or a link in the card's Markdown.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '<' => out += "&lt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '#' | '|' | '~' | '!' | '@' | '$' => out.extend(['\\', c]),
            c if c.is_control() => out.push(' '),
            c => out.push(c),
        }
    }
    // Bare URLs would become links.
    out.replace("://", "\\://").replace("www.", "www\\.")
}

/// A risk as a percentage, which is never rounded to 0% or 100%.
fn percent(risk: f64) -> String {
    match risk {
        ..0.001 => "under 0.1%".into(),
        ..0.0995 => format!("{:.1}%", 100.0 * risk),
        ..=0.99 => format!("{:.0}%", 100.0 * risk),
        _ => "over 99%".into(),
    }
}

fn card(id: Uuid, model: ModelId<'_>, predictor: &Predictor, summary: &str, paragraphs: &[String]) -> Value {
    let about = &predictor.card().about;
    let title = about.title.as_deref().filter(|title| !title.is_empty()).unwrap_or(model.name);
    let room = SUMMARY_CHARS.saturating_sub(summary.chars().count() + " ()".len());
    let summary = if title.chars().count() <= room {
        format!("{summary} ({title})")
    } else {
        summary.chars().take(SUMMARY_CHARS).collect()
    };
    // An EHR remembers overrides by the topic's code, so it follows only the model's name. Epic takes letters and digits.
    let code: String = model.name.chars().filter(char::is_ascii_alphanumeric).take(TOPIC_CHARS).collect();
    let code = format!("{code}{}", hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(model.name)[..4]));
    let topic = json!({"system": "https://riskforest.invalid/cds/topic", "code": code, "display": title});
    let footer = format!("Model {}, {}. It is not an approved medical device.", escaped(model.name), model.digest);
    let detail: Vec<&str> =
        paragraphs.iter().chain([&footer]).map(String::as_str).filter(|text| !text.is_empty()).collect();
    json!({"uuid": id, "summary": summary, "indicator": "info", "detail": detail.join("\n\n"), "source": {"label": title, "topic": topic}})
}

fn list(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = lines.map(|line| format!("\n- {}", escaped(&line))).collect();
    let more = if lines.len() > LISTED_FIELDS {
        format!("\n- and {} more", lines.len() - LISTED_FIELDS)
    } else {
        String::new()
    };
    if lines.is_empty() {
        String::new()
    } else {
        format!("**{heading}**\n{}{more}", lines[..lines.len().min(LISTED_FIELDS)].concat())
    }
}

/// A field with its value, date and remarks.
fn describe_value(field: &Field, value: f64, finding: &Finding) -> String {
    let shown = field
        .level_of(value)
        .map_or_else(|| number::significant(value, 4).to_string(), |level| level.title().to_owned());
    let unit = field.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    let notes: Vec<&str> = finding.date.iter().chain(&finding.remarks).map(String::as_str).collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    format!("{}: {shown}{unit}{notes}", field.title())
}

/// A problem's message, after the title of its field.
fn describe_problem(predictor: &Predictor, problem: &Problem) -> String {
    let field = problem
        .field
        .as_deref()
        .and_then(|name| predictor.encoder().position(name))
        .map(|at| &predictor.card().fields[at]);
    field.map_or_else(|| problem.message.clone(), |field| format!("{}: {}", field.title(), problem.message))
}

/// The card for a chart that was scored. The explanation has to be at the mapping's main horizon.
pub fn risk_card(scored: &ChartPrediction<'_>, explanation: &Explanation<'_>) -> Value {
    let ChartPrediction { id, model, predictor, mapping, reading, patient, prediction, .. } = *scored;
    let (model_card, values) = (predictor.card(), patient.values());
    let horizon = &mapping.horizons[mapping.main_horizon()].label;
    let ratio = number::significant(prediction.relative_risk, 2);
    let gaps = match prediction.imputed.len() {
        0 => String::new(),
        count => format!(", {count} of {} values imputed", values.len()),
    };
    let summary = format!("Predicted risk {} within {horizon}, relative risk {ratio}{gaps}", percent(explanation.risk));
    let within = |risks: &[f64], at: usize| format!("{} within {}", percent(risks[at]), mapping.horizons[at].label);
    let interval = prediction.interval.as_ref();
    let risks = (0..mapping.horizons.len()).map(|at| {
        let range = interval
            .map(|own| format!(" (95% interval {} to {})", percent(own.risk_low[at]), percent(own.risk_high[at])));
        within(&prediction.risk, at) + &range.unwrap_or_default()
    });
    let competing = prediction.competing_risk.iter().flat_map(|risks| {
        (0..risks.len()).map(|at| format!("{}; neither: {}", within(risks, at), percent(prediction.survival[at])))
    });
    let ratio_range = interval.map(|own| own.relative_risk.map(|end| number::significant(end, 2)));
    let ratio_range = ratio_range.map(|[low, high]| format!(" (95% interval {low} to {high})")).unwrap_or_default();
    let given = explanation.contributions.iter().filter(|part| !prediction.imputed.contains(&part.field));
    let contributors = given.take(CONTRIBUTORS).filter_map(|part| {
        let field = &model_card.fields[predictor.encoder().position(part.field)?];
        Some(format!("{}: {:+.1} percentage points", field.title(), 100.0 * part.contribution))
    });
    let being_measured = explanation.being_measured.iter().filter_map(|part| {
        let field = &model_card.fields[predictor.encoder().position(part.field)?];
        let state = if part.measured? { "measured" } else { "not measured" };
        Some(format!("{} was {state}: {:+.1} percentage points", field.title(), 100.0 * part.contribution))
    });
    let fields = || model_card.fields.iter().zip(values).zip(&reading.findings);
    let imputed = fields()
        .filter(|((_, value), _)| value.is_nan())
        .map(|((field, _), finding)| format!("{}: {}", field.title(), finding.remarks.join("; ")));
    let warns = mapping.card.warn_above.map(|least| explanation.risk > least);
    let paragraphs = [
        mapping
            .card
            .advice
            .as_ref()
            .filter(|_| warns != Some(false))
            .map(|advice| format!("**{}**", escaped(advice.trim())))
            .unwrap_or_default(),
        model_card
            .about
            .outcome
            .as_ref()
            .map(|outcome| format!("**Outcome:** {}", escaped(outcome)))
            .unwrap_or_default(),
        list("Risk", risks),
        list(&format!("Risk that this comes first: {}", escaped(model_card.about.competing_name())), competing),
        format!(
            "**Relative risk {ratio}**{ratio_range} is the hazard ratio against the model's {} cohort as a whole.",
            model_card.cohort_name()
        ),
        interval.map(|_| Interval::MEANING.to_owned()).unwrap_or_default(),
        list("Warnings", prediction.warnings.iter().map(|warning| describe_problem(predictor, warning))),
        list(&format!("Main contributors within {}", escaped(horizon)), contributors),
        list("Being measured at all went with risk in the training cohort", being_measured),
        list(
            "Values used",
            fields()
                .filter(|((_, value), _)| !value.is_nan())
                .map(|((field, &value), finding)| describe_value(field, value, finding)),
        ),
        list("Imputed", imputed),
        model_card
            .about
            .population
            .as_ref()
            .map(|people| format!("**Developed in:** {}", escaped(people)))
            .unwrap_or_default(),
    ];
    let mut card = card(id, model, predictor, &summary, &paragraphs);
    if warns == Some(true) {
        card["indicator"] = "warning".into();
    }
    card
}

/// The card for a chart that the model refuses. It says what is needed, and gives no number.
pub fn needs_card(id: Uuid, model: ModelId<'_>, predictor: &Predictor, problems: &[Problem]) -> Value {
    let lacking = problems.iter().all(Problem::asks_for_data);
    let (summary, heading) = if lacking {
        ("No risk estimate: more results are needed", "Needed")
    } else {
        ("No risk estimate: a value cannot be used", "To check")
    };
    let lines =
        problems.iter().filter(|problem| problem.field.is_some()).map(|problem| describe_problem(predictor, problem));
    card(id, model, predictor, summary, &[list(heading, lines)])
}
