//! A cluster's status as JSON.

use quadrat_proto::v1;
use serde_json::{Value as Json, json};

use super::or_null;

pub fn status(reply: &v1::GetStatusResponse) -> Json {
    json!({
        "ready": reply.ready,
        "problem": or_null(&reply.problem),
        "shards": reply.shards,
        "skew": reply.skew,
        "shard_servers": reply.shard_servers.iter().map(shard_server).collect::<Json>(),
    })
}

fn shard_server(server: &v1::ShardServerStatus) -> Json {
    json!({
        "shard": server.shard,
        "shards": server.shards,
        "address": server.address,
        "name": server.name,
        "ready": server.ready,
        "in_use": server.in_use,
        "rows": server.rows,
        "index_bytes": server.index_bytes,
        "lag_files": server.lag_files,
        "problem": or_null(&server.problem),
    })
}
