//! What both kinds of server do alike: listen, report their health, and stop.

mod guard;
mod http;

use std::time::Duration;

use quadrat_core::{Error, Result};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

pub use self::guard::Guard;
pub use self::http::{HttpError, serve_http};
use crate::channel::{CONNECTION_WINDOW_BYTES, FRAME_BYTES, STREAM_WINDOW_BYTES};

/// A client that vanishes without closing its connection is dropped, with what it held.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(60);
/// How many calls a connection may cancel before the server has looked at them.
const MAX_CANCELLED_CALLS: usize = 1024;

/// Serves `routes` and the standard health service, which reports `ready` for the server and for
/// each of `service_names`. After `stop`, it returns once the calls in progress have ended.
pub async fn serve_grpc(
    listener: TcpListener,
    routes: Routes,
    service_names: &[&str],
    mut ready: watch::Receiver<bool>,
    stop: CancellationToken,
) -> Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let report = async |serving: bool| {
        let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in service_names {
            reporter.set_service_status(name, status).await;
        }
        reporter.set_service_status("", status).await;
    };
    report(false).await;
    let report_until_stopped = async {
        let becomes_ready = async { ready.wait_for(|ready| *ready).await.is_ok() };
        report(stop.run_until_cancelled(becomes_ready).await == Some(true)).await;
        stop.cancelled().await;
        report(false).await;
    };

    // The builder's own `tcp_nodelay` doesn't reach a listener that it is handed.
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        // Under load, a merge server cancels scans in bursts, which is no attack.
        .http2_max_pending_accept_reset_streams(Some(MAX_CANCELLED_CALLS))
        .add_routes(routes.add_service(health))
        .serve_with_incoming_shutdown(incoming, report_until_stopped)
        .await
        .map_err(|error| Error::Unavailable(format!("the gRPC server failed: {error}")))
}

/// Adds reflection on the public API, in both versions that clients speak.
pub fn with_reflection(routes: Routes) -> Result<Routes> {
    let builder = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(crate::v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let failed = |error| Error::Internal(format!("can't set up reflection: {error}"));
    Ok(routes
        .add_service(builder().build_v1().map_err(failed)?)
        .add_service(builder().build_v1alpha().map_err(failed)?))
}
