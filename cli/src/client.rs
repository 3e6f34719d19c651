//! How a client command reaches a cluster: over the network, or by running one for the occasion.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{ArgMatches, Args, ValueEnum};
use quadrat_core::{Error, Result};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_proto::v1::query_service_server::SERVICE_NAME;
use quadrat_proto::v1::table_service_client::TableServiceClient;
use quadrat_proto::v1::{QueryArrowRequest, QueryRequest, QueryResponse, ResultSummary, Value};
use quadrat_service::{Address, Dialer, Link, from_status, root_cause, tls};
use tonic::{ConnectError, Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::flags::typed_flag;
pub use crate::output::Format;
use crate::output::{counted, note};
use crate::servers::{CallerArgs, LocalArgs, LocalCluster};

const DEFAULT_SERVER: &str = "http://127.0.0.1:7420";
/// A call that fails later than this had reached the server.
const AT_ONCE: Duration = Duration::from_secs(1);

/// A running server, and how to be let in there.
#[derive(Args)]
pub struct ServerArgs {
    /// The merge server's gRPC address
    #[arg(long, env = "QUADRAT_SERVER", value_name = "URL", default_value = DEFAULT_SERVER)]
    pub server: String,
    #[command(flatten)]
    pub caller: CallerArgs,
}

impl ServerArgs {
    pub fn check(&self) -> Result<(), String> {
        self.server.parse::<Address>().map(drop).map_err(|error| format!("--server: {error}"))
    }
}

// `F` lists the formats that the command can print. A doc comment here would show in `--help`.
#[derive(Args)]
pub struct ClientArgs<F: ValueEnum + Clone + Send + Sync + 'static = Format> {
    #[command(flatten)]
    remote: ServerArgs,
    /// Instead of calling a server, run a cluster on this folder for this one command
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table")]
    pub format: F,
    #[command(flatten, next_help_heading = "Without a server")]
    local: LocalArgs,
}

impl<F: ValueEnum + Clone + Send + Sync + 'static> ClientArgs<F> {
    /// Refuses flags that would have no effect. `own_cluster` is for a command that makes its own.
    pub fn check(&self, given: &ArgMatches, own_cluster: bool) -> Result<(), String> {
        if own_cluster || self.data.is_some() {
            return typed_flag::<ServerArgs>(given).map_or(self.local.limits.check(), |flag| {
                Err(format!("--{flag} can't go with --data or --file, which need no server"))
            });
        }
        self.remote.check()?;
        match typed_flag::<LocalArgs>(given) {
            Some(flag) => Err(format!("--{flag} needs --data; a running server has its own")),
            None => Ok(()),
        }
    }

    /// Makes the `--data` folder if need be.
    pub async fn connect(&self) -> Result<Connection> {
        match &self.data {
            Some(folder) => self.connect_on(folder).await,
            None => Connection::to_server(&self.remote.server, &self.remote.caller.dialer()?).await,
        }
    }

    /// For a command that has no use for a new, empty `--data` folder.
    pub async fn connect_existing(&self) -> Result<Connection> {
        match &self.data {
            Some(folder) if !LocalCluster::exists(folder) => Err(Error::NotFound(format!(
                "no Quadrat data in `{}`; check --data, or fill it with `quadrat load`",
                folder.display()
            ))),
            _ => self.connect().await,
        }
    }

    /// Also waits for a cluster in this process to index its store, so that no query times out.
    pub async fn connect_indexed(&self) -> Result<Connection> {
        let connection = self.connect_existing().await?;
        if let Some(cluster) = &connection.local {
            cluster.indexed().await;
        }
        Ok(connection)
    }

    /// Connects for one call to the table service.
    pub async fn call_tables<T>(
        &self,
        call: impl AsyncFnOnce(&mut TableServiceClient<Link>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let connection = self.connect_existing().await?;
        reply(call(&mut connection.tables()).await)
    }

    /// Connects for one call to the query service.
    pub async fn call_queries<T>(
        &self,
        call: impl AsyncFnOnce(&mut QueryServiceClient<Link>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let connection = self.connect_indexed().await?;
        reply(call(&mut connection.queries()).await)
    }

    /// Runs a cluster on `folder`, for as long as the connection lives.
    pub async fn connect_on(&self, folder: &Path) -> Result<Connection> {
        let store = LocalCluster::open_store(folder).await?;
        let cluster = LocalCluster::start(store, folder, &self.local, None).await?;
        let connection = Connection::within(&cluster).await?;
        Ok(Connection { local: Some(cluster), ..connection })
    }
}

pub fn reply<T>(outcome: Result<Response<T>, Status>) -> Result<T> {
    outcome.map(Response::into_inner).map_err(from_status)
}

/// For a call that is safe to repeat. A server that is stopping tells its connections to go away, and
/// tonic fails the call that meets that news, although the server never saw it.
pub async fn reply_on_any_connection<T, F: Future<Output = Result<Response<T>, Status>>>(
    call: impl Fn() -> F,
) -> Result<T> {
    let began = Instant::now();
    match call().await {
        Err(status) if status.source().is_some() && began.elapsed() < AT_ONCE => {
            reply(call().await)
        }
        outcome => reply(outcome),
    }
}

pub fn cut_off() -> Error {
    Error::Unavailable("the server's reply was cut off; try again".into())
}

pub struct Connection {
    link: Link,
    /// It connects only if it is used.
    uploads: Link,
    local: Option<LocalCluster>,
}

impl Connection {
    async fn to_server(address: &str, dialer: &Dialer) -> Result<Self> {
        let link = dialer.link(&address.parse()?, None)?;
        let is_plain = dialer.authorities.is_none() && !address.starts_with("https://");
        // An HTTP port or a shard server takes the connection too.
        let probe = HealthCheckRequest { service: SERVICE_NAME.into() };
        let Err(status) = HealthClient::new(link.clone()).check(probe).await else {
            return Ok(Self {
                link,
                uploads: dialer.link_for_uploads(&address.parse()?)?,
                local: None,
            });
        };
        let absent = |cause: &str| {
            format!("{cause}; start one with `quadrat up`, or give its gRPC address with --server")
        };
        let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
        let connected = !causes.any(|cause| cause.is::<ConnectError>());
        let problem = match status.source() {
            None => absent("something else answers there"),
            // A TLS port just hangs up on plain text, so this can only be a guess.
            Some(cause) if connected && is_plain => absent(&format!(
                "{} (if the server takes only TLS, call it with https://)",
                root_cause(cause)
            )),
            Some(cause) => tls::explain(cause).unwrap_or_else(|| absent(&root_cause(cause))),
        };
        Err(Error::Unavailable(format!("can't reach a server at {address}: {problem}")))
    }

    /// Connects to the private port of a cluster in this process.
    pub async fn within(cluster: &LocalCluster) -> Result<Self> {
        let (address, dialer) = &cluster.private;
        Self::to_server(&address.to_string(), dialer).await
    }

    /// Follows a removal from `table`. A cluster in this process erases the rows now, and those
    /// of earlier removals too. A server does so `within_seconds`, if it removed any.
    pub async fn erase(self, table: &str, within_seconds: Option<u64>) -> Result<()> {
        if let Some(cluster) = &self.local {
            let erased = cluster.erase(table).await;
            return erased.map_err(|it| {
                it.context("the change is made, but the old rows are still on disk")
            });
        }
        if let Some(seconds @ 1..) = within_seconds {
            note(format!(
                "note: the server erases the old rows from its store and caches within {}, if it \
                 keeps running and no query still reads them; `quadrat clean-up` does so now",
                counted(seconds.div_ceil(60), "minute")
            ));
        }
        Ok(())
    }

    pub fn tables(&self) -> TableServiceClient<Link> {
        TableServiceClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// The same service, for a call that sends rows.
    pub fn loads(&self) -> TableServiceClient<Link> {
        TableServiceClient::new(self.uploads.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn queries(&self) -> QueryServiceClient<Link> {
        QueryServiceClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// A whole result as one page, so that nothing is printed of one that fails midway.
    pub async fn query(&self, sql: &str, params: &[Value]) -> Result<QueryResponse> {
        let mut whole = QueryResponse::default();
        let add = |page: QueryResponse| {
            whole.columns.extend(page.columns);
            whole.rows.extend(page.rows);
            whole.summary = page.summary;
        };
        self.for_each_page(sql, params, add).await?;
        Ok(whole)
    }

    /// A whole result as an Arrow IPC stream.
    pub async fn query_arrow(
        &self,
        sql: &str,
        params: &[Value],
    ) -> Result<(Vec<u8>, ResultSummary)> {
        let request = QueryArrowRequest { sql: sql.to_owned(), params: params.to_vec() };
        let call = || async { self.queries().query_arrow(request.clone()).await };
        let mut pages = reply_on_any_connection(call).await?;
        let (mut stream, mut summary) = (Vec::new(), None);
        while let Some(page) = pages.message().await.map_err(from_status)? {
            stream.extend_from_slice(&page.arrow_ipc);
            summary = page.summary;
        }
        Ok((stream, summary.ok_or_else(cut_off)?))
    }

    /// Fails unless the last page has the summary.
    pub async fn for_each_page(
        &self,
        sql: &str,
        params: &[Value],
        mut visit: impl FnMut(QueryResponse),
    ) -> Result<()> {
        let request = QueryRequest { sql: sql.to_owned(), params: params.to_vec() };
        let call = || async { self.queries().query(request.clone()).await };
        let mut pages = reply_on_any_connection(call).await?;
        let mut is_whole = false;
        while let Some(page) = pages.message().await.map_err(from_status)? {
            is_whole = page.summary.is_some();
            visit(page);
        }
        is_whole.then_some(()).ok_or_else(cut_off)
    }
}
