//! Runs the examples in the README, and in the manual's pages on commands and APIs.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Cluster, Output};

const CLI: &str = include_str!("../../docs/cli.md");
const README: &str = include_str!("../../README.md");
const LOADTEST: &str = include_str!("../../docs/loadtest.md");
const STREAMS: &str = include_str!("../../docs/streams.md");
const API: &str = include_str!("../../docs/api.md");
const STATISTICS: &str = include_str!("../../docs/statistics.md");

/// The contents of a page's fenced blocks in one language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let found: Vec<_> =
        fenced.filter_map(|b| b.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty(), "no {language} block");
    found
}

/// Each `$ command` of a page, with the output shown for it. A command goes on over indented lines.
fn sessions(page: &str) -> Vec<(String, String)> {
    let text = format!("\n{}", blocks(page, "console").concat())
        .replace("\\\n", "")
        .replace("\n    ", " ");
    let step = |step: &str| {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        (command.to_owned(), shown.trim_end().to_owned())
    };
    text.split("\n$ ").skip(1).map(step).collect()
}

/// A cluster whose folder has the file that the examples load.
fn with_example_file() -> Cluster {
    let cluster = Cluster::up(4);
    cluster.write("visits.csv", blocks(CLI, "csv")[0]);
    cluster
}

fn with_example_table() -> Cluster {
    let cluster = Cluster::up(4);
    let flags = ["--actor", "user_id", "--time", "ts"];
    cluster.load("visits", "visits.csv", blocks(CLI, "csv")[0], &flags);
    cluster
}

fn shell(cluster: &Cluster, command: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_quadrat")).parent().unwrap();
    let mut shell = Command::new("sh");
    let command = command.replace("127.0.0.1:7420", &cluster.merge.grpc.to_string());
    shell.args(["-c", &command.replace("127.0.0.1:7421", &cluster.merge.http.to_string())]);
    shell.env_clear().env("QUADRAT_SERVER", cluster.merge.url());
    shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    Output::of(shell.current_dir(cluster.path(""))).success()
}

/// Parses a reply, and blanks the figures that depend on the machine or on the index.
fn comparable(text: &str) -> Value {
    let mut reply: Value = serde_json::from_str(text).unwrap();
    for path in ["/stats/elapsed_ms", "/stats/rows_scanned", "/summary/stats"] {
        reply.pointer_mut(path).map(Value::take);
    }
    reply
}

#[test]
fn the_commands_print_what_the_manual_shows() {
    assert_eq!(blocks(README, "csv"), blocks(CLI, "csv")[..1]);
    for page in [README, CLI, LOADTEST, STATISTICS] {
        let cluster = if page == STATISTICS { with_example_table() } else { with_example_file() };
        for (command, shown) in sessions(page) {
            assert_eq!(shell(&cluster, &command).trim_end(), shown, "{command}");
        }
    }
}

#[test]
fn the_readmes_query_runs_on_the_demos_table() {
    let cluster = Cluster::up(2);
    cluster.run(&["loadtest", "--ingest=events", "--duration=1ms"]).success();
    let rows = cluster.rows(blocks(README, "sql")[0]);
    assert_eq!(rows[0][0], "2026-01-24T00:00:00+00:00");
    assert!(rows[0][2].as_u64() > Some(0) && rows[0][3].as_u64() > Some(0), "{rows}");
}

#[test]
fn http_answers_as_the_manual_shows() {
    let cluster = with_example_table();
    let (requests, replies) = (blocks(API, "http"), blocks(API, "json"));
    assert_eq!(requests.len(), replies.len());
    for (request, shown) in requests.into_iter().zip(replies) {
        let (line, body) = request.split_once("\n\n").unwrap();
        let (method, path) = line.split_once(' ').unwrap();
        assert_eq!(
            comparable(&cluster.merge.request(method, path, &[], body).body),
            comparable(shown)
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn curl_streams_as_the_manual_shows() {
    let cluster = Cluster::up(4);
    for (command, shown) in sessions(STREAMS) {
        assert_eq!(shell(&cluster, &command).trim_end(), shown, "{command}");
    }
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_prints_what_the_manual_shows() {
    let cluster = with_example_table();
    for (command, shown) in sessions(API) {
        assert_eq!(comparable(&shell(&cluster, &command)), comparable(&shown), "{command}");
    }
}
