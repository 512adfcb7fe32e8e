//! Decides what kind of field a column is, and objects to a column that would make a nonsensical one.

use super::cells::{Cells, Origin};
use super::dates::looks_like_date;
use super::doubts::is_gap_word;
use super::levels::{DistinctCell, apply_stated_levels};
use super::missing_codes;
use super::objection::{Checked, Remedy, count_rows};
use super::options::FieldOptions;
use crate::cohort::describe::{Accepted, MAX_CODES, describe_numbers};
use crate::limits::MAX_LEVELS;
use crate::schema::levels::{Spelling, are_padded_codes, levels_of};
use crate::schema::number::{self, Notation, Unreadable};
use crate::schema::{Field, Kind, text, wording};

/// A column with more distinct numbers than this is a measurement, whatever text is mixed in.
const MAX_NUMBERS_AMONG_LEVELS: usize = 10;
/// A word among numbers is a slip, and not a level, if fewer rows than this hold words.
const MIN_WORD_ROWS: usize = 5;
/// With more distinct numbers than this, a word such as UNK would cost the column its order by becoming a level.
const MAX_CODES_BESIDE_GAP_WORD: usize = 2;
/// Among numbers, more distinct words than this are not all ways to write a gap.
const MAX_GAP_WORDS: usize = 6;
/// A cell with more words than this reads as a sentence.
const MAX_WORDS_IN_LEVEL: usize = 5;
/// A column is suspected of being free text only if it has more distinct texts than this.
const MAX_LEVELS_UNQUESTIONED: usize = 20;

/// The field that a column makes. It has no levels and no range if the column is empty. The values of a column that
/// `is_kept` are taken as real.
pub fn field(cells: &Cells, stated: &FieldOptions, is_kept: bool, origin: &Origin) -> Checked<Field> {
    let mut seen: Vec<DistinctCell<'_>> = (cells.texts().zip(cells.numbers()).zip(cells.counts()).enumerate())
        .map(|(code, ((text, number), rows))| DistinctCell { code, text, number, rows })
        .filter(|seen| seen.number.is_ok() || !text::is_gap(seen.text))
        .collect();
    let may_be_numeric = stated.kind.is_none_or(|kind| kind == Kind::Numeric);
    if may_be_numeric && seen.iter().all(|seen| seen.number.is_ok() || text::is_gap_among_numbers(seen.text)) {
        seen.retain(|seen| seen.number.is_ok());
    }
    check_readable(cells, &seen, origin)?;
    let kind = match (stated.kind, kind(cells, &seen, stated, origin)) {
        (Some(kind @ (Kind::Ordered | Kind::Unordered)), _) => kind,
        (None, _) if are_padded_codes(&spellings(&seen)) => Kind::Unordered,
        (None, Err(objection)) if is_kept && objection.remedy == Remedy::LeaveOut => Kind::Unordered,
        (_, found) => found?,
    };
    let mut field = Field {
        label: stated.label.clone(),
        unit: stated.unit.clone(),
        required: stated.required,
        missing_rows: (cells.codes.len() - rows(seen.iter())) as u32,
        example: stated.example.clone(),
        gap_may_carry_risk: stated.gap_may_carry_risk.unwrap_or(true),
        ..Field::new(&cells.name, kind)
    };
    if kind == Kind::Numeric {
        let (counted, accepted) = (counted_numbers(&seen), accepted_numbers(stated));
        if !is_kept && !matches!(accepted, Accepted::Codes) {
            check_no_missing_codes(cells, &seen, &counted, stated, origin)?;
        }
        describe_numbers(&mut field, &counted, accepted);
    } else {
        field.levels = levels_of(&spellings(&seen));
    }
    if field.levels.len() > MAX_LEVELS {
        let fault = format!("{} levels are more than the limit of {MAX_LEVELS}", field.levels.len());
        return Err(origin.column(cells).objection(fault, Remedy::LeaveOut));
    }
    apply_stated_levels(&mut field, cells, &seen, stated, origin)?;
    Ok(field)
}

fn spellings<'a>(seen: &[DistinctCell<'a>]) -> Vec<Spelling<'a>> {
    seen.iter().map(|cell| Spelling { text: cell.text, number: cell.number.ok(), rows: cell.rows }).collect()
}

fn rows<'a>(cells: impl Iterator<Item = &'a DistinctCell<'a>>) -> usize {
    cells.map(|cell| cell.rows as usize).sum()
}

fn check_readable(cells: &Cells, seen: &[DistinctCell<'_>], origin: &Origin) -> Checked<()> {
    for cell in seen.iter().filter(|cell| cell.number.is_err()) {
        let refuse = |fault: String, remedy| Err(origin.first(cells, cell.code).objection(fault, remedy));
        if cell.text.contains(['\u{fffd}', '\0']) {
            return refuse(
                "the text is not in the encoding of the rest of the file; save it as UTF-8".into(),
                Remedy::Stated,
            );
        }
        if let Some(why) = text::why_no_value(cell.text) {
            let errors: Vec<_> = seen.iter().filter(|own| text::why_no_value(own.text).is_some()).collect();
            let fault = format!("{why} ({})", count_rows(rows(errors.iter().copied())));
            let is_cell_error = errors.len() < seen.len() && cell.text != text::UNCALCULATED;
            return refuse(
                fault,
                if is_cell_error { recoding(&errors, cells.notation) } else { Remedy::LeaveOutUnreadable },
            );
        }
    }
    Ok(())
}

fn kind(cells: &Cells, seen: &[DistinctCell<'_>], stated: &FieldOptions, origin: &Origin) -> Checked<Kind> {
    let (numbers, words): (Vec<&DistinctCell<'_>>, Vec<&DistinctCell<'_>>) =
        seen.iter().partition(|seen| seen.number.is_ok());
    let refuse =
        |at: &DistinctCell<'_>, fault: String, remedy| Err(origin.first(cells, at.code).objection(fault, remedy));
    let Some(&word) = words.first() else { return Ok(Kind::Numeric) };
    if let Some(ambiguous) = words.iter().find(|seen| seen.number == Err(Unreadable::Ambiguous)) {
        return refuse(ambiguous, Unreadable::Ambiguous.explain(ambiguous.text), Remedy::Stated);
    }
    let keys: foldhash::HashSet<_> = words.iter().map(|seen| text::key(seen.text)).collect();
    let has_twin = |seen: &&&DistinctCell<'_>| {
        text::key(seen.text).strip_suffix(['.', ',', ';']).is_some_and(|bare| keys.contains(bare))
    };
    if let Some(twin) = words.iter().find(has_twin) {
        let fault = format!(
            "{} differs from another level only by its last mark; spell them alike",
            wording::quoted(twin.text)
        );
        return refuse(twin, fault, Remedy::LeaveOut);
    }
    let (shown, word_rows, observed) = (wording::quoted(word.text), rows(words.iter().copied()), rows(seen.iter()));
    let dates: Vec<&DistinctCell<'_>> = words.iter().copied().filter(|seen| looks_like_date(seen.text)).collect();
    let is_yes_or_no = text::are_yes_or_no(seen.iter().map(|seen| seen.text));
    let is_bounded = numbers.len() > MAX_CODES && words.iter().any(|seen| bound(seen.text, cells.notation).is_some());
    let is_stray = is_bounded
        || numbers.len() > MAX_NUMBERS_AMONG_LEVELS
        || (numbers.len() > words.len() && word_rows < MIN_WORD_ROWS)
        || (numbers.len() > MAX_CODES_BESIDE_GAP_WORD && words.iter().all(|seen| is_gap_word(seen.text)));
    if stated.kind == Some(Kind::Numeric) || (is_stray && !is_yes_or_no) {
        let others =
            if words.len() > 1 { format!(", and nor are {} other texts", words.len() - 1) } else { String::new() };
        let fault = format!("{shown} is not a number, as other cells are{others} ({})", count_rows(word_rows));
        return refuse(word, fault, recoding(&words, cells.notation));
    }
    if rows(dates.iter().copied()) * 10 > observed * 9 && dates.len() > 5 {
        let fault = format!("{} is a date; turn it into an age or a duration", wording::quoted(dates[0].text));
        return refuse(dates[0], fault, Remedy::LeaveOut);
    }
    if words.len() > MAX_CODES && words.iter().all(|seen| is_number_with_unit(seen.text, cells.notation)) {
        return refuse(
            word,
            format!("{shown} is a number with a unit or sign; write the number alone"),
            Remedy::LeaveOut,
        );
    }
    let sentences =
        words.iter().filter(|seen| seen.text.split_whitespace().count() > MAX_WORDS_IN_LEVEL && seen.rows < 3).count();
    if words.len() > MAX_LEVELS_UNQUESTIONED && (words.len() * 2 > observed || sentences * 2 > words.len()) {
        let fault = format!("{} different texts in {observed} cells look like free text; group them", words.len());
        return refuse(word, fault, Remedy::LeaveOut);
    }
    Ok(Kind::Unordered)
}

/// What to do about some words among numbers. One with a digit in it is never taken for a gap.
fn recoding(words: &[&DistinctCell<'_>], notation: Notation) -> Remedy {
    let (mut gaps, mut stand_ins) = (Vec::new(), Vec::new());
    for word in words.iter().map(|cell| text::tidy(cell.text)) {
        match bound(&word, notation) {
            Some(number) => stand_ins.push((word, number)),
            None if word.contains(char::is_numeric) && !word.starts_with('#') => return Remedy::LeaveOut,
            None => gaps.push(word),
        }
    }
    if gaps.len() > MAX_GAP_WORDS {
        Remedy::LeaveOut
    } else {
        Remedy::Recode { gaps, stand_ins, is_real_elsewhere: false }
    }
}

/// The number in a cell such as `90+`, `>89` or `<0.1`.
fn bound(cell: &str, notation: Notation) -> Option<f64> {
    let bare = text::trim(cell).trim_start_matches(['<', '>', '=', '≤', '≥']).trim_end_matches('+');
    number::parse(bare, notation).ok()
}

/// As `12 mg`, `45%` or `$300`.
fn is_number_with_unit(cell: &str, notation: Notation) -> bool {
    let cell = text::trim(cell).trim_start_matches(['$', '€', '£', '<', '>', '=', '~']);
    let amount = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    number::parse(amount, notation) != Err(Unreadable::NotANumber)
}

fn check_no_missing_codes(
    cells: &Cells,
    seen: &[DistinctCell<'_>],
    counted: &[(f64, u32)],
    stated: &FieldOptions,
    origin: &Origin,
) -> Checked<()> {
    let mut codes = missing_codes::find(counted);
    codes.retain(|(code, _)| stated.limits.is_none_or(|[low, high]| !(low..=high).contains(code)));
    let Some(first) = seen.iter().find(|cell| codes.iter().any(|&(code, _)| cell.number == Ok(code))) else {
        return Ok(());
    };
    let (gaps, rows): (Vec<String>, Vec<u32>) = codes.iter().map(|(code, rows)| (code.to_string(), rows)).unzip();
    let rows = count_rows(rows.iter().sum::<u32>() as usize);
    let fault = format!(
        "{} stands apart from the other values, as a code for a missing value does ({rows})",
        gaps.join(" or ")
    );
    Err(origin
        .first(cells, first.code)
        .objection(fault, Remedy::Recode { gaps, stand_ins: Vec::new(), is_real_elsewhere: false }))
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
