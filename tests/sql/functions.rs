//! Functions on a running cluster. `tests/postgres` tries them far harder, but needs more than Rust.

use serde_json::{Value, json};

use super::post;
use crate::harness::Cluster;

const VISITS: &str = r#"{"u": 1, "ts": "2024-03-09T18:07:09.5Z", "n": 3, "x": 2.675, "word": "Żółw abab", "url": "https://ann@Shop.Example:8/a/é?q=x+%C3%A9#top", "doc": "{\"a\": [1.50, \"\\u00e9\"]}"}
{"u": 2}
"#;

fn visits() -> Cluster {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.jsonl", VISITS, &["--actor", "u", "--time", "ts"]);
    cluster
}

/// Each expression with its value for the first row, and for the row of NULLs.
fn answers() -> Vec<(&'static str, Value)> {
    vec![
        // From PostgreSQL.
        ("length(word)", json!([9, null])),
        ("substring(word FROM n FOR n) || right(word, -n)", json!(["łw w abab", null])),
        ("trim(TRAILING 'ab' FROM word)", json!(["Żółw ", null])),
        ("lpad(word, 12, 'xy')", json!(["xyxŻółw abab", null])),
        ("concat(n, word, n > 1)", json!(["3Żółw ababt", ""])),
        ("concat_ws('-', word, NULL, n)", json!(["Żółw abab-3", ""])),
        ("split_part(word, 'b', -2)", json!(["a", null])),
        ("position('ab' IN word)", json!([6, null])),
        (r"word ~* '^żÓ\w+\y'", json!([true, null])),
        (r"regexp_replace(word, 'a|ab', '<\&>', 'g')", json!(["Żółw <ab><ab>", null])),
        ("substring(word FROM ' (.*?)b')", json!(["a", null])),
        ("doc::json -> 'a' ->> 0", json!(["1.50", null])),
        ("doc::json -> 'a' ->> -1", json!(["é", null])),
        ("-n ^ 2 + sqrt(x)", json!([10.635542723379613, null])),
        ("trunc(x::numeric, 2)::float", json!([2.67, null])),
        ("x::numeric(4, 2)::float", json!([2.68, null])),
        ("greatest(n, 2, NULL)", json!([3, 2])),
        ("width_bucket(x, 0, 10, 20)", json!([6, null])),
        (
            r#"to_char(ts, 'FMDay DD MON YYYY HH12:MI:SS.MS am "Q"Q')"#,
            json!(["Saturday 09 MAR 2024 12:07:09.500 pm Q1", null]),
        ),
        ("to_char(ts + n * INTERVAL '1 day', 'MM-DD HH24:MI')", json!(["03-12 12:07", null])),
        (
            "to_char(ts - x * INTERVAL '1 month', 'YYYY-MM-DD HH24:MI')",
            json!(["2023-12-20 06:07", null]),
        ),
        ("to_char(ts AT TIME ZONE 'Asia/Kathmandu', 'DD HH24:MI')", json!(["09 23:52", null])),
        (
            "to_char(ts::timestamp AT TIME ZONE 'Asia/Tokyo', 'DD HH24:MI')",
            json!(["08 21:07", null]),
        ),
        (
            "to_char(to_timestamp(n || ' feb 24', 'DD Mon YY'), 'YYYY-MM-DD')",
            json!(["2024-02-03", null]),
        ),
        ("n = ANY('{1, 3}')", json!([true, null])),
        // From DuckDB.
        ("regexp_extract(word, 'a|ab')", json!(["a", null])),
        ("strftime(ts, '%a %-d %b %Y %I:%M %p')", json!(["Sat 9 Mar 2024 12:07 PM", null])),
        ("monthname(ts) || dayofweek(ts)", json!(["March6", null])),
        ("-7 // n", json!([-2, null])),
        ("try_cast(word AS integer)", json!([null, null])),
        ("try_cast(x::text AS integer)", json!([3, null])),
        // From Python's urllib.
        ("url_host(url)", json!(["shop.example", null])),
        ("url_path(url)", json!(["/a/é", null])),
        ("url_parameter(url, 'q')", json!(["x é", null])),
    ]
}

#[test]
fn shards_and_the_merge_server_give_what_other_databases_do() {
    let cluster = visits();
    for (expression, expected) in answers() {
        for keys in ["u, 1", "u, ts, n, x, word, url, doc"] {
            let sql = format!(
                "SELECT {expression} FROM t GROUP BY {keys} ORDER BY u SETTINGS time_zone = 'America/Chicago'"
            );
            let rows = cluster.rows(&sql);
            assert_eq!(json!([rows[0][0], rows[1][0]]), expected, "{sql}");
        }
    }
}

#[test]
fn one_parameter_holds_a_list_or_a_pattern() {
    let cluster = visits();
    let sql = "SELECT COUNT(*) FROM t WHERE u = ANY($1) AND word <> ALL($2::text[]) AND word ~ $3";
    for (parameters, count) in [
        (json!(["{1,2}", "{a,\"b c\"}", "^Ż"]), 1),
        (json!(["{2,3}", "{}", ""]), 0),
        (json!(["{1}", "{\"Żółw abab\"}", ""]), 0),
        (json!([null, "{}", ""]), 0),
    ] {
        assert_eq!(post(&cluster.merge, sql, parameters)["rows"], json!([[count]]));
    }
    let sql = "SELECT u FROM t WHERE u = ANY(SELECT u FROM t WHERE n = 3) LIMIT 9";
    assert_eq!(cluster.rows(sql), json!([[1]]));
}

#[test]
fn a_block_of_rows_cannot_grow_without_bound() {
    let cluster = Cluster::up(1);
    let rows: String = (0..600).map(|u| format!("{u}\n")).collect();
    cluster.load("t", "t.csv", format!("u\n{rows}"), &["--actor", "u"]);
    let error =
        cluster.try_query("SELECT MAX(length(repeat('a', 1000000 - u))) FROM t").unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("more than 256 MiB"), "{error}");
}

#[test]
fn only_a_monotone_function_keeps_the_interval_of_an_estimate() {
    let cluster = Cluster::up(2);
    let rows: String = (0..2000).map(|u| format!("{u},{}\n", u * 7)).collect();
    cluster.load("t", "t.csv", format!("u,item\n{rows}"), &["--actor", "u"]);
    let accuracy = |expression: &str| {
        let expression = expression.replace('#', "COUNT(DISTINCT item)");
        let sql = format!("SELECT {expression} FROM t GROUP BY u >= 0 SETTINGS unique_limit = 64");
        cluster.query(&sql)["accuracy"][0][0].take()
    };
    let ends = |accuracy: Value| ["low", "high"].map(|end| accuracy[end].as_f64().unwrap());
    let [low, high] = ends(accuracy("#"));
    assert!(10.0 < low && low < high);
    for (expression, expected) in [
        ("sqrt(#)", [low.sqrt(), high.sqrt()]),
        ("trunc(# / 7)", [(low / 7.0).trunc(), (high / 7.0).trunc()]),
        ("greatest(#, NULL, 10)", [low, high]),
        ("least(#, 10)", [10.0, 10.0]),
    ] {
        assert_eq!(ends(accuracy(expression)), expected, "{expression}");
    }
    for expression in [
        "power(#, 2)",
        "mod(#, 7)",
        "# // 7",
        "concat(#, NULL)",
        "round(1.5, #)",
        "length(#::text)",
    ] {
        assert_eq!(accuracy(expression)["kind"], "unknown", "{expression}");
    }
}
