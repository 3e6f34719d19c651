//! `status`.

use quadrat_core::{Error, Result};
use quadrat_proto::from_status;
use quadrat_proto::v1::{GetStatusRequest, ShardServerStatus};
use serde_json::{Value as Json, json};

use crate::client::ClientArgs;
use crate::output::{or_null, print_report};

pub async fn run(client: ClientArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    connection.indexed().await;
    let reply = connection.tables().get_status(GetStatusRequest {}).await;
    let status = reply.map_err(from_status)?.into_inner();

    let servers: Vec<_> = status.shard_servers.iter().map(to_json).collect();
    let problem = or_null(&status.problem);
    let report = json!({"ready": status.ready, "problem": problem, "shard_servers": servers});
    let fields = ["shard", "shards", "address", "ready", "rows", "index_bytes", "problem"];
    print_report(client.format, &report, &fields, &servers)?;
    match status.ready {
        true => Ok(()),
        false => Err(Error::Unavailable(status.problem).context("the cluster is not ready")),
    }
}

fn to_json(server: &ShardServerStatus) -> Json {
    json!({
        "shard": server.shard,
        "shards": server.shards,
        "address": server.address,
        "ready": server.ready,
        "rows": server.rows,
        "index_bytes": server.index_bytes,
        "problem": or_null(&server.problem),
    })
}
