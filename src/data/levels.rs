//! Applies what the config says about a field's levels and limits, and checks it against the column.

use std::collections::BTreeMap;

use super::cells::{Cells, Origin};
use super::options::FieldOptions;
use crate::error::Result;
use crate::schema::levels::LevelKey;
use crate::schema::number::Unreadable;
use crate::schema::{Field, Kind, text};

/// One distinct text of a column that is not a gap.
pub struct DistinctCell<'a> {
    /// Its position among the column's distinct texts.
    pub code: usize,
    pub text: &'a str,
    pub number: std::result::Result<f64, Unreadable>,
    pub rows: u32,
}

pub fn apply_stated_levels(
    field: &mut Field,
    cells: &Cells,
    seen: &[DistinctCell<'_>],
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
