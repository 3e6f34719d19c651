//! Gives each request a span in its caller's trace, and counts and logs how it ends.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::BodyExt;
use tonic::Code;
use tracing::{Instrument, Span};

use super::ServerState;
use super::calls::{Call, Protocol, SCANS};
use crate::status::name_of;
use crate::trace::{self, Trace};

/// The middleware.
pub(super) async fn observe(
    State((protocol, server)): State<(Protocol, Arc<ServerState>)>,
    request: Request,
    next: Next,
) -> Response {
    let call = protocol.call(request.method(), request.uri().path());
    let parent =
        request.headers().get(trace::HEADER).and_then(|it| Trace::parse(it.to_str().ok()?));
    let mut open = OpenRequest::new(server, call, parent);
    let mut response = open.within(next.run(request)).await;
    if let Ok(trace_id) = HeaderValue::try_from(open.trace.trace_id()) {
        response.headers_mut().insert("trace-id", trace_id);
    }
    let code = match protocol {
        Protocol::Grpc => grpc_code(response.headers()),
        _ => Some(http_code(&response)),
    };
    if let Some(code) = code {
        open.end_with(code);
        return response;
    }
    // A call that has begun to answer says how it ended in its trailers.
    response.map(|body| {
        Body::new(body.inspect_frame(move |frame| {
            if let Some(code) = frame.trailers_ref().and_then(grpc_code) {
                open.end_with(code);
            }
        }))
    })
}

fn grpc_code(headers: &HeaderMap) -> Option<Code> {
    headers.get("grpc-status").map(|code| Code::from_bytes(code.as_bytes()))
}

fn http_code(response: &Response) -> Code {
    let by_status = if response.status().as_u16() < 400 { Code::Ok } else { Code::Unknown };
    response.extensions().get().copied().unwrap_or(by_status)
}

/// Counts and logs a request when it is dropped, so that an abandoned one is counted too.
pub(super) struct OpenRequest {
    server: Arc<ServerState>,
    call: Call,
    trace: Trace,
    span: Span,
    started: Instant,
    code: Code,
}

impl OpenRequest {
    pub fn new(server: Arc<ServerState>, call: Call, parent: Option<Trace>) -> Self {
        let trace = Trace::under(parent);
        // The span has the highest level, so that no --log-level strips it from the lines it keeps.
        let span = tracing::error_span!(
            "request",
            call = call.name,
            trace_id = trace.trace_id(),
            span_id = trace.span_id(),
            parent_id = parent.map(Trace::span_id),
        );
        Self { server, call, trace, span, started: Instant::now(), code: Code::Cancelled }
    }

    pub fn within<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        self.trace.scope(work).instrument(self.span.clone())
    }

    pub fn end_with(&mut self, code: Code) {
        self.code = code;
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let (elapsed, code) = (self.started.elapsed(), name_of(self.code));
        self.server.metrics.count_request(self.call, code, elapsed);
        let (_entered, elapsed_ms) = (self.span.enter(), elapsed.as_micros() as f64 / 1000.0);
        if matches!(self.code, Code::Internal | Code::DataLoss) {
            tracing::error!(code, elapsed_ms, "failed");
        } else if SCANS.contains(&self.call.name) && elapsed >= self.server.slow_query {
            tracing::warn!(code, elapsed_ms, "slow scan");
        } else {
            tracing::debug!(code, elapsed_ms, "ended");
        }
    }
}
