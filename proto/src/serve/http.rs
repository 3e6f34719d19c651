//! The HTTP side of any server: probes, the guard, and a JSON body for every failure.

use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use quadrat_core::{Error, Result, invalid};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::guard::{self, Guard};
use crate::status::{code_name, http_status};

const RETRY_AFTER_SECONDS: &str = "1";

/// An error as a response.
pub struct HttpError(pub StatusCode, pub Error);

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(http_status(&error), error)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        let body = json!({"error": {"code": code_name(&error), "message": error.to_string()}});
        let is_busy = status == StatusCode::TOO_MANY_REQUESTS;
        let retry_after = is_busy.then_some([(header::RETRY_AFTER, RETRY_AFTER_SECONDS)]);
        (status, retry_after, Json(body)).into_response()
    }
}

/// Serves `routes`, `/healthz` and `/readyz`. After `stop`, it returns once the requests in
/// progress have ended.
pub async fn serve_http(
    listener: TcpListener,
    routes: Router,
    guard: Guard,
    ready: watch::Receiver<bool>,
    stop: CancellationToken,
) -> Result<()> {
    let readiness = move || {
        let not_ready = || Error::Unavailable("not ready yet; `quadrat status` says why".into());
        let answer = ready.borrow().then_some("ready\n");
        std::future::ready(answer.ok_or_else(|| HttpError::from(not_ready())))
    };
    let routes = routes
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check));
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
}

async fn no_route(uri: Uri) -> HttpError {
    Error::NotFound(format!("no route `{}`", uri.path())).into()
}

async fn wrong_method(method: Method, uri: Uri) -> HttpError {
    let error =
        invalid!("`{}` doesn't take {method}; the Allow header says what it takes", uri.path());
    HttpError(StatusCode::METHOD_NOT_ALLOWED, error)
}
