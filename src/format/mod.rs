//! The model file: its header, and the choice of a reader for its body. docs/model-format.md has the layout.
//!
//! Each format version has its own private records, which are converted to a [`Model`] on loading.

mod codec;
mod record;
mod sections;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::limits::MAX_MODEL_BYTES;
use crate::model::Model;
use crate::output::Replacement;

/// The version that this release writes.
pub const FORMAT_VERSION: u32 = 2;
const MAGIC: &[u8; 8] = b"RISKFRST";
const CHECKSUM_BYTES: usize = 32;
/// The magic, the version, the body's length and the body's checksum.
const HEADER_BYTES: usize = MAGIC.len() + 4 + 8 + CHECKSUM_BYTES;

/// A model that is ready to predict takes up to this many times its file's size.
const MEMORY_PER_FILE_BYTE: u64 = 8;

/// A model, with what identifies the file that it was read from.
pub struct ModelFile {
    pub model: Model,
    /// See [`digest`].
    pub digest: String,
    pub format_version: u32,
}

/// Why a body with the right checksum gave no model.
enum Unreadable {
    Corrupt,
    UnknownSection(String),
}

struct Header<'a> {
    version: u32,
    body_length: u64,
    body_checksum: &'a [u8],
}

/// The digest by which a model is known: that of its whole file.
pub fn digest(file: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(file)))
}

/// The bytes that a tree takes in a file.
pub(crate) fn stored_tree_bytes(tree: &crate::model::Tree) -> usize {
    codec::encode(&<v1::Tree as record::Record<_>>::of(tree)).len()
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
    let length = Header::read(&bytes).map_err(|fault| fault.in_file(path))?.body_length;
    let expected = length.min(file.metadata().map_err(io)?.len());
    if let Some(fault) = crate::headroom::shortage(expected * MEMORY_PER_FILE_BYTE) {
        return Err(Error::Model(format!("the model {fault}")).in_file(path));
    }
    bytes.reserve_exact(expected as usize + 1);
    // One byte more than the header promises, so that a file that is too long is noticed.
    file.take(length + 1).read_to_end(&mut bytes).map_err(io)?;
    Ok(bytes)
}

impl ModelFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_bytes(&read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        let (model, digest) = rayon::join(|| Model::from_bytes(file), || digest(file));
        Ok(Self { model: model?, digest, format_version: Header::read(file)?.version })
    }
}

impl Model {
    /// Reads a model file of any released format.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_bytes(&read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    /// Writes the file whole or not at all, and returns its size.
    pub fn save(&self, path: &Path) -> Result<usize> {
        let bytes = self.to_bytes()?;
        Replacement::write(path, &bytes)?;
        Ok(bytes.len())
    }

    /// The bytes of a model file, in the newest format.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        file_of(&v2::write(self))
    }

    /// Reads the bytes of a model file of any released format, and checks that the model is sound.
    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        let header = Header::read(file)?;
        let body = &file[HEADER_BYTES..];
        if (body.len() as u64) < header.body_length {
            let (has, needs) = (file.len(), header.body_length + HEADER_BYTES as u64);
            return Err(Error::Model(format!("the model file is truncated: it has {has} of its {needs} bytes")));
        }
        if body.len() as u64 != header.body_length || Sha256::digest(body).as_slice() != header.body_checksum {
            return Err(corrupt("its checksum does not match"));
        }
        let read = match header.version {
            1 => v1::read(body).ok_or(Unreadable::Corrupt),
            _ => v2::read(body),
        };
        let model = read.map_err(|unreadable| match unreadable {
            Unreadable::Corrupt => corrupt("its contents cannot be decoded"),
            Unreadable::UnknownSection(name) => too_new(&format!("this release does not know its section {name:?}")),
        })?;
        model.check().map_err(corrupt)?;
        Ok(model)
    }
}

/// The header, followed by the sections.
fn file_of(sections: &[Vec<u8>]) -> Result<Vec<u8>> {
    let length: usize = sections.iter().map(Vec::len).sum();
    if length as u64 >= MAX_MODEL_BYTES {
        return Err(Error::Model("the model is over the limit of 4 GiB; use fewer trees or larger leaves".into()));
    }
    let mut file = Vec::with_capacity(HEADER_BYTES + length);
    file.extend(MAGIC);
    file.extend(FORMAT_VERSION.to_le_bytes());
    file.extend((length as u64).to_le_bytes());
    file.extend(sections.iter().fold(Sha256::new(), Sha256::chain_update).finalize());
    sections.iter().for_each(|section| file.extend(section));
    Ok(file)
}

impl<'a> Header<'a> {
    fn read(file: &'a [u8]) -> Result<Self> {
        if file.is_empty() || !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
            return Err(Error::Model("this is not a riskforest model file".into()));
        }
        let header = file.get(MAGIC.len()..HEADER_BYTES).and_then(|header| {
            let (version, rest) = header.split_first_chunk()?;
            let (length, body_checksum) = rest.split_first_chunk()?;
            Some(Self {
                version: u32::from_le_bytes(*version),
                body_length: u64::from_le_bytes(*length),
                body_checksum,
            })
        });
        match header {
            None => Err(Error::Model("the model file is truncated: its header is incomplete".into())),
            Some(Self { version, .. }) if version > FORMAT_VERSION => {
                Err(too_new(&format!("it has format version {version}, and this release reads up to {FORMAT_VERSION}")))
            }
            Some(header) if header.version > 0 && header.body_length < MAX_MODEL_BYTES => Ok(header),
            Some(_) => Err(corrupt("its header is not valid")),
        }
    }
}

fn corrupt(fault: &str) -> Error {
    Error::Model(format!("the model file is corrupt: {fault}"))
}

fn too_new(fault: &str) -> Error {
    Error::Model(format!("the model file is too new: {fault}; upgrade riskforest"))
}
