//! The gRPC side of any server: its tuning, health and reflection.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use quadrat_core::{Error, Result};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::calls::Protocol;
use super::{Port, ServerState};
use crate::channel::{CONNECTION_WINDOW_BYTES, FRAME_BYTES};

/// A client that vanishes without closing its connection is dropped, with what it held.
const PING_INTERVAL: Duration = Duration::from_secs(60);
/// A ping waits behind the reply that is being sent, which on a slow link takes minutes.
const PING_TIMEOUT: Duration = Duration::from_secs(600);
/// What a call may send before the server has taken it. It is in no budget, and a client's ping
/// waits behind it.
const STREAM_WINDOW_BYTES: u32 = 512 << 10;
/// How many calls a connection may cancel before the server has looked at them.
const MAX_CANCELLED_CALLS: usize = 1024;

/// Serves `routes` and the standard health service, which answers for the server and for each of
/// `service_names`. After `server.stop`, it returns once the calls in progress have ended.
pub async fn serve_grpc(
    port: Port,
    routes: Routes,
    service_names: &[&str],
    server: Arc<ServerState>,
) -> Result<()> {
    let (mut reporter, health) = tonic_health::server::health_reporter();
    let names = &[service_names, &[""]].concat();
    report(&reporter, names, ServingStatus::NotServing).await;
    let report_until_stopped = async {
        let mut ready = server.ready.clone();
        let becomes_ready = async { ready.wait_for(|ready| *ready).await.is_ok() };
        if server.draining.run_until_cancelled(becomes_ready).await == Some(true) {
            report(&reporter, names, ServingStatus::Serving).await;
        }
        server.draining.cancelled().await;
        report(&reporter, names, ServingStatus::NotServing).await;
        server.stop.cancelled().await;
        // This ends the calls to Watch, which would never end by themselves.
        for name in names {
            reporter.clear_service_status(name).await;
        }
    };

    let routes = routes.add_service(health).into_axum_router();
    let (incoming, routes) = port.open(Protocol::Grpc, routes, None, &server);
    let incoming = futures::stream::unfold(incoming, async |mut incoming| {
        Some((Ok::<_, Infallible>(incoming.accept().await.0), incoming))
    });
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        // Under load, a merge server cancels scans in bursts, which is no attack.
        .http2_max_pending_accept_reset_streams(Some(MAX_CANCELLED_CALLS))
        .add_routes(routes.into())
        .serve_with_incoming_shutdown(incoming, report_until_stopped)
        .await
        .map_err(|error| Error::Unavailable(format!("the gRPC server failed: {error}")))
}

async fn report(reporter: &HealthReporter, names: &[&str], status: ServingStatus) {
    for name in names {
        reporter.set_service_status(name, status).await;
    }
}

/// Adds reflection on the public API, in both versions that clients speak.
pub fn with_reflection(routes: Routes, descriptors: &'static [u8]) -> Result<Routes> {
    let builder = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(descriptors)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let failed = |error| Error::Internal(format!("can't set up reflection: {error}"));
    Ok(routes
        .add_service(builder().build_v1().map_err(failed)?)
        .add_service(builder().build_v1alpha().map_err(failed)?))
}
