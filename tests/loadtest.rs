//! `quadrat loadtest`, and how servers behave under more load than they can take.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Cluster, Output, quadrat, wait_for};

/// A load test of this many seconds, as JSON.
fn loadtest(cluster: &Cluster, seconds: &str, flags: &[&str]) -> (Output, Value) {
    let duration = format!("--duration={seconds}s");
    let output = cluster.run(&[&["loadtest", &duration, "--format=json"], flags].concat());
    let report = serde_json::from_str(&output.stdout).unwrap_or_default();
    (output, report)
}

fn small_table(cluster: &Cluster) -> String {
    cluster.load("t", "t.csv", "id\n1\n2\n3\n", &["--actor", "id"]);
    cluster.write("mix.sql", "\u{feff}-- two\nSELECT COUNT(*) FROM t;\nSELECT MAX(id) FROM t")
}

#[test]
fn the_default_mix_runs_while_generated_rows_are_loaded() {
    let cluster = Cluster::up(2);
    let flags = ["--concurrency=2", "--ingest=events", "--ingest-rows=100", "--max-error-rate=0"];
    let (output, report) = loadtest(&cluster, "1", &flags);
    output.success();
    assert_eq!(report["queries"].as_array().unwrap().len(), 5);
    // One load came before the clock started.
    let rows = report["loads"]["rows"].as_u64().unwrap() + 100;
    assert!(rows >= 200, "{report}");
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM events"), json!([[rows]]));
}

#[test]
fn an_open_loop_keeps_its_schedule_and_the_limits_set_the_exit_status() {
    let cluster = Cluster::up(2);
    let mix = small_table(&cluster);
    let file = format!("--ingest-file={}", cluster.path("t.csv").display());
    let (output, report) =
        loadtest(&cluster, "1", &["--queries", &mix, "--rate=20", "--ingest=t", &file]);
    output.success();
    assert_eq!((&report["answered"], &report["errors"]), (&json!(20), &json!(0)));
    assert_eq!(report["queries"][1]["answered"], 10);
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t"), json!([[9]]));

    let (output, report) = loadtest(&cluster, "0.2", &["--queries", &mix, "--max-p99=1us"]);
    assert!(output.failure().contains("above --max-p99"));
    assert!(report["p99_ms"].as_f64().unwrap() > 0.0);

    let wrong = cluster.write("wrong.sql", "SELECT COUNT(di) FROM t");
    assert!(
        loadtest(&cluster, "60", &["--queries", &wrong]).0.failure().contains("no column `di`")
    );
    let missing = loadtest(&cluster, "60", &["--ingest=nope", &file]).0;
    assert!(missing.failure().contains("no table `nope`"));
    assert_eq!(loadtest(&cluster, "1", &["--rate=5", "--concurrency=2"]).0.code, Some(2));
}

#[test]
fn ctrl_c_prints_the_report_so_far() {
    for pace in ["--rate=20", "--concurrency=1"] {
        let cluster = Cluster::up(1);
        let mix = small_table(&cluster);
        let test = quadrat()
            .args(["loadtest", "--server", &cluster.merge.url(), "--queries", &mix, pace])
            .args(["--duration=1h", "--format=json", "--ingest=t", "--ingest-file=t.csv"])
            .current_dir(cluster.path(""))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let rows = || cluster.rows("SELECT COUNT(*) FROM t")[0][0].as_u64().unwrap();
        // The table began with 3 rows, and warming up added 3.
        wait_for("the test to begin", || (rows() > 6).then_some(()));
        let interrupt = format!("kill -s INT {}", test.id());
        assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());

        let output = test.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["answered"].as_u64() > Some(0), "{report}");
        assert!(report["seconds"].as_f64() < Some(3600.0), "{report}");
        assert_eq!(report["loads"]["rows"], rows() - 6);
    }
}

#[test]
fn an_open_loop_goes_on_sending_through_a_stall_and_counts_the_wait() {
    let cluster = Cluster::separate(1);
    let mix = small_table(&cluster);
    let report = std::thread::scope(|scope| {
        let test = scope.spawn(|| loadtest(&cluster, "6", &["--queries", &mix, "--rate=10"]).1);
        // Long enough that the stall overlaps the run, however slowly that starts.
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(500));
            cluster.shards[0].freeze();
            std::thread::sleep(Duration::from_millis(1500));
            cluster.shards[0].thaw();
        }
        test.join().unwrap()
    });
    assert_eq!(report["answered"], 60, "{report}");
    assert!(report["p95_ms"].as_f64().unwrap() > 500.0, "{report}");
}

/// Warming up with each statement would take 50 timeouts, and reach the wrong one at the end.
#[test]
fn a_stalled_cluster_ends_the_warm_up() {
    let cluster = Cluster::separate(1);
    small_table(&cluster);
    let mix = "SELECT COUNT(*) FROM t;".repeat(49) + "SELECT COUNT(di) FROM t";
    let mix = cluster.write("long.sql", mix);
    cluster.shards[0].freeze();
    let (_, report) = loadtest(&cluster, "0.1", &["--queries", &mix, "--rate=1", "--timeout=0.2s"]);
    assert_eq!(report["errors_by_code"], json!({"deadline_exceeded": 1}));
}

#[test]
fn a_full_queue_refuses_and_the_server_then_serves_as_before() {
    let cluster = Cluster::up_with(1, &["--max-queries=1", "--max-queued=1"]);
    let mix = small_table(&cluster);
    let flags = ["--queries", &mix, "--concurrency=32", "--max-error-rate=1%"];
    let (output, report) = loadtest(&cluster, "1", &flags);
    assert!(output.failure().contains("above --max-error-rate"));
    assert_eq!(report["errors_by_code"], json!({"resource_exhausted": report["errors"]}));
    let result = wait_for("the queue to empty", || cluster.try_query("SELECT MAX(id) FROM t").ok());
    assert_eq!(result["rows"], json!([[3]]));
}
