//! The web calculator, served from the binary. Its URLs are relative, so it works behind any prefix.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::app::App;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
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

pub fn routes() -> Router<Arc<App>> {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        router.route(path, get(async move || (headers, content)))
    })
}
