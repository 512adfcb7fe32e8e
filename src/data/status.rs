//! Decides what each value of the status column means, and never guesses.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::Cells;
use super::options::OutcomeOptions;
use crate::schema::number::{self, Notation};
use crate::schema::{OutcomeCoding, text, wording};
use crate::survival::Status;

const EVENT_WORDS: &[&str] = &["dead", "died", "death", "deceased", "expired", "event", "failed", "failure"];
const CENSORED_WORDS: &[&str] = &["alive", "living", "survived", "censored", "censor", "no event", "none"];
/// In a column with one of these words in its name, 1 may well mean that the event did not happen.
const INVERTING_WORDS: &[&str] = &[
    "cnsr", "cens", "csr", "alive", "living", "survived", "survivor", "survival", "surv", "free", "no", "not",
    "vstatus",
];

/// What each of a column's statuses means.
pub type Meanings = BTreeMap<String, Status>;

/// Why the statuses cannot be read, with the one at fault if there is one.
pub struct Unplaced {
    pub status: Option<String>,
    pub message: String,
}

/// The canonical form of a status, so that `1.0` equals `1` and `Dead` equals `dead`.
fn canonical(cell: &str, notation: Notation) -> String {
    number::parse(cell, notation).map_or_else(|_| text::key(cell).into_owned(), |code| code.to_string())
}

/// A cell's status. A code that the file labels is joined to its label, as in `1:dead`, which is how cBioPortal writes it.
pub fn of_cell(cell: &str, cells: &Cells) -> String {
    let code = canonical(cell, cells.notation);
    cells.variable.value_labels.get(&code).map_or_else(|| code.clone(), |label| format!("{code}:{}", text::key(label)))
}

/// The code and the label of a status that has both, and otherwise the status twice.
fn parts(status: &str) -> [&str; 2] {
    let labelled = status.split_once(':').filter(|(code, _)| code.trim().parse::<i32>().is_ok());
    labelled.map_or([status; 2], |(code, label)| [code.trim(), label.trim()])
}

/// The meanings of the statuses `found` in the column of this name. What `options` state comes first, and then the coding
/// of a model's training file, if this is the same column.
pub fn place(
    column: &str,
    found: &BTreeSet<String>,
    options: &OutcomeOptions,
    trained: Option<&OutcomeCoding>,
) -> Result<Meanings, Unplaced> {
    let mut meanings = Meanings::new();
    let stated = [
        (Status::Event, &options.event_value),
        (Status::Competing, &options.competing_value),
        (Status::Censored, &options.censored_value),
    ];
    for (meaning, values) in stated {
        let is_found = |value: &str| !matching(found, &canonical(value, Notation::Plain)).is_empty();
        for value in text::rejoin(values.as_deref().unwrap_or_default(), is_found) {
            let matching = matching(found, &canonical(&value, Notation::Plain));
            let fault = |message: String| Err(Unplaced { status: None, message });
            if matching.is_empty() && meaning == Status::Event {
                return fault(format!("no row has the event value {value:?}; it holds {}", wording::listed(found)));
            }
            if matching
                .into_iter()
                .any(|status| meanings.insert(status.clone(), meaning).is_some_and(|other| other != meaning))
            {
                return fault(format!("the status {value:?} is given two meanings"));
            }
        }
    }
    let trained = trained.filter(|coding| options.event_value.is_none() && text::same(column, &coding.event_column));
    for (meaning, value) in trained.into_iter().flat_map(OutcomeCoding::meanings) {
        matching(found, value).into_iter().for_each(|status| _ = meanings.entry(status.clone()).or_insert(meaning));
    }
    let knows_event = options.event_value.is_some();
    for status in found {
        let plain = plain_meaning(status, found, trained.is_none() && !is_inverting_name(column));
        if let Some(meaning) = plain.filter(|&meaning| meaning == Status::Censored || !knows_event) {
            meanings.entry(status.clone()).or_insert(meaning);
        }
    }
    let unplaced: Vec<&String> = found.iter().filter(|status| !meanings.contains_key(*status)).collect();
    match unplaced[..] {
        [] => Ok(meanings),
        // Beside the event, a single other value that does not say death can only be censoring.
        [other]
            if knows_event
                && !meanings.values().any(|&own| own == Status::Censored)
                && word_meaning(other) != Some(Status::Event) =>
        {
            meanings.insert(other.clone(), Status::Censored);
            Ok(meanings)
        }
        [first, ..] => {
            let reason = match () {
                () if knows_event => {
                    format!("{} is neither the event, nor placed as competing or as censoring", wording::quoted(first))
                }
                () if trained.is_some() => "the training file had no such status".to_owned(),
                () if text::truth(first).is_some() && is_inverting_name(column) => {
                    "by this name, 1 or yes could mean no event".to_owned()
                }
                () => format!("the meaning of {} is not plain", wording::quoted(first)),
            };
            Err(Unplaced {
                status: Some(first.clone()),
                message: format!("{reason}. {}", advice(found, &meanings, &unplaced)),
            })
        }
    }
}

/// The statuses that a stated value stands for: itself or, if no row has that, the one with that code or label, or any
/// word for the same truth.
pub fn matching<'a>(found: &'a BTreeSet<String>, value: &str) -> Vec<&'a String> {
    let same_truth = |status: &&String| text::truth(status).is_some() && text::truth(status) == text::truth(value);
    let shares_part = |status: &&String| parts(status).contains(&value) || parts(value).contains(&status.as_str());
    let by_part: Vec<&String> = found.iter().filter(shares_part).collect();
    found.get(value).map_or_else(
        || if by_part.is_empty() { found.iter().filter(same_truth).collect() } else { by_part },
        |own| vec![own],
    )
}

fn word_meaning(status: &str) -> Option<Status> {
    let [_, status] = parts(status);
    if EVENT_WORDS.contains(&status) {
        Some(Status::Event)
    } else {
        CENSORED_WORDS.contains(&status).then_some(Status::Censored)
    }
}

/// What a status means to any reader. `one_is_event` says that the column's name leaves no doubt about 0 and 1.
fn plain_meaning(status: &str, found: &BTreeSet<String>, one_is_event: bool) -> Option<Status> {
    // Among 0 and 1, a T is more likely a transplant than a truth.
    let is_letter = |status: &str| status.len() == 1 && status.starts_with(char::is_alphabetic);
    let is_stray =
        is_letter(status) && found.iter().any(|other| text::truth(other).is_none() || other.parse::<u8>().is_ok());
    let truth = text::truth(parts(status)[1]).filter(|_| one_is_event && !is_stray);
    word_meaning(status).or(truth.map(|happened| if happened { Status::Event } else { Status::Censored }))
}

/// Cancer registries code a vital status of dead as 0, and others as 1.
fn is_inverting_name(name: &str) -> bool {
    let key = text::key(name);
    ["censor", "cnsr", "alive", "vital", "vitstat"].iter().any(|part| key.contains(part))
        || text::words(name).iter().any(|word| INVERTING_WORDS.contains(&word.trim_end_matches(char::is_numeric)))
}

/// What to add to the command.
fn advice(found: &BTreeSet<String>, meanings: &Meanings, unplaced: &[&String]) -> String {
    let holds = format!("The column holds {}", wording::listed(found.iter().map(|value| wording::quoted(value))));
    if found.len() <= 2 && !meanings.values().any(|&own| own == Status::Event)
        || found.len() <= 2 && unplaced.len() == 1 && word_meaning(unplaced[0]).is_none()
    {
        return format!("{holds}; say which means that the event happened with --event-value");
    }
    let rule = "A competing event, such as death from another cause, ends the chance of the event, and censoring only ends follow-up";
    let with = |wanted: Status| meanings.iter().filter(move |(_, own)| **own == wanted).map(|(status, _)| status);
    if with(Status::Event).next().is_none() {
        return format!("{holds}; place each with --event-value, --competing-value or --censored-value. {rule}");
    }
    let command = |unplaced_as: Status| {
        let flag = |(name, meaning): (&str, Status)| {
            let more = unplaced.iter().copied().filter(|_| meaning == unplaced_as);
            let values: Vec<&str> = with(meaning).chain(more).map(String::as_str).collect();
            (!values.is_empty()).then(|| format!("--{name}-value {}", wording::typed(&values.join(","))))
        };
        let flags = [("event", Status::Event), ("competing", Status::Competing), ("censored", Status::Censored)];
        flags.into_iter().filter_map(flag).collect::<Vec<_>>().join(" ")
    };
    let which = wording::listed(unplaced.iter().map(|status| wording::quoted(status)));
    format!(
        "{holds}. {rule}. Run the command again with, for example:\n  {}   if {which} competes\n  {}   if it is censoring",
        command(Status::Competing),
        command(Status::Censored)
    )
}
