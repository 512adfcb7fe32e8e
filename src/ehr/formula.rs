//! A value that is computed from others in the mapping, such as an eGFR or a body mass index.

use exmex::{Express, FlatEx};
use serde::Deserialize;

use super::finding::Finding;
use crate::schema::{Input, number};

/// Parsing nests as the brackets do, so a formula has a length that no real one nears.
const MAX_BYTES: usize = 1000;
/// A result is rounded to this many digits, so that it does not depend on the last bit of a platform's powers.
const DIGITS: usize = 10;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Formula(Box<FlatEx<f64>>);

impl TryFrom<String> for Formula {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if written.len() > MAX_BYTES {
            return Err(format!("a formula has at most {MAX_BYTES} characters"));
        }
        // The library lets a leading minus bind more tightly than a power, which no reader expects.
        let is_unary =
            |at: usize| written[..at].trim_end().chars().next_back().is_none_or(|before| "(,+-*/".contains(before));
        let negates_power = |(at, _): (usize, &str)| {
            is_unary(at)
                && written[at + 1..].split(['+', '-', '*', '/', ',']).next().is_some_and(|term| term.contains('^'))
        };
        if written.match_indices('-').any(negates_power) {
            return Err("write a negated power with brackets, as 0 - (x^2)".into());
        }
        exmex::parse(&written)
            .map(|own| Self(Box::new(own)))
            .map_err(|fault| format!("the formula cannot be read: {fault}"))
    }
}

impl Formula {
    pub fn inputs(&self) -> &[String] {
        self.0.var_names()
    }

    pub fn value(&self, inputs: &[f64]) -> Option<f64> {
        self.0.eval(inputs).ok().filter(|result| result.is_finite())
    }

    /// `inputs` has a finding for each of [`Formula::inputs`].
    pub fn find(&self, inputs: &[&Finding]) -> Finding {
        let named = || self.inputs().iter().zip(inputs);
        if let Some((name, lacking)) = named().find(|(_, input)| input.value.is_none()) {
            return Finding {
                gap: lacking.gap,
                ..Finding::unknown(format!("it needs {name}: {}", lacking.remarks.join("; ")))
            };
        }
        let values: Vec<f64> = inputs
            .iter()
            .map(|input| input.value.as_ref().and_then(|own| own.parse().ok()).unwrap_or(f64::NAN))
            .collect();
        let Some(result) = self.value(&values) else {
            return Finding { gap: Input::Unreadable, ..Finding::unknown("its formula has no value for these inputs") };
        };
        let shown =
            self.inputs().iter().zip(&values).map(|(name, &value)| format!("{name} {}", number::significant(value, 4)));
        let remarks =
            named().flat_map(|(name, input)| input.remarks.iter().map(move |remark| format!("{name}: {remark}")));
        Finding {
            may_be_outdated: inputs.iter().any(|input| input.may_be_outdated),
            date: inputs.iter().filter_map(|input| input.date.clone()).min(),
            remarks: [format!("computed from {}", shown.collect::<Vec<_>>().join(", "))]
                .into_iter()
                .chain(remarks)
                .collect(),
            ..Finding::known(number::significant(result, DIGITS).to_string(), None)
        }
    }
}
