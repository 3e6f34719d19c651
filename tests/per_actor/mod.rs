//! What `docs/per-actor.md` says, on a running cluster. `tests/nested/` compares random queries with DuckDB.

mod forms;
mod funnels;
mod limits;
mod sampling;

use serde_json::{Value, json};

use crate::harness::Cluster;

const KEYS: [&str; 4] = ["--actor", "who", "--time", "ts"];

fn warnings(result: &Value) -> String {
    result["warnings"].to_string()
}

#[track_caller]
fn refusal(cluster: &Cluster, sql: &str) -> String {
    cluster.try_query(sql).expect_err(sql)["message"].as_str().unwrap().into()
}
