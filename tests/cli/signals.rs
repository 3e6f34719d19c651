//! Ctrl-C and SIGTERM stop cleanly, and remove throw-away folders.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use crate::harness::{Cluster, quadrat, wait_for};

const SIGNALS: [&str; 2] = ["INT", "TERM"];

/// Gives the exit code.
fn stop(child: &mut Child, signal: &str) -> Option<i32> {
    let kill = format!("kill -s {signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    wait_for("the command to stop", || child.try_wait().unwrap()).code()
}

fn entries(folder: &TempDir) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn servers_exit_with_0_and_keep_their_data() {
    let mut cluster = Cluster::separate(1);
    cluster.load("t", "t.csv", "a\n1\n2\n", &["--actor", "a"]);
    for signal in SIGNALS {
        for server in [&mut cluster.shards[0], &mut cluster.merge] {
            assert!(server.stop(signal).success(), "{}", server.log());
            server.restart();
        }
        assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[2]]));
    }
}

#[test]
fn a_client_that_says_nothing_does_not_keep_a_server_alive() {
    let mut cluster = Cluster::up(2);
    let _silent = [cluster.merge.grpc, cluster.merge.http].map(std::net::TcpStream::connect);
    assert!(cluster.merge.stop("TERM").success(), "{}", cluster.merge.log());
}

#[test]
fn the_demo_removes_its_folder_whether_loading_or_serving() {
    let cases = [("1000", "listening:", 0), ("1000000000", "Loading", 1)];
    for ((rows, sign, code), signal) in cases.into_iter().zip(SIGNALS) {
        let (temporary, log) = (TempDir::new().unwrap(), NamedTempFile::new().unwrap());
        let mut demo = quadrat()
            .args(["demo", "--rows", rows, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"])
            .env("TMPDIR", temporary.path())
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        wait_for(sign, || fs::read_to_string(&log).unwrap().contains(sign).then_some(()));
        let made = entries(&temporary);
        assert_eq!(stop(&mut demo, signal), Some(code));
        assert_eq!((made, entries(&temporary)), (1, 0));
    }
}

#[test]
fn a_query_that_waits_for_input_removes_its_folder() {
    let data = TempDir::new().unwrap();
    fs::write(data.path().join("t.csv"), "a\n1\n").unwrap();
    for signal in SIGNALS {
        let temporary = TempDir::new().unwrap();
        let mut query = quadrat()
            .args(["query", "--file", "t.csv", "--actor", "a", "--format", "csv"])
            .current_dir(&data)
            .env("TMPDIR", temporary.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        writeln!(query.stdin.as_ref().unwrap(), "SELECT COUNT(*) FROM events;").unwrap();
        let count = BufReader::new(query.stdout.take().unwrap()).lines().nth(1);
        assert_eq!((&*count.unwrap().unwrap(), entries(&temporary)), ("1", 1));
        assert_eq!((stop(&mut query, signal), entries(&temporary)), (Some(1), 0));
    }
}
