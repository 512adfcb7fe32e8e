//! The flags of `serve`. Each is also an environment variable.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use clap::builder::BoolishValueParser;
use riskforest::server::{JwtIssuer, ServeOptions};

#[derive(clap::Args)]
pub struct Flags {
    /// The address to listen on
    #[arg(long, env = "RISKFOREST_LISTEN", value_name = "ADDR", default_value_t = ServeOptions::DEFAULT_ADDRESS, value_parser = address)]
    listen: SocketAddr,
    /// The audit log: sqlite://PATH, postgres://... or off
    #[arg(long, env = "RISKFOREST_AUDIT", hide_env_values = true, value_name = "URL", default_value = ServeOptions::DEFAULT_AUDIT)]
    audit: String,
    /// A file of hashed API keys, made by `riskforest keys add`
    #[arg(long, env = "RISKFOREST_API_KEYS", value_name = "FILE")]
    api_keys: Option<PathBuf>,
    /// Accept JWTs from this issuer, signed with a key in this JWKS file or at this HTTPS URL
    #[arg(long, env = "RISKFOREST_JWT_ISSUER", value_name = "ISSUER=FILE|URL", value_delimiter = ',', value_parser = issuer)]
    jwt_issuer: Vec<JwtIssuer>,
    /// An audience that a JWT may be for
    #[arg(long, env = "RISKFOREST_JWT_AUDIENCE", value_name = "AUD", value_delimiter = ',')]
    jwt_audience: Vec<String>,
    /// The URL at which callers reach this service, path prefix included. CDS Hooks audiences are built from it
    #[arg(long, env = "RISKFOREST_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<String>,
    /// Your word that a gateway authenticates every caller, and that nothing else can reach this port
    #[arg(long, env = "RISKFOREST_TRUST_GATEWAY", value_parser = BoolishValueParser::new())]
    trust_gateway: bool,
    /// The header in which the trusted gateway names the client, for the audit log
    #[arg(long, env = "RISKFOREST_CLIENT_HEADER", value_name = "NAME")]
    client_header: Option<HeaderName>,
    /// An origin whose pages may call the API, such as https://ehr.example.org
    #[arg(long, env = "RISKFOREST_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    cors_origin: Vec<HeaderValue>,
    /// An origin whose pages may embed the calculator, such as https://ehr.example.org
    #[arg(long, env = "RISKFOREST_FRAME_ANCESTOR", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    frame_ancestor: Vec<HeaderValue>,
    /// Serve under this path, such as /risk, for a gateway that does not strip it
    #[arg(long, env = "RISKFOREST_PATH_PREFIX", value_name = "PATH", default_value = "", hide_default_value = true, value_parser = prefix)]
    path_prefix: String,
    /// The most predictions in progress; beyond it the answer is 503
    #[arg(long, env = "RISKFOREST_MAX_IN_FLIGHT", value_name = "N", default_value_t = ServeOptions::default().max_in_flight, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_in_flight: u32,
    /// The time for a request's headers to arrive; an idle connection is closed after it too
    #[arg(long, env = "RISKFOREST_HEADER_TIMEOUT", value_name = "SECONDS", default_value_t = Seconds(ServeOptions::default().header_timeout), value_parser = seconds)]
    header_timeout: Seconds,
    /// The time for a request's body to arrive, and the longest pause in reading an answer
    #[arg(long, env = "RISKFOREST_BODY_TIMEOUT", value_name = "SECONDS", default_value_t = Seconds(ServeOptions::default().body_timeout), value_parser = seconds)]
    body_timeout: Seconds,
    /// The time for a whole request
    #[arg(long, env = "RISKFOREST_REQUEST_TIMEOUT", value_name = "SECONDS", default_value_t = Seconds(ServeOptions::default().request_timeout), value_parser = seconds)]
    request_timeout: Seconds,
    /// The time that requests in progress get after SIGTERM
    #[arg(long, env = "RISKFOREST_DRAIN_TIMEOUT", value_name = "SECONDS", default_value_t = Seconds(ServeOptions::default().drain_timeout), value_parser = seconds)]
    drain_timeout: Seconds,
}

impl From<Flags> for ServeOptions {
    fn from(flags: Flags) -> Self {
        Self {
            listen: flags.listen,
            audit: Some(flags.audit).filter(|url| !url.eq_ignore_ascii_case("off")),
            api_keys: flags.api_keys,
            jwt_issuers: flags.jwt_issuer,
            jwt_audiences: flags.jwt_audience,
            public_url: flags.public_url,
            trust_gateway: flags.trust_gateway,
            client_header: flags.client_header,
            cors_origins: flags.cors_origin,
            frame_ancestors: flags.frame_ancestor,
            path_prefix: flags.path_prefix,
            max_in_flight: flags.max_in_flight,
            header_timeout: flags.header_timeout.0,
            body_timeout: flags.body_timeout.0,
            request_timeout: flags.request_timeout.0,
            drain_timeout: flags.drain_timeout.0,
        }
    }
}

/// A duration that the help can show as a default.
#[derive(Clone)]
struct Seconds(Duration);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.as_secs_f64())
    }
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let mut addresses = text.to_socket_addrs().into_iter().flatten();
    addresses.next().ok_or("expected HOST:PORT, such as 127.0.0.1:8080")
}

fn issuer(text: &str) -> Result<JwtIssuer, &'static str> {
    let (issuer, file) = text
        .find("=https://")
        .map(|at| (&text[..at], &text[at + 1..]))
        .or(text.rsplit_once('='))
        .filter(|(issuer, _)| !issuer.is_empty())
        .ok_or("expected ISSUER=FILE")?;
    Ok(JwtIssuer { name: issuer.into(), key_set: file.into() })
}

fn public_url(text: &str) -> Result<String, &'static str> {
    let is_url = (text.starts_with("https://") || text.starts_with("http://")) && !text.contains([' ', '?', '#']);
    if is_url { Ok(text.trim_end_matches('/').into()) } else { Err("expected a URL such as https://risk.example.org") }
}

fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let origin = public_url(text).ok().filter(|url| url.matches('/').count() == 2 && !url.contains(['*', ';', ',']));
    origin
        .and_then(|origin| origin.to_lowercase().parse().ok())
        .ok_or("expected one origin, such as https://ehr.example.org")
}

fn prefix(text: &str) -> Result<String, &'static str> {
    let segments = text.split('/').filter(|segment| !segment.is_empty());
    if !segments.clone().all(|segment| segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))) {
        return Err("a prefix has letters, digits and - _ . between its slashes");
    }
    Ok(segments.flat_map(|segment| ["/", segment]).collect())
}

fn seconds(text: &str) -> Result<Seconds, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).map(Seconds).ok_or("expected a number of seconds, over 0 and at most 86400")
}
