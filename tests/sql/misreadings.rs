//! SQL that is easy to misread: a number beside a time, a clause that looks like an alias, a half.

use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_proto::v1::{CountUniqueRequest, value::Kind};
use serde_json::json;

use super::post;
use crate::harness::Cluster;

/// 1512086400 is the start of 1 December 2017, and 1512172800 of the day after.
const EVENTS: &str = "\
ts,day,u,x
2017-12-01T00:00:00Z,2017-12-01,2,2.5
2017-12-02T00:00:00Z,2017-12-02,4,-0.5
2017-11-30T23:59:59.999999Z,2017-11-30,1,
,,5,1.005
2017-12-01T00:00:00.25Z,2017-12-01,3,3.5
";

fn events() -> Cluster {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.csv", EVENTS, &["--actor", "u", "--time", "ts"]);
    cluster
}

fn count_where(condition: &str) -> String {
    format!("SELECT COUNT(*) FROM t WHERE {condition}")
}

#[track_caller]
fn assert_refused(cluster: &Cluster, sql: &str, cause: &str) {
    let error = cluster.try_query(sql).expect_err(sql);
    assert!(error["message"].as_str().unwrap().contains(cause), "{sql}: {error}");
}

#[tokio::test]
async fn a_numbers_size_tells_its_unit_of_time_or_it_is_refused() {
    let cluster = events();
    for (condition, rows) in [
        ("ts >= 1512086400", 3),
        ("ts >= 1512086400000", 3),
        ("ts >= 1512086400000000", 3),
        ("ts >= 1512086400000000000", 3),
        ("ts >= 1512086400000000001", 2),
        ("ts > 1512086399999999999", 3),
        ("ts = 1512086400.25", 1),
        ("1512086400 > ts", 1),
        ("ts >= '1512086400'", 3),
        ("ts >= '20171201'", 3),
        ("ts >= 1512086400 + 24 * 3600", 1),
        ("ts >= 1512086400000 / 1000", 3),
        ("ts BETWEEN 315532800 AND 4102444799", 4),
        ("ts BETWEEN 1512086400 AND 1512086400250", 2),
        ("ts IN (1512086400, 1512172800000)", 2),
        ("ts IS DISTINCT FROM 1512086400", 4),
        ("CASE ts WHEN 1512086400 THEN TRUE END", 1),
        ("CASE WHEN u = 5 THEN 1512086400 ELSE ts END = '2017-12-01'", 2),
        ("COALESCE(ts, 1512172800) >= '2017-12-02'", 2),
        ("NULLIF(ts, 1512086400) IS NULL", 2),
        ("ts < 1512086400::timestamp + INTERVAL '1 day'", 3),
        ("day = CAST(1512090000 AS date)", 2),
        ("day >= 1512086400000", 3),
        ("day < 1512090000", 3),
        ("day IN (1512086400, 1512172801)", 2),
        ("1512086400 = DATE '2017-12-01'", 5),
    ] {
        assert_eq!(cluster.rows(&count_where(condition)), json!([[rows]]), "{condition}");
    }
    for number in ["20171201", "2017-12-01", "0", "-1", "315532799", "4102444800", "1.5", "'2017'"]
    {
        for condition in [
            "ts >= #",
            "# < day",
            "ts BETWEEN # AND now()",
            "day IN ('2017-12-01', #)",
            "COALESCE(ts, #) < now()",
            "CASE WHEN u = 1 THEN # ELSE day END < now()",
            "ts > CAST(# AS timestamp)",
        ] {
            let sql = count_where(&condition.replace('#', number));
            assert_refused(&cluster, &sql, "is not a time; write a time in single quotes");
        }
    }
    assert_refused(&cluster, &count_where("ts = 1512086400000000001"), "finer than a microsecond");

    let range = count_where("ts >= $1 AND day < $2");
    for params in [json!([1512086400, 1512172800000_i64]), json!(["1512086400", 1512172800.0])] {
        assert_eq!(post(&cluster.merge, &range, params)["rows"], json!([[2]]));
    }
    let refusal =
        cluster.run(&["query", &count_where("ts >= $1"), "--param", "20171201"]).failure();
    assert!(refusal.contains("the number 20171201 is not a time"), "{refusal}");

    cluster.run(&["define", "t", "recent", "ts >= 1512086400"]).success();
    assert_eq!(cluster.rows(&count_where("recent")), json!([[3]]));
    let estimate = |predicate| cluster.run(&["estimate", "t", predicate]);
    assert_eq!(estimate("ts >= 1512172800").success(), estimate("ts >= '2017-12-02'").success());
    for refused in [estimate("ts >= 0"), cluster.run(&["define", "t", "ever", "ts >= 0"])] {
        assert!(refused.failure().contains("the number 0 is not a time"));
    }

    let mut client = QueryServiceClient::new(cluster.channel().await);
    let from = |start: &str| CountUniqueRequest {
        table: "t".into(),
        column: "u".into(),
        start: start.into(),
        end: "1512172800000".into(),
        ..Default::default()
    };
    let mut pages = client.count_unique(from("1512086400")).await.unwrap().into_inner();
    let page = pages.message().await.unwrap().unwrap();
    assert_eq!(page.rows[0].values, [Kind::Integer(2).into()]);
    let refusal = client.count_unique(from("0")).await.unwrap_err();
    assert!(refusal.message().contains("the number 0 is not a time"), "{refusal}");
}

#[test]
fn a_clause_is_never_an_alias_and_a_half_rounds_one_way() {
    let cluster = events();
    for (sql, expected) in [
        (
            "SELECT x ISNULL, x NOTNULL, x + 1 isnull a FROM t WHERE u = 1",
            json!([[true, false, true]]),
        ),
        ("SELECT u FROM t WHERE NOT (x) NOTNULL OR ts ISNULL", json!([[1], [5]])),
        (
            "SELECT u AS isnull, u \"day\", u week FROM t e ORDER BY isnull",
            json!([[1, 1, 1], [2, 2, 2]]),
        ),
        ("SELECT 2.5::int, round(2.5), -0.5::int FROM t WHERE u = 1", json!([[3, 3.0, -1]])),
        ("SELECT x::int, round(x) FROM t WHERE u IN (2, 4)", json!([[-1, -1.0], [3, 3.0]])),
        ("SELECT round(x, 2), round(2.675, 2) FROM t WHERE u = 5", json!([[1.01, 2.68]])),
    ] {
        assert_eq!(cluster.rows(&format!("{sql} LIMIT 2")), expected, "{sql}");
    }
    for (start, cause) in [
        (
            "SELECT day + 1 month FROM t",
            "unexpected `month` at line 1, column 16; if it is an alias",
        ),
        ("SELECT 1 day FROM t", "write AS before it"),
        ("SELECT x::float precision FROM t", "write AS before it"),
        ("SELECT x FROM t DESC", "write AS before it"),
        ("SELECT x FROM t DISTINCT", "write AS before it"),
        ("SELECT x FROM t NOTNULL", "write AS before it"),
        ("SELECT x FROM t ISNULL", "syntax error"),
        ("SELECT x FROM t 'x > 1'", "syntax error"),
        ("SELECT x 'text' FROM t", "syntax error"),
        ("SELECT 1e FROM t", "`1e` is not a number"),
        ("SELECT date null FROM t", "a type's name before NULL"),
    ] {
        assert_refused(&cluster, &format!("{start} LIMIT 1"), cause);
    }
}
