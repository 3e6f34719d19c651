//! `allow_partial` answers without a shard, and says so everywhere.

use super::replicas::{add_twins, await_ready_servers};
use super::*;

const PARTIAL: &str = "SETTINGS allow_partial = true";

fn kinds(result: &Value) -> Vec<&str> {
    let cells = result["accuracy"][0].as_array().unwrap();
    cells.iter().map(|cell| cell["kind"].as_str().unwrap_or("exact")).collect()
}

#[test]
fn a_partial_answer_lacks_exactly_the_shard_that_it_names() {
    let mut cluster = loaded_cluster();
    let sql = format!("{COUNTS} {PARTIAL}");
    let mut lacking = [0; 3];
    for shard in 0..3 {
        let whole = cluster.query(&sql);
        assert_eq!((&whole["complete"], &whole["warnings"]), (&json!(true), &json!([])));
        assert_eq!(kinds(&whole), ["exact"; 3]);

        cluster.shards[shard].kill();
        let result = cluster.query(&sql);
        assert_eq!((&result["complete"], &result["stats"]["shards"]), (&json!(false), &json!(2)));
        let warning = result["warnings"][0].as_str().unwrap();
        assert!(warning.contains(&format!("for shard {shard} of 3,")), "{warning}");
        assert_eq!(kinds(&result), ["lower_bound"; 3]);
        for (column, lacking) in lacking.iter_mut().enumerate() {
            let [all, some] = [&whole, &result].map(|it| it["rows"][0][column].as_u64().unwrap());
            *lacking += all - some;
        }
        assert_eq!(cluster.try_query(COUNTS).unwrap_err()["code"], "unavailable");
        cluster.shards[shard].restart();
        await_ready_servers(&cluster, 3);
    }
    assert_eq!(lacking, [6000, 1000, 6000]);
}

#[test]
fn no_measure_of_a_partial_answer_is_exact_or_has_an_interval() {
    let mut cluster = Cluster::separate(2);
    let row = |i| format!("2026-01-{:02},{},{i}\n", 1 + i % 14, i % 997);
    let rows: String = (0..6000).map(row).collect();
    cluster.load(
        "t",
        "t.csv",
        format!("ts,actor,v\n{rows}"),
        &["--actor", "actor", "--time", "ts"],
    );
    cluster.shards[0].kill();

    let measures = "SUM(v), AVG(v), MIN(v), MAX(v), quantile(v, 0.5), COUNT(*) + 0, \
        median(v), stddev(v), corr(v, actor), \
        COUNT(*) / total(COUNT(*)), time_offset(COUNT(*), '1 year'), exited(actor, '1 week')";
    for settings in ["", ", exact = true", ", sample = 0.5", ", mode = 'fast'"] {
        let sql = format!(
            "SELECT {measures} FROM t WHERE ts >= '2026-01-08' GROUP BY top_values(v % 3, 2) \
             {PARTIAL}{settings}"
        );
        let result = cluster.query(&sql);
        assert_eq!(result["complete"], false, "{sql}");
        assert_eq!(kinds(&result), ["unknown"; 12], "{sql}");
    }
    let sampled = format!("SELECT COUNT(DISTINCT v) FROM t {PARTIAL}, unique_limit = 100");
    assert_eq!(kinds(&cluster.query(&sampled)), ["unknown"]);

    for format in ["table", "csv"] {
        let sql = format!("SELECT * FROM t LIMIT 3 {PARTIAL}");
        let printed = cluster.run(&["query", &sql, "--format", format]);
        assert!(printed.stderr.contains("the answer is partial"), "{}", printed.stderr);
    }
}

#[test]
fn a_frozen_shard_is_left_out_and_no_shard_at_all_is_an_error() {
    let mut cluster = loaded_cluster();
    let sql = format!("{COUNTS} {PARTIAL}");
    cluster.shards[1].freeze();
    assert_eq!(cluster.query(&sql)["complete"], false);
    cluster.shards.iter_mut().for_each(Server::kill);
    assert_eq!(cluster.try_query(&sql).unwrap_err()["code"], "unavailable");
}

#[test]
fn an_answer_is_not_partial_while_a_replica_lives() {
    let mut cluster = loaded_cluster();
    let _twins = add_twins(&mut cluster);
    cluster.shards.iter_mut().for_each(Server::kill);
    let result = cluster.query(&format!("{COUNTS} {PARTIAL}"));
    assert_eq!(
        (&result["complete"], &result["rows"]),
        (&json!(true), &json!([[6000, 1000, 6000]]))
    );
}
