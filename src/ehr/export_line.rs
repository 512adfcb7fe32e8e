//! Whose a line of a Bulk FHIR export is, and whether a mapping could use it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::chart::KINDS_READ;
use super::chart_rules::ChartRules;
use super::codes::Code;
use super::medications::referred_id;
use super::outline::{Outline, Text};
use super::source::Source;

pub struct ExportLine<'l> {
    /// `None` for a kind of resource that is never read.
    pub kind: Option<&'static str>,
    pub owner: Owner,
    pub json: &'l str,
}

pub enum Owner {
    Nobody,
    /// A Medication, which any patient's records may refer to. Only its id and its code are kept.
    Product {
        id: String,
        short_json: String,
    },
    /// `product` is the id of the Medication that the line refers to, or is empty.
    Patient {
        id: String,
        product: String,
    },
}

#[derive(Default, Deserialize)]
struct Reference<'a> {
    #[serde(borrow)]
    reference: Option<Text<'a>>,
}

impl<'l> ExportLine<'l> {
    /// `None` for an empty line.
    pub fn read(line: &'l str, rules: &ChartRules) -> Result<Option<Self>, String> {
        let json = line.trim_start_matches('\u{feff}').trim();
        if json.is_empty() {
            return Ok(None);
        }
        // The parser's own message could quote a patient's value.
        let resource = Outline::of(json)
            .map_err(|fault| format!("it is not one FHIR resource; see character {}", fault.column()))?;
        let named = resource.kind().ok_or("it is not one FHIR resource, since it has no resourceType")?;
        let kind = KINDS_READ.into_iter().find(|&kind| kind == named);
        let owner = kind.map_or(Ok(Owner::Nobody), |kind| owner_of(kind, &resource, rules))?;
        Ok(Some(Self { kind, owner, json }))
    }
}

fn owner_of(kind: &str, resource: &Outline<'_>, rules: &ChartRules) -> Result<Owner, String> {
    let reference = |member: &str| match resource.part::<Reference<'_>>(member) {
        Some(own) => Ok(own.reference.unwrap_or_default().0),
        None => Err(format!("its {member} is not a Reference")),
    };
    let codes = Code::all_in(resource).ok_or("its code is not a CodeableConcept")?;
    let id = match kind {
        "Medication" => {
            let Some(id) = resource.text("id") else { return Ok(Owner::Nobody) };
            let short = json!({"resourceType": kind, "id": id, "code": resource.part::<Value>("code")});
            return Ok(Owner::Product { id: id.into_owned(), short_json: short.to_string() });
        }
        "Patient" => resource.text("id").ok_or("the Patient has no id")?.into_owned(),
        _ if !is_read(kind, &codes, rules) => return Ok(Owner::Nobody),
        _ => match reference("subject")? {
            to if to.is_empty() => return Err(format!("the {kind} has no subject.reference")),
            to if ["Group/", "Device/", "Location/"].iter().any(|other| to.contains(other)) => {
                return Ok(Owner::Nobody);
            }
            to => referred_id(&to).unwrap_or_default().to_owned(),
        },
    };
    let product = referred_id(&reference("medicationReference")?).unwrap_or_default().to_owned();
    if id.contains(char::is_control) || product.contains(char::is_control) {
        return Err("an id holds a control character".into());
    }
    Ok(Owner::Patient { id, product })
}

/// Whether any rule could look at a resource of this kind with these codes.
fn is_read(kind: &str, codes: &[Code], rules: &ChartRules) -> bool {
    let reads = |source: &Source| match source {
        Source::Observation(own) => own.codes.has_any(codes) || own.component.has_any(codes),
        Source::Condition(own) | Source::Procedure(own) => own.codes.decides(codes) != Some(false),
        _ => true,
    };
    let sources = rules.rules.iter().map(|rule| &rule.source);
    sources.filter(|own| own.searched_kind().is_some_and(|own| kind.starts_with(own))).any(reads)
        || (kind == "Condition" && rules.population.conditions.has_any(codes))
}
