//! The rows of a SAS data set, or of a SAS transport file. SAS keeps value labels in a catalogue apart, so neither has any.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::ControlFlow;

use sas_xport::sas::xport::{XportReader, XportValue};
use sas7bdat::{CellValue, Dataset};

use super::reader_thread::{read_in_thread, unreadable};
use super::row::{Rows, Variable};
use super::typed::{SECONDS_FROM_1960, SECONDS_PER_DAY, Typed};

const DATA_SET: &str = "SAS data set";
const TRANSPORT: &str = "SAS transport file";

/// How the names of SAS's formats start for a variable that counts seconds from 1960, and for one that counts days.
const DATE_TIME_FORMATS: &[&str] =
    &["DATETIME", "DATEAMPM", "DTDATE", "E8601DT", "E8601DN", "E8601DZ", "B8601DT", "IS8601DT", "MDYAMPM"];
const DATE_FORMATS: &[&str] =
    &["DATE", "DDMMYY", "MMDDYY", "YYMM", "MMYY", "MONYY", "WORDDAT", "WEEKDAT", "E8601DA", "B8601DA", "IS8601DA"];

pub fn data_set_rows(file: File) -> io::Result<Rows> {
    read_in_thread(move |sink| {
        let data = Dataset::from_reader(file).map_err(unreadable(DATA_SET))?;
        sink.header(
            data.columns()
                .iter()
                .map(|own| Variable::labelled(&own.name, own.label.as_deref().unwrap_or("")))
                .collect(),
        )?;
        let (mut sent, mut rows) = (Ok(()), 0);
        let scanned = data.scan().visit_rows(|row| {
            for value in row.iter() {
                match *value {
                    CellValue::Null => sink.cell(Typed::Gap),
                    CellValue::Int32(own) => sink.cell(Typed::Whole(own.into())),
                    CellValue::Int64(own) => sink.cell(Typed::Whole(own)),
                    CellValue::Float64(own) => sink.cell(Typed::Number(own)),
                    CellValue::Str(own) => sink.cell(Typed::Text(own)),
                    CellValue::Bytes(own) => sink.cell(Typed::Text(&String::from_utf8_lossy(own))),
                    CellValue::Date(own) => sink.cell(moment(f64::from(own.days_since_sas_epoch) * SECONDS_PER_DAY)),
                    CellValue::DateTime(own) => sink.cell(moment(own.seconds_since_sas_epoch as f64)),
                    CellValue::Time(own) => sink.cell(Typed::Whole(own.seconds_since_midnight.into())),
                }
            }
            (sent, rows) = (sink.end_row(), rows + 1);
            Ok(if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        sent.and(scanned.map_err(unreadable(DATA_SET)))?;
        if rows == 0 && data.metadata().row_count > 0 {
            Err(unreadable(DATA_SET)("it ends before its rows"))
        } else {
            Ok(())
        }
    })
}

pub fn transport_rows(file: File) -> io::Result<Rows> {
    read_in_thread(move |sink| {
        // The format does not record its encoding.
        let reader =
            XportReader::options().add_fallback_encoding(encoding_rs::WINDOWS_1252).from_reader(BufReader::new(file));
        let Some(mut data) = reader.and_then(XportReader::next_dataset).map_err(unreadable(TRANSPORT))? else {
            return Ok(());
        };
        let variables = data.schema().variables();
        let ticks: Vec<Option<f64>> = variables.iter().map(|own| seconds_per_tick(own.full_format())).collect();
        sink.header(variables.iter().map(|own| Variable::labelled(own.full_name(), own.full_label())).collect())?;
        while let Some(record) = data.next_record().map_err(unreadable(TRANSPORT))? {
            for (value, tick) in record.iter().zip(&ticks) {
                sink.cell(match (value, tick) {
                    (XportValue::Character(text), _) => Typed::Text(text),
                    (XportValue::Number(ticks), Some(seconds)) => moment(ticks * seconds),
                    (XportValue::Number(number), None) => Typed::Number(*number),
                });
            }
            sink.end_row()?;
        }
        match data.next_dataset().map_err(unreadable(TRANSPORT))? {
            Some(_) => {
                Err(io::Error::other("the file holds more than one data set; save the cohort in a file of its own"))
            }
            None => Ok(()),
        }
    })
}

fn moment(seconds_from_1960: f64) -> Typed<'static> {
    Typed::Moment(seconds_from_1960 - SECONDS_FROM_1960)
}

fn seconds_per_tick(format: &str) -> Option<f64> {
    let is_among = |starts: &[&str]| starts.iter().any(|start| format.to_uppercase().starts_with(start));
    if is_among(DATE_TIME_FORMATS) { Some(1.0) } else { is_among(DATE_FORMATS).then_some(SECONDS_PER_DAY) }
}
