//! What a model's card says, as labels, axes and lines of text.

use super::plot::{Axis, Plot};
use crate::model::{Adjustment, Card, Recalibration};
use crate::schema::{Field, wording};

pub fn field_of<'a>(card: &'a Card, name: &str) -> Option<&'a Field> {
    card.fields.iter().find(|field| field.name == name)
}

pub fn title_of<'a>(card: &'a Card, name: &'a str) -> &'a str {
    field_of(card, name).map_or(name, Field::title)
}

pub fn unit_of(card: &Card, name: &str) -> Option<String> {
    field_of(card, name)?.unit_label()
}

/// A label such as "Bilirubin, mg/dL".
pub fn title_with_unit(card: &Card, name: &str) -> String {
    let title = title_of(card, name);
    unit_of(card, name).map_or_else(|| title.to_owned(), |unit| format!("{title}, {unit}"))
}

/// A plot over the model's follow-up.
pub fn time_plot(card: &Card, title: &str, columns: usize, y: &str) -> Plot {
    let ticks = card.cohort.at_risk.iter().map(|tick| (tick.time, tick.label.clone()));
    let plot = Plot::new(title, columns, "Time", y)
        .cover(Axis::X, [card.cohort.start().unwrap_or(0.0), card.cohort.reliable_end]);
    if card.about.time_unit.is_some() { plot.x_ticks(ticks) } else { plot }
}

/// What a curve of the chance of not having had the event is called.
pub fn survival_title(card: &Card) -> &'static str {
    if card.has_competing_event() { "1 − cumulative incidence" } else { "Survival" }
}

/// How observed risks are estimated.
pub fn estimator(card: &Card) -> &'static str {
    if card.has_competing_event() { "Aalen-Johansen" } else { "Kaplan-Meier" }
}

/// Each recalibration, in words.
fn recalibrations(card: &Card) -> Option<String> {
    let change = |(own, cause): (&Adjustment, &str)| {
        let slope = own.slope.map_or("too few events for a slope".into(), |slope| format!("slope {slope:.2}"));
        format!("{cause}hazard × {:.2}, {slope}", own.level)
    };
    let describe = |site: &Recalibration| {
        let changes: Vec<String> = site.adjustments.iter().zip(["", "competing "]).map(change).collect();
        format!("to {} ({}), from {}", super::rows_and_events(site.rows, site.events), changes.join("; "), site.parent)
    };
    let all: Vec<String> = card.recalibrations.iter().map(describe).collect();
    (!all.is_empty()).then(|| all.join("; then "))
}

/// The fields whose gaps the model takes as a sign, if there are any.
fn being_measured(card: &Card) -> Option<String> {
    let effects: Vec<String> =
        card.measurement_effects().map(|(field, ratio)| format!("{} ({ratio:.2})", field.name)).collect();
    (!effects.is_empty()).then(|| {
        format!(
            "goes with risk here, and is used (hazard ratio, measured against not): {}. Where tests are ordered by other \
             habits, set gap_may_carry_risk = false for the field",
            wording::listed(effects)
        )
    })
}

/// The cohort, the fields and the settings, in words.
pub fn training_facts(card: &Card) -> Vec<[String; 2]> {
    let (cohort, coding) = (&card.cohort, &card.cohort.coding);
    let time = |time: f64| card.about.time(crate::schema::number::significant(time, 4));
    let held_out =
        if cohort.held_out_rows > 0 { format!(", and {} held out", cohort.held_out_rows) } else { String::new() };
    let status = |values: &[String]| match values {
        [] => String::new(),
        values => format!(" ({} = {})", coding.event_column, wording::listed(values)),
    };
    let median = cohort.median_follow_up.map(|median| format!("median {}, ", time(median))).unwrap_or_default();
    let last = if cohort.entry.is_some() { "the last ends at" } else { "longest" };
    let calibrated = match (&card.calibration, card.settings.calibrate) {
        (Some(it), _) => {
            format!(
                "yes; weights {:.2} on the forest and {:.2} on the additive model",
                it.coefficients.forest, it.coefficients.additive
            )
        }
        (None, true) => "no: too few events were out of bag".to_owned(),
        (None, false) => "no".to_owned(),
    };
    let lines = [
        ("Title", card.about.title.clone()),
        ("Version", card.about.version.clone()),
        ("Outcome", card.about.outcome.clone()),
        ("Competing outcome", card.about.competing_outcome.clone()),
        ("Time origin", card.about.time_origin.clone()),
        ("Population", card.about.population.clone()),
        ("Rows", Some(format!("{}{held_out}", cohort.rows))),
        ("Events", Some(format!("{}{}", cohort.events, status(&coding.event_values)))),
        (
            "Competing events",
            card.has_competing_event().then(|| {
                format!(
                    "{}{}; risks are cumulative incidences",
                    cohort.competing_events,
                    status(&coding.competing_values)
                )
            }),
        ),
        (
            "Censored",
            Some(format!(
                "{}{}",
                cohort.rows.saturating_sub(cohort.events).saturating_sub(cohort.competing_events),
                status(&coding.censored_values)
            )),
        ),
        ("Follow-up", Some(format!("{median}{last} {}", time(cohort.follow_up_end)))),
        (
            "Delayed entry",
            cohort.entry.as_ref().map(|entry| {
                format!(
                    "from {}, and ten under observation from {}; a prediction needs `from`",
                    time(entry.first),
                    time(entry.reliable_start)
                )
            }),
        ),
        ("Weights", coding.weight_column.clone().filter(|_| cohort.weighted)),
        (
            "Clusters",
            cohort.clusters.zip(coding.cluster_column.as_ref()).map(|(count, name)| format!("{count} ({name})")),
        ),
        (
            "Fields used",
            Some(format!("{}: {}", card.fields.len(), wording::listed(card.fields.iter().map(|field| &field.name)))),
        ),
        (
            "Left out",
            (!cohort.left_out.is_empty()).then(|| wording::listed(cohort.left_out.iter().map(ToString::to_string))),
        ),
        ("Forest", Some(card.settings.to_string())),
        ("Calibrated", Some(calibrated)),
        ("Recalibrated", recalibrations(card)),
        ("Being measured", being_measured(card)),
    ];
    lines.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])).collect()
}
