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
}

pub struct FindingsTable {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Findings {
    /// A fact without a value is left out.
    pub(super) fn new<const COUNT: usize>(
        title: &str,
        facts: [(&str, Option<String>); COUNT],
        notes: Vec<String>,
    ) -> Self {
        let facts = facts.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])).collect();
        Self { title: title.to_owned(), facts, tables: Vec::new(), equation: None, notes, plots: Vec::new() }
    }

    pub(super) fn with_table<const COUNT: usize>(
        mut self,
        header: [&'static str; COUNT],
        rows: impl Iterator<Item = [String; COUNT]>,
    ) -> Self {
        let rows: Vec<Vec<String>> = rows.map(Vec::from).collect();
        self.tables.extend((!rows.is_empty()).then(|| FindingsTable { header: header.into(), rows }));
        self
    }

    pub fn report(&self) -> String {
        let body = html! {
            (facts(self.facts.iter().cloned()))
            @if let Some(equation) = &self.equation { pre { (equation) } }
            (grid(2, self.plots.iter().cloned()))
            @for shown in &self.tables { (table(&shown.header, &shown.rows)) }
            (notes(&self.notes))
        };
        page(&self.title, "", &body)
    }
}
