//! The file that `evaluate --predictions` writes: one row for each row of the cohort file, in its order.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use riskforest::analysis::Judged;
use riskforest::cohort::SampleFile;
use riskforest::output::Replacement;
use riskforest::schema::text;
use riskforest::survival::{Outcome, Status};

use super::files::escape_formula;

/// A row that was neither scored nor refused is one that the model was trained on, and is left out.
pub fn write(path: &Path, file: &SampleFile, judged: &Judged<'_>, horizons: &[(f64, String)]) -> Result<()> {
    let (scores, design) = (&judged.scores, file.cohort.design());
    let of_outcome = |outcome: &Outcome| {
        let status = [Status::Censored, Status::Event, Status::Competing].iter().position(|&own| own == outcome.status);
        let entry = design
            .delayed_entry
            .then(|| ("entry", riskforest::schema::number::significant(outcome.entry.max(0.0), 15)));
        let weight = design.weights.then_some(("weight", outcome.weight));
        entry.into_iter().chain([("time", outcome.time), ("status", status.unwrap_or(0) as f64)]).chain(weight)
    };
    let mut header: Vec<String> = of_outcome(&file.cohort.outcomes()[0]).map(|(name, _)| name.to_owned()).collect();
    let kinds: &[&str] =
        if scores.competing_risk.is_empty() { &["risk", "survival"] } else { &["risk", "survival", "competing_risk"] };
    header.push("relative_risk".into());
    header.extend(kinds.iter().flat_map(|kind| horizons.iter().map(move |(time, _)| format!("{kind}_{time}"))));
    header.push("error".into());
    let mut copied: Vec<_> = file.others.iter().collect();
    copied.sort_by_key(|column| (!column.is_identifier, &column.name));
    let mut seen = HashSet::new();
    copied.retain(|column| seen.insert(&column.name));
    let mut first = vec!["row".to_owned()];
    for column in &copied {
        // A score that an earlier run wrote is called relative_risk too.
        let is_taken = first.iter().chain(&header).any(|own| text::same(own, &column.name));
        first.push(escape_formula(&format!("{}{}", column.name, if is_taken { "_in_file" } else { "" })));
    }
    header.splice(..0, first);

    let mut outcomes: Vec<(&u32, &Outcome)> = file.cohort.given_order().iter().zip(file.cohort.outcomes()).collect();
    outcomes.sort_unstable_by_key(|&(given, _)| given);
    let columns: Vec<usize> =
        horizons.iter().map(|(time, _)| scores.times.partition_point(|earlier| earlier < time)).collect();
    let mut replacement = Replacement::begin(path)?;
    let mut writer = csv::Writer::from_writer(replacement.file());
    writer.write_record(&header)?;
    for (row, (position, (_, outcome))) in judged.positions(outcomes.len()).into_iter().zip(outcomes).enumerate() {
        let refusal = judged.refused.get(&row);
        if position.is_none() && refusal.is_none() {
            continue;
        }
        let mut cells = vec![file.row_numbers[row].to_string()];
        cells.extend(copied.iter().map(|column| escape_formula(&column.texts[column.codes[row] as usize])));
        cells.extend(of_outcome(outcome).map(|(_, value)| value.to_string()));
        if let Some(at) = position {
            let competing = |column: usize| scores.competing_curve(at).get(column).copied().unwrap_or(0.0);
            let values = |column: usize| {
                [1.0 - scores.curve(at)[column], scores.curve(at)[column] - competing(column), competing(column)]
            };
            cells.push(scores.log_risks[at].exp().to_string());
            cells.extend(
                (0..kinds.len()).flat_map(|kind| columns.iter().map(move |&column| values(column)[kind].to_string())),
            );
        }
        cells.resize(header.len() - 1, String::new());
        cells.push(refusal.map(|problem| escape_formula(&problem.to_string())).unwrap_or_default());
        writer.write_record(cells)?;
    }
    writer.flush()?;
    drop(writer);
    Ok(replacement.commit()?)
}
