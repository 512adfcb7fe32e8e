//! The request of the `$predict` operation.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::dates::Assessment;
use super::refusal::Refusal;
use crate::schema::text;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    resource_type: String,
    #[serde(borrow, default)]
    parameter: Vec<Parameter<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameter<'a> {
    name: String,
    value_string: Option<String>,
    value_date_time: Option<String>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
}

pub struct Request<'a> {
    /// `None` when the body is a bare Bundle.
    pub model: Option<String>,
    pub bundle: &'a RawValue,
    pub at: Assessment,
}

impl<'a> Request<'a> {
    pub fn parse(json: &'a RawValue) -> Result<Self, Refusal> {
        let shape = |fault: &str| {
            Refusal::Malformed(format!(
                "{fault}; send Parameters with model (valueString), data (resource) and, if need be, asOf (valueDateTime)"
            ))
        };
        let body: Body<'a> =
            serde_json::from_str(json.get()).map_err(|_| shape("the body is not a Parameters resource"))?;
        match body.resource_type.as_str() {
            "Bundle" => return Ok(Self { model: None, bundle: json, at: Assessment::now() }),
            "Parameters" => {}
            _ => return Err(shape("the body is not a Parameters resource")),
        }
        let (mut model, mut bundle, mut at) = (None, None, None);
        for Parameter { name, value_string, value_date_time, resource } in body.parameter {
            let first_and_typed = match name.as_str() {
                "model" => std::mem::replace(&mut model, value_string).is_none() && model.is_some(),
                "data" => std::mem::replace(&mut bundle, resource).is_none() && bundle.is_some(),
                "asOf" => std::mem::replace(&mut at, value_date_time).is_none() && at.is_some(),
                _ => false,
            };
            if !first_and_typed {
                return Err(shape(&format!(
                    "the parameter {} is unknown, repeated or of the wrong type",
                    text::quoted(&name)
                )));
            }
        }
        let (model, bundle) = model.zip(bundle).ok_or_else(|| shape("a parameter is missing"))?;
        Ok(Self { model: Some(model), bundle, at: at.map_or_else(|| Ok(Assessment::now()), |at| Assessment::at(&at))? })
    }
}
