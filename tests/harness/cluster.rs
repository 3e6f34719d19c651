//! A whole cluster in a temporary folder, laid out as `up --data` lays it out.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use quadrat_proto::v1::table_service_client::TableServiceClient;
use serde_json::{Value, json};
use tempfile::TempDir;
use tonic::transport::Channel;

use super::{Output, Server, Store, quadrat, s3_endpoint, store_url};

pub struct Cluster {
    /// The merge server, or the one process of `up`.
    pub merge: Server,
    /// In shard order. Empty under `up`.
    pub shards: Vec<Server>,
    /// What `--store` takes.
    pub store_url: String,
    /// Last, so that the servers end before it is removed.
    folder: TempDir,
}

impl Cluster {
    /// `quadrat up`, ready.
    pub fn up(shards: usize) -> Self {
        Self::up_with(shards, &[])
    }

    pub fn up_with(shards: usize, flags: &[&str]) -> Self {
        Self::up_on(s3_endpoint().is_some(), shards, flags)
    }

    /// `quadrat up` with its store in its folder even where others are on S3, for a test of
    /// `--data` or of the disk.
    pub fn up_on_folder(shards: usize) -> Self {
        Self::up_on(false, shards, &[])
    }

    fn up_on(s3: bool, shards: usize, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let (store, shards) = (folder.path().join("store"), shards.to_string());
        let store_url = if s3 { store_url(&store) } else { store.to_str().unwrap().into() };
        let mut args = vec!["up", "--data", folder.path().to_str().unwrap(), "--shards", &shards];
        if s3 {
            args.extend(["--store", &store_url]);
        }
        let merge = Server::start(&[&args, flags].concat());
        Self { merge, shards: Vec::new(), store_url, folder }
    }

    /// One more `quadrat up` on this cluster's store and cache, ready.
    pub fn another_up(&self, shards: usize) -> Server {
        let (data, shards) = (self.folder.path().to_str().unwrap(), shards.to_string());
        Server::start(&["up", "--data", data, "--store", &self.store_url, "--shards", &shards])
    }

    /// A process for each shard server and one for the merge server, all ready.
    pub fn separate(shards: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let store = folder.path().join("store");
        let cache = |shard: usize| folder.path().join("cache").join(shard.to_string());
        let start = |shard| Server::shard(&store, &cache(shard), shard, shards, &[]);
        let shards: Vec<Server> = (0..shards).map(start).collect();
        shards.iter().for_each(Server::wait_ready);
        let addresses: Vec<_> = shards.iter().map(|shard| shard.grpc).collect();
        let merge = Server::merge(&store, &addresses, &[]);
        merge.wait_ready();
        Self { merge, shards, store_url: store_url(&store), folder }
    }

    /// Puts a new merge server before the shard servers of [`Self::separate`].
    pub fn replace_merge_server(&mut self, flags: &[&str]) {
        let addresses: Vec<_> = self.shards.iter().map(|shard| shard.grpc).collect();
        self.merge = Server::merge(&self.path("store"), &addresses, flags);
        self.merge.wait_ready();
    }

    /// The store's files, in a folder or on S3.
    pub fn store(&self) -> Store {
        Store::at(&self.store_url)
    }

    /// A path in the cluster's folder, which holds `cache`. The harness takes its `store` to mean
    /// the store, wherever that is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the cluster's folder, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().into()
    }

    /// A client command that points at this cluster.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = quadrat();
        command.args(args).args(["--server", &self.merge.url()]);
        command
    }

    /// Runs a client command to its end.
    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Writes a file and loads it, which must succeed. Gives what `--format json` prints.
    #[track_caller]
    pub fn load(
        &self,
        table: &str,
        file_name: &str,
        contents: impl AsRef<[u8]>,
        flags: &[&str],
    ) -> Value {
        let path = self.write(file_name, contents);
        self.run(&[&["load", table, &path, "--format", "json"], flags].concat()).json()
    }

    /// `POST /v1/query`: the result, or the `error` object.
    #[track_caller]
    pub fn try_query(&self, sql: &str) -> Result<Value, Value> {
        let headers = [("Content-Type", "application/json")];
        let response =
            self.merge.request("POST", "/v1/query", &headers, &json!({ "sql": sql }).to_string());
        let mut body = response.json();
        if response.status == 200 { Ok(body) } else { Err(body["error"].take()) }
    }

    /// The whole result of a query that must succeed.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Value {
        match self.try_query(sql) {
            Ok(result) => result,
            Err(error) => panic!("{sql}\n{error}"),
        }
    }

    /// The `rows` of a query that must succeed.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Value {
        self.query(sql)["rows"].take()
    }

    /// A gRPC connection to the merge server.
    pub async fn channel(&self) -> Channel {
        Channel::from_shared(self.merge.url()).unwrap().connect().await.unwrap()
    }

    pub async fn tables(&self) -> TableServiceClient<Channel> {
        TableServiceClient::new(self.channel().await)
    }
}
