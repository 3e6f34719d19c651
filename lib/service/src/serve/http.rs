//! The HTTP side of any server: probes, metrics, and a JSON body for every failure.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use quadrat_core::{Error, Result, invalid};
use serde_json::json;
use tonic::Code;

use super::calls::Protocol;
use super::connections::Activity;
use super::{Guard, MetricValue, Port, ServerState};
use crate::status::{codes, name_of};

const RETRY_AFTER_SECONDS: &str = "1";

/// An error as a response.
pub struct HttpError(pub StatusCode, pub Error);

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(codes(&error).1, error)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        failure(status, codes(&error).0, &error.to_string())
    }
}

pub(super) fn failure(status: StatusCode, code: Code, message: &str) -> Response {
    let body = json!({"error": {"code": name_of(code), "message": message}});
    let is_busy = status == StatusCode::TOO_MANY_REQUESTS;
    let retry_after = is_busy.then_some([(header::RETRY_AFTER, RETRY_AFTER_SECONDS)]);
    (status, retry_after, Extension(code), Json(body)).into_response()
}

/// Serves `routes`, `/healthz`, `/readyz` and `/metrics`. After `server.stop`, it returns once
/// the requests in progress have ended.
pub async fn serve_http(
    port: Port,
    routes: Router,
    guard: Guard,
    server: Arc<ServerState>,
) -> Result<()> {
    let routes = routes
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness).with_state(server.clone()))
        .route("/metrics", get(metrics).with_state(server.clone()))
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method);
    let (incoming, routes) = port.open(Protocol::Http, routes, Some(guard), &server);
    let stop = server.stop.clone().cancelled_owned();
    let routes = routes.into_make_service_with_connect_info::<Activity>();
    Ok(axum::serve(incoming, routes).with_graceful_shutdown(stop).await?)
}

async fn readiness(State(server): State<Arc<ServerState>>) -> Result<&'static str, HttpError> {
    let problem = match (server.draining.is_cancelled(), *server.ready.borrow()) {
        (false, true) => return Ok("ready\n"),
        (false, false) => "not ready yet; `quadrat status` says why",
        (true, _) => "draining: it has been told to stop",
    };
    Err(Error::Unavailable(problem.into()).into())
}

async fn metrics(State(server): State<Arc<ServerState>>) -> Result<impl IntoResponse, HttpError> {
    let draining = server.draining.is_cancelled();
    let ready = *server.ready.borrow() && !draining;
    let own = vec![
        MetricValue::gauge("quadrat_ready", "1 while /readyz answers 200.", ready.into()),
        MetricValue::gauge("quadrat_draining", "1 once it has been told to stop.", draining.into()),
    ];
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], server.metrics.scrape(own).await?))
}

async fn no_route(uri: Uri) -> HttpError {
    Error::NotFound(format!("no route `{}`", uri.path())).into()
}

async fn wrong_method(method: Method, uri: Uri) -> HttpError {
    let error =
        invalid!("`{}` doesn't take {method}; the Allow header says what it takes", uri.path());
    HttpError(StatusCode::METHOD_NOT_ALLOWED, error)
}
