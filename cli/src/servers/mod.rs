//! Starts and stops servers. `up` and the separate server commands differ only in how many they
//! start: servers always talk gRPC, even within one process.

mod listen;
mod local;
mod tuning;

use std::time::Duration;

use quadrat_core::resources::Resources;
use quadrat_core::{Error, Result};
use quadrat_merge_server::Backend;
use quadrat_merge_server::api::Api;
use quadrat_merge_server::cluster::Cluster;
use quadrat_proto::internal::shard_service_server::SERVICE_NAME as SHARD_SERVICE;
use quadrat_proto::serve::{serve_grpc, serve_http};
use quadrat_shard_server::{Config, ShardServer};
use quadrat_store::Store;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use self::listen::{AccessArgs, Addresses, ListenArgs, Listeners, socket_address};
pub use self::local::{LocalArgs, LocalCluster};
pub use self::tuning::{CleanUpArgs, QueryLimitArgs, ResourceArgs};

/// How long the calls in progress have to end, once the servers are told to stop.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);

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
    stop: CancellationToken,
}

impl Servers {
    /// Returns whether the server is ready.
    pub async fn start_shard(
        &mut self,
        config: Config,
        listeners: Listeners,
    ) -> Result<watch::Receiver<bool>> {
        let server = ShardServer::open(config).await?;
        let (grpc, ready) = (Routes::new(server.service()), server.ready());
        self.shard.serve(listeners, grpc, &[SHARD_SERVICE], Default::default(), &ready);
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
        clean_up_after: Option<Duration>,
        listeners: Listeners,
    ) -> Result<watch::Receiver<bool>> {
        let cluster = Cluster::new(store.clone(), shard_servers, Default::default())?.into();
        let statistics = Default::default();
        let backend =
            Backend { store, cluster, resources, limits: limits.unique_limits(), statistics };
        let api = Api::new(backend, limits.admission(), limits.max_loads);
        if let Some(age) = clean_up_after {
            api.start_upkeep(age);
        }
        let ready = api.readiness();
        self.merge.serve(
            listeners,
            api.grpc_routes()?,
            &Api::SERVICE_NAMES,
            api.http_routes(),
            &ready,
        );
        Ok(ready)
    }

    /// Serves until `stop`, then drains: the merge server first, since its queries need the shards.
    pub async fn run_until(mut self, stop: &CancellationToken) -> Result<()> {
        let ended = tokio::select! {
            () = stop.cancelled() => None,
            Some(ended) = self.merge.tasks.join_next() => Some(ended),
            Some(ended) = self.shard.tasks.join_next() => Some(ended),
        };
        if let Some(ended) = ended {
            return ended.map_err(|error| Error::Internal(format!("a server failed: {error}")))?;
        }
        tracing::info!("stopping");
        let drain = async {
            self.merge.drain().await;
            self.shard.drain().await;
        };
        _ = tokio::time::timeout(DRAIN_TIMEOUT, drain).await;
        Ok(())
    }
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
    ) {
        let stop = &self.stop;
        self.tasks.spawn(serve_grpc(
            listeners.grpc,
            grpc,
            service_names,
            ready.clone(),
            stop.clone(),
        ));
        if let Some((listener, guard)) = listeners.http {
            self.tasks.spawn(serve_http(listener, http, guard, ready.clone(), stop.clone()));
        }
    }

    async fn drain(&mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}
