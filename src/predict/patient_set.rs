//! A set of the patients in one block.

/// Some of the patients in a block, by their positions in it.
#[derive(Debug, Clone, Copy, Default)]
pub struct PatientSet([u64; Self::CAPACITY / 64]);

impl PatientSet {
    /// The most patients in a block.
    pub const CAPACITY: usize = 256;

    /// The positions of the items for which `is_member` holds.
    #[inline]
    pub fn matching<T>(items: &[T], is_member: impl Fn(&T) -> bool) -> Self {
        let word = |items: &[T]| (0..).zip(items).fold(0, |word, (bit, item)| word | u64::from(is_member(item)) << bit);
        let mut words = items.chunks(64).map(word);
        Self(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }

    pub fn contains(&self, patient: usize) -> bool {
        self.0[patient / 64] >> (patient % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn members(self) -> impl Iterator<Item = u32> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, word)| {
            // Each step clears the lowest bit that is set.
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take(word.count_ones() as usize).map(move |word| first + word.trailing_zeros())
        })
    }
}
