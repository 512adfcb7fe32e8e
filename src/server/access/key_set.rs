//! An issuer's public keys, from a file or from the HTTPS URL that the operator gave.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::error::{Error, Place, Result};
use crate::server::watch::Watched;

/// Keys are fetched this often, and sooner after a failure or a token with an unknown key, but never more often than that.
const USUAL_INTERVAL: Duration = Duration::from_secs(300);
const LEAST_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_DEADLINE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 1 << 20;

/// Public keys, each with its id.
pub type Keys = Vec<(Option<String>, DecodingKey)>;

pub enum KeySet {
    File(Watched<Keys>),
    Url { url: String, keys: ArcSwap<Keys>, fetched: Mutex<Instant>, is_wanted: AtomicBool },
}

impl KeySet {
    pub fn new(place: &str) -> Result<Self> {
        if place.starts_with("http://") {
            return Err(Error::Options(format!("{place}: an issuer's keys have to come over HTTPS")));
        }
        if place.starts_with("https://") {
            let keys = ArcSwap::from_pointee(fetch(place)?);
            return Ok(Self::Url {
                url: place.into(),
                keys,
                fetched: Mutex::new(Instant::now()),
                is_wanted: false.into(),
            });
        }
        let (file, name) = (PathBuf::from(place), place.to_owned());
        Watched::new(vec![file.clone()], move || {
            parse(&name, &std::fs::read(&file).map_err(|cause| Error::io(&file, cause))?)
        })
        .map(Self::File)
    }

    pub fn get(&self) -> Arc<Keys> {
        match self {
            Self::File(watched) => watched.get(),
            Self::Url { keys, .. } => keys.load_full(),
        }
    }

    /// Asks for an early fetch, since the issuer may have a new key.
    pub fn note_unknown_key(&self) {
        if let Self::Url { is_wanted, .. } = self {
            is_wanted.store(true, Ordering::Relaxed);
        }
    }

    /// `None` unless it is a file that has changed.
    pub fn reload(&self) -> Option<Result<()>> {
        if let Self::File(watched) = self { Some(watched.reload()?.map(drop)) } else { None }
    }

    /// Fetches the keys if that is due. Through a failure, the old ones stay in force.
    pub fn refresh(&self) {
        let Self::Url { url, keys, fetched, is_wanted } = self else { return };
        let mut fetched = fetched.lock().unwrap_or_else(PoisonError::into_inner);
        if fetched.elapsed() >= if is_wanted.load(Ordering::Relaxed) { LEAST_INTERVAL } else { USUAL_INTERVAL } {
            let outcome = fetch(url).map(|new| keys.store(new.into()));
            is_wanted.store(outcome.is_err(), Ordering::Relaxed);
            *fetched = Instant::now();
            outcome.unwrap_or_else(
                |fault| tracing::error!(%fault, "the issuer's keys cannot be fetched; the old ones stay in force"),
            );
        }
    }
}

fn fetch(url: &str) -> Result<Keys> {
    let roots =
        rustls_native_certs::load_native_certs().certs.into_iter().map(|own| Certificate::from_der(&own).to_owned());
    #[expect(deprecated, reason = "ring has no post-quantum keys, but the database driver uses it, and one is enough")]
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = ureq::Agent::config_builder().tls_config(tls.root_certs(RootCerts::from(roots)).build());
    let agent: ureq::Agent =
        config.https_only(true).max_redirects(0).timeout_global(Some(FETCH_DEADLINE)).build().into();
    let body =
        agent.get(url).call().and_then(|mut reply| reply.body_mut().with_config().limit(MAX_BYTES).read_to_vec());
    parse(url, &body.map_err(|fault| Place::file(url).error(fault.to_string()))?)
}

fn parse(name: &str, json: &[u8]) -> Result<Keys> {
    let wrong = |fault: &dyn std::fmt::Display| Place::file(name).error(format!("not a usable JWKS: {fault}"));
    let set: Value = serde_json::from_slice(json).map_err(|fault| wrong(&fault))?;
    let usable = |written: &Value| {
        let key: Option<Jwk> = serde_json::from_value(written.clone()).ok();
        if key.as_ref().is_some_and(|key| key.common.public_key_use == Some(PublicKeyUse::Encryption)) {
            return None;
        }
        let decoded = key.and_then(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
        let public = decoded.filter(|(_, key)| key.family() != AlgorithmFamily::Hmac);
        if public.is_none() {
            tracing::warn!(
                key_set = name,
                kid = written["kid"].as_str(),
                "a key is unusable: it is malformed, symmetric or of an unknown type"
            );
        }
        public
    };
    let keys: Keys = set["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
    if keys.is_empty() { Err(wrong(&"it holds no public signing key")) } else { Ok(keys) }
}
