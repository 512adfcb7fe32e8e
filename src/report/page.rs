//! The parts that every report is made of. All text is escaped by the templates.

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn page(title: &str, lead: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                main { h1 { (title) } @if !lead.is_empty() { p.lead { (lead) } } (body) }
                footer { "Made by riskforest " (env!("CARGO_PKG_VERSION")) ". Intervals are 95%. This report claims no clinical approval." }
            }
        }
    };
    page.into_string()
}

pub fn table<Row: AsRef<[String]>>(header: &[&str], rows: impl IntoIterator<Item = Row>) -> Markup {
    html! {
        // A long or wide table scrolls inside its box on a screen, and is printed whole.
        div.scrolls tabindex="0" { table {
            thead { tr { @for cell in header { th { (cell) } } } }
            tbody { @for row in rows { tr { @for cell in row.as_ref() { td { (cell) } } } } }
        } }
    }
}

/// Labels with their values.
pub fn facts(lines: impl IntoIterator<Item = [String; 2]>) -> Markup {
    html! { table.facts { @for [label, value] in lines { tr { td { (label) } td { (value) } } } } }
}

pub fn grid(columns: usize, figures: impl IntoIterator<Item = Markup>) -> Markup {
    html! { div.grid style={ "--columns:" (columns) } { @for figure in figures { (figure) } } }
}

/// A heading, a line on the method, and what it gave.
pub fn section(heading: &str, method: &str, body: &Markup) -> Markup {
    html! { section { h2 { (heading) } @if !method.is_empty() { p.method { (method) } } (body) } }
}

/// What a reader needs to know of the terms that a page uses.
pub fn glossary(terms: &[(&str, &str)]) -> Markup {
    html! { @if !terms.is_empty() { (section("Terms", "", &facts(terms.iter().map(|&(term, meaning)| [term.to_owned(), meaning.to_owned()])))) } }
}

pub fn notes<'a>(notes: impl IntoIterator<Item = &'a String>) -> Markup {
    html! { @for note in notes { p.note { "Note: " (note) "." } } }
}
