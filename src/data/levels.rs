//! Applies what the config says about a field's levels and limits, and checks it against the column.

use std::collections::BTreeMap;

use super::cells::{Cells, Origin};
use super::objection::{Checked, Remedy};
use super::options::FieldOptions;
use crate::schema::levels::LevelKey;
use crate::schema::number::Unreadable;
use crate::schema::{Field, Kind, text, wording};

/// One distinct text of a column that is not a gap.
pub struct DistinctCell<'a> {
    /// Its position among the column's distinct texts.
    pub code: usize,
    pub text: &'a str,
    pub number: Result<f64, Unreadable>,
    pub rows: u32,
}

pub fn apply_stated_levels(
    field: &mut Field,
    cells: &Cells,
    seen: &[DistinctCell<'_>],
    stated: &FieldOptions,
    origin: &Origin,
) -> Checked<()> {
    // Codes are told apart by their spelling, and other levels by their value.
    let are_codes = seen.iter().any(|cell| cell.number.is_err() && cell.text.parse::<f64>().is_ok());
    let key = |value: &str| if are_codes { LevelKey::new(value, None) } else { LevelKey::plain(value) };
    let refuse = |fault: &str| Err(origin.column(cells).objection(fault, Remedy::Stated));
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
        let order: BTreeMap<LevelKey, usize> = allowed.iter().map(|value| key(value)).zip(0..).collect();
        if let Some(other) = seen.iter().find(|seen| !order.contains_key(&LevelKey::new(seen.text, seen.number.ok()))) {
            let fault = format!(
                "{} is not among the config's levels: {}",
                wording::quoted(other.text),
                wording::listed(allowed)
            );
            return Err(origin.first(cells, other.code).objection(fault, Remedy::Stated));
        }
        if field.kind == Kind::Ordered {
            field.levels.sort_by_key(|level| order.get(&key(&level.value)));
        }
    } else if field.kind == Kind::Ordered && seen.iter().any(|seen| seen.number.is_err()) {
        return refuse("an ordered field of words needs its levels listed in the config, lowest first");
    }
    let names: BTreeMap<_, _> = stated.level_names.iter().map(|(value, name)| (key(value), name)).collect();
    let mut meanings: BTreeMap<LevelKey, usize> = field.levels.iter().map(|level| key(&level.value)).zip(0..).collect();
    for (position, level) in field.levels.iter_mut().enumerate() {
        level.label = names.get(&key(&level.value)).map(|name| text::tidy(name));
        // A name is accepted as input, so it must not stand for another level too.
        if let Some(label) = &level.label
            && *meanings.entry(key(label)).or_insert(position) != position
        {
            return refuse(&format!("the level name {label:?} stands for two levels"));
        }
    }
    Ok(())
}
