//! Turns named values into the numbers that a forest reads, for files, JSON and charts alike.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::number::{self, Notation, Unreadable};
use super::{Field, Kind, PatientBuilder, Problem, Recoder, text, wording};

/// A value as a caller gives it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A gap: the field was not measured.
    #[default]
    Missing,
    /// A gap where a result exists, but cannot be used. It is imputed, and counts as having been measured.
    Unreadable,
    /// A gap where the source cannot say whether there is a result. It is imputed, and counts as neither.
    Unavailable,
    /// A number, or a level that is one. NaN is a gap.
    Number(f64),
    /// Yes or no, for a field with those two levels.
    Flag(bool),
    /// A level, a gap such as `NA`, or a number in the given notation.
    Text(&'a str, Notation),
}

/// The encoded values of the two special gaps. Each is a NaN like any other gap, with a bit of its own.
const UNREADABLE: f64 = f64::from_bits(f64::NAN.to_bits() | 1);
const UNAVAILABLE: f64 = f64::from_bits(f64::NAN.to_bits() | 2);

/// Whether the field behind an encoded value was measured, if that is known.
pub fn was_measured(value: f64) -> Option<bool> {
    (value.to_bits() != UNAVAILABLE.to_bits()).then(|| !value.is_nan() || value.to_bits() == UNREADABLE.to_bits())
}

/// The encoded gap of which [`was_measured`] says this.
pub fn gap_value(measured: Option<bool>) -> f64 {
    measured.map_or(UNAVAILABLE, |measured| if measured { UNREADABLE } else { f64::NAN })
}

impl Input<'_> {
    /// The number that it is, or that it spells.
    #[inline]
    pub fn number(self) -> Result<f64, Unreadable> {
        match self {
            Self::Number(value) => number::canonical(value).ok_or(Unreadable::NotANumber),
            Self::Text(cell, notation) => number::parse(cell, notation),
            Self::Missing | Self::Unreadable | Self::Unavailable | Self::Flag(_) => Err(Unreadable::NotANumber),
        }
    }

    /// The cell of a table that is read as this gap.
    pub fn gap_cell(self) -> &'static str {
        match self {
            Self::Unreadable => text::UNREADABLE_RESULT,
            Self::Unavailable => text::UNAVAILABLE_RESULT,
            _ => "",
        }
    }

    /// The gap for a field that was measured, was not, or may have been.
    pub fn gap(measured: Option<bool>) -> Self {
        match measured {
            Some(true) => Self::Unreadable,
            Some(false) => Self::Missing,
            None => Self::Unavailable,
        }
    }
}

impl From<f64> for Input<'_> {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl<'a> From<&'a str> for Input<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value, Notation::Plain)
    }
}

/// Encodes values for a list of fields. A number stays itself, a level becomes its position, and a gap is NaN.
#[derive(Debug)]
pub struct Encoder {
    fields: Vec<Field>,
    /// Field positions, by exact name and by key.
    positions: HashMap<String, usize>,
    levels: Vec<Levels>,
    /// By field, the numbers that encode to themselves; none if it has levels. Most values need only this check, so it
    /// is kept apart from the fields, where it stays in the cache.
    plain: Vec<RangeInclusive<f64>>,
    /// Whether any field has recodings or codes. Most models have none, and skip the look for them.
    minds_spelling: bool,
}

/// The ways in which one field's levels can be given.
#[derive(Debug, Default)]
struct Levels {
    by_key: HashMap<String, f64>,
    /// The levels that are numbers, each with what it encodes to.
    by_number: Vec<(f64, f64)>,
    /// What "no" and "yes" encode to, when the field has no other levels.
    by_truth: [Option<f64>; 2],
    /// Whether the levels are codes such as 008.45 and 250.00, which are told apart by their spelling.
    are_codes: bool,
    recoder: Recoder,
}

impl Levels {
    fn of(field: &Field) -> Self {
        let is_code = |value: &String| {
            value.parse::<f64>().is_ok_and(|number| number.is_finite() && number.to_string() != *value)
        };
        let are_codes = field.levels.iter().any(|level| is_code(&level.value));
        let mut levels = Self { are_codes, recoder: Recoder::new(&field.recodings), ..Self::default() };
        let has = |letters: [&str; 2]| field.levels.iter().any(|level| letters.contains(&&*text::key(&level.value)));
        // Beside Y or N, an F means something else, such as "former".
        let yes_or_no = field.levels.len() <= 2
            && field.levels.iter().all(|level| text::truth(&level.value).is_some())
            && !(has(["t", "f"]) && has(["y", "n"]));
        for (position, level) in field.levels.iter().enumerate() {
            let encoded = field.level_number(position);
            for spelling in level.label.iter().chain([&level.value]) {
                levels.by_key.insert(text::key(spelling).into_owned(), encoded);
            }
            levels.by_number.extend(level.value.parse().map(|number| (number, encoded)));
            if let Some(truth) = text::truth(&level.value).filter(|_| yes_or_no) {
                levels.by_truth[usize::from(truth)] = Some(encoded);
            }
        }
        levels.by_number.extend(field.next_on_scale.iter().map(|&step| (step, step)));
        // A flag too rare to count as coded is still a flag.
        if field.levels.is_empty() && field.range.is_some_and(|range| range.min == 0.0 && range.max == 1.0) {
            levels.by_truth = [Some(0.0), Some(1.0)];
        }
        levels
    }

    fn flag(&self, truth: bool) -> Option<f64> {
        self.by_truth[usize::from(truth)]
    }

    fn number(&self, number: f64) -> Option<f64> {
        let known = self.by_number.iter().find(|(level, _)| *level == number).map(|&(_, encoded)| encoded);
        known.or_else(|| self.flag(number == 1.0).filter(|_| number == 0.0 || number == 1.0))
    }

    fn word(&self, word: &str) -> Option<f64> {
        let key = text::key(word);
        let means_other = matches!(&*key, "t" | "f") && ["y", "n"].iter().any(|own| self.by_key.contains_key(*own));
        self.by_key.get(key.as_ref()).copied().or_else(|| self.flag(text::truth(word).filter(|_| !means_other)?))
    }
}

impl Encoder {
    pub fn new(fields: Vec<Field>) -> Self {
        let spellings = |(position, field): (usize, &Field)| {
            [(field.name.clone(), position), (text::key(&field.name).into_owned(), position)]
        };
        let positions = fields.iter().enumerate().flat_map(spellings).collect();
        let plain = |field: &Field| match field.limits {
            _ if !field.levels.is_empty() => f64::INFINITY..=f64::NEG_INFINITY,
            Some([low, high]) => low..=high,
            None => f64::NEG_INFINITY..=f64::INFINITY,
        };
        let levels: Vec<Levels> = fields.iter().map(Levels::of).collect();
        let minds_spelling = levels.iter().any(|own| own.are_codes || !own.recoder.is_empty());
        Self { positions, plain: fields.iter().map(plain).collect(), levels, minds_spelling, fields }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The position of the field with this name, in any letter case and spacing.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).or_else(|| self.positions.get(text::key(name).as_ref())).copied()
    }

    pub fn patient(&self) -> PatientBuilder<'_> {
        PatientBuilder::new(self)
    }

    /// Encodes one value of the field at `position`.
    #[inline]
    pub fn encode(&self, position: usize, input: Input<'_>) -> Result<f64, Problem> {
        if self.minds_spelling { self.encode_spelled(position, input) } else { self.encode_value(position, input) }
    }

    fn encode_spelled(&self, position: usize, input: Input<'_>) -> Result<f64, Problem> {
        let levels = &self.levels[position];
        match levels.recoder.recode(input) {
            text @ Input::Text(..) if levels.are_codes => self.encode_other(position, text),
            Input::Number(number)
                if levels.are_codes && levels.by_number.iter().filter(|own| own.0 == number).count() > 1 =>
            {
                let message = format!("{number} could be more than one of the codes; send the code as text");
                Err(Problem::new("unknown_level", Some(&self.fields[position].name), message))
            }
            input => self.encode_value(position, input),
        }
    }

    #[inline]
    fn encode_value(&self, position: usize, input: Input<'_>) -> Result<f64, Problem> {
        match input.number().ok() {
            Some(number) if self.plain[position].contains(&number) => Ok(number),
            Some(number) => self.levels[position]
                .number(number)
                .filter(|_| !self.fields[position].levels.is_empty())
                .ok_or_else(|| out_of_place(&self.fields[position], number)),
            None => self.encode_other(position, input),
        }
    }

    /// A value that is not a number.
    fn encode_other(&self, position: usize, input: Input<'_>) -> Result<f64, Problem> {
        let (field, levels) = (&self.fields[position], &self.levels[position]);
        let refuse = |shown: &str| unreadable(field, shown);
        match input {
            Input::Number(value) if !value.is_nan() => Err(refuse(&format!("{value:e}"))),
            Input::Missing | Input::Number(_) => Ok(f64::NAN),
            Input::Unreadable => Ok(UNREADABLE),
            Input::Unavailable => Ok(UNAVAILABLE),
            Input::Flag(truth) => levels.flag(truth).ok_or_else(|| refuse(&truth.to_string())),
            Input::Text(text::UNREADABLE_RESULT, _) => Ok(UNREADABLE),
            Input::Text(text::UNAVAILABLE_RESULT, _) => Ok(UNAVAILABLE),
            // A model from release 0.1.0 may have learnt such a word as a level.
            Input::Text(cell, _) if text::is_export_gap(cell) => Ok(levels.word(cell).unwrap_or(f64::NAN)),
            Input::Text(cell, _) if text::is_gap(cell) => Ok(f64::NAN),
            Input::Text(cell, notation) => match field.kind {
                Kind::Numeric if text::is_gap_among_numbers(cell) => Ok(f64::NAN),
                Kind::Numeric if number::parse(cell, notation) == Err(Unreadable::Ambiguous) => {
                    Err(ambiguous(field, cell))
                }
                _ => levels.word(cell).ok_or_else(|| refuse(&wording::quoted(cell))),
            },
        }
    }
}

/// For a number that is not one of the field's levels, or is outside its limits.
#[cold]
fn out_of_place(field: &Field, number: f64) -> Problem {
    let Some([low, high]) = field.limits.filter(|_| field.levels.is_empty()) else {
        return unreadable(field, &number.to_string());
    };
    let unit = field.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    let message = format!(
        "{number} is outside the limits, {low} to {high}{unit}; it may be in another unit or be a missing-value code"
    );
    Problem::new("outside_limits", Some(&field.name), message)
}

#[cold]
fn unreadable(field: &Field, shown: &str) -> Problem {
    if field.levels.is_empty() {
        return Problem::new("not_a_number", Some(&field.name), format!("{shown} is not a number"));
    }
    let known = wording::listed(field.levels.iter().map(|level| match &level.label {
        Some(label) => format!("{} ({label})", level.value),
        None => level.value.clone(),
    }));
    Problem::new("unknown_level", Some(&field.name), format!("{shown} is not one of the known values: {known}"))
}

#[cold]
fn ambiguous(field: &Field, cell: &str) -> Problem {
    Problem::new("ambiguous_number", Some(&field.name), Unreadable::Ambiguous.explain(cell))
}
