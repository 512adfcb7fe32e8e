//! The name of a route in the logs, the metrics and the audit log.

use axum::extract::MatchedPath;
use axum::http::Extensions;

/// The route's template without the path prefix, such as `/v1/models/{name}/predict`.
///
/// The path and the query themselves are never recorded, because a caller could put a patient's data in them.
pub fn route_name<'a>(request: &'a Extensions, prefix: &str) -> &'a str {
    let Some(template) = request.get::<MatchedPath>().map(MatchedPath::as_str) else { return "unmatched" };
    // Only whole segments count: `/health` is not a prefix of `/healthz`.
    template.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(template)
}
