//! Sorts the lines of a Bulk FHIR export by patient, and reads each patient's chart as the server would.
//!
//! An export is in no order, so the lines that a mapping can use are first spread over temporary files by a hash of
//! their patient. Each of those is then small enough to be read whole.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::chart::Chart;
use super::chart_rules::ChartRules;
use super::codes::Code;
use super::dates::Assessment;
use super::medications::referred_id;
use super::reading::Reading;
use super::refusal::Refusal;
use super::source::Source;
use crate::error::{Error, Place, Result};
use crate::limits::MAX_ROW_BYTES;

/// Lines are sorted this many bytes at a time, on all cores.
const BLOCK_BYTES: u64 = 4 << 20;
/// There is a temporary file for this many bytes of the export, up to a number that every system can keep open.
const BYTES_PER_BUCKET: u64 = 16 << 20;
const MAX_BUCKETS: u64 = 500;
/// About how many times larger gzipped FHIR is when unpacked.
const GZIP_RATIO: u64 = 15;

/// The members that say whose a line is, and whether it matters.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LineHead {
    resource_type: String,
    id: Option<String>,
    code: Option<Box<RawValue>>,
    subject: Option<Reference>,
    medication_reference: Option<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    reference: Option<String>,
}

#[derive(Deserialize)]
struct Concept {
    #[serde(default)]
    coding: Vec<Coding>,
}

#[derive(Deserialize)]
struct Coding {
    system: Option<String>,
    code: Option<String>,
}

/// Where a line goes.
enum Owner {
    Nobody,
    /// A Medication, which any patient's records may refer to.
    Product(String),
    /// The patient's id, and that of the Medication that the line refers to, if any.
    Patient(String, String),
}

/// An export whose lines are sorted into buckets.
pub struct BulkExport<'r> {
    rules: &'r ChartRules,
    buckets: Vec<BufWriter<File>>,
    /// Each Medication, cut down to its id and its code.
    products: HashMap<String, Box<RawValue>>,
    /// The kinds of resource that the export has any of.
    kinds: Vec<String>,
}

/// The NDJSON files in a folder, plain or gzipped, in order of their names.
pub fn export_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).and_then(|all| all.map(|own| Ok(own?.path())).collect::<io::Result<Vec<_>>>());
    let mut files = entries.map_err(|cause| Error::io(folder, cause))?;
    files.retain(|path| {
        [".ndjson", ".jsonl"]
            .iter()
            .any(|end| path.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(end))
    });
    files.sort();
    if files.is_empty() {
        Err(Place::file(&folder.display().to_string()).error("the folder has no .ndjson file"))
    } else {
        Ok(files)
    }
}

fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("gz"))
}

fn scratch_fault(cause: io::Error) -> Error {
    Error::io(&std::env::temp_dir(), cause)
}

impl<'r> BulkExport<'r> {
    /// `progress` gets the bytes of the files that have been read so far.
    pub fn sort(files: &[PathBuf], rules: &'r ChartRules, progress: &dyn Fn(u64)) -> Result<Self> {
        let length = |path: &PathBuf| path.metadata().map_or(0, |own| own.len());
        let bytes: u64 = files.iter().map(|path| length(path) * if is_gzipped(path) { GZIP_RATIO } else { 1 }).sum();
        let buckets = (0..bytes.div_ceil(BYTES_PER_BUCKET).clamp(1, MAX_BUCKETS))
            .map(|_| tempfile::tempfile().map(BufWriter::new));
        let buckets = buckets.collect::<io::Result<_>>().map_err(scratch_fault)?;
        let (mut export, mut done) = (Self { rules, buckets, products: HashMap::default(), kinds: Vec::new() }, 0);
        for path in files {
            let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
            let lines: Box<dyn Read + Send> =
                if is_gzipped(path) { Box::new(flate2::read::MultiGzDecoder::new(&file)) } else { Box::new(&file) };
            export
                .add_file(path, BufReader::new(lines), &|| progress(done + (&file).stream_position().unwrap_or(0)))?;
            done += length(path);
        }
        Ok(export)
    }

    fn add_file(&mut self, path: &Path, mut reader: impl BufRead + Send, progress: &dyn Fn()) -> Result<()> {
        let (place, hasher, mut number) =
            (Place::file(&path.display().to_string()), foldhash::fast::FixedState::default(), 0);
        let mut read_block = || {
            let mut block = Vec::with_capacity(BLOCK_BYTES as usize + (64 << 10));
            reader.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
            reader.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut block).map(|_| block)
        };
        let mut block = read_block().map_err(|cause| Error::io(path, cause))?;
        while !block.is_empty() {
            let lines: Vec<&[u8]> =
                block.strip_suffix(b"\n").unwrap_or(&block).par_split(|&byte| byte == b'\n').collect();
            let rules = self.rules;
            let (next, owners) =
                rayon::join(&mut read_block, || lines.par_iter().map(|line| owner_of(line, rules)).collect::<Vec<_>>());
            for owner in owners {
                number += 1;
                let Some((kind, owner, json)) =
                    owner.map_err(|fault| place.clone().error(format!("line {number}: {fault}")))?
                else {
                    continue;
                };
                if !self.kinds.contains(&kind) && self.kinds.len() < usize::from(u8::MAX) {
                    self.kinds.push(kind);
                }
                match owner {
                    Owner::Nobody => {}
                    Owner::Product(id) => drop(
                        self.products.insert(
                            id,
                            RawValue::from_string(json.into_owned())
                                .map_err(|fault| place.clone().error(fault.to_string()))?,
                        ),
                    ),
                    Owner::Patient(id, product) => {
                        let bucket = (hasher.hash_one(&id) % self.buckets.len() as u64) as usize;
                        writeln!(self.buckets[bucket], "{id}\t{product}\t{json}").map_err(scratch_fault)?;
                    }
                }
            }
            block = next.map_err(|cause| Error::io(path, cause))?;
            progress();
        }
        Ok(())
    }

    /// The kinds of resource that the mapping reads, and of which the export has none. Their absence shows nothing.
    pub fn absent_kinds(&self) -> Vec<&'static str> {
        let conditions = (!self.rules.population.conditions.is_empty()).then_some("Condition");
        let mut kinds: Vec<_> =
            self.rules.rules.iter().filter_map(|rule| rule.source.searched_kind()).chain(conditions).collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds.retain(|kind| !self.kinds.iter().any(|own| own.starts_with(kind) && own != "Medication"));
        kinds
    }

    /// Reads each patient's chart at each of the moments that `moments` gives for its id, and keeps what `keep` makes of that.
    pub fn read<M: Send, T: Send>(
        mut self,
        moments: impl Fn(&str) -> Vec<(M, Assessment)> + Sync,
        keep: impl Fn(&str, M, std::result::Result<Reading, Refusal>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (absent, mut kept) = (self.absent_kinds(), Vec::new());
        let doubt = |rule: &super::chart_rules::Rule| {
            rule.source
                .searched_kind()
                .filter(|kind| absent.contains(kind))
                .map(|_| "the export has no resource of that kind")
        };
        for bucket in std::mem::take(&mut self.buckets) {
            let (mut file, mut text) =
                (bucket.into_inner().map_err(|fault| scratch_fault(fault.into_error()))?, String::new());
            file.rewind().and_then(|()| file.read_to_string(&mut text)).map_err(scratch_fault)?;
            let mut lines: Vec<(&str, &str)> = text.lines().filter_map(|line| line.split_once('\t')).collect();
            lines.par_sort_unstable();
            lines.dedup();
            let of_patient = |lines: &[(&str, &str)]| {
                let (id, mut chart, mut is_readable) = (lines[0].0, Chart::default(), true);
                let moments = moments(id);
                for (product, json) in
                    lines.iter().filter(|_| !moments.is_empty()).filter_map(|line| line.1.split_once('\t'))
                {
                    is_readable &= serde_json::from_str(json).is_ok_and(|json| chart.add_line(json));
                    is_readable &= self.products.get(product).is_none_or(|json| chart.add_line(json));
                }
                let read = |at| match Reading::new(&chart, self.rules, at, doubt) {
                    _ if !is_readable => {
                        Err(Refusal::Malformed("one of the patient's resources cannot be read".into()))
                    }
                    reading => reading?.ok_or_else(|| Refusal::Rule("the export has no such Patient".into())),
                };
                moments.into_iter().map(|(moment, at)| keep(id, moment, read(at))).collect::<Vec<_>>()
            };
            kept.par_extend(lines.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(of_patient));
        }
        Ok(kept)
    }
}

type SortedLine<'l> = (String, Owner, std::borrow::Cow<'l, str>);

/// A line's kind of resource, its owner, and the JSON to keep. `None` for an empty line.
fn owner_of<'l>(line: &'l [u8], rules: &ChartRules) -> std::result::Result<Option<SortedLine<'l>>, String> {
    let json = str::from_utf8(line).map_err(|_| "it is not UTF-8")?.trim_start_matches('\u{feff}').trim();
    if json.is_empty() {
        return Ok(None);
    }
    // The parser's own message could quote a patient's value.
    let head: LineHead = serde_json::from_str(json)
        .map_err(|fault| format!("it is not one FHIR resource; see character {}", fault.column()))?;
    let id_in = |reference: &Option<Reference>| {
        reference.as_ref().and_then(|own| referred_id(own.reference.as_deref()?)).map(str::to_owned)
    };
    let is_of_other = head
        .subject
        .as_ref()
        .and_then(|own| own.reference.as_ref())
        .is_some_and(|to| ["Group/", "Device/", "Location/"].iter().any(|kind| to.contains(kind)));
    let id = match head.resource_type.as_str() {
        "Medication" => {
            let short = serde_json::json!({"resourceType": "Medication", "id": head.id, "code": head.code}).to_string();
            return Ok(Some((head.resource_type, head.id.map_or(Owner::Nobody, Owner::Product), short.into())));
        }
        "Patient" => Some(head.id.clone().ok_or("the Patient has no id")?),
        kind if is_of_other || !is_read(kind, head.code.as_deref(), rules)? => None,
        kind => Some(id_in(&head.subject).ok_or(format!("the {kind} has no subject.reference"))?),
    };
    let product = id_in(&head.medication_reference).unwrap_or_default();
    if id.iter().chain([&product]).any(|own| own.contains(char::is_control)) {
        return Err("an id holds a control character".into());
    }
    Ok(Some((head.resource_type, id.map_or(Owner::Nobody, |id| Owner::Patient(id, product)), json.into())))
}

/// Whether any rule could look at a resource of this kind with this code.
fn is_read(kind: &str, code: Option<&RawValue>, rules: &ChartRules) -> std::result::Result<bool, String> {
    if !super::chart::KINDS_READ.contains(&kind) {
        return Ok(false);
    }
    let concept: Concept =
        serde_json::from_str(code.map_or("{}", RawValue::get)).map_err(|_| "its code is not a CodeableConcept")?;
    let codes: Vec<Code> =
        concept.coding.iter().filter_map(|own| Some(Code::new(own.system.as_ref()?, own.code.as_ref()?))).collect();
    let reads = |source: &Source| match source {
        Source::Observation(own) => own.codes.has_any(&codes) || own.component.has_any(&codes),
        Source::Condition(own) | Source::Procedure(own) => own.codes.decides(&codes) != Some(false),
        _ => true,
    };
    let mut of_kind = rules
        .rules
        .iter()
        .map(|rule| &rule.source)
        .filter(|own| own.searched_kind().is_some_and(|own| kind.starts_with(own)));
    Ok(of_kind.any(reads) || (kind == "Condition" && rules.population.conditions.has_any(&codes)))
}
