//! JSON Web Tokens, checked against mounted key sets. No URL in a token is ever fetched.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use jsonwebtoken::jwk::{JwkSet, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::error::{Error, Place, Result};
use crate::server::options::{JwtIssuer, ServeOptions};
use crate::server::watch::Watched;

/// How far the issuer's clock may differ from the server's.
const CLOCK_LEEWAY_SECONDS: u64 = 30;
/// A used CDS Hooks token has to be remembered until it expires, so its life is limited.
const MAX_HOOK_TOKEN_SECONDS: u64 = 3600;
/// Bounds the memory for used tokens. While this many are unexpired, new ones are refused.
const MAX_USED_TOKENS: usize = 2_000_000;
/// A longer issuer and subject are cut, so that they cannot bloat the logs.
const MAX_CLIENT_CHARS: usize = 400;

/// What a token is presented for, which decides the rules that it has to meet.
#[derive(Clone, Copy)]
pub enum TokenUse<'a> {
    /// The token is for the service as a whole, and can be used until it expires.
    Api,
    /// The token is for the URL that was called, and is accepted once. The path is without the prefix.
    CdsHook { path: &'a str },
}

/// Public keys, each with its id.
type KeySet = Vec<(Option<String>, DecodingKey)>;

pub struct Issuers {
    key_sets: BTreeMap<String, Watched<KeySet>>,
    audiences: Vec<String>,
    public_url: Option<String>,
    used: Mutex<UsedTokens>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    exp: f64,
    iat: Option<f64>,
    jti: Option<String>,
    sub: Option<String>,
}

impl Issuers {
    pub fn new(options: &ServeOptions) -> Result<Self> {
        if options.jwt_audiences.is_empty() && options.public_url.is_none() {
            return Err(Error::Options(
                "--jwt-issuer needs --jwt-audience or --public-url, to check whom a token is for".into(),
            ));
        }
        let mut key_sets = BTreeMap::new();
        for JwtIssuer { name: issuer, key_set: file } in &options.jwt_issuers {
            let file = file.clone();
            if key_sets.insert(issuer.clone(), Watched::new(vec![file.clone()], move || load_key_set(&file))?).is_some()
            {
                return Err(Error::Options(format!("the issuer {issuer} is given twice; put its keys in one file")));
            }
        }
        Ok(Self {
            key_sets,
            audiences: options.jwt_audiences.clone(),
            public_url: options.public_url.clone(),
            used: Mutex::default(),
        })
    }

    /// The client that a valid token names: its issuer, and its subject if it has one.
    pub fn client(&self, token: &str, purpose: TokenUse<'_>) -> Option<String> {
        let header = jsonwebtoken::decode_header(token).ok()?;
        let issuer = jsonwebtoken::dangerous::insecure_decode_claims::<Claims>(token).ok()?.iss;
        let keys = self.key_sets.get(&issuer)?.get();
        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf) = (CLOCK_LEEWAY_SECONDS, true);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        validation.set_issuer(&[&issuer]);
        let own = self.public_url.as_ref().map(|url| match purpose {
            TokenUse::Api => url.clone(),
            TokenUse::CdsHook { path } => format!("{url}{path}"),
        });
        validation.set_audience(&self.audiences.iter().chain(&own).collect::<Vec<_>>());
        // The keys are all asymmetric, and the library refuses an algorithm of another family than the key's.
        let mut named = keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let claims = named.find_map(|(_, key)| jsonwebtoken::decode::<Claims>(token, key, &validation).ok())?.claims;
        if let TokenUse::CdsHook { .. } = purpose {
            let now = jsonwebtoken::get_current_timestamp();
            let timely = claims.iat? as u64 <= now + CLOCK_LEEWAY_SECONDS
                && claims.exp as u64 <= now + MAX_HOOK_TOKEN_SECONDS + CLOCK_LEEWAY_SECONDS;
            let id = Sha256::digest(format!("{issuer}\n{}", claims.jti?)).into();
            let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
            (timely && used.first_use(id, claims.exp as u64 + CLOCK_LEEWAY_SECONDS + 1, now)).then_some(())?;
        }
        let client = claims.sub.map_or_else(|| issuer.clone(), |subject| format!("{issuer} {subject}"));
        Some(client.chars().filter(|c| !c.is_control()).take(MAX_CLIENT_CHARS).collect())
    }

    pub fn reload(&self) -> impl Iterator<Item = Result<()>> {
        self.key_sets.values().filter_map(|keys| Some(keys.reload()?.map(drop)))
    }
}

fn load_key_set(file: &Path) -> Result<KeySet> {
    let wrong = |fault: &dyn std::fmt::Display| {
        Place::file(&file.display().to_string()).error(format!("not a usable JWKS: {fault}"))
    };
    let json = std::fs::read(file).map_err(|cause| Error::io(file, cause))?;
    let set: JwkSet = serde_json::from_slice(&json).map_err(|fault| wrong(&fault))?;
    let signing = set.keys.iter().filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption));
    let usable = signing.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(key).ok()?)));
    let keys: KeySet = usable.filter(|(_, key)| key.family() != AlgorithmFamily::Hmac).collect();
    if keys.is_empty() { Err(wrong(&"it holds no public signing key")) } else { Ok(keys) }
}

/// The ids of the CDS Hooks tokens that have been used and have not yet expired.
#[derive(Default)]
struct UsedTokens {
    ids: HashSet<[u8; 32]>,
    by_expiry: BTreeSet<(u64, [u8; 32])>,
}

impl UsedTokens {
    /// Remembers a token, and says whether this is its first use.
    fn first_use(&mut self, id: [u8; 32], expiry: u64, now: u64) -> bool {
        while let Some(&(_, expired)) = self.by_expiry.first().filter(|(expiry, _)| *expiry < now) {
            self.ids.remove(&expired);
            self.by_expiry.pop_first();
        }
        self.ids.len() < MAX_USED_TOKENS && self.ids.insert(id) && self.by_expiry.insert((expiry, id))
    }
}
