//! What a model knows about one predictor.

use serde::{Deserialize, Serialize};

/// One predictor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// The column name, and the key in a patient.
    pub name: String,
    /// A name for people.
    pub label: Option<String>,
    /// The unit that values have to be in.
    pub unit: Option<String>,
    /// Whether it holds numbers or levels.
    pub kind: Kind,
    /// A patient without this field is refused.
    pub required: bool,
    /// Rows of the cohort that had no value.
    pub missing_rows: u32,
    /// The values that are accepted. Empty for a numeric field that is not coded.
    pub levels: Vec<Level>,
    /// The cohort's values, for a numeric field.
    pub range: Option<Range>,
    /// The lowest and highest value accepted, for a numeric field that is not coded.
    pub limits: Option<[f64; 2]>,
    /// This field's value in the calculator's example patient.
    pub example: Option<String>,
    /// For a coded field whose values are the steps of a scale, the steps just beyond its ends. They are accepted too.
    pub next_on_scale: Vec<f64>,
    /// Whether training may use having been measured as a sign of risk.
    pub gap_may_carry_risk: bool,
    /// The values that are read as something else.
    pub recodings: Vec<Recoding>,
}

/// A value that stands for another, such as "90+" for 90, or for a gap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recoding {
    pub written: String,
    /// Empty for a gap.
    pub meant: String,
}

/// What a field holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Numbers. With only a few distinct values the field is *coded*, and lists them as its levels.
    Numeric,
    /// Levels that have an order, such as stages.
    Ordered,
    /// Levels that have none, such as cell types.
    Unordered,
}

/// One value of a category or of a coded field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The level as the cohort spelled it.
    pub value: String,
    /// A name for people, which is accepted as input too.
    pub label: Option<String>,
    /// Rows of the cohort that had this value.
    pub rows: u32,
}

/// The spread of a numeric field in the cohort.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub min: f64,
    /// The 5th percentile.
    pub usual_low: f64,
    pub median: f64,
    /// The 95th percentile.
    pub usual_high: f64,
    pub max: f64,
}

impl Level {
    /// The label, if there is one.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.value)
    }
}

impl Field {
    /// A field of which only the name and kind are known so far.
    pub(crate) fn new(name: &str, kind: Kind) -> Self {
        Self {
            name: super::text::tidy(name),
            label: None,
            unit: None,
            kind,
            required: false,
            missing_rows: 0,
            levels: Vec::new(),
            range: None,
            limits: None,
            example: None,
            next_on_scale: Vec::new(),
            gap_may_carry_risk: true,
            recodings: Vec::new(),
        }
    }

    /// The label, if there is one.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    /// Its unit as it is printed.
    pub fn unit_label(&self) -> Option<String> {
        self.unit.as_deref().map(super::unit::label)
    }

    /// A value that the field accepts, as it would be typed: its example, its commonest level, or its median.
    pub fn typical_value(&self) -> String {
        let commonest = self.levels.iter().max_by_key(|level| level.rows).map(|level| level.value.clone());
        self.example.clone().or(commonest).or(self.range.map(|range| range.median.to_string())).unwrap_or_default()
    }

    /// The number that stands for a level: its own value in a coded field, its position in a category.
    #[doc(hidden)]
    pub fn level_number(&self, level: usize) -> f64 {
        match self.kind {
            Kind::Numeric => self.levels[level].value.parse().unwrap_or(f64::NAN),
            Kind::Ordered | Kind::Unordered => level as f64,
        }
    }

    /// The level that an encoded value stands for.
    pub fn level_of(&self, value: f64) -> Option<&Level> {
        match self.kind {
            Kind::Numeric => self.levels.iter().find(|level| level.value.parse() == Ok(value)),
            Kind::Ordered | Kind::Unordered => self.levels.get(value as usize).filter(|_| !value.is_nan()),
        }
    }

    /// An encoded value as people read it.
    pub fn show(&self, value: f64) -> String {
        self.level_of(value)
            .map_or_else(|| super::number::significant(value, 6).to_string(), |level| level.title().to_owned())
    }

    /// Whether a split sends a set of levels left. Two levels have one split only, so they split like numbers.
    #[doc(hidden)]
    pub fn splits_by_set(&self) -> bool {
        self.kind == Kind::Unordered && self.levels.len() > 2
    }
}
