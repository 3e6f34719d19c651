//! Every way of loading refuses rows that are not events, and passes on its notes.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::*;
use crate::harness::Output;

#[derive(Clone, Copy, Debug)]
enum Way {
    File,
    DryRun,
    Pipe,
    Follow,
    Http,
    Grpc,
    /// As one of two sources, so that it shares no commit.
    GrpcStreamed,
}

const WAYS: [Way; 7] =
    [Way::DryRun, Way::File, Way::Pipe, Way::Follow, Way::Http, Way::Grpc, Way::GrpcStreamed];

/// Loads JSON Lines whose keys are `user` and `ts`. Gives the warnings, or the refusal.
async fn send(cluster: &Cluster, way: Way, table: &str, text: &str) -> Result<String, String> {
    let joined = |warnings: &Value| {
        Vec::from_iter(warnings.as_array().unwrap().iter().flat_map(Value::as_str)).join("\n")
    };
    let path = cluster.write("events.json", text);
    let input = match way {
        Way::File => vec![&*path],
        Way::DryRun => vec![&*path, "--dry-run"],
        Way::Pipe => vec!["-"],
        Way::Follow => vec!["-", "--follow"],
        Way::Http => {
            let path = format!("/v1/tables/{table}/events?actor=user&time=ts");
            let response = cluster.merge.request("POST", &path, &[], text);
            return match response.status {
                200 => Ok(joined(&response.json()["warnings"])),
                400 => Err(response.json()["error"]["message"].to_string()),
                _ => panic!("{response:?}"),
            };
        }
        Way::Grpc | Way::GrpcStreamed => {
            let (table, actor, time) = (table.into(), "user".into(), "ts".into());
            let start = Step::Start(LoadStart { table, actor, time, ..LoadStart::default() });
            let empty = matches!(way, Way::GrpcStreamed).then(|| source("empty", ""));
            let steps = [start, source("", ""), lines(text)].into_iter().chain(empty);
            let outcome = load(cluster, steps.chain([COMMIT])).await;
            return outcome.map(|reply| reply.warnings.join("\n")).map_err(|status| {
                assert_eq!(status.code(), Code::InvalidArgument);
                status.message().into()
            });
        }
    };
    let flags = ["load", table, "--actor=user", "--time=ts", "--format=json"];
    let mut command = cluster.command(&[&flags[..], &input].concat());
    command.env("TMPDIR", cluster.path(""));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that reads a file may have ended already.
    _ = child.stdin.take().unwrap().write_all(text.as_bytes());
    let output = Output::from(child.wait_with_output().unwrap());
    if output.code != Some(0) {
        return Err(output.failure());
    }
    let (printed, warnings) = (output.stderr.clone(), joined(&output.json()["warnings"]));
    assert!(warnings.lines().all(|line| printed.matches(line).count() == 1), "{printed}");
    Ok(warnings)
}

#[tokio::test]
async fn rows_without_either_key_are_refused_and_others_are_counted() {
    let cluster = Cluster::up(2);
    let event = "{\"user\":1,\"ts\":\"2026-01-17\"}";
    for way in WAYS {
        let table = &format!("{way:?}");
        let foreign = [
            (format!("{{\"batch\":[{event},{event}]}}\n"), "`batch`"),
            ("{\"who\":1}\n{\"when\":\"2026-01-17\"}\n".into(), "`who`, `when`"),
        ];
        for is_new in [true, false] {
            for (text, keys) in &foreign {
                let refusal = send(&cluster, way, table, text).await.unwrap_err();
                assert!(refusal.contains(keys) && refusal.contains("`user`"), "{way:?}: {refusal}");
            }
            if is_new {
                assert_eq!(count(&cluster, table), None);
                assert_eq!(send(&cluster, Way::Http, table, event).await, Ok(String::new()));
            }
        }
        let mixed = "{\"usr\":2,\"ts\":\"2026-01-18\"}\n{\"user\":3}\n{\"user\":null,\"ts\":\"2026-01-19\"}\n{}\n";
        let expected = "the actor `user` is missing or NULL in 3 of 4 rows\n\
                        the time `ts` is missing or NULL in 2 of 4 rows";
        assert_eq!(send(&cluster, way, table, mixed).await.as_deref(), Ok(expected), "{way:?}");
        assert_eq!(count(&cluster, table), Some(if matches!(way, Way::DryRun) { 1 } else { 5 }));
    }

    let ids = || Arc::new(Int64Array::from(vec![Some(1), None])) as ArrayRef;
    for (digest, more) in [("", None), ("streamed", Some(source("empty", "")))] {
        let send = |name| {
            let steps = [start("arrow"), source("", digest), arrow([(name, ids())])];
            load(&cluster, steps.into_iter().chain(more.clone()).chain([COMMIT]))
        };
        assert_refused(send("who").await, Code::InvalidArgument, "their keys are `who`");
        let warnings = send("user").await.unwrap().warnings;
        assert_eq!(warnings, ["the actor `user` is missing or NULL in 1 of 2 rows"]);
    }
    let again = [start("arrow"), source("", ""), arrow([("user", ids())]), COMMIT];
    let again = load(&cluster, again).await.unwrap();
    assert!(again.already_loaded && again.warnings[0].contains("without a `load_id` was skipped"));
}

#[tokio::test]
async fn notes_reach_every_caller_in_its_own_words() {
    let cluster = Cluster::up(1);
    let row = |columns: usize| {
        let doubtful =
            String::from_iter((0..columns).map(|at| format!(",\"c{at}\":\"03/04/2026\"")));
        format!("{{\"user\":1,\"ts\":\"2026-01-17\"{doubtful}}}\n")
    };
    for way in WAYS {
        let flag = match way {
            Way::Http => "`?time_format=`",
            Way::Grpc | Way::GrpcStreamed => "over gRPC",
            _ => "--time-format",
        };
        let notes = send(&cluster, way, &format!("{way:?}"), &row(1)).await.unwrap();
        assert!(notes.contains("`c0`") && notes.contains(flag), "{way:?}: {notes}");
    }
    let notes = send(&cluster, Way::Http, "many", &row(100)).await.unwrap();
    assert_eq!(notes.lines().skip(20).collect::<Vec<_>>(), ["only the first 20 notes are given"]);
}

#[test]
fn a_pipe_gives_each_note_once_and_counts_over_all_its_commits() {
    let cluster = Cluster::up(1);
    let args =
        ["load", "t", "-", "--follow", "--actor=user", "--commit-every=10ms", "--format=json"];
    let mut command = cluster.command(&args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    for (text, rows) in [("{\"user\":1}\n{}\n", 2), ("{\"beat\":1}\n", 3), ("{\"user\":null}\n", 4)]
    {
        child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
        wait_for("the rows", || (count(&cluster, "t") == Some(rows)).then_some(()));
    }
    let output = Output::from(child.wait_with_output().unwrap());
    assert_eq!(output.stderr.matches("is missing or NULL").count(), 1, "{output:?}");
    let expected = json!(["the actor `user` is missing or NULL in 3 of 4 rows"]);
    assert_eq!(output.json()["warnings"], expected);
}
