//! The part of a mapping that reads a chart, which needs no model: whom it is for, and where each value is.

use std::path::Path;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::codes::{self, CodeSet};
use super::source::{Gender, Source};
use crate::error::{Error, Place, Result};
use crate::schema::written::spelled;

pub type Checked<T> = std::result::Result<T, String>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Population {
    pub everyone: bool,
    /// Any one of them will do.
    pub conditions: CodeSet,
    pub min_age: Option<u32>,
    pub max_age: Option<u32>,
    pub sex: Option<Gender>,
}

/// One value to be read.
#[derive(Debug, Clone)]
pub struct Rule {
    pub name: String,
    pub source: Source,
}

pub struct ChartRules {
    pub population: Population,
    /// Those of the fields, and then those of the inputs that only formulas use.
    pub rules: Vec<Rule>,
    pub fields: usize,
    /// The SHA-256 of the mapping and of its value sets.
    pub digest: String,
}

impl ChartRules {
    pub fn load(path: &Path) -> Result<Self> {
        let toml = std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
        let taken = Self::take(&toml, path.parent().unwrap_or(path));
        let with_rest = |(rules, rest): (Self, toml::Table)| super::mapping::check_keys(rest).map(|()| rules);
        taken.and_then(with_rest).map_err(|fault| Place::file(&path.display().to_string()).error(fault))
    }

    /// The rules in a mapping's text, and its other keys. Value sets are looked for from `folder`.
    pub(super) fn take(toml: &str, folder: &Path) -> Checked<(Self, toml::Table)> {
        let mut keys: toml::Table =
            toml.trim_start_matches('\u{feff}').parse().map_err(|fault: toml::de::Error| fault.to_string())?;
        let mut digest = Sha256::new_with_prefix(toml);
        let mut read = |mut table: toml::Value, list: &str| {
            expand_value_sets(&mut table, list, folder, &mut digest).map(|()| table)
        };
        let people = keys.remove("population").unwrap_or_else(|| toml::Table::new().into());
        let population: Population =
            read(people, "conditions")?.try_into().map_err(|fault| format!("[population]: {fault}"))?;
        let (mut rules, mut fields) = (Vec::new(), 0);
        for section in ["fields", "inputs"] {
            let entries: toml::Table = keys
                .remove(section)
                .map_or(Ok(Default::default()), toml::Value::try_into)
                .map_err(|fault| format!("[{section}]: {fault}"))?;
            for (name, entry) in entries {
                let source = read(entry, "codes")
                    .and_then(|entry| entry.try_into::<Source>().map_err(|fault| fault.to_string()));
                let source = source
                    .and_then(|own| Ok(own.check().map(|()| own)?))
                    .map_err(|fault| format!("[{section}.{name}]: {}", fault.trim()))?;
                rules.push(Rule { name, source });
            }
            fields = if section == "fields" { rules.len() } else { fields };
        }
        let own = Self { population, rules, fields, digest: format!("sha256:{}", hex::encode(digest.finalize())) };
        own.check().map(|()| (own, keys))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.rules.iter().position(|rule| rule.name == name)
    }

    fn check(&self) -> Checked<()> {
        let people = &self.population;
        let limited =
            !people.conditions.is_empty() || people.min_age.or(people.max_age).is_some() || people.sex.is_some();
        if limited == people.everyone || people.min_age.zip(people.max_age).is_some_and(|(least, most)| least > most) {
            return Err("[population] has to say whom the model is for: conditions, an age range or sex, or else everyone = true".into());
        }
        for (at, Rule { name, source }) in self.rules.iter().enumerate() {
            if self.position(name) != Some(at) {
                return Err(format!("{name} is both a field and an input"));
            }
            let Source::Formula { formula } = source else { continue };
            for input in formula.inputs() {
                let fault = match self.position(input).map(|at| &self.rules[at].source) {
                    None => {
                        "is neither a field nor one of the [inputs]; write a name with a dot in braces, as {resting.hr}"
                    }
                    Some(Source::Formula { .. } | Source::None {}) => "is a formula too, or is never filled",
                    Some(own)
                        if own.stated_values().into_iter().any(|value| spelled(value).parse::<f64>().is_err()) =>
                    {
                        "is not a number"
                    }
                    Some(_) => continue,
                };
                return Err(format!("the formula of {name} uses {input}, which {fault}"));
            }
        }
        Ok(())
    }
}

/// Moves the codes of the files under a table's `value_sets` into its `list`.
fn expand_value_sets(table: &mut toml::Value, list: &str, folder: &Path, digest: &mut Sha256) -> Checked<()> {
    let Some((files, table)) = table.as_table_mut().and_then(|own| Some((own.remove("value_sets")?, own))) else {
        return Ok(());
    };
    for file in files.try_into::<Vec<String>>().map_err(|_| "value_sets is a list of files")? {
        let json = std::fs::read_to_string(folder.join(&file)).map_err(|cause| format!("{file}: {cause}"))?;
        digest.update(&json);
        let listed = table
            .entry(list)
            .or_insert_with(|| toml::Value::Array(Vec::new()))
            .as_array_mut()
            .ok_or(format!("{list} is a list"))?;
        listed.extend(
            codes::of_value_set(&json).map_err(|fault| format!("{file}: {fault}"))?.into_iter().map(toml::Value::from),
        );
    }
    Ok(())
}
