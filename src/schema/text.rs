//! How names, levels and gaps are recognised, whatever their letter case and spacing.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// A spreadsheet takes a cell that starts with one of these for a formula.
pub const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}')
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || is_invisible(c))
}

/// Without the apostrophe that keeps a spreadsheet from running a text such as `+ve` as a formula.
fn unescaped(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// The text with single spaces between its words, and none around them.
pub fn tidy(text: &str) -> String {
    let visible: String = unescaped(text).nfc().filter(|&c| !is_invisible(c)).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The form in which two spellings of one name or level are equal.
pub fn key(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|b| b.is_ascii_graphic() && !b.is_ascii_uppercase()) {
        return Cow::Borrowed(unescaped(text));
    }
    Cow::Owned(tidy(text).nfkc().collect::<String>().to_lowercase())
}

/// Whether two texts spell one name or level.
pub fn same(a: &str, b: &str) -> bool {
    key(a) == key(b)
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    let text = trim(text);
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether a cell or string stands for a missing value.
pub fn is_gap(text: &str) -> bool {
    is_one_of(text, &["", "na", "n/a", "nan", ".", "null", "#n/a", "<na>", "\\n"])
        || is_export_gap(text)
        || is_one_of(text, &[UNREADABLE_RESULT, UNAVAILABLE_RESULT])
}

/// The gaps that `fhir extract` writes for a result that exists but cannot be used, and for one of which a chart cannot say.
pub const UNREADABLE_RESULT: &str = "[unreadable]";
pub const UNAVAILABLE_RESULT: &str = "[unavailable]";

/// Whether a cell is a gap as cBioPortal, the Genomic Data Commons or SPSS writes one.
pub fn is_export_gap(text: &str) -> bool {
    is_one_of(
        text,
        &[
            "[not available]",
            "[not applicable]",
            "[not evaluated]",
            "[not reported]",
            "[unknown]",
            "[discrepancy]",
            "[pending]",
            "'--",
            "#null!",
        ],
    )
}

/// What the readers put in a cell whose formula has no value, and before the name of a type that holds no plain value.
pub const UNCALCULATED: &str = "#UNCALCULATED FORMULA";
pub const UNREADABLE_TYPE: &str = "#TYPE ";

/// Why a cell is not a value at all, if it is not.
pub fn why_no_value(cell: &str) -> Option<String> {
    let errors = ["#ref!", "#div/0!", "#value!", "#name?", "#num!", "#spill!", "#calc!", "#data!", "#getting_data"];
    match cell.strip_prefix(UNREADABLE_TYPE) {
        Some(kind) => Some(format!("the type {kind} is not one number, text or date")),
        None if cell == UNCALCULATED => {
            Some("a formula was never calculated; open the workbook in a spreadsheet and save it again".into())
        }
        None => is_one_of(cell, &errors).then(|| format!("{} is a spreadsheet's error, and not a value", trim(cell))),
    }
}

/// Whether a cell among numbers stands for a missing value. Among words, "missing" is a level like any other.
pub fn is_gap_among_numbers(text: &str) -> bool {
    is_gap(text) || is_one_of(text, &["missing", "--"])
}

/// The meaning of a yes-or-no word.
pub fn truth(text: &str) -> Option<bool> {
    if is_one_of(text, &["1", "true", "t", "yes", "y"]) {
        Some(true)
    } else {
        is_one_of(text, &["0", "false", "f", "no", "n"]).then_some(false)
    }
}

/// Whether some spellings all say yes or no. Beside Y and N, or without a T, an F means something else, such as "former".
pub fn are_yes_or_no<'a>(mut spellings: impl Iterator<Item = &'a str> + Clone) -> bool {
    let has = |words: &[&str]| spellings.clone().any(|spelling| is_one_of(spelling, words));
    let is_paired = has(&["t", "true"]) && has(&["f", "false"]) && !has(&["y", "n"]);
    (is_paired || !has(&["t", "f"])) && spellings.all(|spelling| truth(spelling).is_some())
}

/// The lower-case words of a name, split at punctuation and at camelCase humps.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        after_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// A list that was split at its commas, with neighbours joined again wherever that gives something that `exists`.
pub fn rejoin(pieces: &[String], exists: impl Fn(&str) -> bool) -> Vec<String> {
    /// A name or a value with more commas than this has to be given in the config file.
    const MAX_PIECES: usize = 8;
    let (mut rest, mut joined) = (pieces, Vec::new());
    while !rest.is_empty() {
        let count = (2..=rest.len().min(MAX_PIECES)).rev().find(|&count| exists(&rest[..count].join(","))).unwrap_or(1);
        joined.push(rest[..count].join(","));
        rest = &rest[count..];
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_share_a_key() {
        assert_eq!(key("\u{feff} Lung\u{a0}\u{a0}CANCER "), "lung cancer");
        assert_eq!(key("ｌａｒｇｅ"), "large");
        assert_eq!(key("Cafe\u{301}"), key("café"));
        assert!(same("'+VE", "+ve") && same("'++", "++") && !same("'t Hart", "t Hart"));
    }

    #[test]
    fn none_is_a_level_and_na_is_a_gap() {
        assert!(!is_gap("None"));
        assert!(["", " NA ", "n/a", "NaN", "."].into_iter().all(is_gap));
    }

    #[test]
    fn names_split_into_words() {
        assert_eq!(words("PatientID"), ["patient", "id"]);
        assert_eq!(words("alk.phos_2"), ["alk", "phos", "2"]);
    }
}
