//! How each measure is marked under `sample`, and where fast mode stops.

use serde_json::{Value, json};

use crate::harness::Cluster;

const ACTORS: usize = 40_000;

/// One row for each actor. The first five are of a rare kind.
fn population() -> Cluster {
    let cluster = Cluster::up(2);
    let row = |who: usize| {
        let kind = if who < 5 { "rare" } else { ["even", "odd"][who % 2] };
        format!("{who},{kind},{}\n", who % 10)
    };
    let csv = "who,kind,digit\n".to_owned() + &String::from_iter((0..ACTORS).map(row));
    cluster.load("t", "t.csv", csv, &["--actor", "who"]);
    cluster
}

#[test]
fn a_sample_scales_and_marks_each_measure_in_its_own_way() {
    let cluster = population();
    let read = cluster.rows("SELECT COUNT(*), SUM(digit) FROM t WHERE hash_code(who) < 4096");
    let (count, sum) = (read[0][0].as_i64().unwrap(), read[0][1].as_i64().unwrap());
    for (measure, value, kind) in [
        ("COUNT(*)", json!(16 * count), "estimate"),
        ("SUM(digit)", json!(16 * sum), "estimate"),
        ("AVG(digit)", json!(sum as f64 / count as f64), "estimate"),
        ("COUNT(DISTINCT who)", json!((16 * count).min(ACTORS as i64)), "estimate"),
        ("overlap(who, digit = 1, digit = 2)", json!(0), "estimate"),
        ("COUNT(DISTINCT digit)", json!(10), "lower_bound"),
        ("MIN(digit)", json!(0), "upper_bound"),
        ("COALESCE(MAX(digit), 0)", json!(9), "lower_bound"),
        ("MAX(digit) - MIN(digit)", json!(9), "unknown"),
        ("quantile(digit, 1)", json!(9.0), "unknown"),
        ("SUM(digit) > 0", json!(true), "unknown"),
        ("COUNT(*) FILTER (WHERE digit > 9)", json!(0), "unknown"),
        ("MIN(digit) FILTER (WHERE digit > 9)", Value::Null, "unknown"),
    ] {
        let result = cluster.query(&format!("SELECT {measure} FROM t SETTINGS sample = 0.0625"));
        let found = (&result["rows"][0][0], &result["accuracy"][0][0]["kind"]);
        assert_eq!(found, (&value, &json!(kind)), "{measure}");
        assert_eq!((&result["stats"]["sample"], &result["warnings"]), (&json!(0.0625), &json!([])));
    }
    let listed = cluster.query("SELECT digit FROM t LIMIT 40000 SETTINGS sample = 0.0625");
    assert_eq!(listed["rows"].as_array().unwrap().len() as i64, count);
    assert!(listed["warnings"][0].as_str().unwrap().contains("rows may be missing"));
}

#[test]
fn fast_mode_stops_at_the_first_sample_that_is_precise_enough() {
    let cluster = population();
    for (select, max_error, sample) in [
        ("COUNT(*) FROM t", 0.3, 1.0 / 256.0),
        ("COUNT(*) FROM t", 0.1, 1.0 / 16.0),
        ("COUNT(*) FROM t", 0.01, 1.0),
        ("COUNT(*) FROM t WHERE kind = 'rare'", 0.3, 1.0),
        ("COUNT(*) FROM t WHERE kind = 'rare' GROUP BY digit", 0.3, 1.0),
        ("kind, COUNT(*) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 2", 0.1, 1.0 / 16.0),
        ("COUNT(*), COUNT(DISTINCT digit) FROM t", 0.3, 1.0),
        ("MAX(digit) FROM t", 0.3, 1.0),
        ("DISTINCT kind FROM t", 0.3, 1.0),
    ] {
        let fast = cluster
            .query(&format!("SELECT {select} SETTINGS mode = 'fast', max_error = {max_error}"));
        let same = cluster.query(&format!("SELECT {select} SETTINGS sample = {sample}"));
        assert_eq!(fast["stats"]["sample"], sample, "{select}");
        for part in ["rows", "accuracy", "warnings"] {
            assert_eq!(fast[part], same[part], "{select}");
        }
        let warns = fast["warnings"].to_string().contains("groups may be missing");
        assert_eq!(warns, select.contains("GROUP BY") && sample < 1.0, "{select}");
    }
}
