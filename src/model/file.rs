//! The model file. docs/model-format.md has the layout; this is the only file that knows bincode.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bincode::config::{Config, standard};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Model;
use crate::error::{Error, Result};
use crate::limits::{MAX_MODEL_BYTES, MAX_TREES};
use crate::output::Replacement;

pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"RISKFRST";
const HEADER_BYTES: usize = 8 + 4 + 8 + 32;
/// Caps what a damaged length in the card can make bincode allocate. Trees hold no strings, and grow as they are read.
const CARD_LIMIT: usize = 256 << 20;

/// The digest by which a model is known: that of its whole file.
pub fn digest(file: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(file)))
}

/// A model's name: its file's stem.
pub fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The bytes of a model file. Another kind of file is refused before it is read.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let io = |cause| Error::io(path, cause);
    let mut file = File::open(path).map_err(io)?;
    let mut bytes = Vec::new();
    file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut bytes).map_err(io)?;
    let (length, _) = read_header(&bytes).map_err(|fault| Error::Model(fault).in_file(path))?;
    bytes.reserve(length.min(file.metadata().map_err(io)?.len()) as usize);
    file.take(length + 1).read_to_end(&mut bytes).map_err(io)?;
    Ok(bytes)
}

impl Model {
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_bytes(&read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    /// The model at a path, and the digest of its file.
    #[doc(hidden)]
    pub fn load_with_digest(path: &Path) -> Result<(Self, String)> {
        Self::with_digest(&read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    pub(crate) fn with_digest(file: &[u8]) -> Result<(Self, String)> {
        let (model, digest) = rayon::join(|| Self::from_bytes(file), || digest(file));
        Ok((model?, digest))
    }

    /// Writes the file whole or not at all, and returns its size.
    pub fn save(&self, path: &Path) -> Result<usize> {
        let bytes = self.to_bytes()?;
        Replacement::write(path, &bytes)?;
        Ok(bytes.len())
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut sections = vec![encode(&(&self.card, &self.thresholds))?];
        sections.extend(self.trees.par_iter().map(encode).collect::<Result<Vec<_>>>()?);
        let length: usize = sections.iter().map(|section| 4 + section.len()).sum();
        if length as u64 >= MAX_MODEL_BYTES {
            return Err(Error::Model("the model is over the limit of 4 GiB; use fewer trees or larger leaves".into()));
        }
        let mut file = Vec::with_capacity(HEADER_BYTES + length);
        file.extend(
            [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes(), &(length as u64).to_le_bytes(), &[0; 32]].concat(),
        );
        for section in sections {
            file.extend((section.len() as u32).to_le_bytes());
            file.extend(section);
        }
        let (header, body) = file.split_at_mut(HEADER_BYTES);
        header[HEADER_BYTES - 32..].copy_from_slice(&Sha256::digest(body));
        Ok(file)
    }

    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        let (length, checksum) = read_header(file).map_err(Error::Model)?;
        let body = &file[HEADER_BYTES..];
        if (body.len() as u64) < length {
            let (has, needs) = (file.len(), length + HEADER_BYTES as u64);
            return Err(Error::Model(format!("the model file is truncated: it has {has} of its {needs} bytes")));
        }
        let corrupt = |fault: &str| Error::Model(format!("the model file is corrupt: {fault}"));
        if body.len() as u64 != length || Sha256::digest(body).as_slice() != checksum {
            return Err(corrupt("its checksum does not match"));
        }
        let model = decode_body(body).ok_or_else(|| corrupt("its contents cannot be decoded"))?;
        model.check().map_err(corrupt)?;
        Ok(model)
    }
}

/// The body's length and checksum.
fn read_header(file: &[u8]) -> std::result::Result<(u64, &[u8]), String> {
    if file.is_empty() || !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
        return Err("this is not a riskforest model file".into());
    }
    let parts = file.get(MAGIC.len()..HEADER_BYTES).and_then(|header| {
        let (version, rest) = header.split_first_chunk()?;
        let (length, checksum) = rest.split_first_chunk()?;
        Some((u32::from_le_bytes(*version), u64::from_le_bytes(*length), checksum))
    });
    match parts {
        None => Err("the model file is truncated: its header is incomplete".into()),
        Some((version, ..)) if version > FORMAT_VERSION => Err(format!(
            "the model file is too new: it has format version {version}, and this release reads up to \
             {FORMAT_VERSION}; upgrade riskforest"
        )),
        Some((FORMAT_VERSION, length, checksum)) if length < MAX_MODEL_BYTES => Ok((length, checksum)),
        Some(_) => Err("the model file is corrupt: its header is not valid".into()),
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(value, standard()).map_err(|fault| Error::Model(fault.to_string()))
}

fn decode<T: DeserializeOwned>(section: &[u8], config: impl Config) -> Option<T> {
    let (value, used) = bincode::serde::decode_from_slice(section, config).ok()?;
    (used == section.len()).then_some(value)
}

fn decode_body(mut body: &[u8]) -> Option<Model> {
    let mut sections = Vec::new();
    while !body.is_empty() && sections.len() <= MAX_TREES as usize {
        let (length, rest) = body.split_first_chunk()?;
        let (section, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        sections.push(section);
        body = rest;
    }
    let (head, trees) = sections.split_first().filter(|_| body.is_empty())?;
    let (card, thresholds) = decode(head, standard().with_limit::<CARD_LIMIT>())?;
    let trees = trees.par_iter().map(|tree| decode(tree, standard())).collect::<Option<_>>()?;
    Some(Model { card, thresholds, trees })
}
