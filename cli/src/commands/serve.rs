//! `up`, `shard-server` and `merge-server`. Each binds its ports first, so that a port in use
//! leaves nothing behind.

use std::path::PathBuf;

use clap::{Args, value_parser};
use quadrat_core::Result;
use quadrat_service::Address;
use quadrat_shard_server::Config;
use quadrat_sketch::SLOTS;

use crate::logs::announce;
use crate::process::Process;
use crate::servers::{
    Addresses, CleanUpArgs, ClusterArgs, CredentialArgs, ListenArgs, LocalCluster, MergeListenArgs,
    PROTOCOL, QueryLimitArgs, ResourceArgs, Servers, StoreArgs,
};

#[derive(Args)]
pub struct UpArgs {
    /// The folder for the store and the cache
    #[arg(long, env = "QUADRAT_DATA", value_name = "DIR", default_value = "quadrat-data")]
    data: PathBuf,
    /// A store to use in place of the one in --data: a folder, or s3://BUCKET/PREFIX
    #[arg(long, env = "QUADRAT_STORE", value_name = "URL")]
    store: Option<String>,
    #[command(flatten)]
    credentials: CredentialArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

pub async fn up(args: UpArgs, process: &Process) -> Result<()> {
    let listeners = args.cluster.listen.bind().await?;
    let url = args.store.map_or_else(|| LocalCluster::store_url(&args.data), Ok)?;
    let Some(store) = process.stop.run_until_cancelled(args.credentials.open(&url)).await else {
        return Ok(());
    };
    let serving = Some((listeners, args.cluster.clean_up.retention()));
    let cluster = LocalCluster::start(store?, &args.data, &args.cluster.local, serving).await?;
    tracing::info!("serving `{}` with {} shards", args.data.display(), args.cluster.local.shards);
    if process.stop.run_until_cancelled(cluster.ready()).await.is_some() {
        announce_merge_server(cluster.addresses);
    }
    cluster.servers.run_until(process).await
}

const SHARD_HTTP_HELP: &str = "Where to serve /healthz, /readyz and /metrics";

#[derive(Args)]
// A machine often has several shard servers, so no port is the usual one.
#[command(mut_arg("listen", |flag| flag.default_value(None).required(true)))]
#[command(mut_arg("http", |flag| flag.default_value(None).help(SHARD_HTTP_HELP)))]
pub struct ShardServerArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// The folder for the index, which is rebuilt from the store if it is lost
    #[arg(long, env = "QUADRAT_CACHE", value_name = "DIR")]
    cache: PathBuf,
    /// This shard's number, from 0
    #[arg(long, env = "QUADRAT_SHARD", value_name = "I")]
    shard: u32,
    /// How many shards the cluster has
    #[arg(long, env = "QUADRAT_SHARDS", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(SLOTS)))]
    shards: u32,
    #[command(flatten)]
    listen: ListenArgs,
    #[command(flatten)]
    resources: ResourceArgs,
}

impl ShardServerArgs {
    pub fn check(&self) -> Result<(), String> {
        let Self { shard, shards, .. } = self;
        if shard >= shards {
            return Err(format!("--shard counts from 0, so {shard} is not one of {shards} shards"));
        }
        self.listen.check(None)
    }
}

pub async fn shard_server(args: ShardServerArgs, process: &Process) -> Result<()> {
    let listeners = args.listen.bind(None).await?;
    let addresses = listeners.addresses;
    let Some(store) = process.stop.run_until_cancelled(args.store.open()).await else {
        return Ok(());
    };
    let config = Config {
        store: store?,
        cache: args.cache,
        shard: args.shard,
        shards: args.shards,
        resources: args.resources.resources(),
        protocol: PROTOCOL,
        is_long_lived: true,
    };
    let mut servers = Servers::default();
    servers.start_shard(config, listeners).await?;
    announce(addresses);
    servers.run_until(process).await
}

#[derive(Args)]
pub struct MergeServerArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// The shard servers, in any order
    #[arg(long, env = "QUADRAT_SHARD_SERVERS", value_name = "HOST:PORT,...", required = true)]
    #[arg(value_delimiter = ',', value_parser = server_address)]
    shard_servers: Vec<String>,
    #[command(flatten)]
    listen: MergeListenArgs,
    #[command(flatten)]
    resources: ResourceArgs,
    #[command(flatten)]
    limits: QueryLimitArgs,
    #[command(flatten)]
    clean_up: CleanUpArgs,
}

impl MergeServerArgs {
    pub fn check(&self) -> Result<(), String> {
        self.listen.check().and(self.limits.check())
    }
}

fn server_address(text: &str) -> Result<String> {
    text.trim().parse::<Address>().map(|_| text.trim().to_owned())
}

pub async fn merge_server(args: MergeServerArgs, process: &Process) -> Result<()> {
    let listeners = args.listen.bind().await?;
    let addresses = listeners.addresses;
    let Some(store) = process.stop.run_until_cancelled(args.store.open()).await else {
        return Ok(());
    };
    let (store, resources) = (store?, args.resources.resources());
    let mut servers = Servers::default();
    let kept = Some(args.clean_up.retention());
    servers.start_merge(store, &args.shard_servers, resources, &args.limits, kept, listeners)?;
    announce_merge_server(addresses);
    servers.run_until(process).await
}

fn announce_merge_server(addresses: Addresses) {
    // First, since scripts wait for the next line.
    if let Some(postgres) = addresses.postgres {
        announce(format_args!("postgres: {postgres}"));
    }
    announce(addresses);
    if let Some(http) = addresses.http {
        announce(format_args!("dashboard: {}://{http}/", addresses.scheme));
    }
}
