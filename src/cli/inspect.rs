//! `riskforest inspect` shows what a model file holds.

use std::path::PathBuf;

use anyhow::Result;
use riskforest::api::{Description, fields_by_share};
use riskforest::format;
use riskforest::predict::Predictor;
use riskforest::report::{percent, training_facts};
use riskforest::schema::{Field, Kind, wording};

use super::console;
use super::summary::{self, line};

#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (name, predictor) = (format::name_of(&args.model), Predictor::open(&args.model)?);
    console::note_if_outdated(&args.model, predictor.card());
    if args.json {
        return console::print_json(&Description::new(&name, &predictor));
    }
    let card = predictor.card();
    let mut lines = vec![line("Model", &name), line("Digest", predictor.digest())];
    lines.push(line("Data digest", &card.cohort.digest));
    lines.extend(training_facts(card));
    lines.extend(card.validation.iter().flat_map(summary::validation));
    let header = ["Field", "Label", "Splitting", "Missing", "Values"];
    let fields = fields_by_share(&predictor).into_iter().map(|described| {
        let field = described.field;
        let label = field.label.clone().unwrap_or_default();
        [field.name.clone(), label, percent(described.share), field.missing_rows.to_string(), values(field)]
    });
    let horizons = card.validation.as_ref().map(summary::horizons).unwrap_or_default();
    console::print(&console::paragraphs([console::table(lines), horizons, console::headed(header, fields)]))
}

fn values(field: &Field) -> String {
    let required = if field.required { "; required" } else { "" };
    let unit = field.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    match field.range.zip(field.limits) {
        Some((range, [low, high])) => format!("{} to {}{unit}; limits {low} to {high}{required}", range.min, range.max),
        None => {
            let ordered = if field.kind == Kind::Ordered { "; ordered" } else { "" };
            let next = match field.next_on_scale.as_slice() {
                [] => String::new(),
                steps => format!("; also takes {}", wording::listed(steps.iter().map(f64::to_string))),
            };
            format!("{}{ordered}{next}{required}", wording::listed(field.levels.iter().map(|level| &level.value)))
        }
    }
}
