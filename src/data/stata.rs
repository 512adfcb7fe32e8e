//! The rows of a Stata file.

use std::fs::File;
use std::io;

use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::temporal::TemporalKind;

use super::reader_thread::{RowSink, check_columns, read_in_thread, unreadable};
use super::row::{Rows, Variable};
use super::typed::{SECONDS_FROM_1960, SECONDS_PER_DAY, Typed};

const FORMAT: &str = "Stata file";
const DAYS_PER_YEAR: f64 = 365.25;

pub fn rows(file: File) -> io::Result<Rows> {
    read_in_thread(move |sink| read(file, sink).map_err(unreadable(FORMAT)))
}

fn read(file: File, sink: &mut RowSink) -> Result<(), Box<dyn std::error::Error>> {
    // Long strings and value labels come after the rows, and are needed first.
    let (mut long_strings, mut labels) = (LongStringTable::for_reading(), ValueLabelTable::new());
    let start = DtaReader::new().from_file(file).read_header()?;
    // The library sets memory aside for as many columns as the header claims.
    check_columns(start.header().variable_count() as usize)?;
    let mut notes = start.read_schema()?;
    notes.skip_to_end()?;
    let mut records = notes.into_record_reader()?;
    records.skip_to_end()?;
    let mut strings = records.into_long_string_reader()?;
    strings.read_remaining_into(&mut long_strings)?;
    let mut label_sets = strings.into_value_label_reader()?;
    label_sets.read_remaining_into(&mut labels)?;
    let mut records = label_sets.seek_records()?;

    let (schema, encoding) = (records.schema().clone(), records.encoding());
    let variables = schema.variables().iter().map(|own| {
        let entries = labels.get(own.value_label_name()).into_iter().flat_map(|set| set.entries());
        let value_labels = entries.map(|entry| (entry.value().to_string(), entry.label().to_owned())).collect();
        Variable { value_labels, ..Variable::labelled(own.name(), own.label()) }
    });
    sink.header(variables.collect())?;
    let ticks: Vec<Option<f64>> = schema.variables().iter().map(|own| seconds_per_tick(own.format())).collect();
    while let Some(record) = records.read_record()? {
        for (value, tick) in record.values().iter().zip(&ticks) {
            let number = match value {
                Value::Byte(own) => own.present().map(f64::from),
                Value::Int(own) => own.present().map(f64::from),
                Value::Long(own) => own.present().map(f64::from),
                Value::Float(own) => own.present().map(f64::from),
                Value::Double(own) => own.present(),
                Value::String(_) | Value::LongStringRef(_) => None,
            };
            match (value, number, tick) {
                (Value::String(text), ..) => sink.cell(Typed::Text(text)),
                (Value::LongStringRef(reference), ..) => {
                    let long = long_strings.get(reference);
                    sink.cell(Typed::Text(&long.as_ref().and_then(|own| own.data_str(encoding)).unwrap_or_default()));
                }
                (_, None, _) => sink.cell(Typed::Gap),
                (_, Some(ticks), Some(seconds)) => sink.cell(Typed::Moment(ticks * seconds - SECONDS_FROM_1960)),
                (Value::Float(_), Some(number), None) => sink.cell(Typed::Single(number as f32)),
                (_, Some(number), None) => sink.cell(Typed::Number(number)),
            }
        }
        sink.end_row()?;
    }
    Ok(())
}

/// For a variable that is shown as a date, what it counts from 1960. A calendar year stays a number.
fn seconds_per_tick(format: &str) -> Option<f64> {
    // A minus only aligns the display to the left.
    let days = match TemporalKind::from_format(&format.replacen("%-", "%", 1))? {
        TemporalKind::DateTime | TemporalKind::DateTimeLeap => return Some(1e-3),
        TemporalKind::Date => 1.0,
        TemporalKind::Week => DAYS_PER_YEAR / 52.0,
        TemporalKind::Month => DAYS_PER_YEAR / 12.0,
        TemporalKind::Quarter => DAYS_PER_YEAR / 4.0,
        TemporalKind::HalfYear => DAYS_PER_YEAR / 2.0,
        _ => return None,
    };
    Some(days * SECONDS_PER_DAY)
}
