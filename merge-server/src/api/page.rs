//! The dashboard: `/` and `/static/...`, from the binary.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::Api;

/// Only the page's own files run, and it talks only to its own server. Trusted Types make the
/// browser refuse any script that would turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    route: &'static str,
    media_type: &'static str,
    etag: &'static str,
    text: &'static str,
}

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/page_files.rs"));

pub fn routes() -> Router<Api> {
    FILES.iter().fold(Router::new(), |routes, file| {
        routes.route(file.route, get(async move |request: HeaderMap| file.reply(&request)))
    })
}

impl File {
    fn reply(&self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // Kept, but checked on every use, so that an upgrade shows at once.
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, self.etag),
        ];
        match request.get(header::IF_NONE_MATCH).is_some_and(|etag| etag == self.etag) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.text).into_response(),
        }
    }
}
