//! A whole cluster in this process, on one folder. Calls within the process go to private ports,
//! which ask for a token that no other process knows.

use std::net::SocketAddr;
use std::path::Path;

use clap::{Args, value_parser};
use quadrat_core::{Error, Result, invalid};
use quadrat_merge_server::api::Retention;
use quadrat_service::{Dialer, Token};
use quadrat_shard_server::{Config, ShardServer};
use quadrat_store::Store;
use tokio::sync::watch;

use super::{
    Addresses, CleanUpArgs, Listeners, MergeListenArgs, PROTOCOL, QueryLimitArgs, ResourceArgs,
    Servers, TimingArgs,
};

/// Each takes three sockets, and a process often gets no more than 1,024 files.
const MAX_SHARDS: i64 = 256;

#[derive(Args)]
pub struct LocalArgs {
    /// How many shards to run
    #[arg(long, env = "QUADRAT_SHARDS", value_name = "N", default_value_t = 4)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_SHARDS))]
    pub shards: u32,
    #[command(flatten)]
    resources: ResourceArgs,
    #[command(flatten)]
    pub limits: QueryLimitArgs,
}

/// The flags of a cluster that serves other processes.
#[derive(Args)]
pub struct ClusterArgs {
    #[command(flatten)]
    pub listen: MergeListenArgs,
    #[command(flatten)]
    pub local: LocalArgs,
    #[command(flatten)]
    pub clean_up: CleanUpArgs,
}

impl ClusterArgs {
    pub fn check(&self) -> Result<(), String> {
        self.listen.check().and(self.local.limits.check())
    }
}

pub struct LocalCluster {
    pub servers: Servers,
    pub addresses: Addresses,
    /// The merge server's private port, and how to be let in there.
    pub private: (SocketAddr, Dialer),
    /// Every server's readiness, the merge server's last.
    ready: Vec<watch::Receiver<bool>>,
    store: Store,
}

impl LocalCluster {
    pub fn exists(folder: &Path) -> bool {
        folder.join("store").is_dir()
    }

    /// It is absolute, so that no folder's name is taken for a URL.
    pub fn store_url(folder: &Path) -> Result<String> {
        let store = std::path::absolute(folder.join("store"))?;
        let not_text = || invalid!("the path `{}` is not UTF-8; rename it", store.display());
        store.to_str().map(str::to_owned).ok_or_else(not_text)
    }

    pub async fn open_store(folder: &Path) -> Result<Store> {
        Store::open(&Self::store_url(folder)?).await
    }

    /// The cache goes in `folder`. `serving` has the public ports, and what upkeep keeps. Without it,
    /// the cluster serves one command and does nothing in the background.
    pub async fn start(
        store: Store,
        folder: &Path,
        args: &LocalArgs,
        serving: Option<(Listeners, Retention)>,
    ) -> Result<Self> {
        let (public, retention) = serving.unzip();
        let (resources, token) = (args.resources.resources(), Token::random()?);
        let timing = public.as_ref().map_or(TimingArgs::UNWATCHED, |public| public.timing);
        let mut servers = Servers::default();
        let (mut shard_servers, mut ready) = (Vec::new(), Vec::new());
        for shard in 0..args.shards {
            let config = Config {
                store: store.clone(),
                cache: folder.join("cache"),
                shard,
                shards: args.shards,
                resources: resources.clone(),
                protocol: PROTOCOL,
                is_long_lived: public.is_some(),
            };
            let listeners = Listeners::private(&token, timing).await?;
            shard_servers.push(listeners.addresses.grpc.to_string());
            ready.push(servers.start_shard(config, listeners).await?);
        }
        let mut listeners = Listeners::private(&token, timing).await?;
        let private = (listeners.addresses.grpc, listeners.dialer.clone());
        if let Some(public) = public {
            listeners.grpc.extend(public.grpc);
            (listeners.http, listeners.postgres) = (public.http, public.postgres);
            listeners.addresses = public.addresses;
        }
        let addresses = listeners.addresses;
        ready.push(servers.start_merge(
            store.clone(),
            &shard_servers,
            resources,
            &args.limits,
            retention,
            listeners,
        )?);
        Ok(Self { servers, addresses, private, ready, store })
    }

    /// Deletes every file of the store and the cache that holds rows which `table` no longer has.
    /// It must be the last use of a cluster that serves one command.
    pub async fn erase(&self, table: &str) -> Result<()> {
        let shard_servers = &self.servers.shard_servers;
        // They may be indexing the old files, and would keep a lease on them.
        shard_servers.iter().for_each(ShardServer::stop);
        let waiting = self.store.erase(table).await?;
        shard_servers[0].sweep_cache().await?;
        match waiting {
            0 => Ok(()),
            _ => Err(Error::Unavailable(format!(
                "work in progress may need {waiting} of the files; run `quadrat clean-up` later"
            ))),
        }
    }

    /// Waits until every shard has indexed the store.
    pub async fn indexed(&self) {
        all_true(&self.ready[..self.ready.len() - 1]).await;
    }

    /// Waits until the merge server has seen that, too.
    pub async fn ready(&self) {
        all_true(&self.ready).await;
    }
}

async fn all_true(flags: &[watch::Receiver<bool>]) {
    for mut flag in flags.iter().cloned() {
        _ = flag.wait_for(|flag| *flag).await;
    }
}
