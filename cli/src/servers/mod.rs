//! Starts and stops servers. `up` and the separate server commands differ only in how many they
//! start: servers always talk gRPC, even within one process.

mod allocator;
mod listen;
mod local;
mod metrics;
mod nfs;
mod secrets;
mod store;
mod tuning;

use std::sync::Arc;
use std::time::Duration;

use quadrat_core::{Error, Result};
use quadrat_merge_server::Backend;
use quadrat_merge_server::api::{Api, Retention};
use quadrat_merge_server::cluster::Cluster;
use quadrat_proto::internal::shard_service_server::SERVICE_NAME as SHARD_SERVICE;
use quadrat_service::resources::Resources;
use quadrat_service::serve::{Metrics, ServerState, serve_grpc, serve_http};
use quadrat_shard_server::{Config, ShardServer};
use quadrat_store::Store;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use self::listen::{Addresses, ListenArgs, Listeners, MergeListenArgs};
pub use self::local::{ClusterArgs, LocalArgs, LocalCluster};
pub use self::secrets::CallerArgs;
pub use self::store::{CredentialArgs, StoreArgs};
pub use self::tuning::{CleanUpArgs, QueryLimitArgs, ResourceArgs, TimingArgs};
use crate::process::Process;

/// The number of the protocol between servers. It must rise with every release that changes
/// `shard.proto`, or what a scan, a function or a hash means. A test may build with another.
pub const PROTOCOL: u32 = match option_env!("QUADRAT_BUILD_PROTOCOL") {
    None => 1,
    Some(digits) => match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("QUADRAT_BUILD_PROTOCOL is not a number"),
    },
};

/// How long the calls in progress have to end, after Ctrl-C.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const READINESS_TICK: Duration = Duration::from_millis(500);

/// Running servers. Dropping them stops them at once.
#[derive(Default)]
pub struct Servers {
    merge: Tier,
    shard: Tier,
    shard_servers: Vec<ShardServer>,
}

/// Listeners that stop together.
#[derive(Default)]
struct Tier {
    tasks: JoinSet<Result<()>>,
    draining: CancellationToken,
    stop: CancellationToken,
    timing: TimingArgs,
}

impl Servers {
    /// Returns whether the server is ready.
    pub async fn start_shard(
        &mut self,
        config: Config,
        listeners: Listeners,
    ) -> Result<watch::Receiver<bool>> {
        let metrics = metrics::of_process(&config.resources)?;
        let server = ShardServer::open(config).await?;
        metrics::watch_index(&metrics, server.clone());
        let (grpc, ready) = (Routes::new(server.service()), server.ready());
        let probed = ready_to_replace(&server);
        self.shard.serve(listeners, grpc, &[SHARD_SERVICE], Default::default(), &probed, metrics);
        self.shard_servers.push(server);
        Ok(ready)
    }

    /// Returns whether the server is ready.
    pub fn start_merge(
        &mut self,
        store: Store,
        shard_servers: &[String],
        resources: Resources,
        limits: &QueryLimitArgs,
        retention: Option<Retention>,
        mut listeners: Listeners,
    ) -> Result<watch::Receiver<bool>> {
        let metrics = metrics::of_process(&resources)?;
        // Shard servers in this process have no HTTP port of their own.
        self.shard_servers.iter().for_each(|server| metrics::watch_index(&metrics, server.clone()));
        let cluster =
            Cluster::new(store.clone(), shard_servers, listeners.dialer.clone(), PROTOCOL)?;
        let backend = Backend::new(store, cluster, resources, limits.unique_limits());
        let slow_query = listeners.timing.slow_query;
        let mut api =
            Api::new(backend, limits.admission(), limits.max_loads, &metrics, slow_query)?;
        if let Some(kept) = retention {
            api.start_upkeep(kept);
        }
        let (grpc, ready) = (api.grpc_routes()?, api.readiness());
        let (postgres, http) = (listeners.postgres.take(), api.http_routes());
        let state = self.merge.serve(listeners, grpc, &Api::SERVICE_NAMES, http, &ready, metrics);
        if let Some(port) = postgres {
            self.merge.tasks.spawn(api.serve_postgres(port, state));
        }
        Ok(ready)
    }

    /// Serves until the process is told to stop, then drains.
    pub async fn run_until(mut self, process: &Process) -> Result<()> {
        let TimingArgs { drain_delay, drain_timeout, .. } = self.front().timing;
        // Servers that were told to stop before they had started have nothing to drain.
        let started = !process.stop.is_cancelled();
        _ = process.drain_time.set(drain_delay + drain_timeout);
        let ended = tokio::select! {
            () = process.stop.cancelled() => None,
            Some(ended) = self.merge.tasks.join_next() => Some(ended),
            Some(ended) = self.shard.tasks.join_next() => Some(ended),
        };
        if let Some(ended) = ended {
            return ended.map_err(|error| Error::Internal(format!("a server failed: {error}")))?;
        }
        tracing::info!("stopping");
        if started && !process.hurry.is_cancelled() {
            self.drain(drain_delay, drain_timeout).await;
        } else {
            self.drain(Duration::ZERO, drain_timeout.min(DRAIN_TIMEOUT)).await;
        }
        Ok(())
    }

    /// The servers that other processes call.
    fn front(&self) -> &Tier {
        if self.merge.tasks.is_empty() { &self.shard } else { &self.merge }
    }

    async fn drain(&mut self, delay: Duration, timeout: Duration) {
        self.front().draining.cancel();
        if self.shard.draining.is_cancelled() {
            self.shard_servers.iter().for_each(ShardServer::drain);
        }
        tokio::time::sleep(delay).await;
        // The merge server first, since its queries need the shards.
        let finish = async {
            self.merge.finish().await;
            self.shard.finish().await;
        };
        if tokio::time::timeout(timeout, finish).await.is_err() {
            tracing::warn!("closing the connections that are still open after {timeout:?}");
        }
    }
}

/// What probes are told of a shard server. It turns true once the server is ready, and no merge server
/// of an older protocol is left to need the replicas that it is to replace.
fn ready_to_replace(server: &ShardServer) -> watch::Receiver<bool> {
    let ((sender, receiver), server) = (watch::channel(false), server.clone());
    tokio::spawn(async move {
        _ = server.ready().wait_for(|ready| *ready).await;
        while !sender.is_closed() {
            sender.send_if_modified(|ready| {
                let now = *server.ready().borrow() && !server.has_older_callers();
                std::mem::replace(ready, now) != now
            });
            tokio::time::sleep(READINESS_TICK).await;
        }
    });
    receiver
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.shard_servers.iter().for_each(ShardServer::stop);
    }
}

impl Tier {
    fn serve(
        &mut self,
        listeners: Listeners,
        grpc: Routes,
        service_names: &'static [&str],
        http: axum::Router,
        ready: &watch::Receiver<bool>,
        metrics: Metrics,
    ) -> Arc<ServerState> {
        self.timing = listeners.timing;
        let slow_query = self.timing.slow_query;
        let (ready, draining, stop) = (ready.clone(), self.draining.clone(), self.stop.clone());
        let state = Arc::new(ServerState { ready, draining, stop, metrics, slow_query });
        for port in listeners.grpc {
            self.tasks.spawn(serve_grpc(port, grpc.clone(), service_names, state.clone()));
        }
        if let Some((port, guard)) = listeners.http {
            self.tasks.spawn(serve_http(port, http, guard, state.clone()));
        }
        state
    }

    async fn finish(&mut self) {
        self.draining.cancel();
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}
