//! What the commands that write files share.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use riskforest::Error;
use riskforest::output::Replacement;
use riskforest::schema::number::{self, Notation};
use riskforest::schema::text::FORMULA_STARTS;

use super::console;

/// Calls `write` with the file at `path`, which is replaced only if that succeeds, or else with standard output.
pub fn write_to<T>(path: Option<&Path>, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
    let Some(path) = path else {
        console::make_way_for_output();
        let written = write(&mut io::stdout())?;
        return Ok(io::stdout().flush().map(|()| written)?);
    };
    let mut replacement = Replacement::begin(path)?;
    let written = write(replacement.file())?;
    Ok(replacement.commit().map(|()| written)?)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula. A negative number is left as it is.
pub fn escape_formula(cell: &str) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(FORMULA_STARTS);
    if formula && number::parse(cell, Notation::Plain).is_err() { format!("'{cell}") } else { cell.to_owned() }
}

/// Refuses outputs that would replace an input or each other, or that cannot be written, before any work is done.
pub fn check_outputs<'a>(outputs: &[Option<&'a Path>], inputs: &[Option<&'a Path>]) -> Result<()> {
    let mut taken: Vec<&Path> = inputs.iter().flatten().copied().collect();
    for &output in outputs.iter().flatten() {
        let same = |other: &&Path| {
            if *other == Path::new("-") {
                let is_stdin =
                    || Ok::<_, io::Error>(same_file::Handle::stdin()? == same_file::Handle::from_path(output)?);
                return output.is_file() && is_stdin().unwrap_or(false);
            }
            let same_name = std::path::absolute(other).ok() == std::path::absolute(output).ok();
            same_name
                || (output.is_file() && other.is_file() && same_file::is_same_file(other, output).unwrap_or(false))
        };
        if taken.iter().any(same) {
            return Err(Error::Options(format!(
                "{} is also an input or another output; choose another name",
                output.display()
            ))
            .into());
        }
        if !output.exists() || output.is_file() || output.is_dir() {
            // The replacement is dropped at once. Beginning it shows that the file can be written.
            Replacement::begin(output)?;
        }
        taken.push(output);
    }
    Ok(())
}
