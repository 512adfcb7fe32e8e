//! A mapping to start from. It does not load until a person has said whom the model is for.

use std::fmt::Write;

use super::mapping::NO_TIME_UNIT;
use crate::api::fields_by_share;
use crate::error::{Error, Result};
use crate::predict::Predictor;
use crate::schema::{Field, text};

/// A yes-or-no field with a word that starts like one of these is most likely a drug, or a procedure.
const DRUG_WORDS: &[&str] = &[
    "betablo",
    "blocker",
    "diuretic",
    "digoxin",
    "insulin",
    "statin",
    "aspirin",
    "anticoag",
    "inhibitor",
    "drug",
    "medication",
    "steroid",
];
const PROCEDURE_WORDS: &[&str] =
    &["surgery", "cabg", "pci", "transplant", "pacemaker", "stent", "resection", "procedure"];
/// The usual LOINC code of some common results, by their usual names. It is only ever suggested, in a comment.
const KNOWN_RESULTS: &[(&[&str], &str)] = &[
    (&["bili", "bilirubin"], "1975-2"),
    (&["albumin", "alb"], "1751-7"),
    (&["ast"], "1920-8"),
    (&["platelet", "platelets", "plt"], "777-3"),
    (&["chol", "cholesterol"], "2093-3"),
    (&["creat", "creatinine"], "2160-0"),
    (&["bun"], "3094-0"),
    (&["sodium"], "2951-2"),
    (&["hgb", "hb", "hemoglobin", "haemoglobin"], "718-7"),
    (&["glucose"], "2345-7"),
    (&["bmi"], "39156-5"),
    (&["hr", "heart rate", "resting.hr"], "8867-4"),
];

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
         # everyone = true\n\n\
         # Risks are from 0 to 1. While the card is silent, everything is recorded and nothing is shown.\n\
         [card]\n\
         # show_above = 0.1\n\
         # warn_above = 0.3\n\
         # silent = true\n",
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
    let words = text::words(&format!("{} {}", field.name, field.label.as_deref().unwrap_or_default()));
    let has_word = |starts: &[&str]| words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)));
    let kind = match () {
        () if has_word(DRUG_WORDS) => ("medication", "http://www.nlm.nih.gov/research/umls/rxnorm"),
        () if has_word(PROCEDURE_WORDS) => ("procedure", "http://snomed.info/sct"),
        () => ("condition", "http://snomed.info/sct"),
    };
    let known = KNOWN_RESULTS.iter().find(|(names, _)| {
        names.iter().any(|name| *name == text::key(&field.name) || *name == text::key(field.title()))
    });
    let observation = observation.replace("CODE", known.map_or("CODE", |(_, code)| code));
    let is_flag = field.levels.len() == 2 && text::truth(&field.levels[1].value) == Some(true);
    match (&*text::key(&field.name), level(["f", "female"]).zip(level(["m", "male"])), values.as_slice()) {
        ("age", _, []) => "source = \"age\"\n".into(),
        (sex @ ("male" | "female"), _, [no, yes]) if is_flag => {
            format!(
                "source = \"sex\"\nvalues = {{ {sex} = {yes}, {} = {no} }}\n",
                if sex == "male" { "female" } else { "male" }
            )
        }
        ("sex" | "gender", Some((female, male)), _) => {
            format!("source = \"sex\"\nvalues = {{ female = {female}, male = {male} }}\n")
        }
        (_, _, []) => format!("{observation}# units = {{ {} = 1 }}\n", quoted(field.unit.as_deref().unwrap_or("UNIT"))),
        (_, _, [absent, present]) if is_flag => format!(
            "source = \"none\"\n# source = \"{}\"\n# codes = [\"{}|CODE\"]\n# present = {present}\n# absent = {absent}\n",
            kind.0, kind.1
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
