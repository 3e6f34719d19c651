//! `health`: a probe for images that have no other program.

use std::time::Duration;

use clap::Args;
use quadrat_core::{Error, Result};
use quadrat_service::{Address, from_status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::client::DEFAULT_SERVER;
use crate::output::print;
use crate::servers::CallerArgs;

const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Args)]
pub struct HealthArgs {
    /// The gRPC address of a merge server or a shard server
    #[arg(long, env = "QUADRAT_SERVER", value_name = "URL", default_value = DEFAULT_SERVER)]
    server: String,
    #[command(flatten)]
    caller: CallerArgs,
}

impl HealthArgs {
    pub fn check(&self) -> Result<(), String> {
        self.server.parse::<Address>().map(drop).map_err(|error| format!("--server: {error}"))
    }
}

pub async fn run(args: HealthArgs) -> Result<()> {
    let mut client = HealthClient::new(args.caller.dialer()?.link(&args.server.parse()?, None)?);
    let reply = tokio::time::timeout(PATIENCE, client.check(HealthCheckRequest::default())).await;
    let problem = match reply {
        Ok(Ok(reply)) if reply.get_ref().status() == ServingStatus::Serving => {
            return print("ready\n");
        }
        Ok(Ok(_)) => Error::Unavailable("it is starting or stopping".into()),
        Ok(Err(status)) => from_status(status),
        Err(_) => Error::Unavailable(format!("it gave no answer in {} s", PATIENCE.as_secs())),
    };
    Err(problem.context(format!("the server at {} is not ready", args.server)))
}
