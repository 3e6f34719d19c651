//! Runs the example in docs/cluster.md.

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Server, run};
use crate::manual::blocks;

#[test]
fn the_manuals_servers_make_a_cluster() {
    let folder = TempDir::new().unwrap();
    let in_folder = format!(" {}/data/", folder.path().display());
    let mut script = blocks("docs/cluster.md", "sh")[0].replace(" data/", &in_folder);
    let mut servers = Vec::new();
    while let Some((line, rest)) = script.split_once(" &\n") {
        // Each gets a free port, which the later lines are then told.
        let (command, port) = line.split_once(" --listen ").unwrap_or((line, "unsaid"));
        let server = Server::start(&Vec::from_iter(command.split(' ').skip(1)));
        script = rest.replace(port, &server.grpc.to_string());
        servers.push(server);
    }
    let merge = servers.last().unwrap();
    merge.wait_ready();
    let status = run(&["status", "--server", &merge.url(), "--format", "json"]).json();
    assert_eq!([&status["ready"], &status["shards"]], [&json!(true), &json!(2)]);
}
