//! `health`: a probe for images that have no other program.

use std::time::Duration;

use clap::Args;
use quadrat_core::{Error, Result};
use quadrat_service::from_status;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::client::ServerArgs;
use crate::output::print;

const PATIENCE: Duration = Duration::from_secs(4);
const SERVER_HELP: &str = "The gRPC address of a merge server or a shard server";

#[derive(Args)]
#[command(mut_arg("server", |flag| flag.help(SERVER_HELP)))]
pub struct HealthArgs {
    #[command(flatten)]
    pub remote: ServerArgs,
}

pub async fn run(HealthArgs { remote }: HealthArgs) -> Result<()> {
    let mut client =
        HealthClient::new(remote.caller.dialer()?.link(&remote.server.parse()?, None)?);
    let reply = tokio::time::timeout(PATIENCE, client.check(HealthCheckRequest::default())).await;
    let problem = match reply {
        Ok(Ok(reply)) if reply.get_ref().status() == ServingStatus::Serving => {
            return print("ready\n");
        }
        Ok(Ok(_)) => Error::Unavailable("it is starting or stopping".into()),
        Ok(Err(status)) => from_status(status),
        Err(_) => Error::Unavailable(format!("it gave no answer in {} s", PATIENCE.as_secs())),
    };
    Err(problem.context(format!("the server at {} is not ready", remote.server)))
}
