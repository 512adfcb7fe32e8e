//! The rows of a JSON Lines file. Its columns are the keys of its first lines.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use foldhash::HashMap;

use super::row::{Row, RowReader, row_too_long};
use crate::limits::{MAX_COLUMNS, MAX_ROW_BYTES};
use crate::schema::json::PatientJson;
use crate::schema::{text, wording};

/// The columns are the keys seen in this much of the file. A line may leave out a key, so one line is not enough.
const KEY_SAMPLE_BYTES: usize = 4 << 20;

pub fn rows(text: impl Read + Send + 'static) -> io::Result<RowReader> {
    let mut text = BufReader::new(text);
    let mut next_line = move || {
        let mut line = String::new();
        match text.by_ref().take(MAX_ROW_BYTES).read_line(&mut line)? as u64 {
            MAX_ROW_BYTES => Err(row_too_long()),
            length => Ok((length > 0).then_some(line)),
        }
    };
    let (mut ahead, mut sampled) = (VecDeque::new(), 0);
    let (mut columns, mut header) = (HashMap::<String, usize>::default(), csv::StringRecord::new());
    while let Some(line) = if sampled < KEY_SAMPLE_BYTES && header.len() <= MAX_COLUMNS { next_line()? } else { None } {
        for (name, _) in serde_json::from_str::<PatientJson<'_>>(&line).iter().flat_map(PatientJson::cells) {
            if *columns.entry(text::key(name).into_owned()).or_insert(header.len()) == header.len() {
                header.push_field(name);
            }
        }
        sampled += line.len();
        ahead.push_back(line);
    }
    let (mut header, mut number) = (Some(header), 0);
    Ok(Box::new(move |row: &mut Row| {
        if let Some(cells) = header.take() {
            *row = Row::of_texts(0, cells);
            return Ok(true);
        }
        let Some(line) = ahead.pop_front().map_or_else(&mut next_line, |line| Ok(Some(line)))? else {
            return Ok(false);
        };
        number += 1;
        *row = Row::of_texts(
            number,
            if line.trim().is_empty() { csv::StringRecord::new() } else { cells(&line, &columns)? },
        );
        Ok(true)
    }))
}

fn cells(line: &str, columns: &HashMap<String, usize>) -> io::Result<csv::StringRecord> {
    let object: PatientJson<'_> = serde_json::from_str(line)
        .map_err(|cause| io::Error::other(format!("the line is not one JSON object ({cause})")))?;
    let mut cells = vec![None; columns.len()];
    for (name, cell) in object.cells() {
        let fault = |what: &str| io::Error::other(format!("the key {} {what}", wording::quoted(name)));
        let column = columns
            .get(&*text::key(name))
            .ok_or_else(|| fault("is not in the first 4 MiB of the file; give it, as null, in the first line"))?;
        if cells[*column].replace(cell).is_some() {
            return Err(fault("is there twice"));
        }
    }
    // An absent key becomes "NA" and not an empty cell, so that `{}` is not skipped as a blank row.
    Ok(cells.iter().map(|cell| cell.as_deref().unwrap_or("NA")).collect())
}
