//! The resources of one patient, pooled from Bundles. Only those that a mapping asks for are ever parsed whole.

use std::borrow::Cow;
use std::cell::Cell;

use serde::Deserialize;
use serde_json::Value;

use super::codes::Code;
use super::outline::{Outline, Text};
use super::refusal::Refusal;

/// A batch of searches is a Bundle of Bundles. Deeper nesting than this is treated as a failure.
const MAX_BUNDLE_DEPTH: usize = 3;
/// Several searches can each return the same Patient. A chart with more copies than this is refused.
const MAX_PATIENT_COPIES: usize = 20;
pub const KINDS_READ: [&str; 8] = [
    "Patient",
    "Observation",
    "Condition",
    "MedicationRequest",
    "MedicationStatement",
    "Medication",
    "Procedure",
    "Encounter",
];
/// The types of issue by which a warning says that a search's results may be withheld or cut short.
const WITHHOLDING_ISSUES: [&str; 9] = [
    "suppressed",
    "incomplete",
    "forbidden",
    "security",
    "too-costly",
    "throttled",
    "timeout",
    "transient",
    "not-supported",
];

#[derive(Default, Deserialize)]
struct Search {
    mode: Option<String>,
}

#[derive(Default, Deserialize)]
struct Response {
    status: String,
}

#[derive(Deserialize)]
struct Identifier {
    system: Option<String>,
    value: Option<String>,
}

#[derive(Default, Deserialize)]
struct Subject {
    reference: Option<String>,
    identifier: Option<Identifier>,
}

pub struct Resource<'a> {
    pub kind: &'static str,
    pub id: Option<Cow<'a, str>>,
    full_url: Option<Cow<'a, str>>,
    pub codes: Vec<Code>,
    outline: Outline<'a>,
    unreadable: Cell<bool>,
}

impl Resource<'_> {
    /// The members that are not among its fields. A failure gives null, and makes [`Chart::check_readable`] refuse the chart.
    pub fn parse(&self) -> Value {
        let parsed = self.outline.parse(&["resourceType", "id", "code", "subject"]);
        self.unreadable.set(parsed.is_none());
        parsed.unwrap_or_default()
    }

    /// How a RiskAssessment refers to it.
    pub fn reference(&self) -> Option<String> {
        let id = self
            .id
            .as_ref()
            .filter(|id| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)));
        id.map(|id| format!("{}/{id}", self.kind))
            .or_else(|| self.full_url.as_deref().filter(|url| !url.is_empty()).map(str::to_owned))
    }

    /// How a remark names it.
    pub fn name(&self) -> String {
        self.reference().unwrap_or_else(|| format!("a {}", self.kind))
    }

    /// Whether a reference, relative, absolute or `urn:uuid:`, is to this resource.
    pub fn is_target_of(&self, reference: &str) -> bool {
        let unversioned = reference.split("/_history/").next().unwrap_or(reference);
        let has_server = self.full_url.as_ref().is_some_and(|url| url.starts_with("http"));
        let by_id = |id: &str| {
            let before = unversioned.strip_suffix(id);
            let base = before.and_then(|before| before.strip_suffix('/')?.strip_suffix(self.kind));
            before == Some("urn:uuid:")
                || base.is_some_and(|base| base.is_empty() || (base.ends_with('/') && !has_server))
        };
        self.full_url.as_deref() == Some(unversioned) || self.id.as_deref().is_some_and(by_id)
    }
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn coverage_by(outcome: &Value) -> Coverage {
    let of_issue = |issue: &Value| match issue["severity"].as_str() {
        Some("warning" | "information") if WITHHOLDING_ISSUES.iter().any(|kind| issue["code"] == *kind) => {
            Coverage::Withheld
        }
        Some("warning" | "information") => Coverage::Whole,
        _ => Coverage::Failed,
    };
    items(&outcome["issue"]).map(of_issue).fold(Coverage::Whole, Coverage::max)
}

/// How completely a resource or Bundle answers a query, from the best case to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Whole,
    /// The server says that it may have left results out, or was asked only about one visit.
    Withheld,
    /// A lone resource of a kind that is never read.
    Unrelated,
    /// One page of a search that the server says it sorted by falling date.
    NewestPage,
    /// One page of a search, in an unknown order.
    Page,
    Failed,
}

#[derive(Default)]
pub struct Chart<'a> {
    pub resources: Vec<Resource<'a>>,
    /// Whether a whole Bundle says that records may have been left out of it.
    pub is_withheld: bool,
    /// The subject of every resource that names one, kept or not.
    subjects: Vec<Subject>,
    /// The JSON of the last of them. Most resources repeat it, and so need not have theirs parsed.
    last_subject: Option<&'a str>,
    /// The number of warnings and included resources so far. They are entries of a Bundle, but not part of its `total`.
    uncounted_entries: usize,
}

impl<'a> Chart<'a> {
    /// A Bundle that has to be the patient's whole chart.
    pub fn from_bundle(bundle: Outline<'a>) -> Result<Self, Refusal> {
        if bundle.kind().as_deref() != Some("Bundle") {
            return Err(Refusal::Malformed("the data has to be a Bundle".into()));
        }
        let mut chart = Self::default();
        match chart.add_bundle(bundle, 0) {
            coverage @ (Coverage::Whole | Coverage::Withheld) => {
                Ok(Self { is_withheld: coverage == Coverage::Withheld, ..chart })
            }
            Coverage::Failed => {
                Err(Refusal::Incomplete("the Bundle holds an error, or an entry that is not a resource".into()))
            }
            _ => {
                Err(Refusal::Incomplete("the Bundle is one page of several; send all the pages' entries in one".into()))
            }
        }
    }

    /// Adds a resource or a Bundle.
    pub fn add(&mut self, json: &'a str) -> Coverage {
        Outline::of(json).map_or(Coverage::Failed, |resource| self.add_at(resource, None, 0))
    }

    fn add_at(&mut self, resource: Outline<'a>, full_url: Option<Cow<'a, str>>, depth: usize) -> Coverage {
        let Some(kind) = resource.kind() else { return Coverage::Failed };
        match kind.as_ref() {
            "Bundle" if depth < MAX_BUNDLE_DEPTH => self.add_bundle(resource, depth),
            // Inside a search's Bundle, a warning says that nothing was found, or that something is withheld. In place of the Bundle, it means
            // that the search failed.
            "OperationOutcome" if depth > 0 => {
                self.uncounted_entries += 1;
                resource.parse(&[]).map_or(Coverage::Failed, |outcome| coverage_by(&outcome))
            }
            "Bundle" | "OperationOutcome" => Coverage::Failed,
            _ => match KINDS_READ.into_iter().find(|&kept| kept == kind) {
                Some(kind) => self.keep(kind, resource, full_url).map_or(Coverage::Failed, |()| Coverage::Whole),
                None => {
                    let member = if resource.json("subject").is_some() { "subject" } else { "patient" };
                    // These may be about a group or a device, and their subject may be of any shape.
                    if resource.json(member).is_some_and(|subject| subject.contains("Patient")) {
                        let _ = self.note_subject(&resource, member, |to| to.is_some_and(|to| to.contains("Patient/")));
                    }
                    if depth == 0 { Coverage::Unrelated } else { Coverage::Whole }
                }
            },
        }
    }

    /// Notes whom a resource is about, if its reference `counts`. `None` if that cannot be read.
    fn note_subject(
        &mut self,
        resource: &Outline<'a>,
        member: &str,
        counts: impl Fn(Option<&str>) -> bool,
    ) -> Option<()> {
        if resource.json(member) != self.last_subject {
            let subject: Subject = resource.part(member)?;
            if counts(subject.reference.as_deref()) {
                self.subjects.push(subject);
                self.last_subject = resource.json(member);
            }
        }
        Some(())
    }

    fn keep(&mut self, kind: &'static str, outline: Outline<'a>, full_url: Option<Cow<'a, str>>) -> Option<()> {
        self.note_subject(&outline, "subject", |_| true)?;
        let (id, codes) = (outline.part::<Option<Text<'a>>>("id")?.map(|Text(id)| id), Code::all_in(&outline)?);
        self.resources.push(Resource { kind, id, full_url, codes, outline, unreadable: Cell::new(false) });
        Some(())
    }

    fn add_entry(&mut self, mut entry: Outline<'a>, depth: usize) -> Option<Coverage> {
        let (response, search): (Response, Search) = (entry.part("response")?, entry.part("search")?);
        if response.status.starts_with(['4', '5']) {
            return None;
        }
        let Some(resource) = entry.children.pop() else { return Some(Coverage::Whole) };
        self.uncounted_entries += usize::from(search.mode.as_deref() == Some("include"));
        Some(self.add_at(resource, entry.text("fullUrl"), depth + 1))
    }

    fn add_bundle(&mut self, bundle: Outline<'a>, depth: usize) -> Coverage {
        let Some((links, total)) = bundle.part::<Value>("link").zip(bundle.part::<usize>("total")) else {
            return Coverage::Failed;
        };
        let (entries, uncounted_before) = (bundle.children.len(), self.uncounted_entries);
        let add = |entry| self.add_entry(entry, depth).unwrap_or(Coverage::Failed);
        let contents = bundle.children.into_iter().map(add).fold(Coverage::Whole, Coverage::max);
        let link = |relation: &str| items(&links).find(|link| link["relation"] == relation);
        let asked =
            |part: &str| link("self").and_then(|link| link["url"].as_str()).is_some_and(|url| url.contains(part));
        let sorted = asked("_sort=-date");
        let paged = link("next").is_some() || total > entries.saturating_sub(self.uncounted_entries - uncounted_before);
        contents.max(match (link("previous").or(link("prev")), paged) {
            (None, false) if asked("encounter=") || asked("encounter-diagnosis") && !asked("problem-list") => {
                Coverage::Withheld
            }
            (None, false) => Coverage::Whole,
            (None, true) if sorted => Coverage::NewestPage,
            _ => Coverage::Page,
        })
    }

    pub fn check_readable(&self) -> Result<(), Refusal> {
        let unreadable = self.resources.iter().find(|resource| resource.unreadable.get());
        unreadable.map_or(Ok(()), |resource| {
            Err(Refusal::Malformed(format!("a {} holds invalid text or is too large to read", resource.kind)))
        })
    }

    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Resource<'a>> {
        self.resources.iter().filter(move |resource| resource.kind == kind)
    }

    /// The one Patient, to whom everything else has to belong. `None` if there is no Patient.
    pub fn patient(&self) -> Result<Option<&Resource<'a>>, Refusal> {
        let Some(patient) = self.of_kind("Patient").next() else { return Ok(None) };
        let copies: Vec<&Resource<'_>> = self.of_kind("Patient").take(MAX_PATIENT_COPIES).collect();
        let record = patient.parse();
        let same = |other: &&Resource<'_>| {
            let theirs = if std::ptr::eq(*other, patient) { return true } else { other.parse() };
            let agrees = ["birthDate", "gender", "deceasedBoolean", "deceasedDateTime"]
                .iter()
                .all(|key| theirs[key] == record[key]);
            agrees && other.id == patient.id && (other.id.is_some() || other.full_url == patient.full_url)
        };
        let contradicts = |given: &Identifier| {
            let mut own = items(&record["identifier"])
                .filter(|own| given.system.is_some() && own["system"].as_str() == given.system.as_deref())
                .peekable();
            own.peek().is_some() && own.all(|own| own["value"].as_str() != given.value.as_deref())
        };
        let belongs = |subject: &Subject| {
            subject.reference.as_ref().is_none_or(|to| copies.iter().any(|copy| copy.is_target_of(to)))
                && !subject.identifier.as_ref().is_some_and(contradicts)
        };
        if self.of_kind("Patient").count() > copies.len()
            || !copies.iter().all(same)
            || !self.subjects.iter().all(belongs)
        {
            return Err(Refusal::Rule("the data is about more than one patient".into()));
        }
        Ok(Some(patient))
    }
}
