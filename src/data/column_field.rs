//! Turns one column into a field, as the user and the file describe it.

use std::collections::BTreeSet;

use super::cells::{Cells, Origin};
use super::objection::{Checked, Remedy};
use super::options::FieldOptions;
use super::{dates, identifiers, infer};
use crate::cohort::Column;
use crate::schema::levels::LevelKey;
use crate::schema::{Encoder, Field, Kind, Reason, Recoder, Recoding, text};

/// Dates can be all different too. A column is taken for dates, not identifiers, if this many first cells are dates.
const DATE_SAMPLE_CELLS: usize = 20;

/// What the user has said about one column.
pub struct Told<'a> {
    pub stated: &'a FieldOptions,
    /// The words for a gap in every column.
    pub na: &'a [String],
    /// Whether it is wanted even if it looks like an identifier.
    pub is_chosen: bool,
    pub is_kept: bool,
}

/// The field that a column makes, or the reason to leave it out.
pub fn field_of_column(mut cells: Cells, told: &Told<'_>, origin: &Origin) -> Checked<Result<(Field, Column), Reason>> {
    let holds_identifiers =
        || identifiers::holds_identifiers(&cells) && !cells.texts().take(DATE_SAMPLE_CELLS).all(dates::looks_like_date);
    if !told.is_chosen
        && cells.texts().count() > 1
        && (identifiers::is_identifier_name(&cells.name, cells.position) || holds_identifiers())
    {
        return Ok(Err(Reason::Identifier));
    }
    if cells.name.is_empty() {
        return Ok(Err(Reason::Unnamed));
    }
    let recodings = recodings(told, &cells);
    let recoder = Recoder::new(&recodings);
    if !recoder.is_empty() {
        cells.recode(&recoder);
    }
    let field = infer::field(&cells, &with_file_labels(told.stated, &cells), told.is_kept, origin)?;
    let encoder = Encoder::new(vec![field.clone()]);
    let encode = |(code, input)| {
        let value = encoder.encode(0, input);
        value.map_err(|problem| origin.first(&cells, code).objection(problem.message, Remedy::Stated))
    };
    let dictionary = cells.inputs().enumerate().map(encode).collect::<Checked<Vec<f64>>>()?;
    let column = Column::from_dictionary(&dictionary, cells.codes);
    Ok(match column.values.len() {
        0 => Err(Reason::Empty),
        1 => Err(Reason::Constant),
        _ => Ok((Field { recodings, ..field }, column)),
    })
}

fn recodings(told: &Told<'_>, cells: &Cells) -> Vec<Recoding> {
    let labelled_gaps =
        cells.variable.value_labels.iter().filter(|(_, label)| text::is_gap_among_numbers(label)).map(|(code, _)| code);
    // The values of a kept column are real, so only its own words, and no number of the file's, make a gap.
    let of_file = told.na.iter().filter(|word| !told.is_kept || word.parse::<f64>().is_err());
    let gaps = of_file.chain(&told.stated.na).chain(labelled_gaps).map(|word| Recoding::gap(word));
    gaps.chain(
        told.stated
            .stands_for
            .iter()
            .map(|(written, meant)| Recoding { written: written.clone(), meant: meant.clone() }),
    )
    .collect()
}

/// What is stated, and where that is silent, what the file says. Value labels count if each value has one of its own.
fn with_file_labels(stated: &FieldOptions, cells: &Cells) -> FieldOptions {
    let (mut stated, labels) = (stated.clone(), &cells.variable.value_labels);
    stated.label = stated.label.or_else(|| cells.variable.label.clone());
    stated.unit = stated.unit.or_else(|| cells.variable.is_duration.then(|| "days".to_owned()));
    if labels.is_empty() || !stated.level_names.is_empty() || stated.limits.is_some() {
        return stated;
    }
    let values = || cells.texts().filter(|cell| !text::is_gap(cell));
    let Some(named) = values().map(|cell| labels.get_key_value(text::trim(cell))).collect::<Option<Vec<_>>>() else {
        return stated;
    };
    let names: BTreeSet<LevelKey> = named.iter().map(|(_, label)| LevelKey::plain(label)).collect();
    let names_another = |(code, label): &(&String, &String)| code != label && labels.contains_key(*label);
    if names.len() == named.len() && !named.iter().any(names_another) {
        stated.kind = stated.kind.or((named.len() > 2).then_some(Kind::Unordered));
        stated.level_names = named.into_iter().map(|(code, label)| (code.clone(), label.clone())).collect();
    }
    stated
}
