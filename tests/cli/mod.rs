//! The command line: what it prints, where, and how it ends.

mod definitions;
mod demo;
mod signals;

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Cluster, Output, quadrat, run};

/// A table `t` with an actor `a`, and one row for each of `texts` in `v`.
fn with_texts(texts: &[&str]) -> Cluster {
    let cluster = Cluster::up(2);
    let lines: String =
        texts.iter().map(|text| format!("{}\n", json!({"a": -1, "v": text}))).collect();
    cluster.load("t", "t.jsonl", lines, &["--actor", "a"]);
    cluster
}

fn run_script(cluster: &Cluster, script: &str) -> Output {
    let script = File::open(cluster.write("script.sql", script)).unwrap();
    Output::of(cluster.command(&["query", "--format", "csv"]).stdin(script))
}

#[test]
fn the_demo_shows_estimates_and_the_week_before_and_leaves_nothing() {
    let temporary = TempDir::new().unwrap();
    let args = ["demo", "--exit", "--rows", "30000", "--unique-limit", "256"];
    let shown = Output::of(quadrat().args(args).env("TMPDIR", temporary.path())).success();
    for expected in ["android", "week_before", "2026-01-30T00:00:00", "% │", "carted │", "week_3 │"]
    {
        assert!(shown.contains(expected), "{expected}:\n{shown}");
    }
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn a_table_shows_an_id_as_it_is_typed() {
    let cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "a,year\n1234567,2026\n", &["--actor", "a"]);
    for command in [&["query", "SELECT a, year FROM t LIMIT 1"][..], &["stats", "t"]] {
        let shown = cluster.run(command).success();
        assert!(shown.contains(" 1234567 ") && shown.contains(" 2026 "), "{shown}");
    }
}

#[test]
fn csv_guards_spreadsheets_unless_raw() {
    let cluster = with_texts(&["=1+1", "@x", "a,\"b\"", "-2"]);
    let args =
        ["query", "SELECT v AS \"=v\", a FROM t GROUP BY 1, 2 ORDER BY 1", "--format", "csv"];
    let guarded = "'=v,a\n'-2,-1\n'=1+1,-1\n'@x,-1\n\"a,\"\"b\"\"\",-1\n";
    assert_eq!(cluster.run(&args).success(), guarded);
    assert_eq!(cluster.run(&[&args[..], &["--raw"]].concat()).success(), guarded.replace('\'', ""));
}

#[test]
fn csv_says_on_standard_error_when_it_holds_estimates() {
    let texts: Vec<_> = (0..500).map(|i| format!("v{i}")).collect();
    let cluster = with_texts(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    let exact = run_script(&cluster, "SELECT COUNT(DISTINCT v) AS n FROM t");
    assert_eq!((&*exact.stdout, &*exact.stderr), ("n\n500\n", ""));
    let sampled =
        run_script(&cluster, "SELECT COUNT(DISTINCT v) FROM t SETTINGS unique_limit = 64");
    assert!(sampled.stdout.lines().nth(1).unwrap().parse::<u64>().is_ok(), "{sampled:?}");
    assert!(sampled.stderr.contains("estimate") && sampled.stderr.lines().count() == 1);
}

#[test]
fn values_and_errors_can_t_drive_the_terminal() {
    let cluster = with_texts(&["\u{1b}[2Jgone\r\u{9b}"]);
    let table = cluster.run(&["query", "SELECT v FROM t GROUP BY v"]).success();
    assert!(table.contains(r"\u001b[2Jgone\r\u009b"), "{table}");
    let error = cluster.run(&["query", "SELECT SUM(v::integer) FROM t"]).failure();
    assert!(error.contains("gone") && !error.trim_end().contains(char::is_control), "{error:?}");
}

#[test]
fn a_script_runs_in_order_and_stops_at_its_first_error() {
    let cluster = with_texts(&["x;y", "z"]);
    let script = "SELECT COUNT(*) AS n\nFROM t; -- all;\nSELECT COUNT(*) AS m FROM t WHERE v = 'x;y';\n\
                  SELECT COUNT(w) FROM t;\nSELECT COUNT(*) FROM t;\n";
    let output = run_script(&cluster, script);
    assert_eq!(output.stdout, "n\n2\nm\n1\n");
    assert!(output.failure().contains("line 4"));
}

#[test]
fn a_parameter_is_json_or_else_text() {
    let cluster = with_texts(&["007", "7", "x"]);
    let sql = "SELECT COUNT(*) FROM t WHERE a = $1 AND v IN ($2, $3)";
    let params = ["--param", "-1", "--param", "007", "--param", "\"7\""];
    let result = cluster.run(&[&["query", sql, "--format", "json"], &params[..]].concat()).json();
    assert_eq!(result["rows"], json!([[2]]));
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let cluster = with_texts(&["x"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = cluster.command(&["query", "SELECT COUNT(*) FROM t"]);
    let output = Output::of(command.stdout(Stdio::from(writer)));
    assert_eq!((output.code, &*output.stderr), (Some(0), ""));
}

#[test]
fn completions_are_printed_for_each_shell_and_work_in_bash() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(run(&["completions", shell]).success().contains("estimate-join"), "{shell}");
    }
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(quadrat load --act) COMP_CWORD=2
        _quadrat quadrat --act load && echo "${COMPREPLY[0]}""#;
    let mut bash = std::process::Command::new("bash");
    let offered = Output::of(bash.args(["-c", script]).arg(quadrat().get_program())).success();
    assert_eq!(offered, "--actor\n");
}

#[test]
fn a_missing_data_folder_is_reported_and_not_made() {
    let temporary = TempDir::new().unwrap();
    let folder = temporary.path().join("typo");
    for command in
        [&["tables"][..], &["status"], &["describe", "t"], &["drop", "t"], &["query", "x"]]
    {
        let error = run(&[command, &["--data", folder.to_str().unwrap()]].concat()).failure();
        assert!(error.contains("no Quadrat data") && error.contains("typo"), "{error}");
    }
    assert!(!folder.exists());
}

#[test]
fn a_port_in_use_is_named_and_leaves_nothing() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, temporary) = (taken.local_addr().unwrap().to_string(), TempDir::new().unwrap());
    for (flag, other) in [("--listen", "--http"), ("--http", "--listen")] {
        let args = ["up", flag, &address, other, "127.0.0.1:0"];
        let error = Output::of(quadrat().args(args).current_dir(&temporary)).failure();
        assert!([&address, "in use", flag].iter().all(|part| error.contains(part)), "{error}");
    }
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn a_server_that_is_gone_or_is_not_grpc_is_named() {
    let mut cluster = Cluster::up(1);
    let http = format!("http://{}", cluster.merge.http);
    assert!(run(&["tables", "--server", &http]).failure().contains(&http));
    cluster.merge.kill();
    let error = cluster.run(&["tables"]).failure();
    assert!(error.contains(&cluster.merge.url()) && error.contains("quadrat up"), "{error}");
}

#[test]
fn wrong_usage_exits_with_2_and_says_why() {
    let temporary = TempDir::new().unwrap();
    let shard = "shard-server --store s --cache c --shards 2";
    for (line, cause) in [
        ("up --listen 0.0.0.0:0", "--insecure"),
        ("demo --http [::]:0", "--insecure"),
        ("merge-server --store s --shard-servers 127.0.0.1:1 --listen 0.0.0.0:0", "--insecure"),
        (&format!("{shard} --shard 0 --listen 0.0.0.0:0"), "--insecure"),
        (&format!("{shard} --shard 2 --listen 127.0.0.1:0"), "counts from 0"),
        ("merge-server --store s --shard-servers localhost", "HOST:PORT"),
        ("up --shards 0", "--shards"),
        ("up --memory-budget lots", "512MiB"),
        ("up --unique-limit 200 --max-unique-limit 100", "--max-unique-limit"),
        ("tables --shards 2", "needs --data"),
        ("tables --data d --server 127.0.0.1:1", "--server"),
        ("query x --actor a", "needs --file"),
        ("query x --file f", "--actor"),
    ] {
        let output = Output::of(quadrat().args(line.split(' ')).current_dir(&temporary));
        assert!(output.code == Some(2) && output.stderr.contains(cause), "{line}: {output:?}");
    }
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn every_server_flag_has_a_variable_and_is_in_the_manual() {
    let manual = include_str!("../../docs/cli.md");
    for command in ["up", "shard-server", "merge-server"] {
        let help = run(&[command, "--help"]).success();
        let flags = help.lines().filter_map(|line| line.strip_prefix("      --"));
        let flags: Vec<_> = flags.filter_map(|line| line.split(' ').next()).collect();
        assert!(flags.contains(&"memory-budget"), "{help}");
        for flag in flags {
            let variable = format!("QUADRAT_{}", flag.to_uppercase().replace('-', "_"));
            assert!(
                ["=", "]"].iter().any(|end| help.contains(&(variable.clone() + end))),
                "{command} --{flag}"
            );
            assert!(manual.contains(&format!("`--{flag}")), "--{flag}");
        }
    }
}

#[test]
fn variables_set_the_limits_of_a_cluster_in_the_process() {
    let temporary = TempDir::new().unwrap();
    let rows: String = (0..400).map(|i| format!("{i},{i},x\n")).collect();
    fs::write(temporary.path().join("t.csv"), format!("a,v,k\n{rows}")).unwrap();
    let query = |variable, value, sql| {
        let args = ["query", "--file", "t.csv", "--actor", "a", "--format", "json", sql];
        Output::of(quadrat().args(args).env(variable, value).current_dir(&temporary))
    };
    let sql = "SELECT COUNT(DISTINCT a), COUNT(DISTINCT v) FROM events GROUP BY k";
    let accuracy = &query("QUADRAT_ACTOR_UNIQUE_LIMIT", "32", sql).json()["accuracy"][0];
    assert_eq!((&accuracy[0]["kind"], &accuracy[1]), (&json!("estimate"), &json!(null)));
    assert!(query("QUADRAT_MEMORY_BUDGET", "1kB", sql).failure().contains("--memory-budget"));
}
