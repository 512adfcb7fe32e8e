//! What `cox`, `compare`, `threshold` and `distill` found, as tables for the console and as reports with plots.

use maud::{Markup, html};

use super::page::{facts, grid, notes, page, table};

/// A result laid out for people. The console shows all of it but the plots.
pub struct Findings {
    pub title: String,
    pub facts: Vec<[String; 2]>,
    pub tables: Vec<FindingsTable>,
    pub equation: Option<String>,
    pub notes: Vec<String>,
    pub(super) plots: Vec<Markup>,
    /// Sections that take the page's whole width, after the plots.
    pub(super) sections: Markup,
}

pub struct FindingsTable {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl FindingsTable {
    pub fn new<const COUNT: usize>(header: [&'static str; COUNT], rows: impl Iterator<Item = [String; COUNT]>) -> Self {
        Self { header: header.into(), rows: rows.map(Vec::from).collect() }
    }

    /// Nothing, if there are no rows.
    pub(super) fn markup(&self) -> Markup {
        html! { @if !self.rows.is_empty() { (table(&self.header, &self.rows)) } }
    }
}

impl Findings {
    /// A fact without a value is left out.
    pub(super) fn new<const COUNT: usize>(
        title: &str,
        facts: [(&str, Option<String>); COUNT],
        notes: Vec<String>,
    ) -> Self {
        let facts = facts.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])).collect();
        Self {
            title: title.to_owned(),
            facts,
            tables: Vec::new(),
            equation: None,
            notes,
            plots: Vec::new(),
            sections: Markup::default(),
        }
    }

    pub(super) fn with_table<const COUNT: usize>(
        mut self,
        header: [&'static str; COUNT],
        rows: impl Iterator<Item = [String; COUNT]>,
    ) -> Self {
        self.tables.push(FindingsTable::new(header, rows));
        self
    }

    pub fn report(&self) -> String {
        let body = html! {
            (facts(self.facts.iter().cloned()))
            @if let Some(equation) = &self.equation { pre { (equation) } }
            (grid(2, self.plots.iter().cloned()))
            (self.sections)
            @for shown in &self.tables { (shown.markup()) }
            (notes(&self.notes))
        };
        page(&self.title, "", &body)
    }
}
