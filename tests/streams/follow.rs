//! `quadrat load TABLE - --follow`.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::*;
use crate::harness::Output;

fn spawn(cluster: &Cluster, flags: &[&str]) -> Child {
    let args = ["load", "events", "-", "--follow", "--actor=user", "--format=json"];
    let mut command = cluster.command(&[&args, flags].concat());
    command.env("TMPDIR", cluster.path("")).current_dir(cluster.path(""));
    let log = File::create(cluster.path("follow.log")).unwrap();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap()
}

fn write(child: &Child, text: &str) {
    child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
}

fn log(cluster: &Cluster) -> String {
    fs::read_to_string(cluster.path("follow.log")).unwrap()
}

/// Sends a signal, and leaves the pipe open until the command has ended.
fn interrupt(child: &mut Child) {
    let kill = format!("kill -s INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    wait_for("the command to stop", || child.try_wait().unwrap());
}

/// Closes the pipe, and waits.
fn finish(cluster: &Cluster, child: Child) -> Output {
    let output = Output::from(child.wait_with_output().unwrap());
    Output { stderr: log(cluster), ..output }
}

fn wait_for_rows(cluster: &Cluster, rows: u64) {
    wait_for("the rows", || {
        let result = cluster.try_query("SELECT COUNT(*) FROM events").ok()?;
        (result["rows"][0][0] == rows).then_some(())
    });
}

/// The files that the log says hold what was not committed, each with the flags to load it by.
fn kept(log: &str) -> Vec<Vec<&str>> {
    let files = log.lines().filter_map(|line| line.split_once("not committed is in "));
    let flags = files.map(|(_, rest)| match rest.split_once("; ") {
        Some((path, advice)) => vec![path, "--load-id", advice.rsplit(' ').next().unwrap()],
        None => vec![rest],
    });
    flags.collect()
}

#[test]
fn csv_is_committed_as_it_flows_and_to_its_end() {
    let cluster = Cluster::up(2);
    let child = spawn(&cluster, &["--commit-every=10ms", "--type=zip=text"]);
    write(&child, "user;zip;note\n1;10115;\"two\n");
    write(&child, "lines\"\n2;20095;x\n2;20095;\"open\n");
    wait_for_rows(&cluster, 2);
    write(&child, "still\"\n");
    wait_for_rows(&cluster, 3);
    write(&child, "3;1;no line end");
    assert_eq!(finish(&cluster, child).json()["rows"], 4);
    assert_eq!(
        cluster.rows("SELECT user, zip, note FROM events ORDER BY 1, 3 LIMIT 9"),
        json!([
            [1, "10115", "two\nlines"],
            [2, "20095", "open\nstill"],
            [2, "20095", "x"],
            [3, "1", "no line end"]
        ])
    );
}

#[test]
fn equal_portions_all_count_and_ctrl_c_commits_what_has_come() {
    let cluster = Cluster::up(2);
    let mut child = spawn(&cluster, &["--commit-every=300ms"]);
    for portions in 1..=2 {
        write(&child, &users(0..10));
        wait_for_rows(&cluster, portions * 10);
    }
    write(&child, users(0..20_000).trim_end());
    interrupt(&mut child);
    assert_eq!(finish(&cluster, child).json()["rows"], 20_020);
    assert_eq!(count(&cluster), 20_020);
}

#[test]
fn a_csv_row_that_ctrl_c_cuts_short_is_kept_and_not_loaded() {
    let cluster = Cluster::up(1);
    let mut child = spawn(&cluster, &["--commit-every=10ms"]);
    write(&child, "user,amount\n1,100\n2,10");
    wait_for_rows(&cluster, 1);
    interrupt(&mut child);
    let log = finish(&cluster, child).failure();
    assert_eq!(fs::read_to_string(kept(&log)[0][0]).unwrap(), "user,amount\n2,10");
    assert_eq!(count(&cluster), 1);
}

#[test]
fn a_bad_row_stops_the_stream_and_what_was_read_is_kept() {
    let cluster = Cluster::up(1);
    let child = spawn(&cluster, &["--commit-every=10ms"]);
    write(&child, &users(0..5));
    wait_for_rows(&cluster, 5);
    let unloaded = format!("oops\n{}{{\"us", users(5..8));
    write(&child, &unloaded);
    let log = finish(&cluster, child).failure();
    assert!(log.contains("standard input: line 6: `oops` is not one JSON object"), "{log}");
    let texts = kept(&log).into_iter().map(|flags| fs::read_to_string(flags[0]).unwrap());
    assert_eq!(texts.collect::<String>(), unloaded);
    assert_eq!(count(&cluster), 5);
}

#[test]
fn rows_and_rejects_are_there_once_although_servers_are_killed() {
    let mut cluster = Cluster::separate(2);
    let child = spawn(&cluster, &["--commit-every=10ms", "--rejects=bad.jsonl"]);
    write(&child, &users(0..100));
    wait_for_rows(&cluster, 100);
    for round in 1..=4 {
        let warnings = log(&cluster).matches("retrying").count();
        let victim = |cluster: &mut Cluster, act: fn(&mut Server)| match round % 2 {
            0 => act(&mut cluster.merge),
            _ => act(&mut cluster.shards[0]),
        };
        victim(&mut cluster, Server::kill);
        write(&child, &format!("bad {round}\n{}", users(round * 100..round * 100 + 100)));
        wait_for("a retry", || {
            (log(&cluster).matches("retrying").count() > warnings).then_some(())
        });
        victim(&mut cluster, Server::restart);
        wait_for_rows(&cluster, round * 100 + 100);
    }
    let report = finish(&cluster, child).json();
    assert_eq!((&report["rows"], &report["rejected"]), (&json!(500), &json!(4)));
    assert_eq!(
        cluster.rows("SELECT COUNT(*), COUNT(DISTINCT user) FROM events"),
        json!([[500, 500]])
    );
    let rejects = fs::read_to_string(cluster.path("bad.jsonl")).unwrap();
    let rows = Vec::from_iter(rejects.lines().filter(|line| !line.starts_with('#')));
    assert_eq!(rows, ["bad 1", "bad 2", "bad 3", "bad 4"]);
    assert!(rejects.contains("line 404"), "{rejects}");
}

#[test]
fn ctrl_c_without_a_server_keeps_the_rows_for_a_safe_retry() {
    let mut cluster = Cluster::up(1);
    let mut child = spawn(&cluster, &["--commit-every=10ms"]);
    write(&child, &users(0..5));
    wait_for_rows(&cluster, 5);
    cluster.merge.kill();
    write(&child, &users(5..8));
    wait_for("a retry", || log(&cluster).contains("retrying").then_some(()));
    write(&child, &users(8..10));
    interrupt(&mut child);
    let log = finish(&cluster, child).failure();
    cluster.merge.restart();
    for flags in kept(&log) {
        cluster.run(&[&["load", "events"], &flags[..]].concat()).success();
    }
    assert_eq!(
        cluster.rows("SELECT COUNT(*), COUNT(DISTINCT user) FROM events"),
        json!([[10, 10]])
    );
}

#[test]
fn wrong_usage_is_refused_before_the_pipe_is_read() {
    let cluster = Cluster::up(1);
    for flags in [
        &["a.csv"][..],
        &["-", "-"],
        &["-", "--load-id=a"],
        &["-", "--dry-run"],
        &["-", "--replace"],
    ] {
        assert_eq!(cluster.run(&[&["load", "events", "--follow"], flags].concat()).code, Some(2));
    }
    assert!(cluster.run(&["load", "events", "-", "--follow"]).failure().contains("--actor"));
}

#[test]
fn a_file_a_pipe_and_a_request_agree_on_the_shape_of_json() {
    let cluster = Cluster::up(1);
    // Only `--follow` must be able to cut the text between lines.
    let texts = [
        ("{\"user\":1,\n\"n\":2}\n{\"user\":30,\n\"n\":400}\n", false),
        ("{\"n\":2,\"user\":\r\n1}\r\n{\"user\":30,\"n\":400}", false),
        ("{\"user\":1,\"n\":2,\"geo\":\n{}\n}\n{\"user\":30,\"n\":400}\n", false),
        ("{\"user\":1,\"n\":2} {\"user\":30,\"n\":400}\n", false),
        ("{\"user\":1,\"n\":2},\n{\"user\":30,\"n\":400},\n", false),
        ("[ {\"user\":1,\"n\":2},\n{\"user\":30,\"n\":400} ]\n", false),
        ("\u{feff}\n{\"user\":1,\"n\":2}\r\n\r\n{\"user\":30,\"n\":400}", true),
    ];
    let mut loads = 0;
    for (number, (text, is_lines)) in texts.into_iter().enumerate() {
        let load = |path: &str, way: &str| {
            let id = format!("--load-id={way}-{number}");
            let mut command = cluster.command(&["load", "events", path, "--actor=user", &id]);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            if path == "-" {
                write(&child, text);
            }
            drop(child.stdin.take());
            Output::from(child.wait_with_output().unwrap()).success();
        };
        load(&cluster.write("a.json", text), "file");
        load("-", "pipe");
        accepted(post(&cluster.merge, "", text));
        let child = spawn(&cluster, &[]);
        write(&child, text);
        let followed = finish(&cluster, child);
        if is_lines {
            followed.success();
        } else {
            assert!(followed.failure().contains("each JSON object on one line"), "{text}");
        }
        loads += 3 + u64::from(is_lines);
        let totals = cluster.rows("SELECT COUNT(*), SUM(user), SUM(n) FROM events");
        assert_eq!(totals, json!([[2 * loads, 31 * loads, 402 * loads]]), "{text}");
    }
}

#[test]
fn a_first_line_that_is_cut_short_is_one_bad_row_every_way() {
    let cluster = Cluster::up(1);
    let text = format!("{{\"user\":9,\n{}", users(0..3));
    assert_refused(&post(&cluster.merge, "", &text), 400, "line 1: invalid JSON");
    let bad = cluster.write("bad.json", "");
    cluster.load("events", "a.json", &text, &["--actor=user", "--rejects", &bad]);
    assert_eq!(count(&cluster), 3);
    let child = spawn(&cluster, &["--rejects=followed.json"]);
    write(&child, &text);
    let report = finish(&cluster, child).json();
    assert_eq!((&report["rows"], &report["rejected"]), (&json!(3), &json!(1)));
}
