//! `riskforest init` writes a commented config for a cohort file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use riskforest::data::{Draft, FieldOptions, Source, draft};
use riskforest::output::Replacement;
use riskforest::schema::{Field, Kind, text, wording};
use riskforest::{Error, TimeUnit};
use toml::Value;

use super::config::{Config, TrainingArgs};
use super::console::{self, typed};

/// The keys that are written with their reasons, and so are not copied from the options as they were given.
const DRAFTED_KEYS: [&str; 7] = ["ignore", "only", "fields", "where", "one_row_per", "cluster", "drop_bad_outcomes"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    training: TrainingArgs,
    /// The config file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(Args { training, out }: Args) -> Result<()> {
    if training.data == Path::new("-") {
        return Err(
            Error::Options("init reads the cohort more than once, so it cannot be standard input".into()).into()
        );
    }
    if let Some(path) = out.as_ref().filter(|path| path.is_file()) {
        return Err(Error::Options(format!(
            "{} exists, and may hold your own edits; remove it, or name another",
            path.display()
        ))
        .into());
    }
    let config = training.config()?;
    let draft = draft(|| Source::open(&training.data), config.read.clone())?;
    let written =
        [outcome(&config, &draft), rows(&draft), left_out(&draft), fields(&config, &draft)].concat().join("\n");
    let Some(path) = out else { return console::print(&written) };
    Replacement::write(&path, format!("{written}\n").as_bytes())?;
    let cohort = &draft.survey.cohort;
    let counts = format!(
        "{} rows; fields used: {}; columns left out: {}",
        cohort.rows(),
        cohort.fields().len(),
        draft.survey.left_out().len()
    );
    console::note(&format!(
        "{}: {counts}. Read it, and check that every field is known when follow-up starts.",
        path.display()
    ));
    draft.row_notes.iter().for_each(|note| console::note(&format!("note: {note}")));
    draft.questions.iter().for_each(|question| console::note(&format!("to settle first: {question}")));
    console::note(&format!(
        "Next: riskforest train {} --config {} --out model.rf",
        typed(&training.data),
        typed(&path)
    ));
    Ok(())
}

/// Text from the file stays inside the comment, whatever it holds.
fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}", line.replace(char::is_control, " "))).collect::<Vec<_>>().join("\n")
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.bytes().all(|own| own.is_ascii_alphanumeric() || own == b'_');
    if is_bare { name.to_owned() } else { Value::from(name).to_string() }
}

fn setting(name: &str, value: impl Into<Value>) -> String {
    format!("{} = {}", key(name), value.into())
}

fn outcome(config: &Config, draft: &Draft) -> Vec<String> {
    let coding = draft.survey.cohort.coding();
    let mut lines = vec![comment(
        "The options for `riskforest train --config`. A line that starts with # is only a remark or a suggestion.\n ",
    )];
    let undescribed =
        ["title", "outcome", "time_origin", "population"].into_iter().filter(|name| !config.keys.contains_key(*name));
    lines.extend(undescribed.map(|name| comment(&setting(name, ""))).chain([String::new()]));
    let given = config.keys.iter().filter(|(name, _)| !DRAFTED_KEYS.contains(&name.as_str()));
    lines.extend(given.map(|(name, value)| setting(name, value.clone())));
    if config.about.time_unit.is_none() && !coding.is_in_days() {
        let words = text::words(&coding.time_columns[0]);
        let units = [TimeUnit::Days, TimeUnit::Weeks, TimeUnit::Months, TimeUnit::Years]
            .map(|unit| format!("{unit:?}").to_lowercase());
        let named = units.iter().find(|unit| words.contains(unit));
        lines.push(named.map_or_else(
            || comment("time_unit = \"days\", \"weeks\", \"months\" or \"years\""),
            |unit| setting("time_unit", unit.as_str()),
        ));
    }
    match draft.questions.as_slice() {
        [] => lines.push(comment(&format!(
            "{} of {} rows have the event: {}",
            draft.survey.cohort.events(),
            draft.survey.cohort.rows(),
            wording::listed(&coding.event_values)
        ))),
        questions => {
            lines.extend(questions.iter().map(|question| comment(&format!("TO SETTLE: {question}"))));
            let unset = ["event_value", "competing_value", "censored_value"]
                .into_iter()
                .filter(|name| !config.keys.contains_key(*name));
            lines.extend(unset.map(|name| comment(&format!("{name} = []"))));
        }
    }
    lines
}

fn rows(draft: &Draft) -> Vec<String> {
    let (outcome, notes) = (&draft.options.outcome, draft.row_notes.iter().chain(&draft.survey.notes));
    let settings = [
        Some(&outcome.rows.conditions).filter(|own| !own.is_empty()).map(|own| setting("where", own.clone())),
        outcome.rows.one_row_per.as_deref().map(|name| setting("one_row_per", name)),
        outcome.cluster.as_deref().map(|name| setting("cluster", name)),
        outcome.rows.drop_bad_outcomes.then(|| setting("drop_bad_outcomes", true)),
    ];
    let lines: Vec<String> = notes.map(|note| comment(note)).chain(settings.into_iter().flatten()).collect();
    if lines.is_empty() { lines } else { [vec![String::new()], lines].concat() }
}

fn left_out(draft: &Draft) -> Vec<String> {
    let mut lines =
        vec![String::new(), comment("To use one of these after all, move it to `keep = [...]`."), "ignore = [".into()];
    lines.extend(
        draft
            .ignored
            .iter()
            .map(|(name, reason)| format!("  {}, {}", Value::from(name.as_str()), comment(&text::tidy(reason)))),
    );
    lines.push("]".into());
    lines.extend(draft.options.only.clone().map(|only| setting("only", only)));
    let unusable = draft.survey.left_out().iter().filter(|column| !draft.ignored.contains_key(&column.name));
    lines.extend(unusable.map(|column| comment(&format!("Also left out: {column}"))));
    lines
}

fn fields(config: &Config, draft: &Draft) -> Vec<String> {
    let mut lines = Vec::new();
    let fields = draft.survey.cohort.fields();
    for name in &draft.survey.header {
        let is_named = |own: &String| text::same(own, name);
        let field = fields.iter().find(|field| field.name == *name);
        let drafted = draft.options.fields.iter().flatten().find(|(own, _)| is_named(own)).map(|(_, drafted)| drafted);
        let given = config
            .keys
            .get("fields")
            .and_then(Value::as_table)
            .and_then(|all| all.iter().find(|(own, _)| is_named(own))?.1.as_table());
        let keys = field_keys(given.cloned().unwrap_or_default(), drafted, field);
        // A column that is constant once its gaps are known needs its keys too.
        if field.is_some() || (!keys.is_empty() && !draft.ignored.contains_key(name)) {
            lines.extend([String::new(), format!("[fields.{}]", key(name))]);
            lines.extend(field.map(|field| comment(&describe(field))));
            lines.extend(keys.into_iter().map(|(name, value)| setting(&name, value)));
        }
    }
    lines
}

fn field_keys(mut keys: toml::Table, drafted: Option<&FieldOptions>, field: Option<&Field>) -> toml::Table {
    keys.retain(|_, value| *value != false.into() && value.as_table().is_none_or(|own| !own.is_empty()));
    keys.extend(field.map(|field| ("label".into(), field.title().into())));
    if let Some(drafted) = drafted {
        keys.extend(drafted.gap_may_carry_risk.map(|own| ("gap_may_carry_risk".into(), own.into())));
        keys.extend((drafted.kind == Some(Kind::Unordered)).then(|| ("kind".into(), "unordered".into())));
        keys.extend((!drafted.na.is_empty()).then(|| ("na".into(), drafted.na.clone().into())));
        keys.extend((!drafted.stands_for.is_empty()).then(|| ("stands_for".into(), drafted.stands_for.clone().into())));
    }
    keys
}

/// The kind and levels are remarks, because stating a kind turns the checks on a column off.
fn describe(field: &Field) -> String {
    let kind = setting("kind", format!("{:?}", field.kind).to_lowercase());
    let level = |level: &riskforest::Level| match &level.label {
        Some(label) => format!("{} = {label} ({})", level.value, level.rows),
        None => format!("{} ({})", level.value, level.rows),
    };
    let values = match field.range.filter(|_| field.levels.is_empty()) {
        Some(range) => format!("from {} to {}", field.show(range.min), field.show(range.max)),
        None => format!("levels: {}", wording::listed(field.levels.iter().map(level))),
    };
    format!("{kind}; {values}; gaps: {}", field.missing_rows)
}
