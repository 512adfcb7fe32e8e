//! Recognises columns that identify patients or rows, which must not be used as predictors.

use foldhash::{HashMap, HashSet};

use super::cells::{Cells, Origin};
use super::table::Table;
use crate::error::Result;
use crate::model::Card;
use crate::schema::number::{self, Notation};
use crate::schema::{Reason, text};
use crate::survival::Outcome;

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

fn is_patient_id_name(name: &str) -> bool {
    let joined = text::words(name).concat();
    let numbered = |word: &&str| joined.strip_prefix(word).is_some_and(|rest| NUMBER_WORDS.contains(&rest));
    PATIENT_NAMES.contains(&joined.as_str()) || PATIENT_WORDS.iter().any(numbered)
}

pub fn is_identifier_name(name: &str, position: usize) -> bool {
    let words = text::words(name);
    (position == 0 && name.is_empty())
        || is_patient_id_name(name)
        || ROW_NAMES.contains(&words.concat().as_str())
        || words.last().is_some_and(|word| word == "id" || word == "mrn")
}

/// Whether cells that are known to be all different are mostly text, or are consecutive integers. Other numbers may
/// well be measurements.
fn look_like_identifiers<'a>(cells: impl Iterator<Item = &'a str>, notation: Notation) -> bool {
    let (mut words, mut numbers) = (0, Vec::new());
    for cell in cells {
        match number::parse(cell, notation) {
            Ok(number) => numbers.push(number),
            Err(_) if text::is_gap(cell) => return false,
            Err(_) => words += 1,
        }
    }
    numbers.sort_unstable_by(f64::total_cmp);
    let consecutive = numbers.windows(2).all(|pair| pair[0].fract() == 0.0 && pair[1] == pair[0] + 1.0);
    words + numbers.len() > 1 && (words > numbers.len() || (words == 0 && consecutive))
}

pub fn holds_identifiers(cells: &Cells) -> bool {
    cells.texts().count() == cells.codes.len() && look_like_identifiers(cells.texts(), cells.notation)
}

/// The identifier columns of a table of patients to score, which `predict` copies to its output. They are those that
/// training left out as identifiers, and any others whose names or first rows look like it.
pub fn identifier_columns(table: &Table, card: &Card) -> Vec<usize> {
    let (coding, fields) = (&card.cohort.coding, card.fields.iter().map(|field| &field.name));
    let used: HashSet<_> = coding
        .columns()
        .filter(|&name| Some(name) != coding.cluster_column.as_ref())
        .chain(fields)
        .map(|name| text::key(name))
        .collect();
    let reasons: HashMap<_, _> =
        card.cohort.left_out.iter().map(|column| (text::key(&column.name), column.reason)).collect();
    let identifies = |&column: &usize| {
        let (name, mut seen) = (&table.header[column], HashSet::default());
        let cells = table.preview().map(|row| row.cell(column));
        is_identifier_name(name, column)
            || reasons.get(&text::key(name)) == Some(&Reason::Identifier)
            || (cells.clone().all(|cell| seen.insert(cell)) && look_like_identifiers(cells, table.notations[column]))
    };
    (0..table.header.len())
        .filter(|&column| !used.contains(&text::key(&table.header[column])))
        .filter(identifies)
        .collect()
}

/// Refuses a patient who has two rows, unless they are in one cluster. They would be treated as two people, and the
/// validation would look too good.
pub fn check_no_repeated_patient(cells: &Cells, outcomes: &[Outcome], origin: &Origin) -> Result<()> {
    if !is_patient_id_name(&cells.name) {
        return Ok(());
    }
    let keys: Vec<_> = cells.texts().map(|cell| (!text::is_gap(cell)).then(|| text::trim(cell))).collect();
    let mut first_rows = HashMap::default();
    for (row, (&code, outcome)) in cells.codes.iter().zip(outcomes).enumerate() {
        let Some(first) = keys[code as usize].and_then(|key| first_rows.insert(key, row)) else { continue };
        if outcome.cluster.is_none() || outcome.cluster != outcomes[first].cluster {
            return Err(origin.column(cells).row(origin.row_numbers[row]).error(format!(
                "this patient is also in row {}. Rows of one patient are not independent, and would flatter every \
                 figure; keep one row for each, or pass --cluster {}",
                origin.row_numbers[first],
                text::typed(&cells.name)
            )));
        }
    }
    Ok(())
}
