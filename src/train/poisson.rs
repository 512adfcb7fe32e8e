//! The split with the largest gain in Poisson deviance, from one histogram for each candidate.

use super::node::{Best, Codes, SLOTS, Sample, Size, Trial, distinct_codes};

/// Exposures are summed in fixed point, so that the two sides of a cut add up exactly.
pub const EXPOSURE_UNIT: f64 = (1u64 << 32) as f64;

/// The exposure, and the rows with the events in their upper half.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Bin([u64; 2]);

impl Bin {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.0 = [self.0[0] + other.0[0], self.0[1] + other.0[1]];
    }

    fn size(self) -> Size {
        Size { rows: self.0[1] as u32, events: (self.0[1] >> 32) as u32 }
    }
}

/// An allowed trial, with the events and exposure on its left.
#[derive(Clone, Copy)]
struct Cut {
    trial: Trial,
    left: Bin,
}

#[derive(Default)]
pub struct Poisson {
    /// Every slot's histogram, all zero between searches.
    bins: Vec<Bin>,
    present: Vec<u16>,
    cuts: Vec<Cut>,
    bounds: Vec<f64>,
}

impl Poisson {
    /// The first trial with the largest gain, among those that leave `least` on both sides.
    ///
    /// `distinct` is each slot's number of codes, and `exposures` is by row. With no `trials`, every cut is tried.
    #[inline(always)]
    pub fn best(
        &mut self,
        (samples, codes): (&[Sample], &[Codes]),
        distinct: &[u16],
        exposures: &[u64],
        trials: Option<&[Trial]>,
        least: Size,
    ) -> Best {
        let mut starts = [0usize; SLOTS + 1];
        for (slot, &count) in distinct.iter().enumerate() {
            starts[slot + 1] = starts[slot] + usize::from(count);
        }
        if self.bins.len() < starts[distinct.len()] {
            self.bins.resize(starts[distinct.len()], Bin::default());
        }
        let mut total = Bin::default();
        for (sample, codes) in samples.iter().zip(codes) {
            let weight = u64::from(sample.weight);
            let bin = Bin([weight * exposures[sample.row as usize], weight | (weight * u64::from(sample.event)) << 32]);
            total.add(bin);
            for (&start, &code) in starts[..distinct.len()].iter().zip(codes) {
                self.bins[start + usize::from(code)].add(bin);
            }
        }
        self.cuts.clear();
        for slot in 0..distinct.len() {
            let bins = &mut self.bins[starts[slot]..starts[slot + 1]];
            list_present(bins, codes, slot, &mut self.present);
            let mut left = Bin::default();
            for &code in &self.present {
                left.add(std::mem::take(&mut bins[usize::from(code)]));
                let trial = Trial { slot: slot as u8, cut: code };
                let fits = left.size().holds(least) && total.size().less(left.size()).holds(least);
                if fits && trials.is_none_or(|trials| trials.contains(&trial)) {
                    self.cuts.push(Cut { trial, left });
                }
            }
        }
        self.largest_gain(total)
    }

    /// Logarithms are dear, so they are taken only where an upper bound on the gain says that a cut could win.
    #[inline(always)]
    fn largest_gain(&mut self, total: Bin) -> Best {
        let events = f64::from(total.size().events);
        let rate = events / total.0[0].max(1) as f64;
        let sides = |left: Bin| {
            let observed = f64::from(left.size().events);
            [
                (observed, left.0[0] as i64 as f64 * rate),
                (events - observed, (total.0[0] - left.0[0]) as i64 as f64 * rate),
            ]
        };
        // O ln(O/E) - O + E is at most (O - E)^2 / (E + min(O, E)).
        let side_bound = |(o, e): (f64, f64)| (o - e) * (o - e) / (e + if o < e { o } else { e } + 1e-300);
        let side_gain = |(o, e): (f64, f64)| if o > 0.0 { o * libm::log(o / e) } else { 0.0 };
        let gain = |cut: &Cut| sides(cut.left).map(side_gain).iter().sum::<f64>() * 2.0;
        self.bounds.clear();
        self.bounds.extend(self.cuts.iter().map(|cut| sides(cut.left).map(side_bound).iter().sum::<f64>() * 2.0));
        let likeliest =
            self.bounds.iter().zip(&self.cuts).reduce(|best, next| if next.0 > best.0 { next } else { best });
        let floor = likeliest.map_or(0.0, |(_, cut)| gain(cut) * (1.0 - 1e-9));
        let mut best = Best::default();
        for (cut, _) in self.cuts.iter().zip(&self.bounds).filter(|(_, bound)| **bound >= floor.max(1e-9)) {
            let score = gain(cut);
            if score > best.score {
                best = Best { trial: cut.trial, score, left: cut.left.size() };
            }
        }
        best
    }
}

/// The codes that occur: by a scan of the histogram, or by sorting when the node is much the smaller.
#[inline(always)]
fn list_present(bins: &[Bin], codes: &[Codes], slot: usize, present: &mut Vec<u16>) {
    if bins.len() > 8 * codes.len() {
        return distinct_codes(codes, slot, present);
    }
    present.resize(bins.len(), 0);
    let mut count = 0;
    for (code, bin) in bins.iter().enumerate() {
        present[count] = code as u16;
        count += usize::from(bin.0[1] != 0);
    }
    present.truncate(count);
}
