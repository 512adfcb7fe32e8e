//! JSON Web Tokens, checked against the issuers' key sets. No URL in a token is ever fetched.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use std::sync::{Mutex, PoisonError};

use jsonwebtoken::Validation;
use jsonwebtoken::errors::ErrorKind;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::Scope;
use super::key_set::KeySet;
use crate::error::{Error, Result};
use crate::server::options::{JwtIssuer, ServeOptions};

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

pub struct Issuers {
    key_sets: BTreeMap<String, KeySet>,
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
    /// Words between spaces or, from some issuers, a list.
    #[serde(default)]
    scope: serde_json::Value,
    #[serde(default)]
    scp: serde_json::Value,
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
            if key_sets.insert(issuer.clone(), KeySet::new(file)?).is_some() {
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

    /// The client that a valid token names, by its issuer and any subject, and its scope. Or else why it is refused.
    pub fn client(&self, token: &str, purpose: TokenUse<'_>) -> std::result::Result<(String, Scope), &'static str> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "it is neither a known key nor a token")?;
        let issuer = jsonwebtoken::dangerous::insecure_decode_claims::<Claims>(token)
            .map_err(|_| "the token lacks iss or exp")?
            .iss;
        let key_set = self.key_sets.get(&issuer).ok_or("the token's issuer is unknown")?;
        let keys = key_set.get();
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
        let named = keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let tries = named.map(|(_, key)| jsonwebtoken::decode::<Claims>(token, key, &validation));
        let Some(decoded) = tries.reduce(|first, next| if first.is_ok() { first } else { next }) else {
            key_set.note_unknown_key();
            return Err("the token's key is unknown");
        };
        let claims = decoded
            .map_err(|fault| match fault.kind() {
                ErrorKind::ExpiredSignature => "the token has expired",
                ErrorKind::ImmatureSignature => "the token is not valid yet",
                ErrorKind::InvalidAudience | ErrorKind::MissingRequiredClaim(_) => "the token is for another audience",
                _ => "the token's signature or algorithm is wrong",
            })?
            .claims;
        if let TokenUse::CdsHook { .. } = purpose {
            let (now, (issued, id)) = (
                jsonwebtoken::get_current_timestamp(),
                claims.iat.zip(claims.jti).ok_or("the token lacks iat or jti")?,
            );
            if issued as u64 > now + CLOCK_LEEWAY_SECONDS
                || claims.exp as u64 > now + MAX_HOOK_TOKEN_SECONDS + CLOCK_LEEWAY_SECONDS
            {
                return Err("the token is from the future, or lasts over an hour");
            }
            let (id, mut used) = (
                Sha256::digest(format!("{issuer}\n{id}")).into(),
                self.used.lock().unwrap_or_else(PoisonError::into_inner),
            );
            used.first_use(id, claims.exp as u64 + CLOCK_LEEWAY_SECONDS + 1, now)
                .then_some(())
                .ok_or("the token has been used before")?;
        }
        let lists =
            [&claims.scope, &claims.scp].map(|own| own.as_array().map_or(std::slice::from_ref(own), Vec::as_slice));
        let words: Vec<&str> = lists.into_iter().flatten().filter_map(serde_json::Value::as_str).collect();
        let client = claims.sub.map_or_else(|| issuer.clone(), |subject| format!("{issuer} {subject}"));
        Ok((
            client.chars().filter(|c| !c.is_control()).take(MAX_CLIENT_CHARS).collect(),
            Scope::parse(&words.join(" ")),
        ))
    }

    pub fn key_sets(&self) -> impl Iterator<Item = &KeySet> {
        self.key_sets.values()
    }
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
