//! A mapping to start from. It does not load until a person has said whom the model is for.

use std::fmt::Write;

use super::mapping::NO_TIME_UNIT;
use crate::api::fields_by_share;
use crate::error::{Error, Result};
use crate::predict::Predictor;
use crate::schema::{Field, text};

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string().replace('\n', " ")
}

pub fn starter(predictor: &Predictor) -> Result<String> {
    let card = predictor.card();
    card.about.time_unit.ok_or_else(|| Error::Model(NO_TIME_UNIT.into()))?;
    let mut horizons: Vec<String> = card.cohort.horizons.iter().map(|horizon| quoted(&horizon.label)).collect();
    let mut from = "";
    if card.cohort.entry.is_some() {
        // Such a model's own horizons are ages or the like, and a mapping's are lengths of time from the assessment.
        horizons = vec![quoted("1 year"), quoted("5 years")];
        from = "# Say when a patient is assessed: at their age, if that is the model's time, or at a fixed time.\n# from = \"age\"\n";
    }
    let mut toml = format!(
        "horizons = [{}]\n{from}\n\
         # Say whom the model is for. Anyone else gets no card.\n\
         [population]\n\
         # conditions = [\"http://snomed.info/sct|CODE\"]\n\
         # min_age = 18\n\
         # max_age = 90\n\
         # sex = \"female\"\n\
         # everyone = true\n",
        horizons.join(", ")
    );
    for described in fields_by_share(predictor) {
        let field = described.field;
        let about = format!("{}: {:.0}% of the model's splitting", text::tidy(field.title()), 100.0 * described.share);
        let _ = write!(toml, "\n# {about}\n[fields.{}]\n{}", quoted(&field.name), entry(field));
    }
    Ok(toml)
}

fn entry(field: &Field) -> String {
    let level = |words: [&str; 2]| {
        field.levels.iter().find(|level| words.contains(&&*text::key(level.title()))).map(|level| quoted(&level.value))
    };
    let values: Vec<String> = field.levels.iter().map(|level| quoted(&level.value)).collect();
    let observation =
        "source = \"none\"\n# source = \"observation\"\n# codes = [\"http://loinc.org|CODE\"]\n# max_age_days = 365\n";
    match (&*text::key(&field.name), level(["f", "female"]).zip(level(["m", "male"])), values.as_slice()) {
        ("age", _, []) => "source = \"age\"\n".into(),
        ("sex" | "gender", Some((female, male)), _) => {
            format!("source = \"sex\"\nvalues = {{ female = {female}, male = {male} }}\n")
        }
        (_, _, []) => format!("{observation}# units = {{ {} = 1 }}\n", quoted(field.unit.as_deref().unwrap_or("UNIT"))),
        (_, _, [absent, present]) if text::truth(&field.levels[1].value) == Some(true) => format!(
            "source = \"none\"\n# source = \"condition\"\n# codes = [\"http://snomed.info/sct|CODE\"]\n# present = {present}\n# absent = {absent}\n"
        ),
        (_, _, values) => {
            let answers: Vec<String> = values
                .iter()
                .zip(1..)
                .map(|(value, at)| format!("\"http://snomed.info/sct|CODE{at}\" = {value}"))
                .collect();
            format!("{observation}# values = {{ {} }}\n", answers.join(", "))
        }
    }
}
