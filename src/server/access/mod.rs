//! Who may call the server. Without access control, it starts only on a loopback address.

mod jwt;
mod key_set;
pub mod keys;
pub(super) mod scope;

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};

use self::jwt::Issuers;
pub(super) use self::jwt::TokenUse;
use self::key_set::KeySet;
use self::keys::Keys;
pub use self::scope::Scope;
use super::error::ApiError;
use super::options::ServeOptions;
use super::watch::Watched;
use crate::error::{Error, Result};

/// A longer name from the gateway is cut, so that it cannot bloat the logs.
const MAX_GATEWAY_CLIENT_CHARS: usize = 200;

pub(super) struct Access {
    keys: Option<Watched<Keys>>,
    issuers: Option<Issuers>,
    trust_gateway: bool,
    client_header: Option<HeaderName>,
    origins: Vec<HeaderValue>,
}

impl Access {
    pub fn new(options: &ServeOptions) -> Result<Self> {
        let watch = |file: std::path::PathBuf| Watched::new(vec![file.clone()], move || Keys::load(&file));
        let access = Self {
            keys: options.api_keys.clone().map(watch).transpose()?,
            issuers: (!options.jwt_issuers.is_empty()).then(|| Issuers::new(options)).transpose()?,
            trust_gateway: options.trust_gateway,
            client_header: options.client_header.clone(),
            origins: options.cors_origins.clone(),
        };
        if access.is_open() && !options.listen.ip().to_canonical().is_loopback() {
            return Err(Error::Options(format!(
                "{} is not a loopback address, and anyone who reached it could get predictions. Use `serve` with \
                 --api-keys FILE, --jwt-issuer ISSUER=FILE or, if a gateway authenticates every caller, --trust-gateway",
                options.listen
            )));
        }
        if access.client_header.is_some() && !access.trust_gateway {
            return Err(Error::Options("--client-header needs --trust-gateway, or any caller could set it".into()));
        }
        Ok(access)
    }

    /// Whether there is no access control at all, which is allowed only on a loopback address.
    pub fn is_open(&self) -> bool {
        !self.trust_gateway && self.keys.is_none() && self.issuers.is_none()
    }

    /// The client as the trusted gateway names it. The last such header counts, because a gateway appends its own.
    pub fn client_named_by_gateway(&self, headers: &HeaderMap) -> Option<String> {
        let name = headers.get_all(self.client_header.as_ref()?).iter().next_back()?;
        Some(String::from_utf8_lossy(name.as_bytes()).chars().take(MAX_GATEWAY_CLIENT_CHARS).collect())
    }

    /// Checks the caller's key or token, if the server asks for one, and gives the client's name, if it has one.
    pub fn authenticate(
        &self,
        headers: &HeaderMap,
        purpose: TokenUse<'_>,
    ) -> std::result::Result<(Option<String>, Scope), ApiError> {
        let named = self.client_named_by_gateway(headers);
        if self.keys.is_none() && self.issuers.is_none() {
            return Ok((named, Scope::default()));
        }
        let by_key = |token| self.keys.as_ref()?.get().client(token);
        let by_jwt = |token| self.issuers.as_ref().ok_or("the key is unknown")?.client(token, purpose);
        let token = bearer_token(headers).ok_or("there is no bearer token");
        match token.and_then(|token| by_key(token).map_or_else(|| by_jwt(token), Ok)) {
            Ok((client, scope)) => Ok((named.or(Some(client)), scope)),
            Err(reason) => {
                let detail = "send a valid key or token as Authorization: Bearer";
                let mut refusal = ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
                refusal.reason = Some(reason);
                Err(refusal)
            }
        }
    }

    /// Refuses requests that a foreign web page has made a browser send. Such a page can reach a loopback server
    /// directly, which shows in `Origin`, or by pointing a name of its own at 127.0.0.1, which shows in `Host`.
    pub fn check_local(&self, headers: &HeaderMap) -> std::result::Result<(), ApiError> {
        let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
        if host.is_some_and(|host| !is_loopback_host(host)) {
            let detail = "this server has no access control, so it answers only to localhost and loopback addresses";
            return Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_host", detail));
        }
        match headers.get(header::ORIGIN) {
            Some(origin)
                if origin.as_bytes().strip_prefix(b"http://") != host.or(Some(b""))
                    && !self.origins.contains(origin) =>
            {
                let detail = "this server has no access control, so it answers only its own pages and --cors-origin";
                Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_origin", detail))
            }
            _ => Ok(()),
        }
    }

    pub fn refresh_issuer_keys(&self) {
        self.issuers.iter().flat_map(Issuers::key_sets).for_each(KeySet::refresh);
    }

    /// Picks up changed key and JWKS files.
    pub fn reload(&self) {
        let keys = self.keys.iter().filter_map(|keys| Some(keys.reload()?.map(drop)));
        for outcome in keys.chain(self.issuers.iter().flat_map(Issuers::key_sets).filter_map(KeySet::reload)) {
            match outcome {
                Ok(()) => tracing::info!("credentials reloaded"),
                Err(fault) => tracing::error!(%fault, "changed credentials refused; the old ones stay in force"),
            }
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn is_loopback_host(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
