//! The resources of one patient, pooled from Bundles. Only those that a mapping asks for are ever parsed whole.

use std::cell::Cell;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::codes::Code;
use super::refusal::Refusal;

/// A batch of searches is a Bundle of Bundles. Deeper nesting than this is treated as a failure.
const MAX_BUNDLE_DEPTH: usize = 3;
/// Parsed JSON takes many times the room of its text, so one resource may have only so many members.
const MAX_MEMBERS: usize = 20_000;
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

/// The few members that are needed to sort a resource, each left as unparsed text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceHead<'a> {
    resource_type: Option<String>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    code: Option<&'a RawValue>,
    #[serde(borrow)]
    subject: Option<&'a RawValue>,
    #[serde(borrow)]
    patient: Option<&'a RawValue>,
    #[serde(borrow)]
    entry: Option<&'a RawValue>,
    #[serde(borrow)]
    link: Option<&'a RawValue>,
    #[serde(borrow)]
    total: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    full_url: Option<String>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    response: Option<Response>,
    search: Option<Search>,
}

#[derive(Deserialize)]
struct Search {
    mode: Option<String>,
}

#[derive(Deserialize)]
struct Response {
    status: String,
}

#[derive(Default, Deserialize)]
struct Concept {
    #[serde(default)]
    coding: Vec<Token>,
}

/// A Coding or an Identifier.
#[derive(Deserialize)]
struct Token {
    system: Option<String>,
    #[serde(alias = "value")]
    code: Option<String>,
}

#[derive(Default, Deserialize)]
struct Subject {
    reference: Option<String>,
    identifier: Option<Token>,
}

/// A part of a resource, or its default if it is absent. `None` if it is not what it should be, or is absurdly large.
fn parse_part<T: DeserializeOwned + Default>(json: Option<&RawValue>) -> Option<T> {
    let Some(json) = json.map(RawValue::get) else { return Some(T::default()) };
    let bounded = json.len() < MAX_MEMBERS || json.matches([',', '{', '[']).count() < MAX_MEMBERS;
    bounded.then(|| serde_json::from_str(json).ok()).flatten()
}

pub struct Resource<'a> {
    pub kind: &'static str,
    pub id: Option<String>,
    full_url: Option<String>,
    pub codes: Vec<Code>,
    json: &'a RawValue,
    unreadable: Cell<bool>,
}

impl Resource<'_> {
    /// A failure gives null, and makes [`Chart::check_readable`] refuse the chart.
    pub fn parse(&self) -> Value {
        let parsed = parse_part(Some(self.json));
        self.unreadable.set(parsed.is_none());
        parsed.unwrap_or_default()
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
    pub fn is_target_of(&self, reference: &str) -> bool {
        let unversioned = reference.split("/_history/").next().unwrap_or(reference);
        let has_server = self.full_url.as_ref().is_some_and(|url| url.starts_with("http"));
        let by_id = |id: &String| {
            let before = unversioned.strip_suffix(id.as_str());
            let base = before.and_then(|before| before.strip_suffix('/')?.strip_suffix(self.kind));
            before == Some("urn:uuid:")
                || base.is_some_and(|base| base.is_empty() || (base.ends_with('/') && !has_server))
        };
        self.full_url.as_deref() == Some(unversioned) || self.id.as_ref().is_some_and(by_id)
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
    /// The number of warnings and included resources so far. They are entries of a Bundle, but not part of its `total`.
    uncounted_entries: usize,
}

impl<'a> Chart<'a> {
    /// A Bundle that has to be the patient's whole chart.
    pub fn from_bundle(bundle: &'a RawValue) -> Result<Self, Refusal> {
        let mut chart = Self::default();
        let head = serde_json::from_str::<ResourceHead<'_>>(bundle.get())
            .ok()
            .filter(|head| head.resource_type.as_deref() == Some("Bundle"));
        match chart.add_bundle(&head.ok_or_else(|| Refusal::Malformed("the data has to be a Bundle".into()))?, 0) {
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

    pub fn add(&mut self, json: &'a RawValue) -> Coverage {
        self.add_at(json, None, 0)
    }

    fn add_at(&mut self, json: &'a RawValue, full_url: Option<String>, depth: usize) -> Coverage {
        let head = serde_json::from_str::<ResourceHead<'a>>(json.get()).ok().filter(|_| json.get().starts_with('{'));
        let Some((head, kind)) = head.as_ref().and_then(|head| Some((head, head.resource_type.as_deref()?))) else {
            return Coverage::Failed;
        };
        match kind {
            "Bundle" if depth < MAX_BUNDLE_DEPTH => self.add_bundle(head, depth),
            // Inside a search's Bundle, a warning says that nothing was found, or that something is withheld. In place of the Bundle, it means
            // that the search failed.
            "OperationOutcome" if depth > 0 => {
                self.uncounted_entries += 1;
                parse_part(Some(json)).map_or(Coverage::Failed, |outcome| coverage_by(&outcome))
            }
            "Bundle" | "OperationOutcome" => Coverage::Failed,
            _ => match KINDS_READ.into_iter().find(|&kept| kept == kind) {
                Some(kind) => self.keep(kind, head, json, full_url).map_or(Coverage::Failed, |()| Coverage::Whole),
                None => {
                    let is_patient =
                        |subject: &Subject| subject.reference.as_ref().is_some_and(|to| to.contains("Patient/"));
                    self.subjects.extend(parse_part(head.subject.or(head.patient)).filter(is_patient));
                    if depth == 0 { Coverage::Unrelated } else { Coverage::Whole }
                }
            },
        }
    }

    fn keep(
        &mut self,
        kind: &'static str,
        head: &ResourceHead<'a>,
        json: &'a RawValue,
        full_url: Option<String>,
    ) -> Option<()> {
        let whole = |token: Token| Some(Code::new(&token.system?, &token.code?));
        let codes = parse_part::<Concept>(head.code)?.coding.into_iter().filter_map(whole).collect();
        self.subjects.push(parse_part(head.subject)?);
        self.resources.push(Resource {
            kind,
            id: parse_part(head.id)?,
            full_url,
            codes,
            json,
            unreadable: Cell::new(false),
        });
        Some(())
    }

    fn add_bundle(&mut self, bundle: &ResourceHead<'a>, depth: usize) -> Coverage {
        let listed = bundle.entry.map_or("[]", RawValue::get);
        let entries = serde_json::from_str::<Vec<&'a RawValue>>(listed).ok();
        let (Some(entries), Some(links), Some(total)) =
            (entries, parse_part::<Value>(bundle.link), parse_part::<usize>(bundle.total))
        else {
            return Coverage::Failed;
        };
        let uncounted_before = self.uncounted_entries;
        let add = |entry: &&'a RawValue| match serde_json::from_str(entry.get()) {
            Ok(Entry { response: Some(response), .. }) if response.status.starts_with(['4', '5']) => Coverage::Failed,
            Ok(Entry { resource: Some(resource), full_url, search, .. }) => {
                self.uncounted_entries +=
                    usize::from(search.is_some_and(|search| search.mode.as_deref() == Some("include")));
                self.add_at(resource, full_url, depth + 1)
            }
            Ok(_) => Coverage::Whole,
            Err(_) => Coverage::Failed,
        };
        let contents = entries.iter().map(add).fold(Coverage::Whole, Coverage::max);
        let link = |relation: &str| items(&links).find(|link| link["relation"] == relation);
        let asked =
            |part: &str| link("self").and_then(|link| link["url"].as_str()).is_some_and(|url| url.contains(part));
        let sorted = asked("_sort=-date");
        let paged =
            link("next").is_some() || total > entries.len().saturating_sub(self.uncounted_entries - uncounted_before);
        contents.max(match (link("previous").or(link("prev")), paged) {
            (None, false) if asked("encounter=") || asked("encounter-diagnosis") && !asked("problem-list") => {
                Coverage::Withheld
            }
            (None, false) => Coverage::Whole,
            (None, true) if sorted => Coverage::NewestPage,
            _ => Coverage::Page,
        })
    }

    /// Adds a resource that comes alone, as a line of a bulk export does. False if it cannot be read.
    pub fn add_line(&mut self, json: &'a RawValue) -> bool {
        self.add(json) != Coverage::Failed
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
        let contradicts = |given: &Token| {
            let mut own = items(&record["identifier"])
                .filter(|own| given.system.is_some() && own["system"].as_str() == given.system.as_deref())
                .peekable();
            own.peek().is_some() && own.all(|own| own["value"].as_str() != given.code.as_deref())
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
