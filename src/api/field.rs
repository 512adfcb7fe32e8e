//! The fields, in a model's description.

use serde::Serialize;
use utoipa::ToSchema;

use crate::predict::Predictor;
use crate::schema;

/// A field with its importance: the share of the forest's splitting that falls on it.
pub struct FieldShare<'a> {
    pub field: &'a schema::Field,
    pub share: f64,
}

/// A model's fields in the order in which they are shown to people, the most important first.
pub fn fields_by_share(predictor: &Predictor) -> Vec<FieldShare<'_>> {
    let shares = predictor.card().fields.iter().zip(predictor.field_shares());
    let mut fields: Vec<_> = shares.map(|(field, share)| FieldShare { field, share }).collect();
    fields.sort_by(|a, b| b.share.total_cmp(&a.share));
    fields
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DescribedField<'a> {
    #[serde(flatten)]
    field: Field<'a>,
    /// The share of the forest's splitting that falls on this field.
    share: f64,
}

impl<'a> From<FieldShare<'a>> for DescribedField<'a> {
    fn from(FieldShare { field, share }: FieldShare<'a>) -> Self {
        Self { field: field.into(), share }
    }
}

/// One predictor.
#[derive(Debug, Serialize, ToSchema)]
pub struct Field<'a> {
    /// The column name, and the key in a patient.
    name: &'a str,
    label: Option<&'a str>,
    unit: Option<&'a str>,
    /// The unit as it is printed, such as 10³/µL for `10*3/uL`.
    unit_label: Option<String>,
    kind: Kind,
    /// A patient without this field is refused.
    required: bool,
    /// Rows of the cohort that had no value.
    missing_rows: u32,
    /// The values that the cohort had; no others are accepted but `next_on_scale`.
    /// Empty for a numeric field that is not coded.
    levels: Vec<Level<'a>>,
    /// For a coded field that is a scale, the steps just beyond its `levels`. They are accepted too, with a warning.
    next_on_scale: &'a [f64],
    /// The cohort's values, for a numeric field.
    range: Option<Range>,
    /// The lowest and highest value accepted, for a numeric field that is not coded.
    #[schema(value_type = Option<Vec<f64>>)]
    limits: Option<[f64; 2]>,
    /// This field's value in the calculator's example patient.
    example: Option<&'a str>,
}

impl<'a> From<&'a schema::Field> for Field<'a> {
    fn from(field: &'a schema::Field) -> Self {
        Self {
            name: &field.name,
            label: field.label.as_deref(),
            unit: field.unit.as_deref(),
            unit_label: field.unit_label(),
            kind: field.kind.into(),
            required: field.required,
            missing_rows: field.missing_rows,
            levels: field.levels.iter().map(Level::from).collect(),
            next_on_scale: &field.next_on_scale,
            range: field.range.map(Range::from),
            limits: field.limits,
            example: field.example.as_deref(),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Numeric,
    Ordered,
    Unordered,
}

impl From<schema::Kind> for Kind {
    fn from(kind: schema::Kind) -> Self {
        match kind {
            schema::Kind::Numeric => Self::Numeric,
            schema::Kind::Ordered => Self::Ordered,
            schema::Kind::Unordered => Self::Unordered,
        }
    }
}

/// One value of a category or of a coded field.
#[derive(Debug, Serialize, ToSchema)]
pub struct Level<'a> {
    value: &'a str,
    /// A name for people, which is accepted as input too.
    label: Option<&'a str>,
    /// Rows of the cohort that had this value.
    rows: u32,
}

impl<'a> From<&'a schema::Level> for Level<'a> {
    fn from(level: &'a schema::Level) -> Self {
        Self { value: &level.value, label: level.label.as_deref(), rows: level.rows }
    }
}

/// The spread of a numeric field in the cohort.
#[derive(Debug, Serialize, ToSchema)]
pub struct Range {
    min: f64,
    /// The 5th percentile.
    usual_low: f64,
    median: f64,
    /// The 95th percentile.
    usual_high: f64,
    max: f64,
}

impl From<schema::Range> for Range {
    fn from(range: schema::Range) -> Self {
        Self {
            min: range.min,
            usual_low: range.usual_low,
            median: range.median,
            usual_high: range.usual_high,
            max: range.max,
        }
    }
}
