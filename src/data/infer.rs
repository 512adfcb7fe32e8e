//! Decides what kind of field a column is, and refuses a column that would make a nonsensical one.

use super::cells::{Cells, Origin};
use super::dates::looks_like_date;
use super::levels::{DistinctCell, apply_stated_levels};
use super::options::FieldOptions;
use crate::cohort::describe::{Accepted, MAX_CODES, describe_numbers};
use crate::error::Result;
use crate::limits::MAX_LEVELS;
use crate::schema::levels::{Spelling, levels_of};
use crate::schema::number::{self, Notation, Unreadable};
use crate::schema::{Field, Kind, text};

/// A column with more distinct numbers than this is a measurement, whatever text is mixed in.
const MAX_NUMBERS_AMONG_LEVELS: usize = 10;

/// A word among numbers is a slip, and not a level, if fewer rows than this hold words.
const MIN_WORD_ROWS: usize = 5;
/// A cell with more words than this reads as a sentence.
const MAX_WORDS_IN_LEVEL: usize = 5;
/// A column is suspected of being free text only if it has more distinct texts than this.
const MAX_LEVELS_UNQUESTIONED: usize = 20;

/// The field that a column makes. It has no levels and no range if the column is empty.
pub fn field(cells: &Cells, stated: &FieldOptions, origin: &Origin) -> Result<Field> {
    let mut seen: Vec<DistinctCell<'_>> = (cells.texts().zip(cells.counts()).enumerate())
        .map(|(code, (text, rows))| DistinctCell { code, text, number: number::parse(text, cells.notation), rows })
        .filter(|seen| seen.number.is_ok() || !text::is_gap(seen.text))
        .collect();
    let may_be_numeric = stated.kind.is_none_or(|kind| kind == Kind::Numeric);
    if may_be_numeric && seen.iter().all(|seen| seen.number.is_ok() || text::is_gap_among_numbers(seen.text)) {
        seen.retain(|seen| seen.number.is_ok());
    }
    let mut field = Field {
        name: cells.name.clone(),
        label: stated.label.clone(),
        unit: stated.unit.clone(),
        kind: kind(cells, &seen, stated, origin)?,
        required: stated.required,
        missing_rows: cells.codes.len() as u32 - seen.iter().map(|seen| seen.rows).sum::<u32>(),
        levels: Vec::new(),
        range: None,
        limits: None,
        example: stated.example.clone(),
        next_on_scale: Vec::new(),
        gap_may_carry_risk: stated.gap_may_carry_risk.unwrap_or(true),
    };
    match field.kind {
        Kind::Numeric => describe_numbers(&mut field, &counted_numbers(&seen), accepted_numbers(stated)),
        Kind::Ordered | Kind::Unordered => {
            let spellings =
                seen.iter().map(|cell| Spelling { text: cell.text, number: cell.number.ok(), rows: cell.rows });
            field.levels = levels_of(&spellings.collect::<Vec<_>>());
        }
    }
    if field.levels.len() > MAX_LEVELS {
        let count = field.levels.len();
        return Err(origin.column(cells).error(format!("{count} levels are more than the limit of {MAX_LEVELS}")));
    }
    apply_stated_levels(&mut field, cells, &seen, stated, origin)?;
    Ok(field)
}

fn kind(cells: &Cells, seen: &[DistinctCell<'_>], stated: &FieldOptions, origin: &Origin) -> Result<Kind> {
    let (numbers, words): (Vec<&DistinctCell<'_>>, Vec<&DistinctCell<'_>>) =
        seen.iter().partition(|seen| seen.number.is_ok());
    let name = &cells.name;
    let refuse = |at: &DistinctCell<'_>, fault: String| Err(origin.first(cells, at.code).error(fault));
    let Some(&word) = words.first() else { return Ok(stated.kind.unwrap_or(Kind::Numeric)) };
    if let Some(garbled) = words.iter().find(|seen| seen.text.contains(['\u{fffd}', '\0'])) {
        return refuse(garbled, "the text is not in the encoding of the rest of the file; save it as UTF-8".into());
    }
    if let Some(kind @ (Kind::Ordered | Kind::Unordered)) = stated.kind {
        return Ok(kind);
    }
    if let Some(ambiguous) = words.iter().find(|seen| seen.number == Err(Unreadable::Ambiguous)) {
        return refuse(ambiguous, Unreadable::Ambiguous.explain(ambiguous.text));
    }
    let keys: foldhash::HashSet<_> = words.iter().map(|seen| text::key(seen.text)).collect();
    let has_twin = |seen: &&&DistinctCell<'_>| {
        text::key(seen.text).strip_suffix(['.', ',', ';']).is_some_and(|bare| keys.contains(bare))
    };
    if let Some(twin) = words.iter().find(has_twin) {
        return refuse(
            twin,
            format!("{} differs from another level only by its last mark; spell them alike", text::quoted(twin.text)),
        );
    }
    let shown = text::quoted(word.text);
    let remedy = format!("or pass --ignore {name}, or give the field kind = \"unordered\" in the config");
    let rows = |group: &[&DistinctCell<'_>]| group.iter().map(|seen| seen.rows as usize).sum::<usize>();
    let (word_rows, observed) = (rows(&words), rows(&words) + rows(&numbers));
    let dates: Vec<&DistinctCell<'_>> = words.iter().copied().filter(|seen| looks_like_date(seen.text)).collect();
    let yes_or_no = seen.iter().all(|seen| text::truth(seen.text).is_some());
    let bounded = numbers.len() > MAX_CODES && words.iter().any(|seen| text::trim(seen.text).starts_with(['<', '>']));
    let stray = bounded
        || numbers.len() > MAX_NUMBERS_AMONG_LEVELS
        || (numbers.len() > words.len() && word_rows < MIN_WORD_ROWS);
    if stated.kind == Some(Kind::Numeric) || (stray && !yes_or_no) {
        return refuse(
            word,
            format!("{shown} is not a number, as other cells are; write a number or leave it empty, {remedy}"),
        );
    }
    if rows(&dates) * 10 > observed * 9 && dates.len() > 5 {
        let shown = text::quoted(dates[0].text);
        return refuse(dates[0], format!("{shown} is a date; turn it into an age or a duration, {remedy}"));
    }
    if words.len() > MAX_CODES && words.iter().all(|seen| is_number_with_unit(seen.text, cells.notation)) {
        return refuse(word, format!("{shown} is a number with a unit or sign; write the number alone, {remedy}"));
    }
    let sentences =
        words.iter().filter(|seen| seen.text.split_whitespace().count() > MAX_WORDS_IN_LEVEL && seen.rows < 3).count();
    if words.len() > MAX_LEVELS_UNQUESTIONED && (words.len() * 2 > observed || sentences * 2 > words.len()) {
        let count = words.len();
        return refuse(
            word,
            format!("{count} different texts in {observed} cells look like free text; group them, {remedy}"),
        );
    }
    Ok(Kind::Unordered)
}

/// As `12 mg`, `45%` or `$300`.
fn is_number_with_unit(cell: &str, notation: Notation) -> bool {
    let cell = text::trim(cell).trim_start_matches(['$', '€', '£', '<', '>', '=', '~']);
    let amount = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    number::parse(amount, notation) != Err(Unreadable::NotANumber)
}

/// The distinct numbers in rising order, each with its rows, however they were spelled.
fn counted_numbers(seen: &[DistinctCell<'_>]) -> Vec<(f64, u32)> {
    let mut spelled: Vec<(f64, u32)> = seen.iter().filter_map(|seen| Some((seen.number.ok()?, seen.rows))).collect();
    spelled.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let merge = |same: &[(f64, u32)]| (same[0].0, same.iter().map(|(_, rows)| rows).sum());
    spelled.chunk_by(|a, b| a.0 == b.0).map(merge).collect()
}

fn accepted_numbers(stated: &FieldOptions) -> Accepted {
    if stated.levels.is_some() || !stated.level_names.is_empty() {
        return Accepted::Codes;
    }
    stated.limits.map_or(Accepted::FromData, Accepted::Within)
}
