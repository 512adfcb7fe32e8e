//! Puts one patient together from named values.

use super::{Encoder, Input, Problem, text, wording};

/// How much to say about a patient who is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    EveryProblem,
    FirstProblem,
}

/// Collects one patient's values, and everything that is wrong with them.
pub struct PatientBuilder<'a> {
    encoder: &'a Encoder,
    values: Vec<f64>,
    given: Vec<bool>,
    /// The field after the last one claimed: most callers keep the model's order.
    next: usize,
    problems: Vec<Problem>,
    pub(super) detail: Detail,
}

impl<'a> PatientBuilder<'a> {
    /// Past this many problems, unknown names are not listed.
    const MAX_UNKNOWN: usize = 100;
    /// Finding an unknown name's nearest takes a comparison with every field, so one patient gets only so many comparisons.
    const MAX_COMPARISONS: usize = 2000;

    pub(super) fn new(encoder: &'a Encoder) -> Self {
        let count = encoder.fields().len();
        Self {
            encoder,
            values: vec![f64::NAN; count],
            given: vec![false; count],
            next: 0,
            problems: Vec::new(),
            detail: Detail::EveryProblem,
        }
    }

    pub fn encoder(&self) -> &'a Encoder {
        self.encoder
    }

    /// Whether as much has been found wrong as is to be said.
    pub(super) fn has_said_enough(&self) -> bool {
        self.detail == Detail::FirstProblem && !self.problems.is_empty()
    }

    /// The position of a named field. An unknown or repeated name is recorded as a problem.
    pub fn claim(&mut self, name: &str) -> Option<usize> {
        let in_order = self.encoder.fields().get(self.next).is_some_and(|field| field.name == name);
        let Some(position) = in_order.then_some(self.next).or_else(|| self.encoder.position(name)) else {
            if self.problems.len() < Self::MAX_UNKNOWN {
                let names = self.encoder.fields().iter().map(|field| field.name.as_str());
                let suggests =
                    self.detail == Detail::EveryProblem && self.problems.len() * names.len() < Self::MAX_COMPARISONS;
                let nearest = suggests.then(|| wording::nearest(name, names)).flatten();
                let message = format!(
                    "the model has no such field{}",
                    nearest.map(|own| format!("; the nearest is {own:?}")).unwrap_or_default()
                );
                let name: String = name.chars().take(200).collect();
                self.problems.push(Problem::new("unknown_field", Some(&name), message));
            }
            return None;
        };
        self.next = position + 1;
        if std::mem::replace(&mut self.given[position], true) {
            if self.problems.len() < Self::MAX_UNKNOWN {
                self.refuse(position, "duplicate_field", "the field is given twice".into());
            }
            return None;
        }
        Some(position)
    }

    #[inline]
    pub fn set(&mut self, position: usize, input: Input<'_>) {
        match self.encoder.encode(position, input) {
            Ok(value) => self.values[position] = value,
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Sets a value that came with a unit, which has to be the field's own. Nothing is converted.
    pub fn set_in_unit(&mut self, position: usize, input: Input<'_>, unit: &str) {
        let message = match &self.encoder.fields()[position].unit {
            Some(own) if same_unit(own, unit) => return self.set(position, input),
            Some(own) => format!("the unit is {}, but the model needs {own:?}", wording::quoted(unit)),
            None => "the model states no unit for this field, so a unit cannot be checked; send the bare value".into(),
        };
        self.refuse(position, "wrong_unit", message);
    }

    pub fn refuse(&mut self, position: usize, code: &'static str, message: String) {
        self.problems.push(Problem::new(code, Some(&self.encoder.fields()[position].name), message));
    }

    /// The encoded values in field order, or every problem found.
    pub fn finish(mut self) -> Result<Vec<f64>, Vec<Problem>> {
        for (position, field) in self.encoder.fields().iter().enumerate() {
            let absent = field.required && self.values[position].is_nan() && !self.has_said_enough();
            if absent && !self.problems.iter().any(|problem| problem.field.as_ref() == Some(&field.name)) {
                self.problems.push(Problem::required(&field.name));
            }
        }
        if self.problems.is_empty() { Ok(self.values) } else { Err(self.problems) }
    }
}

/// Letter case matters in a unit (mg and Mg, g/L and G/L), except in the litre. Micro has three spellings.
fn same_unit(a: &str, b: &str) -> bool {
    let spelled = |unit: &str| text::trim(unit).replace(['µ', 'μ'], "u").replace('L', "l");
    spelled(a) == spelled(b)
}
