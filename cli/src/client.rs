//! How a client command reaches a cluster: over the network, or by running one for the occasion.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use quadrat_core::{Error, Result};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_proto::v1::query_service_server::SERVICE_NAME;
use quadrat_proto::v1::table_service_client::TableServiceClient;
use quadrat_proto::v1::{QueryRequest, QueryResponse, Value};
use quadrat_service::{Address, Dialer, Link, from_status, root_cause, tls};
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

pub use crate::output::Format;
use crate::servers::{CallerArgs, LocalArgs, LocalCluster};

pub const DEFAULT_SERVER: &str = "http://127.0.0.1:7420";

#[derive(Args)]
pub struct ClientArgs {
    /// The merge server's gRPC address
    #[arg(long, env = "QUADRAT_SERVER", value_name = "URL", default_value = DEFAULT_SERVER)]
    server: String,
    #[command(flatten)]
    caller: CallerArgs,
    /// Instead of calling a server, run a cluster on this folder for this one command
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    #[command(flatten, next_help_heading = "Without a server")]
    local: LocalArgs,
}

impl ClientArgs {
    /// Refuses flags that would have no effect. `own_cluster` is for a command that makes its own.
    pub fn check(&self, given: &ArgMatches, own_cluster: bool) -> Result<(), String> {
        let typed = |id: &str| given.value_source(id) == Some(ValueSource::CommandLine);
        if own_cluster || self.data.is_some() {
            if let Some(id) =
                ["server", "token", "token_file", "tls_ca"].into_iter().find(|id| typed(id))
            {
                let flag = id.replace('_', "-");
                return Err(format!(
                    "--{flag} can't go with --data or --file, which need no server"
                ));
            }
            return self.local.check();
        }
        self.server.parse::<Address>().map_err(|error| format!("--server: {error}"))?;
        let local_flags = LocalArgs::augment_args(clap::Command::default());
        match local_flags.get_arguments().find(|flag| typed(flag.get_id().as_str())) {
            None => Ok(()),
            Some(flag) => Err(format!(
                "--{} needs --data; a running server has its own",
                flag.get_long().unwrap_or_default()
            )),
        }
    }

    /// Makes the `--data` folder if need be.
    pub async fn connect(&self) -> Result<Connection> {
        match &self.data {
            Some(folder) => self.connect_on(folder).await,
            None => Connection::to_server(&self.server, &self.caller.dialer()?).await,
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

    /// Runs a cluster on `folder`, for as long as the connection lives.
    pub async fn connect_on(&self, folder: &Path) -> Result<Connection> {
        let cluster = LocalCluster::start(folder, &self.local, None, None).await?;
        let connection = Connection::within(&cluster).await?;
        Ok(Connection { local: Some(cluster), ..connection })
    }
}

pub struct Connection {
    link: Link,
    local: Option<LocalCluster>,
}

impl Connection {
    async fn to_server(address: &str, dialer: &Dialer) -> Result<Self> {
        let link = dialer.link(&address.parse()?, None)?;
        // An HTTP port or a shard server takes the connection too.
        let probe = HealthCheckRequest { service: SERVICE_NAME.into() };
        let Err(status) = HealthClient::new(link.clone()).check(probe).await else {
            return Ok(Self { link, local: None });
        };
        let absent = |cause: &str| {
            format!("{cause}; start one with `quadrat up`, or give its gRPC address with --server")
        };
        let problem = match (status.source(), status.code()) {
            (Some(cause), _) => tls::explain(cause).unwrap_or_else(|| absent(&root_cause(cause))),
            (_, Code::InvalidArgument) => status.message().to_owned(),
            _ => absent("something else answers there"),
        };
        Err(Error::Unavailable(format!("can't reach a server at {address}: {problem}")))
    }

    /// To a cluster in this process, whatever it asks of other callers.
    pub async fn within(cluster: &LocalCluster) -> Result<Self> {
        let (address, dialer) = &cluster.private;
        Self::to_server(&address.to_string(), dialer).await
    }

    pub fn tables(&self) -> TableServiceClient<Link> {
        TableServiceClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn queries(&self) -> QueryServiceClient<Link> {
        QueryServiceClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// Waits for a cluster in this process to index its store, which is no query's time to spend.
    pub async fn indexed(&self) {
        if let Some(cluster) = &self.local {
            cluster.indexed().await;
        }
    }

    /// A whole result as one page, so that nothing is printed of one that fails midway.
    pub async fn query(&self, sql: &str, params: &[Value]) -> Result<QueryResponse> {
        let request = QueryRequest { sql: sql.to_owned(), params: params.to_vec() };
        let mut pages = self.queries().query(request).await.map_err(from_status)?.into_inner();
        let mut whole = QueryResponse::default();
        while let Some(page) = pages.message().await.map_err(from_status)? {
            whole.columns.extend(page.columns);
            whole.rows.extend(page.rows);
            whole.summary = page.summary;
        }
        match whole.summary {
            Some(_) => Ok(whole),
            None => Err(Error::Unavailable("the server's reply was cut off; try again".into())),
        }
    }
}
