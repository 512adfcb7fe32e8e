//! The server's settings.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};

#[derive(Clone)]
pub struct ServeOptions {
    pub listen: SocketAddr,
    /// The URL of the audit log, or `None` to record nothing.
    pub audit: Option<String>,
    /// A file of hashed API keys.
    pub api_keys: Option<PathBuf>,
    pub jwt_issuers: Vec<JwtIssuer>,
    pub jwt_audiences: Vec<String>,
    /// The URL at which callers reach the service, with its path prefix and without a final slash.
    pub public_url: Option<String>,
    /// The operator states that a gateway authenticates every caller, and that nothing else can reach the port.
    pub trust_gateway: bool,
    /// The header in which the trusted gateway names the client.
    pub client_header: Option<HeaderName>,
    /// The origins whose pages may call the API.
    pub cors_origins: Vec<HeaderValue>,
    /// The origins whose pages may embed the calculator.
    pub frame_ancestors: Vec<HeaderValue>,
    /// Either empty, or a path such as `/risk`, which starts with a slash and does not end with one.
    pub path_prefix: String,
    /// The most predictions in progress. Further ones are refused.
    pub max_in_flight: u32,
    /// The time for a request's headers to arrive, after which an idle connection is closed too.
    pub header_timeout: Duration,
    /// The time for a request's body to arrive, and the longest that a caller may pause in reading an answer.
    pub body_timeout: Duration,
    /// The time for a whole request.
    pub request_timeout: Duration,
    /// The time that requests in progress get to finish when the server is stopped.
    pub drain_timeout: Duration,
}

/// An issuer whose tokens are accepted.
#[derive(Clone)]
pub struct JwtIssuer {
    /// The `iss` claim of its tokens.
    pub name: String,
    /// The JWKS file of its public keys, or the HTTPS URL at which it publishes them.
    pub key_set: String,
}

impl ServeOptions {
    pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
    pub const DEFAULT_AUDIT: &str = "sqlite://riskforest-audit.db";
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self {
            listen: Self::DEFAULT_ADDRESS,
            audit: Some(Self::DEFAULT_AUDIT.into()),
            api_keys: None,
            jwt_issuers: Vec::new(),
            jwt_audiences: Vec::new(),
            public_url: None,
            trust_gateway: false,
            client_header: None,
            cors_origins: Vec::new(),
            frame_ancestors: Vec::new(),
            path_prefix: String::new(),
            max_in_flight: 256,
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(15),
            request_timeout: Duration::from_secs(45),
            // Docker kills a container 10 seconds after SIGTERM.
            drain_timeout: Duration::from_secs(8),
        }
    }
}
