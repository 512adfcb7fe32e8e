//! Fits labels into a drawing. A page has no script, so the width of a text is estimated, and on the generous side.

use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

/// The size of the drawings' text, as report.css sets it.
const FONT_SIZE: f64 = 12.0;
/// Where a label is cut in its middle, its start keeps this share of the room.
const START_SHARE: f64 = 0.3;

/// A label as it is drawn, and as it is in full.
pub struct Label {
    shown: String,
    whole: String,
}

fn char_width(c: char) -> f64 {
    let ems = match c {
        _ if c.width() == Some(0) => 0.0,
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ';' | '\'' | ' ' => 0.34,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.42,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 1.0,
        _ if c.width() == Some(2) => 1.05,
        _ if c.is_lowercase() || c.is_ascii_digit() || c == '_' => 0.65,
        _ => 0.8,
    };
    ems * FONT_SIZE
}

pub fn width(text: &str) -> f64 {
    text.chars().map(char_width).sum()
}

/// The text, or as much of its start as fits before an ellipsis.
fn cut(text: &str, room: f64) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let mut left = room - char_width('…');
    let fits = |&c: &char| {
        left -= char_width(c);
        left >= 0.0
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The bytes that two texts start with alike.
fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// The label without its middle, so that the part from `differs_at` on is seen, with as much before it as fits.
fn cut_in_middle(label: &str, differs_at: usize, room: f64) -> String {
    let start = cut(label, room * START_SHARE);
    let left = room - width(&start);
    let resumes = label.char_indices().map(|(at, _)| at).find(|&at| at == differs_at || width(&label[at..]) <= left);
    start + &cut(&label[resumes.unwrap_or(label.len())..], left)
}

impl Label {
    pub fn new(whole: &str, room: f64) -> Self {
        Self { shown: cut(whole, room), whole: whole.to_owned() }
    }

    /// Labels that stand together, each cut so that it still differs from the others.
    pub fn all<'a>(labels: impl IntoIterator<Item = &'a str>, room: f64) -> Vec<Self> {
        let wholes: Vec<&str> = labels.into_iter().collect();
        let fit = |&whole: &&str| {
            let (mut label, others) = (Self::new(whole, room), wholes.iter().filter(|&&other| other != whole));
            let differs_at = others.map(|other| shared_start(whole, other)).max().unwrap_or(0);
            if label.shown != whole && shared_start(&label.shown, whole) <= differs_at {
                label.shown = cut_in_middle(whole, differs_at, room);
            }
            label
        };
        let mut labels: Vec<Self> = wholes.iter().map(fit).collect();
        // Labels can also differ in two places far apart. Those that still read alike are numbered.
        let has_twin = |own: &Self| labels.iter().any(|other| other.shown == own.shown && other.whole != own.whole);
        let twins: Vec<usize> = (0..labels.len()).filter(|&at| has_twin(&labels[at])).collect();
        for (number, at) in (1..).zip(twins) {
            let mark = format!(" ({number})");
            labels[at].shown = cut(&labels[at].shown, room - width(&mark)) + &mark;
        }
        labels
    }

    pub fn width(&self) -> f64 {
        width(&self.shown)
    }
}

/// The content of a `text` element. A label that is cut shows in full under the pointer.
impl maud::Render for Label {
    fn render(&self) -> Markup {
        html! { (self.shown) @if self.shown != self.whole { title { (self.whole) } } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_labels_fit_keep_their_start_and_stay_distinct() {
        let long = |at: usize| format!("echocardiography_{}_left_ventricular_measurement_at_rest_{}", at / 3, at % 3);
        let mut names: Vec<String> = (0..9).map(long).collect();
        names.extend((0..17).map(|at| format!("LABORATORY_PANEL_SERUM_MEASUREMENT_NUMBER_{at}")));
        names.extend(
            ["血清総ビリルビン値の初回測定結果（入院時）", "血清総ビリルビン値の初回測定結果（退院時）", "age"]
                .map(String::from),
        );
        let labels = Label::all(names.iter().map(String::as_str), 150.0);
        let shown: std::collections::BTreeSet<&String> = labels.iter().map(|label| &label.shown).collect();
        assert_eq!(shown.len(), names.len());
        assert!(labels.iter().all(|label| label.width() <= 150.0 && shared_start(&label.shown, &label.whole) >= 3));
    }
}
