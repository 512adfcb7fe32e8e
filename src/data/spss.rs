//! The rows of an SPSS file, sav or zsav.

use std::fs::File;
use std::io::{self, BufReader, Seek};

use ambers::MissingSpec;

use super::arrow_cells::{self, ArrowColumn};
use super::reader_thread::{read_in_thread, unreadable};
use super::row::{Rows, Variable};
use super::typed::Typed;

const FORMAT: &str = "SPSS file";

pub fn rows(mut file: File) -> io::Result<Rows> {
    read_in_thread(move |sink| {
        let schema = ambers::scan_sav_from_reader(BufReader::new(&file), 1).map_err(unreadable(FORMAT))?.schema();
        file.rewind()?;
        let batch_rows = arrow_cells::batch_rows(schema.fields().len());
        let mut scanner = ambers::scan_sav_from_reader(BufReader::new(file), batch_rows).map_err(unreadable(FORMAT))?;
        let about = scanner.metadata().clone();
        let variables = schema.fields().iter().map(|field| {
            let labels = about.variable_value_labels.get(field.name()).into_iter().flatten();
            Variable {
                value_labels: labels.map(|(code, label)| (code.to_string(), label.clone())).collect(),
                ..arrow_cells::variable(field, about.variable_labels.get(field.name()).map_or("", String::as_str))
            }
        });
        sink.header(variables.collect())?;
        let declared: Vec<_> =
            schema.fields().iter().map(|field| about.variable_missing_values.get(field.name())).collect();
        let is_missing =
            |column: usize, value: &Typed<'_>| declared[column].into_iter().flatten().any(|own| covers(own, value));
        while let Some(batch) = scanner.next_batch().map_err(unreadable(FORMAT))? {
            let columns = batch.columns().iter().map(ArrowColumn::new).collect::<io::Result<Vec<_>>>()?;
            arrow_cells::write_rows(&columns, batch.num_rows(), is_missing, sink)?;
        }
        match about.number_rows {
            Some(rows) if rows > scanner.rows_read() as i64 => Err(unreadable(FORMAT)("it ends before its last row")),
            _ => Ok(()),
        }
    })
}

fn covers(declared: &MissingSpec, value: &Typed<'_>) -> bool {
    match (declared, value) {
        (MissingSpec::Value(code), Typed::Number(number)) => code == number,
        (MissingSpec::Range { lo, hi }, Typed::Number(number)) => (lo..=hi).contains(&number),
        (MissingSpec::StringValue(code), Typed::Text(text)) => code.trim_end() == text.trim_end(),
        _ => false,
    }
}
