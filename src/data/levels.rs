//! A category's levels, from the column's spellings and the config.

use std::collections::BTreeMap;

use super::cells::{Cells, Origin};
use super::infer::Seen;
use super::options::FieldOptions;
use crate::error::Result;
use crate::schema::number::{self, Notation};
use crate::schema::{Field, Kind, Level, text};

/// A level in the form in which its spellings are equal, and by which levels are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LevelKey {
    Truth(bool),
    /// The bits of the number, flipped so that they sort as the number does.
    Number(i64),
    Word(String),
}

impl LevelKey {
    fn new(cell: &str, number: Option<f64>) -> Self {
        match number.map(|number| number.to_bits() as i64) {
            Some(bits) => Self::Number(if bits < 0 { bits ^ i64::MAX } else { bits }),
            None => Self::Word(text::key(cell).into_owned()),
        }
    }

    fn plain(value: &str) -> Self {
        Self::new(value, number::parse(value, Notation::Plain).ok())
    }
}

/// The levels, in an order that does not depend on the rows', each in its commonest spelling.
pub fn levels(seen: &[Seen<'_>]) -> Vec<Level> {
    let yes_or_no = seen.iter().all(|seen| text::truth(seen.text).is_some());
    let mut spellings: BTreeMap<LevelKey, BTreeMap<String, u32>> = BTreeMap::new();
    for seen in seen {
        let key = match text::truth(seen.text) {
            Some(truth) if yes_or_no => LevelKey::Truth(truth),
            _ => LevelKey::new(seen.text, seen.number.ok()),
        };
        let spelling = seen.number.map_or_else(|_| text::tidy(seen.text), |number| number.to_string());
        *spellings.entry(key).or_default().entry(spelling).or_default() += seen.rows;
    }
    let level = |spellings: BTreeMap<String, u32>| Level {
        rows: spellings.values().sum(),
        value: spellings.into_iter().max_by_key(|(_, rows)| *rows).map(|(spelling, _)| spelling).unwrap_or_default(),
        label: None,
    };
    spellings.into_values().map(level).collect()
}

pub fn apply_stated_levels(
    field: &mut Field,
    cells: &Cells,
    seen: &[Seen<'_>],
    stated: &FieldOptions,
    origin: &Origin,
) -> Result<()> {
    let refuse = |fault: &str| Err(origin.column(cells).error(fault));
    match stated.limits {
        Some(_) if field.limits.is_none() && !seen.is_empty() => {
            return refuse("limits are for numbers without levels");
        }
        Some([low, high]) if !(low < high && low.is_finite() && high.is_finite()) => {
            return refuse("limits are two finite numbers, the lower first");
        }
        _ => {}
    }
    if let Some(allowed) = &stated.levels {
        let order: BTreeMap<LevelKey, usize> = allowed.iter().map(|value| LevelKey::plain(value)).zip(0..).collect();
        if let Some(other) = seen.iter().find(|seen| !order.contains_key(&LevelKey::new(seen.text, seen.number.ok()))) {
            let fault =
                format!("{} is not among the config's levels: {}", text::quoted(other.text), text::listed(allowed));
            return Err(origin.first(cells, other.code).error(fault));
        }
        if field.kind == Kind::Ordered {
            field.levels.sort_by_key(|level| order.get(&LevelKey::plain(&level.value)));
        }
    } else if field.kind == Kind::Ordered && seen.iter().any(|seen| seen.number.is_err()) {
        return refuse("an ordered field of words needs its levels listed in the config, lowest first");
    }
    let names: BTreeMap<_, _> = stated.level_names.iter().map(|(value, name)| (LevelKey::plain(value), name)).collect();
    let mut meanings: BTreeMap<LevelKey, usize> =
        field.levels.iter().map(|level| LevelKey::plain(&level.value)).zip(0..).collect();
    for (position, level) in field.levels.iter_mut().enumerate() {
        level.label = names.get(&LevelKey::plain(&level.value)).map(|name| text::tidy(name));
        // A name is accepted as input, so it must not stand for another level too.
        if let Some(label) = &level.label
            && *meanings.entry(LevelKey::plain(label)).or_insert(position) != position
        {
            return refuse(&format!("the level name {label:?} stands for two levels"));
        }
    }
    Ok(())
}
