//! Notices a file whose follow-up is in another unit than the model's.

use crate::model::Card;
use crate::schema::number::significant;
use crate::survival::Outcome;

/// No two units of time are nearer than months and weeks, at 4.3. Both the length of follow-up and the rate of events
/// have to be off by these factors, since a short study, or a sicker population, explains one of them alone.
const MIN_LENGTH_FACTOR: f64 = 3.0;
const MIN_RATE_FACTOR: f64 = 3.5;
/// With fewer events, observed or expected, a rate says too little.
const MIN_EVENTS: f64 = 10.0;

/// Why the outcomes seem to be in another unit, if they do.
pub fn other_unit(card: &Card, outcomes: &[Outcome]) -> Option<String> {
    let trained = card.recalibrations.first().map_or(&card.cohort, |first| &first.replaced.cohort);
    let (table, hazards, end) = (&card.life_table, card.life_table.nelson_aalen(), trained.follow_up_end);
    let of_row = |row: &Outcome| row.weight * (hazards[table.step(row.time)] - hazards[table.step(row.entry)]);
    let expected: f64 = outcomes.iter().map(of_row).sum();
    let observed: f64 = outcomes.iter().filter(|row| row.time <= end).map(Outcome::event_weight).sum();
    let longest = outcomes.first()?.time;
    let is_smaller = longest * MIN_LENGTH_FACTOR < end && observed > (MIN_RATE_FACTOR * expected).max(MIN_EVENTS);
    let is_unobserved = outcomes.iter().all(|row| row.entry >= end);
    let is_larger =
        longest > MIN_LENGTH_FACTOR * end && (is_unobserved || expected > (MIN_RATE_FACTOR * observed).max(MIN_EVENTS));
    (is_smaller || is_larger).then(|| {
        format!(
            "the follow-up seems to be in another unit than the model's: the longest is {} against the model's {}, and \
             there are {observed:.0} events where its cohort would have {expected:.0}",
            significant(longest, 4),
            card.about.time(significant(end, 4))
        )
    })
}
