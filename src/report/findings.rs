//! What `cox`, `compare`, `threshold` and `distill` found, as tables for the console and as reports with plots.

use maud::{Markup, html};

use super::page::{facts, glossary, grid, notes, page, table};
use crate::cohort::Cohort;
use crate::model::About;
use crate::schema::wording;

/// A result laid out for people. The console shows all of it but the plots.
pub struct Findings {
    pub title: String,
    /// What was asked, and what was found. Each is in whole sentences.
    pub question: String,
    pub answer: String,
    pub facts: Vec<[String; 2]>,
    pub tables: Vec<FindingsTable>,
    pub equation: Option<String>,
    pub notes: Vec<String>,
    pub(super) terms: Vec<(&'static str, &'static str)>,
    pub(super) plots: Vec<Markup>,
    /// Sections that take the page's whole width, after the plots.
    pub(super) sections: Markup,
}

pub struct FindingsTable {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// The data that a question was asked of.
pub struct Subject<'a> {
    pub file: &'a str,
    pub cohort: &'a Cohort,
    pub about: &'a About,
    /// The name and digest of the model, if the question is about one.
    pub model: Option<[&'a str; 2]>,
}

impl Subject<'_> {
    /// The outcome as its config words it, or else as the file codes it.
    fn outcome(&self) -> String {
        let coding = self.cohort.coding();
        let coded = || match coding.event_values.as_slice() {
            [] => format!("the event in {}", coding.time_columns.join(" or ")),
            values => format!("{} = {}", coding.event_column, wording::listed(values)),
        };
        self.about.outcome.clone().unwrap_or_else(coded)
    }

    fn facts(&self) -> impl Iterator<Item = [String; 2]> {
        let (cohort, competing) = (self.cohort, self.cohort.competing_events());
        let lines = [
            ("Cohort", Some(format!("{}: {}", self.file, super::rows_and_events(cohort.rows(), cohort.events())))),
            ("Population", self.about.population.clone()),
            ("Outcome", Some(self.outcome())),
            ("Competing events", (competing > 0).then(|| competing.to_string())),
            ("Time origin", self.about.time_origin.clone()),
            ("Model", self.model.map(|[name, digest]| format!("{name}, {digest}"))),
        ];
        lines.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?]))
    }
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
            question: String::new(),
            answer: String::new(),
            terms: Vec::new(),
            facts,
            tables: Vec::new(),
            equation: None,
            notes,
            plots: Vec::new(),
            sections: Markup::default(),
        }
    }

    /// Opens the findings with what was asked, of which data, and what was found.
    pub(super) fn opening(mut self, question: String, subject: &Subject<'_>, answer: String) -> Self {
        self.facts.splice(..0, subject.facts());
        Self { question, answer, ..self }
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
            @if !self.answer.is_empty() { p.finding { (self.answer) } }
            (facts(self.facts.iter().cloned()))
            @if let Some(equation) = &self.equation { pre { (equation) } }
            (grid(2, self.plots.iter().cloned()))
            (self.sections)
            @for shown in &self.tables { (shown.markup()) }
            (notes(&self.notes))
            (glossary(&self.terms))
        };
        page(&self.title, &self.question, &body)
    }
}
