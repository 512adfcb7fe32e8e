//! Recognises columns that identify patients or rows, which must not be used as predictors.

use foldhash::{HashMap, HashSet};

use super::cells::Cells;
use super::table::Table;

use crate::model::Card;
use crate::schema::{Input, Reason, text};

/// Names, without their punctuation, of a column that should hold each patient once.
const PATIENT_NAMES: &[&str] = &["id", "mrn", "pid", "eid", "ssn", "subject", "patient", "participant", "usubjid"];
/// One of these followed by one of `NUMBER_WORDS`, as in `patient_no`, also names such a column.
const PATIENT_WORDS: &[&str] = &[
    "patient",
    "pat",
    "pt",
    "subject",
    "subj",
    "participant",
    "person",
    "record",
    "study",
    "case",
    "nhs",
    "medicalrecord",
];
const NUMBER_WORDS: &[&str] = &["id", "no", "nr", "num", "number", "identifier", "code"];
/// What R and pandas call a column of row names.
const ROW_NAMES: &[&str] = &["rownames", "rowname", "unnamed0", "row", "rowid", "indexlevel0"];

/// Whole numbers that are all different are record numbers if chance would have given this many repeats.
const MIN_REPEATS_EXPECTED: f64 = 8.0;
/// They are too if this many, of four digits or more, are spread evenly, which no measurement is. The test is Kolmogorov
/// and Smirnov's, at 1%.
const MIN_EVENLY_SPREAD: usize = 100;
const MAX_SCALED_DISTANCE: f64 = 1.63;

pub fn is_patient_id_name(name: &str) -> bool {
    let joined = text::words(name).concat();
    let numbered = |word: &&str| joined.strip_prefix(word).is_some_and(|rest| NUMBER_WORDS.contains(&rest));
    PATIENT_NAMES.contains(&joined.as_str()) || PATIENT_WORDS.iter().any(numbered)
}

pub fn is_identifier_name(name: &str, position: usize) -> bool {
    let words = text::words(name);
    (position == 0 && name.is_empty())
        || is_patient_id_name(name)
        // `fhir extract` writes this beside each subject.
        || name == "as_of"
        || ROW_NAMES.contains(&words.concat().as_str())
        || words.last().is_some_and(|word| word == "id" || word == "mrn")
}

/// Whether cells that are known to be all different are mostly text, or are record numbers.
fn look_like_identifiers<'a>(cells: impl Iterator<Item = Input<'a>>) -> bool {
    let (mut words, mut numbers) = (0, Vec::new());
    for cell in cells {
        match cell.number() {
            Ok(number) => numbers.push(number),
            Err(_) if matches!(cell, Input::Text(cell, _) if text::is_gap(cell)) => return false,
            Err(_) => words += 1,
        }
    }
    numbers.sort_unstable_by(f64::total_cmp);
    words + numbers.len() > 1 && (words > numbers.len() || (words == 0 && are_record_numbers(&numbers)))
}

/// The numbers are all different, and in rising order.
fn are_record_numbers(numbers: &[f64]) -> bool {
    let (count, first, span) = (numbers.len() as f64, numbers[0], numbers[numbers.len() - 1] - numbers[0]);
    // Neighbours are one apart about twice as often as they would be equal.
    let repeats_expected = numbers.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count() as f64 / 2.0;
    let distance = |(rank, number): (usize, &f64)| ((number - first) / span - rank as f64 / (count - 1.0)).abs();
    let is_even = numbers.iter().enumerate().map(distance).all(|own| own * count.sqrt() < MAX_SCALED_DISTANCE);
    numbers.iter().all(|number| number.fract() == 0.0)
        && (span == count - 1.0
            || repeats_expected >= MIN_REPEATS_EXPECTED
            || (numbers.len() >= MIN_EVENLY_SPREAD && first >= 1000.0 && is_even))
}

pub fn holds_identifiers(cells: &Cells) -> bool {
    cells.texts().count() == cells.codes.len() && look_like_identifiers(cells.inputs())
}

/// The identifier columns of a table of patients to score, which `predict` copies to its output. They are those that
/// training left out as identifiers, and any others whose names or first rows look like it.
pub fn identifier_columns(table: &Table, card: &Card) -> Vec<usize> {
    let (coding, fields) = (&card.cohort.coding, card.fields.iter().map(|field| &field.name));
    let used: HashSet<_> = coding
        .columns()
        .filter(|&name| !name.is_empty() && Some(name) != coding.cluster_column.as_ref())
        .chain(fields)
        .map(|name| text::key(name))
        .collect();
    let reasons: HashMap<_, _> =
        card.cohort.left_out.iter().map(|column| (text::key(&column.name), column.reason)).collect();
    let identifies = |&column: &usize| {
        let (name, mut seen) = (&table.header[column], HashSet::default());
        let cells = table.preview().map(|row| row.input(column, table.notations[column]));
        is_identifier_name(name, column)
            || reasons.get(&text::key(name)) == Some(&Reason::Identifier)
            || (table.preview().all(|row| seen.insert(row.cell(column))) && look_like_identifiers(cells))
    };
    (0..table.header.len())
        .filter(|&column| !used.contains(&text::key(&table.header[column])))
        .filter(identifies)
        .collect()
}
