//! The resources of one patient, pooled from Bundles. Only those that a mapping asks for are ever parsed whole.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Refusal;
use super::mapping::Code;

/// A batch of searches is a Bundle of Bundles; nothing real goes deeper.
const MAX_BUNDLE_DEPTH: usize = 3;
const KEPT: [&str; 6] =
    ["Patient", "Observation", "Condition", "MedicationRequest", "MedicationStatement", "Medication"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    resource_type: Option<String>,
    #[serde(default)]
    id: Value,
    #[serde(borrow)]
    code: Option<&'a RawValue>,
    #[serde(borrow)]
    subject: Option<&'a RawValue>,
    #[serde(borrow)]
    patient: Option<&'a RawValue>,
    #[serde(borrow)]
    entry: Option<&'a RawValue>,
    #[serde(default)]
    link: Value,
    #[serde(default)]
    issue: Value,
    #[serde(default)]
    total: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    full_url: Option<String>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(default)]
    response: Value,
}

pub struct Resource<'a> {
    pub kind: &'static str,
    pub id: Option<String>,
    full_url: Option<String>,
    pub code: Value,
    json: &'a RawValue,
}

impl Resource<'_> {
    pub fn parse(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    /// How a RiskAssessment refers to it.
    pub fn reference(&self) -> Option<String> {
        let id = self
            .id
            .as_ref()
            .filter(|id| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)));
        id.map(|id| format!("{}/{id}", self.kind)).or_else(|| self.full_url.clone().filter(|url| !url.is_empty()))
    }

    /// Whether a reference, relative, absolute or `urn:uuid:`, is to this resource.
    pub fn answers_to(&self, reference: &str) -> bool {
        let unversioned = reference.split("/_history/").next().unwrap_or(reference);
        let by_id = |id: &String| {
            let before = unversioned.strip_suffix(id.as_str());
            let base = before.and_then(|before| before.strip_suffix('/')?.strip_suffix(self.kind));
            before == Some("urn:uuid:") || base.is_some_and(|base| base.is_empty() || base.ends_with('/'))
        };
        self.full_url.as_deref() == Some(unversioned) || self.id.as_ref().is_some_and(by_id)
    }
}

/// Whether any coding of a CodeableConcept is one of `codes`. Display text never counts.
pub fn coded_as<'c>(concept: &Value, codes: impl IntoIterator<Item = &'c Code>) -> bool {
    codes.into_iter().any(|wanted| {
        items(&concept["coding"]).any(|coding| coding["code"] == wanted.code && coding["system"] == wanted.system)
    })
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// How much of what was asked for a resource or Bundle holds, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Whole,
    /// One page of a search that the server says it sorted by falling date.
    NewestPage,
    Page,
    Failed,
}

#[derive(Default)]
pub struct Chart<'a> {
    pub resources: Vec<Resource<'a>>,
    /// The subject of every resource that names one, kept or not.
    subjects: Vec<String>,
}

impl<'a> Chart<'a> {
    /// A Bundle that has to be the patient's whole chart.
    pub fn from_bundle(bundle: &'a RawValue) -> Result<Self, Refusal> {
        let mut chart = Self::default();
        let head = serde_json::from_str::<Head<'_>>(bundle.get())
            .ok()
            .filter(|head| head.resource_type.as_deref() == Some("Bundle"));
        match chart.add_bundle(&head.ok_or_else(|| Refusal::Malformed("the data has to be a Bundle".into()))?, 0) {
            Coverage::Whole => Ok(chart),
            Coverage::Failed => {
                Err(Refusal::Incomplete("the Bundle holds an error, or an entry that is not a resource".into()))
            }
            _ => {
                Err(Refusal::Incomplete("the Bundle is one page of several; send all the pages' entries in one".into()))
            }
        }
    }

    pub fn add(&mut self, json: &'a RawValue) -> Coverage {
        self.add_at(json, None, 0)
    }

    fn add_at(&mut self, json: &'a RawValue, full_url: Option<String>, depth: usize) -> Coverage {
        let head = serde_json::from_str::<Head<'a>>(json.get()).ok().filter(|_| json.get().starts_with('{'));
        let Some((head, kind)) = head.as_ref().and_then(|head| Some((head, head.resource_type.as_deref()?))) else {
            return Coverage::Failed;
        };
        let parse = |part: Option<&RawValue>| {
            part.and_then(|part| serde_json::from_str::<Value>(part.get()).ok()).unwrap_or_default()
        };
        match kind {
            "Bundle" if depth < MAX_BUNDLE_DEPTH => return self.add_bundle(head, depth),
            // Beside a search's results, a warning only says that there were none. In their place, it is a failure.
            "OperationOutcome"
                if depth > 0
                    && items(&head.issue)
                        .all(|issue| issue["severity"] == "warning" || issue["severity"] == "information") => {}
            "Bundle" | "OperationOutcome" => return Coverage::Failed,
            _ => {}
        }
        let kept = KEPT.into_iter().find(|&kept| kept == kind);
        let subject = parse(head.subject.or(head.patient));
        self.subjects.extend(
            subject["reference"].as_str().filter(|to| kept.is_some() || to.contains("Patient/")).map(str::to_owned),
        );
        let id = head.id.as_str().map(str::to_owned);
        self.resources.extend(kept.map(|kind| Resource { kind, id, full_url, code: parse(head.code), json }));
        Coverage::Whole
    }

    fn add_bundle(&mut self, bundle: &Head<'a>, depth: usize) -> Coverage {
        let Ok(entries) = serde_json::from_str::<Vec<Entry<'a>>>(bundle.entry.map_or("[]", RawValue::get)) else {
            return Coverage::Failed;
        };
        let link = |relation: &str| items(&bundle.link).find(|link| link["relation"] == relation);
        let sorted = link("self").and_then(|link| link["url"].as_str()).is_some_and(|url| url.contains("_sort=-date"));
        let paged = link("next").is_some() || bundle.total.as_u64().is_some_and(|total| total > entries.len() as u64);
        let own = match (link("previous").or(link("prev")), paged) {
            (None, false) => Coverage::Whole,
            (None, true) if sorted => Coverage::NewestPage,
            _ => Coverage::Page,
        };
        let add = |entry: Entry<'a>| match entry.resource {
            _ if entry.response["status"].as_str().is_some_and(|status| status.starts_with(['4', '5'])) => {
                Coverage::Failed
            }
            Some(resource) => self.add_at(resource, entry.full_url, depth + 1),
            None => Coverage::Whole,
        };
        entries.into_iter().map(add).fold(own, Coverage::max)
    }

    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Resource<'a>> {
        self.resources.iter().filter(move |resource| resource.kind == kind)
    }

    /// The one Patient, to whom everything else has to belong. `None` if there is no Patient.
    pub fn patient(&self) -> Result<Option<&Resource<'a>>, Refusal> {
        let Some(patient) = self.of_kind("Patient").next() else { return Ok(None) };
        let copies: Vec<&Resource<'_>> = self.of_kind("Patient").take(20).collect();
        let record = patient.parse();
        let same = |other: &&Resource<'_>| {
            let theirs = other.parse();
            let agrees = ["birthDate", "gender", "deceasedBoolean", "deceasedDateTime"]
                .iter()
                .all(|key| theirs[key] == record[key]);
            agrees && other.id == patient.id && (other.id.is_some() || other.full_url == patient.full_url)
        };
        let belongs = |subject: &String| copies.iter().any(|copy| copy.answers_to(subject));
        if self.of_kind("Patient").count() > copies.len()
            || !copies.iter().all(same)
            || !self.subjects.iter().all(belongs)
        {
            return Err(Refusal::Rule("the data is about more than one patient".into()));
        }
        Ok(Some(patient))
    }
}
