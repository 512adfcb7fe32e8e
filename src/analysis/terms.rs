//! A cohort's fields as the columns of a regression.
//!
//! A number is one linear term, with curved ones beside it in a spline model, and a category one indicator for each level but its first. A gap gets the field's
//! median, or its commonest level, in the rows that the terms were made from; the outcome plays no part.

use foldhash::HashSet;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::strongest::strongest_first;
use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::regression::linear::independent;
use crate::regression::spline::{FOUR_KNOTS, THREE_KNOTS, curved_term, curved_terms};
use crate::schema::{Kind, wording};
use crate::survival::cox::{Failure, RiskSets};

/// These limits keep a regression's matrix within 4 GB, and its information matrix within 800 MB.
const MAX_ENTRIES: usize = 500_000_000;
const MAX_TERMS: usize = 10_000;
/// A term whose standard deviation is under this share of its mean is constant apart from rounding error.
const MIN_RELATIVE_DEVIATION: f64 = 1e-12;
/// A spline has four knots if that leaves this many events for each of its terms, and otherwise three.
const EVENTS_PER_SPLINE_TERM: usize = 15;
/// A number with fewer distinct values stays a line.
const MIN_SPLINE_VALUES: usize = 8;

#[derive(Debug, Clone)]
pub struct Term {
    /// The field's name, `field=level`, or for a spline's curved terms `field'` and `field''`.
    pub name: String,
    pub field: usize,
    shape: Shape,
    /// The value that stands in for a gap.
    fill: f64,
    pub mean: f64,
    /// The divisor is the number of rows, as in glmnet.
    pub standard_deviation: f64,
}

#[derive(Debug, Clone)]
enum Shape {
    Line,
    /// The indicator of this level.
    Level(f64),
    Curve {
        knots: Vec<f64>,
        term: usize,
    },
}

impl Term {
    pub fn is_curved(&self) -> bool {
        matches!(self.shape, Shape::Curve { .. })
    }

    /// The knots of a curved term.
    pub fn knots(&self) -> Option<&[f64]> {
        if let Shape::Curve { knots, .. } = &self.shape { Some(knots) } else { None }
    }

    /// The level that a term stands for and the one that it is set against, if it is about levels.
    pub fn contrasted_levels(&self, cohort: &Cohort) -> Option<[f64; 2]> {
        let column = &cohort.columns[self.field];
        match (&self.shape, column.values.as_slice()) {
            (&Shape::Level(level), _) => Some([level, *column.commonest(usize::MAX).first()?]),
            (Shape::Line, &[low, high]) if high - low == 1.0 => Some([high, low]),
            _ => None,
        }
    }

    pub fn values(&self, cohort: &Cohort) -> impl Iterator<Item = f64> {
        let filled = (0..cohort.rows()).map(|row| {
            Some(cohort.columns[self.field].value(row)).filter(|value| !value.is_nan()).unwrap_or(self.fill)
        });
        filled.map(|value| match &self.shape {
            Shape::Line => value,
            Shape::Level(level) => f64::from(u8::from(value == *level)),
            Shape::Curve { knots, term } => curved_term(knots, *term, value),
        })
    }
}

#[derive(Debug, Clone)]
pub struct Terms(pub Vec<Term>);

impl Terms {
    /// The terms of some fields. One that is constant in these rows is left out.
    pub fn new(cohort: &Cohort, fields: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::with_knots(cohort, fields, &[])
    }

    /// The terms of a model's fields but the `excluded` one. If those are more than `most`, only the model's strongest
    /// fields have terms, and a note says so.
    pub fn of_strongest(
        model: &Model,
        cohort: &Cohort,
        excluded: Option<usize>,
        most: usize,
    ) -> Result<(Self, Option<String>)> {
        let count = |field: usize| match cohort.fields[field].kind {
            Kind::Numeric => 1,
            _ => cohort.columns[field].values.len().saturating_sub(1),
        };
        let mut fields: Vec<usize> =
            strongest_first(model, cohort).into_iter().filter(|&field| Some(field) != excluded).collect();
        let (all, mut left) = (fields.len(), most);
        fields.retain(|&field| left.checked_sub(count(field)).map(|rest| left = rest).is_some());
        fields.sort_unstable();
        let note = format!(
            "the regression has room for {most} terms, so it has only the model's strongest {} of {all} fields",
            fields.len()
        );
        Ok((Self::new(cohort, fields.iter().copied())?, (fields.len() < all).then_some(note)))
    }

    /// Like [`Terms::new`], with each number as a restricted cubic spline.
    pub fn with_splines(cohort: &Cohort, fields: &[usize]) -> Result<Self> {
        let numbers = fields.iter().filter(|&&field| cohort.fields[field].levels.is_empty()).count();
        let is_rich = cohort.events() >= EVENTS_PER_SPLINE_TERM * (FOUR_KNOTS.len() - 1) * numbers;
        Self::with_knots(cohort, fields.iter().copied(), if is_rich { &FOUR_KNOTS } else { &THREE_KNOTS })
    }

    /// `knots` are given as quantiles.
    fn with_knots(cohort: &Cohort, fields: impl IntoIterator<Item = usize>, knots: &[f64]) -> Result<Self> {
        let of_field = |field: usize| {
            let (known, column) = (&cohort.fields[field], &cohort.columns[field]);
            let (fill, shapes): (_, Vec<Shape>) = match known.kind {
                Kind::Numeric => {
                    let mut knots =
                        column.quantiles(knots.iter().copied().filter(|_| column.values.len() >= MIN_SPLINE_VALUES));
                    knots.dedup();
                    let curves = (0..curved_terms(&knots)).map(|term| Shape::Curve { knots: knots.clone(), term });
                    (column.quantiles([0.5]), [Shape::Line].into_iter().chain(curves).collect())
                }
                _ => {
                    (column.commonest(1), column.commonest(usize::MAX).into_iter().skip(1).map(Shape::Level).collect())
                }
            };
            shapes.into_iter().map(move |shape| {
                let name = match &shape {
                    Shape::Line => known.name.clone(),
                    Shape::Level(level) => {
                        format!("{}={}", known.name, known.level_of(*level).map_or("", |level| &level.value))
                    }
                    Shape::Curve { term, .. } => format!("{}{}", known.name, "'".repeat(term + 1)),
                };
                Term {
                    name,
                    field,
                    shape,
                    fill: fill.first().copied().unwrap_or(0.0),
                    mean: 0.0,
                    standard_deviation: 0.0,
                }
            })
        };
        let mut terms: Vec<Term> =
            fields.into_iter().collect::<Vec<_>>().into_par_iter().flat_map_iter(of_field).collect();
        if terms.len() > MAX_TERMS || terms.len() * cohort.rows() > MAX_ENTRIES {
            let limits = format!("{MAX_TERMS} terms, and {MAX_ENTRIES} terms times rows");
            return Err(Error::Cohort(format!(
                "{} terms are too many for a regression, whose limits are {limits}; leave fields out with --ignore or --only, or choose some with `select`",
                terms.len()
            )));
        }
        let weight = crate::survival::total_weight(&cohort.outcomes);
        terms.par_iter_mut().for_each(|term| {
            let mean = |of: &dyn Fn(f64) -> f64| {
                term.values(cohort).zip(&cohort.outcomes).map(|(value, row)| row.weight * of(value)).sum::<f64>()
                    / weight
            };
            let centre = mean(&|value| value);
            // The squares of tiny values would vanish, so they are first brought near 1, by a power of two that rounds nothing.
            let scale = libm::scalbn(1.0, libm::ilogb(mean(&|value| (value - centre).abs()).max(f64::MIN_POSITIVE)));
            (term.mean, term.standard_deviation) =
                (centre, scale * mean(&|value| ((value - centre) / scale).powi(2)).sqrt());
        });
        terms.retain(|term| term.standard_deviation > MIN_RELATIVE_DEVIATION * term.mean.abs());
        Ok(Self(terms))
    }

    fn build(&self, cohort: &Cohort, convert: impl Fn(&Term, f64) -> f64 + Sync) -> DMatrix<f64> {
        let mut entries = vec![0.0; cohort.rows() * self.0.len()];
        entries.par_chunks_mut(cohort.rows().max(1)).zip(&self.0).for_each(|(column, term)| {
            column.iter_mut().zip(term.values(cohort)).for_each(|(entry, value)| *entry = convert(term, value));
        });
        DMatrix::from_vec(cohort.rows(), self.0.len(), entries)
    }

    pub fn standardised(&self, cohort: &Cohort) -> DMatrix<f64> {
        self.build(cohort, |term, value| (value - term.mean) / term.standard_deviation)
    }

    pub fn in_own_units(&self, cohort: &Cohort) -> DMatrix<f64> {
        self.build(cohort, |_, value| value)
    }

    pub fn only(&self, kept: &[usize]) -> Self {
        Self(kept.iter().map(|&at| self.0[at].clone()).collect())
    }

    /// Refuses what counting shows to have no finite fit, which the fit itself can take minutes to find.
    pub fn check_determined(&self, cohort: &Cohort) -> Result<()> {
        let remedy = "Leave fields out with --ignore, or use --lasso";
        if self.0.len() >= cohort.rows() {
            return Err(Error::Cohort(format!(
                "{} terms cannot be determined from {} rows. {remedy}",
                self.0.len(),
                cohort.rows()
            )));
        }
        let without_events = |terms: &[Term]| {
            let (term, column) = (&terms[0], &cohort.columns[terms[0].field]);
            term.contrasted_levels(cohort)?;
            let of_row =
                |row: usize| Some(column.value(row)).filter(|value| !value.is_nan()).unwrap_or(term.fill).to_bits();
            let with_event: HashSet<u64> =
                (0..cohort.rows()).filter(|&row| cohort.outcomes[row].is_event()).map(of_row).collect();
            let lacking: Vec<f64> = column
                .commonest(usize::MAX)
                .into_iter()
                .filter(|level| !with_event.contains(&level.to_bits()))
                .collect();
            let (field, first) = (&cohort.fields[term.field], *lacking.first()?);
            let more = if lacking.len() > 1 {
                format!(" (and {})", wording::counted(lacking.len() - 1, "more level"))
            } else {
                String::new()
            };
            Some(format!("{}={}{more}", field.name, field.show(first)))
        };
        let levels: Vec<String> = self.0.par_chunk_by(|a, b| a.field == b.field).filter_map(without_events).collect();
        if levels.is_empty() {
            return Ok(());
        }
        Err(Error::Cohort(format!(
            "separation: no patient has the event where {}, so a hazard ratio there is 0 and the fit does not converge. Merge such levels. {remedy}",
            wording::listed(levels)
        )))
    }

    /// The terms that earlier ones do not determine, and the names of the others.
    pub fn without_collinear(&self, cohort: &Cohort) -> (Self, Vec<String>) {
        let x = self.standardised(cohort);
        let kept =
            independent(&RiskSets::new(&cohort.outcomes, &vec![0.0; cohort.rows()]).information(&x, &x, |_| 1.0));
        let others = (0..self.0.len()).filter(|at| kept.binary_search(at).is_err());
        (self.only(&kept), others.map(|at| self.0[at].name.clone()).collect())
    }

    /// The positions of each field's terms.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let positions: Vec<usize> = (0..self.0.len()).collect();
        positions.chunk_by(|&a, &b| self.0[a].field == self.0[b].field).map(<[usize]>::to_vec).collect()
    }

    /// The error for a failed fit, with the name of the term at fault.
    pub fn explain(&self, failure: Failure) -> Error {
        Error::Cohort(match failure {
            Failure::Collinear => "the terms are collinear, so their coefficients are not determined".into(),
            Failure::Separation(at) => format!(
                "separation: the likelihood keeps rising as the coefficient of {} grows without bound, so the fit does not converge",
                self.0[at].name
            ),
            Failure::NoConvergence => "the fit did not converge".into(),
        })
    }
}
