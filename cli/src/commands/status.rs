//! `status`.

use quadrat_core::{Error, Result};
use quadrat_proto::v1::GetStatusRequest;
use quadrat_proto::{from_status, json};

use crate::client::ClientArgs;
use crate::output::{print_report, records};

pub async fn run(client: ClientArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    connection.indexed().await;
    let reply = connection.tables().get_status(GetStatusRequest {}).await;
    let status = reply.map_err(from_status)?.into_inner();

    let report = json::status(&status);
    let fields = ["shard", "shards", "address", "ready", "rows", "index_bytes", "problem"];
    print_report(client.format, &report, &fields, records(&report["shard_servers"]))?;
    match status.ready {
        true => Ok(()),
        false => Err(Error::Unavailable(status.problem).context("the cluster is not ready")),
    }
}
