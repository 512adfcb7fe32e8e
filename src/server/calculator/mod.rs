//! The web calculator, served from the binary. Its URLs are relative, so it works behind any prefix.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::app::App;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 15] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    ("/assets/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/assets/about.js", SCRIPT, include_str!("about.js")),
    ("/assets/api.js", SCRIPT, include_str!("api.js")),
    ("/assets/chart.js", SCRIPT, include_str!("chart.js")),
    ("/assets/dom.js", SCRIPT, include_str!("dom.js")),
    ("/assets/explanation.js", SCRIPT, include_str!("explanation.js")),
    ("/assets/form.js", SCRIPT, include_str!("form.js")),
    ("/assets/main.js", SCRIPT, include_str!("main.js")),
    ("/assets/paste.js", SCRIPT, include_str!("paste.js")),
    ("/assets/refusal.js", SCRIPT, include_str!("refusal.js")),
    ("/assets/results.js", SCRIPT, include_str!("results.js")),
    ("/assets/timeline.js", SCRIPT, include_str!("timeline.js")),
    ("/assets/words.js", SCRIPT, include_str!("words.js")),
];

/// The pages' content security policy. Only the origins that the operator lists may embed them.
pub fn policy(options: &super::ServeOptions) -> String {
    let origins: Vec<&str> = options.frame_ancestors.iter().flat_map(|origin| origin.to_str()).collect();
    format!("{POLICY} {}", if origins.is_empty() { "'none'".into() } else { origins.join(" ") })
}

pub fn routes(options: &super::ServeOptions) -> Router<Arc<App>> {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, content_type.to_owned()),
            (header::CONTENT_SECURITY_POLICY, policy(options)),
            (header::REFERRER_POLICY, "no-referrer".to_owned()),
        ];
        router.route(path, get(async move || (headers, content)))
    })
}
