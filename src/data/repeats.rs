//! Finds patients who have more than one row. They would count as several people, and every figure would look too good.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::cells::{Cells, Origin};
use super::identifiers::is_patient_id_name;
use super::objection::{Objection, Remedy};
use crate::cohort::Cohort;
use crate::schema::{text, wording};
use crate::survival::Outcome;

/// Whatever its name, a column may name patients if it has this many values, with at most this many rows each on average.
const MIN_PATIENTS: usize = 20;
const MAX_ROWS_PER_PATIENT: usize = 30;
/// It is judged on at least and at most this many pairs of rows that share a value, in at most this many other columns.
const MIN_PAIRS: usize = 10;
const MAX_PAIRS: usize = 200;
const MAX_COMPARED_COLUMNS: usize = 100;
/// Something is steady if this share of the pairs agree in it.
const MIN_AGREEMENT: f64 = 0.95;
/// Two rows are of one patient if, by chance, they would agree in all that is steady less often than this.
const MAX_CHANCE: f64 = 0.01;
/// Rows are copies if this share of them repeat another, and that is this many times what chance would give.
const MIN_SHARE_COPIED: f64 = 0.04;
const TIMES_CHANCE: f64 = 20.0;

/// Each row that repeats a column's value, with the last row before it that had that value.
fn repeated_pairs(cells: &Cells) -> Vec<(usize, usize)> {
    let mut numbers = HashMap::default();
    let number = |cell| {
        let next = numbers.len();
        (!text::is_gap(cell)).then(|| *numbers.entry(text::trim(cell)).or_insert(next))
    };
    let by_text: Vec<Option<usize>> = cells.texts().map(number).collect();
    let mut last_rows = vec![None; by_text.len()];
    let pair = |(row, &code): (usize, &u32)| Some((row, last_rows[by_text[code as usize]?].replace(row)?));
    cells.codes.iter().enumerate().filter_map(pair).collect()
}

/// The objection to the column that best shows repeated patients, unless their rows share a cluster. The columns for which
/// `is_kept` holds are not suspected for their behaviour.
pub fn repeated_patients(
    columns: &[Cells],
    is_kept: impl Fn(&Cells) -> bool + Sync,
    outcomes: &[Outcome],
    origin: &Origin,
) -> Option<Objection> {
    let suspect = |cells: &Cells| {
        let distinct = cells.texts().count();
        let has_many = distinct * MAX_ROWS_PER_PATIENT >= outcomes.len();
        // A "Study ID" names either the patient or the study.
        let is_named = is_patient_id_name(&cells.name)
            && distinct > 1
            && (has_many || !text::key(&cells.name).starts_with("study"));
        let are_labels = || cells.numbers().flatten().all(|own| own.fract() == 0.0);
        if !is_named && (is_kept(cells) || distinct < MIN_PATIENTS || !has_many || !are_labels()) {
            return None;
        }
        let mut pairs = repeated_pairs(cells);
        pairs.retain(|&(row, earlier)| {
            outcomes[row].cluster.is_none() || outcomes[row].cluster != outcomes[earlier].cluster
        });
        let repeats = !pairs.is_empty() && (is_named || names_patients(cells, &pairs, columns, outcomes));
        repeats.then_some((is_named, distinct, pairs))
    };
    let suspects = columns.par_iter().filter_map(|cells| Some((cells, suspect(cells)?))).collect::<Vec<_>>();
    let (cells, (_, _, pairs)) =
        suspects.into_iter().rev().max_by_key(|(_, (is_named, distinct, _))| (*is_named, *distinct))?;
    let (row, earlier) = pairs[0];
    let fault = format!(
        "this patient is also in row {}, and {} rows are of {} patients",
        origin.row_numbers[earlier],
        outcomes.len(),
        outcomes.len() - pairs.len()
    );
    let share_outcomes = pairs.iter().all(|&(row, earlier)| outcomes[row] == outcomes[earlier]);
    let choices = columns.iter().find_map(|other| conditions_that_part(cells, other)).unwrap_or_default();
    Some(*origin.cell(cells, row).objection(fault, Remedy::Repeats { choices, share_outcomes }))
}

/// Whether the rows that share a value in `cells` agree in more than chance, or one column's following from another, explains.
fn names_patients(cells: &Cells, pairs: &[(usize, usize)], columns: &[Cells], outcomes: &[Outcome]) -> bool {
    if pairs.len() < MIN_PAIRS {
        return false;
    }
    let pairs: Vec<(usize, usize)> = pairs.iter().copied().step_by(pairs.len().div_ceil(MAX_PAIRS)).collect();
    // The share of some unrelated rows that agree, if the pairs do.
    let chance_if_steady = |agree: &dyn Fn(usize, usize) -> bool| {
        let allowed = ((1.0 - MIN_AGREEMENT) * pairs.len() as f64) as usize;
        let strangers = pairs.iter().zip(pairs.iter().cycle().skip(pairs.len() / 2));
        let is_steady = pairs.iter().filter(|&&(row, earlier)| !agree(row, earlier)).nth(allowed).is_none();
        is_steady.then(|| {
            (1 + strangers.filter(|(own, other)| agree(own.0, other.0)).count()) as f64 / (1 + pairs.len()) as f64
        })
    };
    let others = columns.iter().filter(|other| other.position != cells.position).take(MAX_COMPARED_COLUMNS);
    let of_column = |other: &Cells| {
        let chance = chance_if_steady(&|a, b| other.codes[a] == other.codes[b])?;
        (chance < MIN_AGREEMENT && other.texts().count() < cells.texts().count() && !follows_from(other, cells))
            .then_some(chance)
    };
    let chances: Vec<f64> = others.filter_map(of_column).collect();
    let of_time = chance_if_steady(&|a, b| outcomes[a].time == outcomes[b].time);
    chances.len() + usize::from(of_time.is_some()) >= 2 && chances.iter().chain(&of_time).product::<f64>() < MAX_CHANCE
}

/// Whether a column is a smooth function of another's numbers or a grouping of them, as an age group is of an age.
fn follows_from(other: &Cells, cells: &Cells) -> bool {
    let numbers = |cells: &Cells| -> Vec<f64> {
        cells.by_row(&cells.numbers().enumerate().map(|(code, own)| own.unwrap_or(code as f64)).collect::<Vec<_>>())
    };
    let mut points: Vec<(f64, f64)> = numbers(cells).into_iter().zip(numbers(other)).collect();
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    points.dedup_by_key(|point| point.0);
    let steps: Vec<bool> =
        points.windows(2).filter(|pair| pair[0].1 != pair[1].1).map(|pair| pair[1].1 > pair[0].1).collect();
    // In the order of a record number, another column turns up or down at every other patient or so.
    steps.windows(2).filter(|pair| pair[0] != pair[1]).count() * 10 < points.len()
}

/// If `other` tells each patient's rows apart, as a visit or an endpoint does, a condition for each of its values.
fn conditions_that_part(patients: &Cells, other: &Cells) -> Option<Vec<String>> {
    let (mut seen, counts) = (HashSet::default(), other.counts());
    let is_whole = |rows: &u32| *rows as usize * 10 >= patients.texts().count() * 9;
    if !counts.iter().any(is_whole) || !patients.codes.iter().zip(&other.codes).all(|pair| seen.insert(pair)) {
        return None;
    }
    let mut values: Vec<(&str, u32)> = other.texts().zip(counts).filter(|(_, rows)| is_whole(rows)).collect();
    values.sort_by_cached_key(|&(value, _)| crate::schema::levels::LevelKey::of_label(value, other.notation));
    Some(values.iter().map(|(value, _)| format!("{}={}", other.name, text::trim(value))).collect())
}

/// The objection to rows that are the same in their outcome and in every field, if chance does not explain them.
pub fn copied_rows(cohort: &Cohort, origin: &Origin) -> Option<Objection> {
    let outcomes = cohort.outcomes();
    let same_outcome = |a: &Outcome, b: &Outcome| a.time == b.time && a.status == b.status;
    // A cohort is sorted by its outcomes and then by its values, so copies are neighbours.
    let is_copy = |&row: &usize| {
        let (own, before) = (&outcomes[row], &outcomes[row - 1]);
        same_outcome(own, before)
            && own.cluster.is_none()
            && cohort.columns.iter().all(|column| column.ranks[row] == column.ranks[row - 1])
    };
    let copies: Vec<usize> = (1..outcomes.len()).filter(is_copy).collect();
    if copies.len() < MIN_PAIRS || (copies.len() as f64) < MIN_SHARE_COPIED * outcomes.len() as f64 {
        return None;
    }
    let pairs = |size: usize| (size * size.saturating_sub(1)) as f64 / 2.0;
    let mut twins = cohort.twins(&Vec::from_iter(0..outcomes.len() as u32));
    twins.sort_unstable();
    let of_fields: f64 = twins.chunk_by(|a, b| a == b).map(|same| pairs(same.len())).sum();
    let by_chance =
        of_fields * outcomes.chunk_by(same_outcome).map(|same| pairs(same.len())).sum::<f64>() / pairs(outcomes.len());
    let [row, earlier] = [copies[0], copies[0] - 1].map(|row| origin.row_numbers[cohort.given_order()[row] as usize]);
    let fault = format!(
        "this row is a copy of row {earlier}, and in all {} rows repeat another's outcome and fields. They would flatter every \
         figure, so remove them, or name the patient's column with --one-row-per. If they really are different patients, \
         pass --keep {}",
        copies.len(),
        wording::typed(&cohort.coding().time_columns[0])
    );
    (copies.len() as f64 > TIMES_CHANCE * by_chance)
        .then(|| *origin.file.clone().row(row).objection(fault, Remedy::Stated))
}
