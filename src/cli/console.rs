//! Results go to standard output; notes and progress go to standard error.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use riskforest::Card;
use riskforest::predict::retraining_advice;
use riskforest::report::FindingsTable;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Replaces control characters, so that text from a file cannot send escape sequences to the terminal.
fn printable(text: &str) -> String {
    text.trim_end().chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

pub fn note(text: &str) {
    DISPLAY.suspend(|| drop(writeln!(io::stderr(), "{}", printable(text))));
}

/// Says so if training the model again would make it better.
pub fn note_if_outdated(file: &Path, card: &Card) {
    if let Some(advice) = retraining_advice(card) {
        note(&format!("note: {}: {advice}", file.display()));
    }
}

pub fn print(text: &str) -> Result<()> {
    if text.is_empty() { Ok(()) } else { print_line(&printable(text)) }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_line(&serde_json::to_string_pretty(value)?)
}

fn print_line(line: &str) -> Result<()> {
    Ok(DISPLAY.suspend(|| writeln!(io::stdout(), "{line}"))?)
}

/// What is drawn on a terminal while a command works: a sign of life, and under it any bar.
static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static SIGN_OF_LIFE: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}");
    DISPLAY.add(ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner())))
});
const TICK: Duration = Duration::from_millis(200);

/// Runs a command, and on a terminal shows that it is still working.
pub fn with_sign_of_life<T>(command: impl FnOnce() -> T) -> T {
    if !DISPLAY.is_hidden() {
        doing("working");
        SIGN_OF_LIFE.enable_steady_tick(TICK);
    }
    let outcome = command();
    SIGN_OF_LIFE.finish_and_clear();
    outcome
}

/// Says beside the sign of life how far the work is.
pub fn doing(what: impl Into<Cow<'static, str>>) {
    SIGN_OF_LIFE.set_message(what);
}

/// For a command that writes its results as it goes. If they go to the terminal, they are its sign of life.
pub fn make_way_for_output() {
    if io::stdout().is_terminal() {
        SIGN_OF_LIFE.finish_and_clear();
        DISPLAY.remove(&SIGN_OF_LIFE);
    }
}

/// A bar that shows only on a terminal, and clears itself.
pub fn progress(what: &'static str, steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left");
    DISPLAY.add(
        ProgressBar::new(steps).with_message(what).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())),
    )
}

/// Rows of cells in aligned columns.
pub fn table<Row: AsRef<[String]>>(rows: impl IntoIterator<Item = Row>) -> String {
    let rows: Vec<Row> = rows.into_iter().collect();
    let mut widths = Vec::new();
    for row in rows.iter().map(AsRef::as_ref) {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    let line = |row: &Row| {
        let cells = row
            .as_ref()
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table under its header, or nothing if it has no rows.
pub fn headed<const COLUMNS: usize>(header: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) -> String {
    let mut rows = rows.peekable();
    if rows.peek().is_none() { String::new() } else { table([header.map(String::from)].into_iter().chain(rows)) }
}

/// The same for a table that a report shows too.
pub fn findings(FindingsTable { header, rows }: &FindingsTable) -> String {
    let header: Vec<String> = header.iter().map(ToString::to_string).collect();
    if rows.is_empty() { String::new() } else { table([&header].into_iter().chain(rows)) }
}

/// Joins the parts with blank lines, skipping those that are empty.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).map(|part| format!("{}\n\n", part.trim_end())).collect()
}

/// A path or name as it would be typed in a shell.
pub fn typed(word: impl AsRef<Path>) -> String {
    riskforest::schema::wording::typed(&word.as_ref().display().to_string())
}
