//! Whether there were enough events, to develop the model and to judge it.

use serde::Serialize;

use crate::model::Card;
use crate::schema::Kind;
use crate::survival::FEW_EVENTS;

/// A validation takes 100 events, and preferably 200 (Collins, Ogundimu and Altman, 2016).
const VALIDATION_EVENTS: [usize; 2] = [FEW_EVENTS, 200];
/// The customary least number of events for each parameter of a regression. A forest needs no fewer.
const EVENTS_PER_PARAMETER: f64 = 10.0;

#[derive(Debug, Clone, Serialize)]
pub struct SampleSize {
    /// Whether the rows that were scored have 100 events or more.
    pub enough_events: bool,
    /// A number counts as one parameter, and a category as one for each level but its first.
    pub parameters: usize,
    pub training_events_per_parameter: f64,
    /// Both verdicts, in words.
    pub summary: String,
}

pub fn sample_size(card: &Card, events: usize) -> SampleSize {
    let own: usize =
        card.fields.iter().map(|field| if field.kind == Kind::Numeric { 1 } else { field.levels.len() - 1 }).sum();
    // Fields that a selection tried and dropped used up events too.
    let parameters = own.max(card.settings.selected_from.unwrap_or(0) as usize).max(1);
    let (per_parameter, [least, better]) = (f64::from(card.cohort.events) / parameters as f64, VALIDATION_EVENTS);
    let judging = match events {
        _ if events >= better => "enough to judge the model".to_owned(),
        _ if events >= least => format!("enough to judge the model roughly ({better} are better)"),
        _ => format!("too few to judge the model well (it takes {least})"),
    };
    let training = if per_parameter >= EVENTS_PER_PARAMETER { "at least" } else { "under" };
    SampleSize {
        enough_events: events >= least,
        parameters,
        training_events_per_parameter: per_parameter,
        summary: format!(
            "{events} events are {judging}. Training had {per_parameter:.1} for each of {parameters} parameters, {training} the customary {EVENTS_PER_PARAMETER}"
        ),
    }
}
