//! API keys. The file has one line for each: the client's name, the key's SHA-256, and any words of its scope.
//!
//! A key is 256 random bits, so a fast hash protects it as well as a slow one would.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Scope;
use crate::error::{Error, Place, Result};

const MAX_CLIENT_NAME_BYTES: usize = 100;

pub(super) struct Keys(Vec<((String, Scope), [u8; 32])>);

impl Keys {
    pub fn load(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).map_err(|cause| Error::io(file, cause))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let key = |(line, number): (&str, u64)| {
            let mut hash = [0; 32];
            let parts =
                line.split_once(" sha256:").map(|(name, rest)| (name, rest.split_once(' ').unwrap_or((rest, ""))));
            // A mistyped limit must not leave a key without any.
            let is_scope = |words: &str| Scope::parse(words).words().len() == words.split_whitespace().count();
            let parts =
                parts.filter(|(_, (digits, words))| hex::decode_to_slice(digits, &mut hash).is_ok() && is_scope(words));
            let fault = "expected a client's name and sha256:HASH, as `riskforest keys add` writes them";
            let (name, (_, words)) =
                parts.ok_or_else(|| Place::file(&file.display().to_string()).row(number).error(fault))?;
            Ok(((name.trim().to_owned(), Scope::parse(words)), hash))
        };
        lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(key).collect::<Result<_>>().map(Self)
    }

    /// The client whose key this is. Every stored hash is compared in constant time, so timing reveals nothing.
    pub fn client(&self, key: &str) -> Option<(String, Scope)> {
        let hash = Sha256::digest(key);
        let matching = self.0.iter().filter(|(_, stored)| stored.ct_eq(hash.as_slice()).into());
        matching.fold(None, |_, (name, _)| Some(name)).cloned()
    }
}

/// Makes a key for a client, adds its hash to the file, and returns the key, which is stored nowhere.
pub fn add(file: &Path, client: &str, scope: &Scope) -> Result<String> {
    if scope.words().iter().any(|word| word.contains(char::is_whitespace)) {
        return Err(Error::Options("a key cannot be limited to a model whose name has a space".into()));
    }
    let words: String = scope.words().iter().flat_map(|word| [" ", word]).collect();
    if client.is_empty()
        || client.len() > MAX_CLIENT_NAME_BYTES
        || !client.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c))
    {
        return Err(Error::Options(format!(
            "a client's name has up to {MAX_CLIENT_NAME_BYTES} letters, digits and - _ . @"
        )));
    }
    if file.exists() {
        Keys::load(file)?;
    }
    let append = || -> io::Result<String> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        let key = format!("rf_{}", hex::encode(secret));
        let unfinished = fs::read(file).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
        let line = format!(
            "{}{client} sha256:{}{words}\n",
            if unfinished { "\n" } else { "" },
            hex::encode(Sha256::digest(&key))
        );
        let mut file = fs::File::options().append(true).create(true).open(file)?;
        file.write_all(line.as_bytes())?;
        file.sync_all().map(|()| key)
    };
    append().map_err(|cause| Error::io(file, cause))
}
