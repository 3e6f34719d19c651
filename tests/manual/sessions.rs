//! Runs the pages' `console`, `http` and `sql` blocks.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::blocks;
use super::pages::{Block, Page, all_pages};
use crate::harness::{Cluster, Output, Server};

/// A page that calls one of these needs more than Rust.
const OTHER_PROGRAMS: [&str; 3] = ["curl ", "python", "jq "];

/// Each `$ command` of a block, with the output shown for it. A command goes on over indented lines.
fn steps(block: &Block) -> Vec<(String, String)> {
    assert!(block.text.starts_with("$ "), "line {} starts with no command", block.line);
    let text = format!("\n{}", block.text);
    let step = |step: &str| {
        let mut lines = step.lines().peekable();
        let mut command = lines.next().unwrap().to_owned();
        while let Some(more) = lines.next_if(|it| command.ends_with('\\') || it.starts_with("    "))
        {
            command = format!("{} {}", command.trim_end_matches('\\'), more.trim_start());
        }
        (command, lines.collect::<Vec<_>>().join("\n").trim_end().to_owned())
    };
    text.split("\n$ ").skip(1).map(step).collect()
}

/// A cluster with `visits.csv` in its folder, and loaded unless `shown` do that themselves. It also has
/// `shop.csv` if they name it.
fn cluster_for(shown: &[&Block]) -> Cluster {
    let (cluster, visits) = (Cluster::up(4), &blocks("docs/cli.md", "csv")[0]);
    if shown.iter().any(|block| block.text.contains("visits visits.csv")) {
        cluster.write("visits.csv", visits);
    } else {
        cluster.load("visits", "visits.csv", visits, &["--actor", "user_id", "--time", "ts"]);
    }
    if shown.iter().any(|block| block.text.contains("shop.csv")) {
        cluster.write("shop.csv", &blocks("docs/per-actor.md", "csv")[0]);
    }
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

/// JSON is compared by its meaning, without the figures that depend on the machine or the index.
fn comparable(text: &str) -> Value {
    let Ok(mut reply) = serde_json::from_str::<Value>(text) else { return text.trim_end().into() };
    for path in ["/stats/elapsed_ms", "/stats/rows_scanned", "/summary/stats"] {
        reply.pointer_mut(path).map(Value::take);
    }
    reply
}

fn needs_other_programs(page: &Page) -> bool {
    let mut commands = page.unmarked("console").flat_map(steps);
    commands.any(|(command, _)| OTHER_PROGRAMS.iter().any(|program| command.contains(program)))
}

fn run_sessions(pages: impl Iterator<Item = Page>) {
    let mut ran = 0;
    for page in pages {
        let sessions: Vec<_> = page.unmarked("console").collect();
        if sessions.is_empty() {
            continue;
        }
        let cluster = cluster_for(&sessions);
        for (command, shown) in sessions.into_iter().flat_map(steps) {
            eprintln!("{}: {command}", page.path);
            assert_eq!(comparable(&shell(&cluster, &command)), comparable(&shown));
            ran += 1;
        }
    }
    assert!(ran > 0);
}

#[test]
fn the_commands_print_what_the_pages_show() {
    assert_eq!(blocks("README.md", "csv")[0], blocks("docs/cli.md", "csv")[0]);
    run_sessions(all_pages().into_iter().filter(|page| !needs_other_programs(page)));
}

#[test]
#[ignore = "needs curl and grpcurl"]
fn other_programs_print_what_the_pages_show() {
    run_sessions(all_pages().into_iter().filter(needs_other_programs));
}

#[test]
fn http_answers_with_the_block_after_each_request() {
    for page in all_pages() {
        let requests: Vec<_> = page.unmarked("http").collect();
        if requests.is_empty() {
            continue;
        }
        let cluster = cluster_for(&requests);
        for request in requests {
            eprintln!("{}:{}", page.path, request.line);
            let shown = page.blocks.iter().find(|block| block.line > request.line).unwrap();
            let (line, body) = request.text.split_once('\n').unwrap();
            let (method, path) = line.split_once(' ').unwrap();
            let reply = cluster.merge.request(method, path, &[], body.trim_start());
            assert_eq!(comparable(&reply.body), comparable(&shown.text));
        }
    }
}

#[test]
fn every_query_fills_each_of_its_columns_on_the_demo_table() {
    let demo = Server::start(&["demo", "--rows", "20000", "--shards", "2"]);
    let pages = all_pages();
    let queries: Vec<_> = pages.iter().flat_map(|page| page.unmarked("sql")).collect();
    assert!(!queries.is_empty());
    for Block { text: sql, .. } in queries {
        let response = demo.request("POST", "/v1/query", &[], &json!({ "sql": sql }).to_string());
        assert_eq!(response.status, 200, "{sql}\n{}", response.body);
        let result = response.json();
        let rows = result["rows"].as_array().unwrap();
        for (position, column) in result["columns"].as_array().unwrap().iter().enumerate() {
            assert!(rows.iter().any(|row| !row[position].is_null()), "{sql}\nhas no {column}");
        }
    }
}

#[test]
fn the_readmes_query_finds_users_in_both_weeks() {
    let cluster = Cluster::up(2);
    cluster.run(&["loadtest", "--ingest=events", "--duration=1ms"]).success();
    let rows = cluster.rows(&blocks("README.md", "sql")[0]);
    assert_eq!(rows[0][0], "2026-01-24T00:00:00+00:00");
    assert!(rows[0][2].as_u64() > Some(0) && rows[0][3].as_u64() > Some(0), "{rows}");
}
