//! Guesses from the names of a field and its levels. `init` acts on them; training only asks about a word for a gap among numbers.

use crate::schema::{Field, Kind, text};

/// A name with a word that starts like one of these tells of something that happens after follow-up starts.
const LATER_STEMS: &[&str] = &[
    "death", "died", "dead", "deceas", "relaps", "recurr", "progress", "outcome", "respons", "discharg", "surviv",
    "followup", "adjuvant", "autops", "censor",
];
const LATER_PHRASES: &[&str] = &[
    "follow up",
    "last contact",
    "last seen",
    "last known",
    "after",
    "tumor status",
    "tumour status",
    "length of stay",
    "los",
    "vital status",
    "duration of treatment",
    "new tumor",
    "therapy",
];
/// With one of these words, it is about the past or about someone else.
const EARLIER_WORDS: &[&str] = &["prior", "previous", "history", "family", "baseline", "pre"];
/// Numbers under such a name are labels.
const CODE_WORDS: &[&str] = &[
    "code",
    "icd",
    "icd9",
    "histology",
    "morphology",
    "site",
    "centre",
    "center",
    "hospital",
    "race",
    "region",
    "zip",
];
/// Levels that most likely mean a gap.
const GAP_WORDS: &[&str] = &[
    "unk",
    "unknown",
    "not reported",
    "not known",
    "not done",
    "not available",
    "not recorded",
    "missing",
    "nd",
    "?",
    "--",
];
/// A field with values in fewer rows than this, or than this share of them, teaches nothing.
const MIN_ROWS: usize = 10;
const MIN_SHARE: f64 = 0.1;

/// Why a field is better left out until someone has looked at it.
pub fn reason_to_leave_out(field: &Field, rows: usize) -> Option<String> {
    let words = text::words(&format!("{} {}", field.name, field.label.as_deref().unwrap_or_default()));
    let (phrase, given) = (format!(" {} ", words.join(" ")), rows.saturating_sub(field.missing_rows as usize));
    let is_later = words.iter().any(|word| LATER_STEMS.iter().any(|stem| word.starts_with(stem)))
        || LATER_PHRASES.iter().any(|later| phrase.contains(&format!(" {later} ")));
    if is_later && !words.iter().any(|word| EARLIER_WORDS.contains(&word.as_str())) {
        return Some("by its name, it may not be known when follow-up starts".into());
    }
    (given < MIN_ROWS.min(rows / 2) || (given as f64) < MIN_SHARE * rows as f64)
        .then(|| format!("only {given} of {rows} rows have a value"))
}

pub fn is_gap_word(word: &str) -> bool {
    GAP_WORDS.contains(&&*text::key(word))
}

pub fn gap_levels(field: &Field) -> Vec<String> {
    field.levels.iter().map(|level| level.value.clone()).filter(|value| is_gap_word(value)).collect()
}

/// Whether a field's numbers are more likely labels than amounts.
pub fn holds_codes(field: &Field) -> bool {
    let is_named = text::words(&field.name).last().is_some_and(|word| CODE_WORDS.contains(&word.as_str()));
    field.kind == Kind::Numeric && field.levels.len() != 2 && is_named
}
