//! The conditions of `--where`, which choose a table's rows.

use std::collections::BTreeMap;

use super::row::Row;
use super::table::Table;
use crate::error::{Error, Result};
use crate::schema::levels::LevelKey;
use crate::schema::number::Notation;
use crate::schema::text;

/// A row has to have one of the values in each of the columns.
#[derive(Default)]
pub struct Conditions(BTreeMap<usize, (Notation, Vec<LevelKey>)>);

impl Conditions {
    /// Each is written as `COL=VALUE`. One of those from `trained` applies only if the table has its column, and none of
    /// those `given` is about it.
    pub fn new(table: &Table, given: &[String], trained: &[String]) -> Result<Self> {
        let parse = |condition: &String| {
            // A name or a value may hold an equals sign too.
            let mut splits = condition.match_indices('=').map(|(at, _)| (&condition[..at], &condition[at + 1..]));
            let split = splits.clone().find(|(name, _)| table.position(name).is_some()).or_else(|| splits.next());
            let (name, value) =
                split.ok_or_else(|| Error::Options(format!("--where takes COL=VALUE, and not {condition:?}")))?;
            Ok((table.require(name)?, value.to_owned()))
        };
        let given: Vec<(usize, String)> = given.iter().map(parse).collect::<Result<_>>()?;
        let trained = trained.iter().flat_map(parse).filter(|(column, _)| given.iter().all(|own| own.0 != *column));
        let mut conditions = Self::default();
        for (column, value) in trained.chain(given.iter().cloned()) {
            let labels = table.variables[column].value_labels.iter();
            let codes = labels.filter(|(_, label)| text::same(label, &value)).map(|(code, _)| code);
            let wanted = conditions.0.entry(column).or_insert((table.notations[column], Vec::new()));
            wanted.1.extend(codes.chain([&value]).map(|value| LevelKey::of_label(value, Notation::Plain)));
        }
        Ok(conditions)
    }

    /// A row that is too short to tell is kept, so that it is refused for its length.
    pub fn hold_for(&self, row: &Row) -> bool {
        self.0.iter().all(|(&column, (notation, wanted))| {
            column >= row.cells.len() || wanted.contains(&LevelKey::of_label(&row.cell(column), *notation))
        })
    }
}
