//! `status`.

use quadrat_core::{Error, Result};
use quadrat_proto::v1::GetStatusRequest;
use serde_json::json;

use crate::client::{ClientArgs, reply};
use crate::output::{Format, print, print_report, records};

pub async fn run(client: ClientArgs) -> Result<()> {
    let connection = client.connect_indexed().await?;
    let status = reply(connection.tables().get_status(GetStatusRequest {}).await)?;

    let report = json!(status);
    let fields = [
        "shard",
        "shards",
        "address",
        "ready",
        "rows",
        "index_bytes",
        "problem",
        "in_use",
        "lag_files",
    ];
    print_report(client.format, &report, &fields, records(&report["shard_servers"]))?;
    if let (Format::Table, Some(shards), Some(skew)) = (client.format, status.shards, status.skew) {
        print(&format!(
            "shards in use: {shards}; the fullest has {skew:.2} times the mean rows\n"
        ))?;
    }
    match status.ready {
        true => Ok(()),
        false => Err(Error::Unavailable(status.problem).context("the cluster is not ready")),
    }
}
