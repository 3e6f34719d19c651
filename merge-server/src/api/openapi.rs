//! `GET /openapi.json`. The description is written by hand, and `tests/api/openapi.rs` holds it to
//! the routes and their replies.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::Api;

const DESCRIPTION: &str = include_str!("openapi.json");

pub fn routes() -> Router<Api> {
    let description = async || ([(header::CONTENT_TYPE, "application/json")], DESCRIPTION);
    Router::new().route("/openapi.json", get(description))
}
