//! Column statistics, and the estimates made from them.

mod columns;
mod estimates;
mod real_data;

use serde_json::{Value as Json, json};

use crate::harness::Cluster;

const METHODS: [&str; 6] = [
    "cms-histogram",
    "cms-uniform",
    "cms-heavy-hitters",
    "exact-or-histogram",
    "mcv-histogram",
    "auto",
];

/// The `columns` that `stats` prints, given a table and perhaps some of its columns.
#[track_caller]
fn stats(cluster: &Cluster, names: &[&str]) -> Vec<Json> {
    let report = cluster.run(&[&["stats", "--format", "json"], names].concat()).json();
    report["columns"].as_array().unwrap().clone()
}

fn fields(object: &Json, names: &str) -> Json {
    names.split(' ').map(|name| object[name].clone()).collect()
}

#[track_caller]
fn estimate(cluster: &Cluster, table: &str, predicate: &str, method: &str) -> f64 {
    let body = json!({"table": table, "predicate": predicate, "method": method});
    let reply = cluster.merge.request("POST", "/v1/estimate", &[], &body.to_string()).json();
    assert_eq!(reply["method"], method, "{predicate}: {reply}");
    reply["rows"].as_f64().unwrap()
}

#[track_caller]
fn estimate_join(cluster: &Cluster, left: &str, right: &str, method: &str) -> f64 {
    let args = ["estimate-join", left, right, "--method", method, "--format", "json"];
    cluster.run(&args).json()["rows"].as_f64().unwrap()
}
