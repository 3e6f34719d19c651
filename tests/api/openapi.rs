//! `/openapi.json` against the routes, both ways.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::header;
use crate::harness::{Cluster, Output, Response, wait_for};
use crate::manual::checkout;

/// A described method of a described path.
struct Operation<'a> {
    path: &'a str,
    method: String,
    details: &'a Value,
    /// The path, with the description's examples in place of its parameters.
    url: String,
}

impl Operation<'_> {
    fn example_body(&self) -> String {
        let content = self.details["requestBody"]["content"].as_object();
        match content.and_then(|content| content.values().next()).map(|it| &it["example"]) {
            Some(Value::String(text)) => text.clone(),
            Some(example) => example.to_string(),
            None => String::new(),
        }
    }

    fn call(&self, cluster: &Cluster, headers: &[(&str, &str)]) -> Response {
        cluster.merge.request(&self.method, &self.url, headers, &self.example_body())
    }
}

fn operations(description: &Value) -> Vec<Operation<'_>> {
    let mut operations = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, details) in methods.as_object().unwrap() {
            let mut url = path.clone();
            for parameter in details["parameters"].as_array().into_iter().flatten() {
                let shared =
                    parameter["$ref"].as_str().and_then(|to| description.pointer(&to[1..]));
                let parameter = shared.unwrap_or(parameter);
                if parameter["in"] == "path" {
                    let name = format!("{{{}}}", parameter["name"].as_str().unwrap());
                    url = url.replace(&name, parameter["example"].as_str().unwrap());
                }
            }
            operations.push(Operation { path, method: method.to_uppercase(), details, url });
        }
    }
    operations
}

fn description_of(cluster: &Cluster) -> Value {
    cluster.merge.request("GET", "/openapi.json", &[], "").json()
}

fn load_visits(cluster: &Cluster) {
    let row = |i| format!("2026-01-{:02}T10:00:00Z,{i},p{},{i}.5\n", 1 + i % 28, i % 3);
    let csv = format!("ts,user_id,platform,amount\n{}", (0..2000).map(row).collect::<String>());
    cluster.load("visits", "visits.csv", csv, &["--actor", "user_id", "--time", "ts"]);
}

/// A router can't list its paths, so they are read from the code that adds them. The page's files
/// are no part of the API, and their paths aren't spelt out.
fn routed_paths() -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for folder in ["merge-server/src", "lib/service/src", "cli/src"] {
        for file in WalkDir::new(checkout().join(folder)).into_iter().map(Result::unwrap) {
            if file.path().extension().is_some_and(|extension| extension == "rs") {
                let code = std::fs::read_to_string(file.path()).unwrap();
                let code = code.split("#[cfg(test)]").next().unwrap();
                let calls = code.split(".route(").skip(1);
                for literal in calls.filter_map(|call| call.trim_start().strip_prefix('"')) {
                    paths.insert(literal.split('"').next().unwrap().replace("{*", "{"));
                }
            }
        }
    }
    paths
}

#[test]
fn every_route_is_described_and_every_described_one_answers() {
    let cluster = Cluster::up(2);
    load_visits(&cluster);
    let description = description_of(&cluster);
    assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
    let operations = operations(&description);
    let described: BTreeSet<_> = operations.iter().map(|it| it.path.to_owned()).collect();
    assert_eq!(described, routed_paths());

    for operation in &operations {
        let response = operation.call(&cluster, &[]);
        assert_eq!(response.status, 200, "{}: {response:?}", operation.path);

        let refusal = cluster.merge.request("TRACE", &operation.url, &[], "");
        let allowed = header(&refusal, "allow").unwrap().split(',').filter(|it| *it != "HEAD");
        let siblings = operations.iter().filter(|other| other.path == operation.path);
        let methods: BTreeSet<_> = siblings.map(|it| it.method.as_str()).collect();
        assert_eq!(methods, allowed.collect(), "{}", operation.path);
    }
}

#[test]
#[ignore = "needs Python with openapi-spec-validator"]
fn the_description_is_valid_and_real_replies_fit_it() {
    let mut cluster = Cluster::separate(2);
    cluster.replace_merge_server(&["--slow-query", "1us"]);
    load_visits(&cluster);
    cluster.load("plain", "plain.jsonl", r#"{"a": 1, "nothing": null}"#, &["--actor", "a"]);
    cluster.run(&["define", "visits", "users", "COUNT(DISTINCT user_id)"]).success();
    cluster.run(&["expire", "visits", "--after", "100 years"]).success();
    let description = description_of(&cluster);

    let mut replies = Vec::new();
    let mut keep = |method: &str, path: &str, status: u16, response: Response| {
        assert_eq!(response.status, status, "{path}: {response:?}");
        let media_type = header(&response, "content-type").unwrap().split(';').next();
        replies.push(json!({
            "method": method, "path": path, "status": status,
            "media_type": media_type, "body": response.body,
        }));
    };
    let rich = "SELECT ts::date, MIN(ts), MIN(platform), user_id > 9, users, 'NaN'::float,
        quantile(amount, 0.5) FROM visits GROUP BY 1, 4 SETTINGS unique_limit = 16";
    let (rich, wrong) = (json!({ "sql": rich }).to_string(), r#"{"sql": "SELECT"}"#);
    for (method, path, url, body, status) in [
        ("POST", "/v1/query", "/v1/query", &*rich, 200),
        ("POST", "/v1/query", "/v1/query?format=objects&bounds=true", &rich, 200),
        ("POST", "/v1/query", "/v1/query?format=csv&raw=true", &rich, 200),
        ("POST", "/v1/query", "/v1/query", wrong, 400),
        ("GET", "/v1/tables/{table}", "/v1/tables/plain", "", 200),
        ("GET", "/v1/tables/{table}", "/v1/tables/absent", "", 404),
        ("GET", "/v1/tables/{table}/stats", "/v1/tables/plain/stats?column=nothing", "", 200),
        (
            "GET",
            "/v1/tables/{table}/stats",
            "/v1/tables/visits/stats?column=ts&column=amount",
            "",
            200,
        ),
    ] {
        keep(method, path, status, cluster.merge.request(method, url, &[], body));
    }
    for operation in operations(&description) {
        keep(&operation.method, operation.path, 200, operation.call(&cluster, &[]));
    }

    cluster.shards[1].kill();
    keep("POST", "/v1/query", 503, cluster.merge.request("POST", "/v1/query", &[], &rich));
    let lost = wait_for("the loss to show", || {
        let status = cluster.merge.request("GET", "/v1/status", &[], "");
        (status.json()["ready"] == false).then_some(status)
    });
    keep("GET", "/v1/status", 200, lost);

    let both = json!({"description": description, "replies": replies});
    let mut check = Command::new("python3");
    check.arg(checkout().join("tests/api/fit_schemas.py"));
    let checked = Output::of(check.arg(cluster.write("replies.json", both.to_string()))).success();
    assert_eq!(checked.trim(), replies.len().to_string());
}
