//! The request of the `$predict` operation.

use super::dates::Assessment;
use super::outline::Outline;
use super::refusal::Refusal;
use crate::schema::wording;

pub struct Request<'a> {
    /// `None` when the body is a bare Bundle.
    pub model: Option<String>,
    pub bundle: Outline<'a>,
    pub at: Assessment,
}

impl<'a> Request<'a> {
    pub fn parse(body: Outline<'a>) -> Result<Self, Refusal> {
        let shape = |fault: &str| {
            Refusal::Malformed(format!(
                "{fault}; send Parameters with model (valueString), data (resource) and, if need be, asOf (valueDateTime)"
            ))
        };

        match body.kind().as_deref().unwrap_or_default() {
            "Bundle" => return Ok(Self { model: None, bundle: body, at: Assessment::now() }),
            "Parameters" => {}
            _ => return Err(shape("the body is not a Parameters resource")),
        }
        let (mut model, mut bundle, mut at) = (None, None, None);
        for mut parameter in body.children {
            let name = parameter.text("name").unwrap_or_default();
            let first_and_typed = match name.as_ref() {
                "model" => std::mem::replace(&mut model, parameter.text("valueString")).is_none() && model.is_some(),
                "data" => std::mem::replace(&mut bundle, parameter.children.pop()).is_none() && bundle.is_some(),
                "asOf" => std::mem::replace(&mut at, parameter.text("valueDateTime")).is_none() && at.is_some(),
                _ => false,
            };
            if !first_and_typed {
                return Err(shape(&format!(
                    "the parameter {} is unknown, repeated or of the wrong type",
                    wording::quoted(&name)
                )));
            }
        }
        let (model, bundle) = model.zip(bundle).ok_or_else(|| shape("a parameter is missing"))?;
        Ok(Self {
            model: Some(model.into_owned()),
            bundle,
            at: at.map_or_else(|| Ok(Assessment::now()), |at| Assessment::at(&at))?,
        })
    }
}
