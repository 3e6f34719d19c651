//! Nothing goes, or stays, because a clock jumped. To a server, a log that was dated a year ago is
//! the same as a clock that is a year ahead.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{data_files, report};
use crate::harness::{Cluster, wait_for};

const DAY_MICROS: i64 = 86_400_000_000;
/// Set in place of 30 days, which would remove the old rows at once.
const LONG_SPAN: &str = "1000 days";

/// Dates a table's log `days` earlier, and has it keep 30 days where it kept [`LONG_SPAN`].
fn backdate(cluster: &Cluster, table: &str, days: i64) {
    fn edit(value: &mut Value, key: &str, days: i64) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| edit(it, key, days)),
            Value::Array(items) => items.iter_mut().for_each(|it| edit(it, key, days)),
            _ if key == "committed_micros" => {
                *value = json!(value.as_i64().unwrap() - days * DAY_MICROS);
            }
            _ if value == LONG_SPAN => *value = json!("30 days"),
            _ => {}
        }
    }
    let store = cluster.store();
    for path in store.list(&format!("tables/{table}/log")) {
        let mut entry: Value = serde_json::from_slice(&store.read(&path).unwrap()).unwrap();
        edit(&mut entry["body"], "", days);
        let checksum = xxh3_64(entry["body"].to_string().as_bytes());
        entry["checksum"] = json!(format!("{checksum:016x}"));
        store.write(&path, entry.to_string());
    }
}

/// Loads a row of each age, whose actor is that age.
fn load(cluster: &Cluster, table: &str, ages_days: &[i64]) {
    let ago = |days: &i64| Timestamp::now() - SignedDuration::from_hours(24 * days);
    let rows: String = ages_days.iter().map(|days| format!("{days},{:.0}\n", ago(days))).collect();
    let file = format!("{table}-{}.csv", ages_days[0]);
    cluster.load(table, &file, format!("u,ts\n{rows}"), &["--actor=u", "--time=ts"]);
}

fn tables_on_hold(cluster: &Cluster) -> String {
    let metrics = cluster.merge.request("GET", "/metrics", &[], "").body;
    metrics.lines().find_map(|line| line.strip_prefix("quadrat_expiry_on_hold ")).unwrap().into()
}

#[test]
fn expiry_stops_after_a_jump_of_a_year_and_goes_on_after_a_weekend() {
    let mut cluster = Cluster::up_with(1, &["--clean-up-after=5s"]);
    for (table, ages_days) in [("jumped", [380, 366]), ("weekend", [4, 32])] {
        load(&cluster, table, &ages_days);
        cluster.run(&["expire", table, "--after", LONG_SPAN]).success();
    }
    cluster.merge.kill();
    backdate(&cluster, "jumped", 365);
    backdate(&cluster, "weekend", 3);
    cluster.merge.restart();
    let ages = |cluster: &Cluster, table: &str| {
        cluster.rows(&format!("SELECT u FROM {table} ORDER BY u LIMIT 9"))
    };

    // What the server loads proves nothing about its clock, even after a restart.
    load(&cluster, "jumped", &[0]);
    cluster.merge.restart();
    wait_for("the weekend's rows", || (ages(&cluster, "weekend") == json!([[4]])).then_some(()));
    let logged = "expiry of `jumped` is on hold";
    wait_for("the log", || cluster.merge.log().contains(logged).then_some(()));
    assert_eq!(tables_on_hold(&cluster), "1");
    let cleaned = cluster.run(&["clean-up"]);
    assert!(cleaned.stderr.contains("quadrat expire jumped --after '30 days'"), "{cleaned:?}");
    cleaned.success();
    assert_eq!(ages(&cluster, "jumped"), json!([[0], [366], [380]]));
    let hold = report(&cluster, &["describe", "jumped"])["expiry_hold"].take();
    assert!(hold.as_str().unwrap().starts_with(logged), "{hold}");

    assert_eq!(report(&cluster, &["expire", "jumped", "--after=30 days"])["rows"], 2);
    assert_eq!(tables_on_hold(&cluster), "0");
    load(&cluster, "jumped", &[40]);
    wait_for("a late row to expire", || (ages(&cluster, "jumped") == json!([[0]])).then_some(()));
}

#[test]
fn rows_that_were_removed_while_the_clock_was_ahead_are_still_erased() {
    let mut cluster = Cluster::up(1);
    load(&cluster, "t", &[1]);
    cluster.run(&["drop", "t"]).success();
    cluster.merge.kill();
    backdate(&cluster, "t", -365);
    cluster.merge.restart();
    assert_eq!(report(&cluster, &["clean-up"])["files"], 1);
    assert!(data_files(&cluster, "t").is_empty());
}
