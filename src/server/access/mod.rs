//! Who may call the server. It is closed unless it listens on loopback or the operator has said how it is guarded.

mod jwt;
pub mod keys;

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};

use self::jwt::Issuers;
use self::keys::Keys;
use super::ServeOptions;
use super::error::ApiError;
use super::watch::Watched;
use crate::error::{Error, Result};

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
            issuers: (!options.jwt_issuer.is_empty()).then(|| Issuers::new(options)).transpose()?,
            trust_gateway: options.trust_gateway,
            client_header: options.client_header.clone(),
            origins: options.cors_origin.clone(),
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

    fn is_open(&self) -> bool {
        !self.trust_gateway && self.keys.is_none() && self.issuers.is_none()
    }

    /// The client's name, if it has one, or a refusal. `path` is without the prefix.
    pub fn admit(
        &self,
        headers: &HeaderMap,
        path: &str,
        public: bool,
    ) -> std::result::Result<Option<String>, ApiError> {
        if self.is_open() {
            return self.check_local(headers).map(|()| None);
        }
        let named = self.client_header.as_ref().and_then(|name| headers.get_all(name).iter().next_back());
        let named = named.map(|name| String::from_utf8_lossy(name.as_bytes()).chars().take(200).collect());
        if public || (self.keys.is_none() && self.issuers.is_none()) {
            return Ok(named);
        }
        let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let by_key = |token| self.keys.as_ref()?.get().client(token);
        let client = token.and_then(|token| by_key(token).or_else(|| self.issuers.as_ref()?.client(token, path)));
        let refusal = || {
            ApiError::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "send a valid key or token as Authorization: Bearer",
            )
        };
        client.map(|client| named.or(Some(client))).ok_or_else(refusal)
    }

    /// A web page can reach a loopback server, directly or by pointing a name of its own at 127.0.0.1.
    fn check_local(&self, headers: &HeaderMap) -> std::result::Result<(), ApiError> {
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

    /// Picks up changed key and JWKS files.
    pub fn reload(&self) {
        let keys = self.keys.iter().filter_map(|keys| Some(keys.reload()?.map(drop)));
        for outcome in keys.chain(self.issuers.iter().flat_map(Issuers::reload)) {
            match outcome {
                Ok(()) => tracing::info!("credentials reloaded"),
                Err(fault) => tracing::error!(%fault, "changed credentials refused; the old ones stay in force"),
            }
        }
    }
}

fn is_loopback_host(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
