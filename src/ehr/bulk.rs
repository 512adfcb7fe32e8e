//! Sorts the lines of a Bulk FHIR export by patient, and reads each patient's chart as the server would.
//!
//! An export is in no order, so the lines that a mapping can use are first spread over temporary files by a hash of
//! their patient. Each of those is then small enough to be read whole.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::chart::{Chart, Coverage};
use super::chart_rules::ChartRules;
use super::dates::Assessment;
use super::export_line::{ExportLine, Owner};
use super::reading::Reading;
use super::refusal::Refusal;
use crate::error::{Error, Place, Result};
use crate::limits::MAX_ROW_BYTES;

/// Lines are sorted this many bytes at a time, on all cores.
const BLOCK_BYTES: u64 = 4 << 20;
/// There is a temporary file for this many bytes of the export, up to a number that every system can keep open.
const BYTES_PER_BUCKET: u64 = 16 << 20;
const MAX_BUCKETS: u64 = 500;
const WRITE_BUFFER_BYTES: usize = 64 << 10;
/// About how many times larger gzipped FHIR is when unpacked.
const GZIP_RATIO: u64 = 15;

/// An export whose lines are sorted into buckets.
pub struct BulkExport<'r> {
    rules: &'r ChartRules,
    buckets: Vec<BufWriter<File>>,
    /// Each Medication, cut down to its id and its code.
    products: HashMap<String, String>,
    /// The kinds of resource that the export has any of.
    kinds: HashSet<&'static str>,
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
            .map(|_| tempfile::tempfile().map(|file| BufWriter::with_capacity(WRITE_BUFFER_BYTES, file)));
        let buckets = buckets.collect::<io::Result<_>>().map_err(scratch_fault)?;
        let (mut export, mut done) =
            (Self { rules, buckets, products: HashMap::default(), kinds: HashSet::default() }, 0);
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
        let (place, mut lines_before) = (Place::file(&path.display().to_string()), 0);
        let mut read_block = |block: &mut Vec<u8>| {
            block.clear();
            reader.by_ref().take(BLOCK_BYTES).read_to_end(block)?;
            reader.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', block)
        };
        let (mut block, mut next) = (Vec::new(), Vec::new());
        read_block(&mut block).map_err(|cause| Error::io(path, cause))?;
        while !block.is_empty() {
            let fault_at =
                |line: usize, fault: &str| place.clone().error(format!("line {}: {fault}", lines_before + line + 1));
            let text = str::from_utf8(&block).map_err(|fault| {
                fault_at(block[..fault.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count(), "it is not UTF-8")
            })?;
            let (lines, rules): (Vec<&str>, _) = (text.lines().collect(), self.rules);
            let sort = || lines.par_iter().map(|line| ExportLine::read(line, rules)).collect::<Vec<_>>();
            let (read, sorted) = rayon::join(|| read_block(&mut next), sort);
            for (number, line) in sorted.into_iter().enumerate() {
                line.map_err(|fault| fault_at(number, &fault))?
                    .map_or(Ok(()), |line| self.add_line(line))
                    .map_err(scratch_fault)?;
            }
            read.map_err(|cause| Error::io(path, cause))?;
            lines_before += lines.len();
            std::mem::swap(&mut block, &mut next);
            progress();
        }
        Ok(())
    }

    fn add_line(&mut self, ExportLine { kind, owner, json }: ExportLine<'_>) -> io::Result<()> {
        self.kinds.extend(kind);
        match owner {
            Owner::Nobody => {}
            Owner::Product { id, short_json } => drop(self.products.insert(id, short_json)),
            Owner::Patient { id, product } => {
                let bucket = (FixedState::default().hash_one(&id) % self.buckets.len() as u64) as usize;
                writeln!(self.buckets[bucket], "{id}\t{product}\t{json}")?;
            }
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
        kinds.retain(|kind| !self.kinds.iter().any(|own| own.starts_with(kind) && *own != "Medication"));
        kinds
    }

    /// Reads each patient's chart at each of the moments that `moments` gives for its id, and keeps what `keep` makes of that.
    pub fn read<M: Send, T: Send>(
        mut self,
        moments: impl Fn(&str) -> Vec<(M, Assessment)> + Sync,
        keep: impl Fn(&str, M, std::result::Result<Reading, Refusal>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (absent, mut kept, mut text) = (self.absent_kinds(), Vec::new(), String::new());
        let doubt = |rule: &super::chart_rules::Rule| {
            rule.source
                .searched_kind()
                .filter(|kind| absent.contains(kind))
                .map(|_| "the export has no resource of that kind")
        };
        for bucket in std::mem::take(&mut self.buckets) {
            let mut file = bucket.into_inner().map_err(|fault| scratch_fault(fault.into_error()))?;
            text.clear();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).map_err(scratch_fault)?;
            // Lines start alike, so their hashes sort them sooner than their texts do. A line that is there twice counts once.
            let with_hash = |line| {
                let (id, rest) = str::split_once(line, '\t')?;
                Some((id, FixedState::default().hash_one(rest), rest))
            };
            let mut lines: Vec<(&str, u64, &str)> = text.par_lines().filter_map(with_hash).collect();
            lines.par_sort_unstable();
            lines.dedup();
            let of_patient = |lines: &[(&str, u64, &str)]| {
                let (id, mut chart, mut is_readable) = (lines[0].0, Chart::default(), true);
                let moments = moments(id);
                for (product, json) in
                    lines.iter().filter(|_| !moments.is_empty()).filter_map(|line| line.2.split_once('\t'))
                {
                    is_readable &= chart.add(json) != Coverage::Failed;
                    is_readable &= self.products.get(product).is_none_or(|json| chart.add(json) != Coverage::Failed);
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
