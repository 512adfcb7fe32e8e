//! The three forms of a result: a table, JSON and a report.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::analysis::Study;
use riskforest::api::{ModelId, Settings};
use riskforest::output::Replacement;
use riskforest::report::{Findings, model_report};
use serde::Serialize;

use super::console;
use super::model_and_cohort::Loaded;

#[derive(clap::Args)]
pub struct Outputs {
    /// Print every figure as JSON
    #[arg(long)]
    pub json: bool,
    /// Write a self-contained page with the plots
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl Outputs {
    /// Writes the report if one was asked for, and prints either the JSON or the table.
    fn emit(&self, result: &impl Serialize, report: impl FnOnce() -> String, table: &str) -> Result<()> {
        if let Some(path) = &self.report {
            Replacement::write(path, report().as_bytes())?;
            console::note(&format!("The report is in {}", path.display()));
        }
        if self.json { console::print_json(result) } else { console::print(table) }
    }

    pub fn emit_study(&self, Loaded { name, digest, model }: &Loaded, study: &Study, table: &str) -> Result<()> {
        #[derive(Serialize)]
        struct Json<'a> {
            model: ModelId<'a>,
            settings: Settings<'a>,
            #[serde(flatten)]
            study: &'a Study,
        }
        let json = Json { model: ModelId { name, digest }, settings: Settings::from(&model.card().settings), study };
        self.emit(&json, || model_report(name, digest, model.card(), study), table)
    }

    pub fn emit_findings(&self, result: &impl Serialize, findings: &Findings) -> Result<()> {
        let tables = findings.tables.iter().map(console::findings);
        let notes = findings.notes.iter().map(|note| format!("Note: {note}.\n")).collect();
        let head = [
            findings.title.clone(),
            format!("{}\n{}", findings.question, findings.answer).trim().to_owned(),
            console::table(&findings.facts),
            findings.equation.clone().unwrap_or_default(),
        ];
        self.emit(result, || findings.report(), &console::paragraphs(head.into_iter().chain(tables).chain([notes])))
    }
}

/// How a report names a cohort's file. Its folder is left out, since a report is passed on.
pub fn file_name(path: &Path) -> String {
    let name = path.file_name().filter(|&name| name != "-");
    name.map_or_else(|| "standard input".into(), |name| name.display().to_string())
}
