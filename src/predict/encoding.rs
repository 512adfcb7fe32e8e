//! Patients' values and trees' splits, recoded so that one test without a branch serves thresholds, sets of levels
//! and gaps. A patient goes right if `cut & mask < value`:
//!
//! | the patient has | `mask` | `value` | the split's `cut` |
//! |---|---|---|---|
//! | a number | all bits | how many of the field's thresholds are under it | the position of its threshold |
//! | a level | that level's bit | 1 | the bits of the levels that go left |
//! | a gap | no bits | 0 to go left, or the largest value to go right | either of the above |
//!
//! A *slot* is the position of an encoded value. A field has two: one is read by the splits that send gaps left, and
//! one by those that send them right. A category has two for every sixteen levels, and its split is a chain of that
//! many tests.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;

use super::threshold_index::ThresholdIndex;
use crate::error::{Error, Result};
use crate::impute::{FilledGap, Imputer};
use crate::model::{Model, Tree};

const LEVELS_IN_WORD: usize = u16::BITS as usize;
const VALUES_IN_CACHE_LINE: usize = 64 / size_of::<EncodedValue>();

/// One patient's encoded values, by slot. It has room for any 16-bit slot, so that reading one needs no bounds check.
pub type EncodedPatient = [EncodedValue; 1 << 16];

/// Holds the encoded values of one block of patients at a time.
#[derive(Default)]
pub struct EncodedBuffer {
    values: Vec<EncodedValue>,
    stride: usize,
    patients: usize,
    has_sets: bool,
}

impl EncodedBuffer {
    #[inline(always)]
    pub fn block(&self) -> EncodedBlock<'_> {
        EncodedBlock { values: &self.values, stride: self.stride, patients: self.patients, has_sets: self.has_sets }
    }
}

/// The encoded values of some patients.
#[derive(Clone, Copy)]
pub struct EncodedBlock<'a> {
    values: &'a [EncodedValue],
    stride: usize,
    pub patients: usize,
    /// Whether any field splits into sets of levels.
    pub has_sets: bool,
}

impl<'a> EncodedBlock<'a> {
    #[inline(always)]
    pub fn of(self, patient: u32) -> &'a EncodedPatient {
        let Some(values) = self.values[patient as usize * self.stride..].first_chunk() else { unreachable!() };
        values
    }
}

/// One value of a patient, as a split reads it.
#[derive(Debug, Clone, Copy, Default)]
pub struct EncodedValue {
    mask: u16,
    value: u16,
}

/// One split, or sixteen levels' worth of one.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SplitTest {
    cut: u16,
    slot: u16,
}

impl SplitTest {
    pub fn slot(&self) -> usize {
        self.slot.into()
    }

    /// In a model without `SETS` of levels the mask changes nothing, and is not read.
    #[inline(always)]
    pub fn goes_right<const SETS: bool>(&self, patient: &EncodedPatient) -> bool {
        let encoded = &patient[self.slot()];
        self.cut & if SETS { encoded.mask } else { u16::MAX } < encoded.value
    }
}

/// How one field's values are encoded.
#[derive(Debug, Clone)]
struct EncodedField {
    field: usize,
    first_slot: usize,
    /// The tests in one of its splits. Each has a pair of slots.
    tests: usize,
    /// `None` for a field that splits into sets of levels.
    thresholds: Option<ThresholdIndex>,
}

impl EncodedField {
    /// Writes a value into this field's slots of a patient.
    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, value: f64, patient: &mut [EncodedValue]) {
        const LEFT: EncodedValue = EncodedValue { mask: 0, value: 0 };
        const RIGHT: EncodedValue = EncodedValue { mask: 0, value: u16::MAX };
        let pairs = patient[self.first_slot..].as_chunks_mut::<2>().0;
        if value.is_nan() {
            pairs[..self.tests].fill([LEFT, RIGHT]);
        } else if let Some(thresholds) = &self.thresholds {
            pairs[0] = [EncodedValue { mask: u16::MAX, value: thresholds.count_under(simd, value) as u16 }; 2];
        } else {
            // The tests of the other words pass the patient on to the right.
            let (word, bit) = (value as usize / LEVELS_IN_WORD, value as usize % LEVELS_IN_WORD);
            pairs[..self.tests].fill([RIGHT; 2]);
            pairs[word] = [EncodedValue { mask: 1 << bit, value: 1 }; 2];
        }
    }
}

/// The slots of a model's fields.
#[derive(Debug, Clone)]
pub struct SplitEncoding {
    /// Only the fields that can be split on.
    fields: Vec<EncodedField>,
    /// By field of the model, the position in `fields`.
    positions: Vec<usize>,
    slots: usize,
    has_sets: bool,
}

impl SplitEncoding {
    pub fn new(model: &Model) -> Result<Self> {
        let mut encoding = Self { fields: Vec::new(), positions: Vec::new(), slots: 0, has_sets: false };
        for (field, (known, thresholds)) in model.card.fields.iter().zip(&model.thresholds).enumerate() {
            let by_set = known.splits_by_set();
            encoding.has_sets |= by_set;
            encoding.positions.push(encoding.fields.len());
            if by_set || !thresholds.is_empty() {
                let tests = if by_set { known.levels.len().div_ceil(LEVELS_IN_WORD) } else { 1 };
                let thresholds = (!by_set).then(|| ThresholdIndex::new(thresholds));
                encoding.fields.push(EncodedField { field, first_slot: encoding.slots, tests, thresholds });
                encoding.slots += 2 * tests;
            }
        }
        if encoding.slots > usize::from(u16::MAX) {
            return Err(Error::Model("the model's fields have too many levels between them".into()));
        }
        // Searches of one depth follow each other, so that the processor foresees where each ends and overlaps them.
        encoding.fields.sort_by_key(|own| own.thresholds.as_ref().map(ThresholdIndex::levels));
        encoding.fields.iter().enumerate().for_each(|(position, own)| encoding.positions[own.field] = position);
        Ok(encoding)
    }

    /// The field of each slot. It is never empty, because a leaf's test reads the first slot.
    pub fn fields_by_slot(&self) -> Vec<u16> {
        let mut fields = vec![0; self.slots + 1];
        self.fields.iter().for_each(|own| fields[own.first_slot..][..2 * own.tests].fill(own.field as u16));
        fields
    }

    /// The distance between patients' values: an odd number of cache lines, or they would crowd into few cache sets.
    fn stride(&self) -> usize {
        VALUES_IN_CACHE_LINE * (self.slots.div_ceil(VALUES_IN_CACHE_LINE) | 1)
    }

    /// Encodes some patients into `buffer`. `value` takes a patient and a field.
    #[inline(always)]
    pub fn encode<S: Simd>(
        &self,
        simd: S,
        patients: usize,
        value: impl Fn(usize, usize) -> f64,
        buffer: &mut EncodedBuffer,
    ) {
        (buffer.stride, buffer.patients, buffer.has_sets) = (self.stride(), patients, self.has_sets);
        let room = patients * buffer.stride + size_of::<EncodedPatient>() / size_of::<EncodedValue>();
        buffer.values.resize(buffer.values.len().max(room), EncodedValue::default());
        let (values, stride) = (buffer.values.as_mut_slice(), buffer.stride);
        for own in &self.fields {
            for patient in 0..patients {
                own.encode(simd, value(patient, own.field), &mut values[patient * stride..]);
            }
        }
    }

    /// Writes one draw's values over the gaps of the patients in `buffer`.
    #[inline(always)]
    pub fn set_draw<S: Simd>(
        &self,
        simd: S,
        imputer: &Imputer,
        gaps: &[FilledGap],
        draw: usize,
        buffer: &mut EncodedBuffer,
    ) {
        let (values, stride) = (buffer.values.as_mut_slice(), buffer.stride);
        for gap in gaps {
            let field = gap.field as usize;
            if let Some(own) = self.fields.get(self.positions[field]).filter(|own| own.field == field) {
                own.encode(simd, imputer.value(gap, draw), &mut values[gap.patient as usize * stride..]);
            }
        }
    }

    /// The tests of one split. A patient goes right if all of them say so.
    pub fn tests(
        &self,
        tree: &Tree,
        field: u16,
        cut: u32,
        gaps_go_left: bool,
    ) -> impl ExactSizeIterator<Item = SplitTest> {
        let own = &self.fields[self.positions[usize::from(field)]];
        (0..own.tests).map(move |word| SplitTest {
            cut: if own.thresholds.is_some() { cut as u16 } else { tree.level_sets[cut as usize + word] },
            slot: (own.first_slot + 2 * word + usize::from(!gaps_go_left)) as u16,
        })
    }
}
