//! Collects what is wrong with the rows' outcomes, so that each kind of fault is reported once, with its count.

use super::cells::{Cells, Origin};
use super::objection::{Objection, Remedy, count_rows};

/// Dropping rows is advised only up to this many, or one in this many. More are seldom missing at random.
const MAX_HARMLESS_ROWS: usize = 5;
const MAX_HARMLESS_PART: usize = 10;

pub struct RowFaults<'a> {
    pub origin: &'a Origin,
    drops_rows: bool,
    /// The first fault of each kind in each column, with the kind's name and its number of rows.
    kinds: Vec<(&'static str, Objection, usize)>,
    /// By row, whether it has any fault.
    pub is_faulty: Vec<bool>,
}

impl<'a> RowFaults<'a> {
    pub fn new(origin: &'a Origin, drops_rows: bool) -> Self {
        Self { origin, drops_rows, kinds: Vec::new(), is_faulty: vec![false; origin.row_numbers.len()] }
    }

    /// Notes a fault, and returns NaN to stand for the row's value.
    pub fn add(
        &mut self,
        cells: &Cells,
        row: usize,
        kind: &'static str,
        describe: impl FnOnce() -> (String, Remedy),
    ) -> f64 {
        self.is_faulty[row] = true;
        match self.kinds.iter_mut().find(|(own, first, _)| *own == kind && first.column() == cells.name) {
            Some((.., rows)) => *rows += 1,
            None => {
                let (fault, remedy) = describe();
                self.kinds.push((kind, Objection { place: self.origin.cell(cells, row), fault, remedy }, 1));
            }
        }
        f64::NAN
    }

    /// The objections, and a note for each kind of row that is dropped instead.
    pub fn finish(self) -> (Vec<Objection>, Vec<String>) {
        let (mut objections, mut notes) = (Vec::new(), Vec::new());
        for (kind, mut first, rows) in self.kinds {
            if self.drops_rows && first.remedy == Remedy::DropRows {
                notes.push(format!("left out for a {kind} in {:?}: {}", first.column(), count_rows(rows)));
            } else {
                first.fault += &if rows > 1 { format!(" (the first of {rows} such rows)") } else { String::new() };
                if first.remedy == Remedy::DropRows
                    && rows > MAX_HARMLESS_ROWS.max(self.is_faulty.len() / MAX_HARMLESS_PART)
                {
                    first.fault += ". Leaving so many out with --drop-bad-outcomes may bias the model. If the time is in two columns, name both, as in --time A,B";
                    first.remedy = Remedy::Stated;
                }
                objections.push(first);
            }
        }
        (objections, notes)
    }
}
