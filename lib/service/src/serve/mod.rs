//! What both kinds of server do alike: listen, let callers in, report on themselves, and stop.

mod accept;
mod access;
mod calls;
mod connections;
mod grpc;
mod guard;
mod http;
mod metrics;
mod observe;
mod postgres;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::accept::Incoming;
pub use self::access::{IngestOnly, Tokens};
use self::calls::Protocol;
use self::connections::Connections;
pub use self::connections::{MAX_SILENCE, raise_file_limit};
pub use self::grpc::{serve_grpc, with_reflection};
pub use self::guard::Guard;
pub use self::http::{HttpError, serve_http};
pub use self::metrics::{LATENCY_BUCKETS_SECONDS, MetricValue, Metrics};
pub use self::postgres::{Caller, serve_postgres};
use crate::tls::Certificate;

/// What the ports of one server share.
pub struct ServerState {
    pub ready: watch::Receiver<bool>,
    /// Once this is cancelled, the server says that it is not ready, but goes on serving.
    pub draining: CancellationToken,
    /// Once this is cancelled, it takes no new requests, and ends when those in progress have.
    pub stop: CancellationToken,
    pub metrics: Metrics,
    /// A scan that takes this long is logged.
    pub slow_query: Duration,
}

/// A bound port, and whom it lets in.
pub struct Port {
    pub listener: TcpListener,
    pub tokens: Option<Tokens>,
    pub certificate: Option<Certificate>,
    pub max_connections: usize,
}

impl Port {
    /// Wraps `routes`, and their fallback, in the middleware. A request meets the last layer first.
    fn open(
        self,
        protocol: Protocol,
        routes: Router,
        guard: Option<Guard>,
        server: &Arc<ServerState>,
    ) -> (Incoming, Router) {
        let tokens = self.tokens.map(Arc::new);
        let mut routes = routes.layer(from_fn_with_state((protocol, tokens), access::check));
        if let Some(guard) = guard {
            // Before tokens: a browser's preflight has none, and its page must be able to read a
            // 401.
            routes = routes.layer(from_fn_with_state(Arc::new(guard), guard::check));
        }
        // Outside those, so that refusals are counted too.
        routes = routes.layer(from_fn_with_state((protocol, server.clone()), observe::observe));
        routes = routes.layer(from_fn(accept::count_as_busy));

        let alpn = if protocol == Protocol::Grpc { "h2" } else { "http/1.1" };
        let tls = self.certificate.map(|it| it.acceptor(alpn));
        (
            Incoming::new(self.listener, tls, Connections::new(protocol, self.max_connections)),
            routes,
        )
    }
}
