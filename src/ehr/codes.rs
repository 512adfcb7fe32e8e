//! Codes as a mapping lists them, and as a chart may spell them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::outline::{Outline, Text};

/// The code systems that also arrive under their OIDs, from FHIR R4's list of them.
const SYSTEMS: [(&str, &str); 9] = [
    ("http://snomed.info/sct", "2.16.840.1.113883.6.96"),
    ("http://loinc.org", "2.16.840.1.113883.6.1"),
    ("http://www.nlm.nih.gov/research/umls/rxnorm", "2.16.840.1.113883.6.88"),
    ("http://hl7.org/fhir/sid/icd-10-cm", "2.16.840.1.113883.6.90"),
    ("http://hl7.org/fhir/sid/icd-10", "2.16.840.1.113883.6.3"),
    ("http://hl7.org/fhir/sid/icd-9-cm", "2.16.840.1.113883.6.103"),
    ("http://hl7.org/fhir/sid/ndc", "2.16.840.1.113883.6.69"),
    ("http://www.ama-assn.org/go/cpt", "2.16.840.1.113883.6.12"),
    ("http://www.whocc.no/atc", "2.16.840.1.113883.6.73"),
];
/// In the first so many of those, a code's digits say nothing of its place in the hierarchy.
const FLAT_SYSTEMS: usize = 3;

/// A code with its system, written `system|code`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Code {
    /// It comes first because it tells two codes apart sooner than their long systems do.
    pub code: String,
    pub system: Cow<'static, str>,
}

#[derive(Default, Deserialize)]
struct Concept<'a> {
    #[serde(default, borrow)]
    coding: Vec<Coding<'a>>,
}

#[derive(Deserialize)]
struct Coding<'a> {
    #[serde(borrow)]
    system: Option<Text<'a>>,
    #[serde(borrow)]
    code: Option<Text<'a>>,
}

impl Code {
    /// A known system gets its usual URL, whether it came as an OID, with https or with a final slash.
    pub fn new(system: &str, code: &str) -> Self {
        let bare = system.trim().trim_end_matches('/');
        let is_named = |(url, oid): &&(&str, &str)| {
            bare.strip_prefix("urn:oid:") == Some(oid)
                || bare.split_once("://").map(|own| own.1) == url.strip_prefix("http://")
        };
        let known = SYSTEMS.iter().find(|(url, _)| *url == system).or_else(|| SYSTEMS.iter().find(is_named));
        Self {
            system: known.map_or_else(|| system.trim().to_owned().into(), |own| own.0.into()),
            code: code.trim().to_owned(),
        }
    }

    pub fn of_coding(coding: &Value) -> Option<Self> {
        Some(Self::new(coding["system"].as_str()?, coding["code"].as_str()?))
    }

    /// The codes of a CodeableConcept. Display text never counts.
    pub fn all_of(concept: &Value) -> Vec<Self> {
        super::chart::items(&concept["coding"]).filter_map(Self::of_coding).collect()
    }

    /// The codes of a resource's `code`. `None` if that is not a CodeableConcept.
    pub fn all_in(resource: &Outline<'_>) -> Option<Vec<Self>> {
        let whole = |coding: Coding<'_>| Some(Self::new(&coding.system?.0, &coding.code?.0));
        Some(resource.part::<Concept<'_>>("code")?.coding.into_iter().filter_map(whole).collect())
    }

    /// What the codes that it stands for start with, if it ends in a star. `I50.*` stands for `I50` too.
    fn prefix(&self) -> Option<&str> {
        self.code.strip_suffix('*').map(|start| start.trim_end_matches('.'))
    }
}

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let parts = written.split_once('|').filter(|(system, code)| system.contains(':') && !code.trim().is_empty());
        let (system, code) = parts.ok_or(format!("{written:?} is not a code such as \"http://loinc.org|1975-2\""))?;
        let own = Self::new(system, code);
        let (start, known) =
            (own.prefix().unwrap_or(&own.code), SYSTEMS.iter().position(|(url, _)| *url == own.system));
        let is_range = own.system.contains("/icd-") && (start.contains('-') || start.ends_with(".x"));
        let is_list = known.is_some() && start.contains([',', ' ', ';', '<']);
        if start.is_empty() || start.contains(['*', '?', '%', '|']) || is_range || is_list {
            return Err(format!("{written:?} can match nothing; give one code, or the start of some with * after it"));
        }
        if own.prefix().is_some() && known.is_some_and(|at| at < FLAT_SYSTEMS) {
            return Err(format!("in {}, related codes do not start alike; list them, or use value_sets", own.system));
        }
        Ok(own)
    }
}

/// The codes that count for something.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<Code>")]
pub struct CodeSet {
    /// As the mapping lists them.
    pub listed: Vec<Code>,
    exact: BTreeSet<Code>,
    prefixes: Vec<Code>,
    systems: BTreeSet<Cow<'static, str>>,
}

impl From<Vec<Code>> for CodeSet {
    fn from(listed: Vec<Code>) -> Self {
        let (prefixes, exact): (Vec<Code>, Vec<Code>) =
            listed.iter().cloned().partition(|code| code.prefix().is_some());
        let systems = listed.iter().map(|code| code.system.clone()).collect();
        Self { listed, exact: exact.into_iter().collect(), prefixes, systems }
    }
}

impl CodeSet {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn has_prefixes(&self) -> bool {
        !self.prefixes.is_empty()
    }

    pub fn has_any(&self, codes: &[Code]) -> bool {
        let starts = |code: &Code| {
            self.prefixes
                .iter()
                .any(|own| own.system == code.system && own.prefix().is_some_and(|start| code.code.starts_with(start)))
        };
        codes.iter().any(|code| self.exact.contains(code) || starts(code))
    }

    /// Whether something with these codes is in the set. `None` if none of them is in a system that the set uses.
    pub fn decides(&self, codes: &[Code]) -> Option<bool> {
        codes.iter().any(|code| self.systems.contains(&code.system)).then(|| self.has_any(codes))
    }
}

/// The codes of a ValueSet resource, written as a mapping would. It has to be expanded, since nothing here can expand it.
pub fn of_value_set(json: &str) -> Result<Vec<String>, String> {
    let set: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|fault| format!("it is not JSON: {fault}"))?;
    let (mut open, mut codes, mut entries) = (vec![&set["expansion"]], Vec::new(), 0);
    while let Some(entry) = open.pop() {
        open.extend(super::chart::items(&entry["contains"]));
        entries += u64::from(entry["code"].is_string());
        codes.extend(Code::of_coding(entry).map(|Code { system, code }| format!("{system}|{code}")));
    }
    match set["expansion"]["total"].as_u64() {
        _ if set["resourceType"] != "ValueSet" || codes.is_empty() => {
            Err("it is not an expanded ValueSet with codes in it".into())
        }
        Some(total) if total > entries => Err(format!("it is one page of an expansion: {entries} of {total} codes")),
        _ => Ok(codes),
    }
}
