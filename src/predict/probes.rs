//! Patients' values and trees' splits, recoded so that one test serves thresholds, sets of levels and gaps.
//!
//! Glossary:
//! - *probe*: a patient's value as a split reads it.
//! - *slot*: the position of a probe. A field has two, for splits that send gaps left and for those that send them
//!   right. A field that splits by set has two for every sixteen levels, and its split is a chain of that many tests.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;

use super::ladder::Ladder;
use crate::error::{Error, Result};
use crate::model::{Model, Tree};

/// A window on one patient's probes, so wide that no slot needs a bounds check.
pub type Probes = [Probe; 1 << 16];

/// The probes of some patients.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    probes: &'a [Probe],
    stride: usize,
    pub patients: usize,
    /// Whether any field splits by set.
    pub has_sets: bool,
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn of(self, patient: u32) -> &'a Probes {
        let Some(probes) = self.probes[patient as usize * self.stride..].first_chunk() else { unreachable!() };
        probes
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Probe {
    mask: u16,
    value: u16,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Test {
    cut: u16,
    slot: u16,
}

impl Test {
    pub fn slot(&self) -> usize {
        self.slot.into()
    }

    /// Without `SETS` in the model, the mask changes nothing.
    #[inline(always)]
    pub fn goes_right<const SETS: bool>(&self, probes: &Probes) -> bool {
        let probe = &probes[self.slot()];
        self.cut & if SETS { probe.mask } else { u16::MAX } < probe.value
    }
}

/// How one field is probed.
#[derive(Debug, Clone)]
struct Probed {
    field: usize,
    first_slot: usize,
    /// Words of a set of levels, or 0 for a field that has thresholds.
    words: usize,
    thresholds: Ladder,
}

/// Where each field's probes lie.
#[derive(Debug, Clone)]
pub struct Layout {
    /// Only fields that can be split on.
    probed: Vec<Probed>,
    /// By field, the position in `probed`.
    positions: Vec<usize>,
    slots: usize,
    has_sets: bool,
}

impl Layout {
    pub fn new(model: &Model) -> Result<Self> {
        let mut layout = Self { probed: Vec::new(), positions: Vec::new(), slots: 0, has_sets: false };
        for (field, (known, thresholds)) in model.card.fields.iter().zip(&model.thresholds).enumerate() {
            let words = if known.splits_by_set() { known.levels.len().div_ceil(16) } else { 0 };
            layout.has_sets |= words > 0;
            layout.positions.push(layout.probed.len());
            if words > 0 || !thresholds.is_empty() {
                layout.probed.push(Probed {
                    field,
                    first_slot: layout.slots,
                    words,
                    thresholds: Ladder::new(thresholds),
                });
                layout.slots += 2 * words.max(1);
            }
        }
        if layout.slots > usize::from(u16::MAX) {
            return Err(Error::Model("the model's fields have too many levels between them".into()));
        }
        Ok(layout)
    }

    /// Never empty, because a leaf's test reads the first slot.
    pub fn fields_by_slot(&self) -> Vec<u16> {
        let slots = |probed: &Probed| std::iter::repeat_n(probed.field as u16, 2 * probed.words.max(1));
        self.probed.iter().flat_map(slots).chain([0]).collect()
    }

    /// The distance between patients' probes: an odd number of cache lines, or they would crowd into few cache sets.
    fn stride(&self) -> usize {
        16 * (self.slots.div_ceil(16) | 1)
    }

    /// Fills in the probes of some patients. `value` takes a patient and a field.
    #[inline(always)]
    pub fn probe<'a, S: Simd>(
        &self,
        simd: S,
        patients: usize,
        value: impl Fn(usize, usize) -> f64,
        probes: &'a mut Vec<Probe>,
    ) -> Block<'a> {
        const LEFT: Probe = Probe { mask: 0, value: 0 };
        const RIGHT: Probe = Probe { mask: 0, value: u16::MAX };
        let stride = self.stride();
        probes.resize(probes.len().max(patients * stride + size_of::<Probes>() / size_of::<Probe>()), LEFT);
        for probed in &self.probed {
            for patient in 0..patients {
                let value = value(patient, probed.field);
                let pairs = probes[patient * stride + probed.first_slot..].as_chunks_mut::<2>().0;
                if value.is_nan() {
                    pairs[..probed.words.max(1)].fill([LEFT, RIGHT]);
                } else if probed.words == 0 {
                    let below = probed.thresholds.count_under(simd, value);
                    pairs[0] = [Probe { mask: u16::MAX, value: below as u16 }; 2];
                } else {
                    pairs[..probed.words].fill([RIGHT; 2]);
                    pairs[value as usize / 16] = [Probe { mask: 1 << (value as usize % 16), value: 1 }; 2];
                }
            }
        }
        Block { probes, stride, patients, has_sets: self.has_sets }
    }

    /// The tests of one split. A patient goes right if all of them say so.
    pub fn tests(&self, tree: &Tree, field: u16, cut: u32, gaps_go_left: bool) -> impl ExactSizeIterator<Item = Test> {
        let probed = &self.probed[self.positions[usize::from(field)]];
        (0..probed.words.max(1)).map(move |word| Test {
            cut: if probed.words == 0 { cut as u16 } else { tree.level_sets[cut as usize + word] },
            slot: (probed.first_slot + 2 * word + usize::from(!gaps_go_left)) as u16,
        })
    }
}
