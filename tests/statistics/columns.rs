//! `quadrat stats`.

use std::collections::BTreeMap;
use std::time::Duration;

use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{EstimateJoinRequest, EstimatePredicateRequest, GetStatisticsRequest};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{METHODS, estimate, estimate_join, fields, stats};
use crate::harness::Cluster;

const BASICS: &str = "name type rows nulls distinct min max avg_length max_length size_bytes";

#[test]
fn statistics_merge_across_loads_and_are_always_current() {
    let cluster = Cluster::up(3);
    for load in 0..10 {
        let ids = load * 500..(load + 1) * 500;
        let rows: String = ids.clone().map(|id| format!("{id},{}\n", id % 5)).collect();
        cluster.load("t", "t.csv", format!("id,kind\n{rows}"), &["--actor", "id"]);
        let found = stats(&cluster, &["t"]);
        let counts = |at: usize| fields(&found[at], "rows distinct distinct_accuracy max");
        assert_eq!(counts(0), json!([ids.end, ids.end, null, ids.end - 1]));
        assert_eq!(counts(1), json!([ids.end, 5, null, 4]));
    }
    cluster.run(&["drop", "t"]).success();
    cluster.load("t", "t.csv", "id\nnew\n", &["--actor", "id"]);
    assert_eq!(fields(&stats(&cluster, &["t"])[0], "rows min"), json!([1, "new"]));
}

#[test]
fn odd_columns_have_statistics_and_estimates() {
    let cluster = Cluster::up(2);
    let long = "é".repeat(100_000);
    let first = format!(
        "a,none,x,one,text,flag,day,widens\n\
         1,,8.5,7,{long}a,true,1969-12-31,3\n\
         2,,NaN,7,{long}b,false,2026-01-02,3\n\
         ,,-Infinity,7,b,,,-1\n"
    );
    cluster.load("t", "first.csv", first, &["--actor", "a"]);
    cluster.load("t", "second.csv", "a,one,widens,late\n1,7,0.5,2026-01-02T03:04:05Z\n", &[]);
    let found = stats(&cluster, &["t"]);
    let late = "2026-01-02T03:04:05+00:00";
    let expected = [
        json!(["a", "integer", 4, 1, 2, 1, 2, 8.0, 8, 24]),
        json!(["none", "text", 4, 4, 0, null, null, null, null, 0]),
        json!(["x", "float", 4, 1, 3, "-Infinity", "NaN", 8.0, 8, 24]),
        json!(["one", "integer", 4, 0, 1, 7, 7, 8.0, 8, 32]),
        json!(["text", "text", 4, 1, 3, "b", &long[..120], 400_003.0 / 3.0, 200_001, 400_003]),
        json!(["flag", "boolean", 4, 2, 2, false, true, 1.0, 1, 2]),
        json!(["day", "date", 4, 2, 2, "1969-12-31", "2026-01-02", 4.0, 4, 8]),
        json!(["widens", "float", 4, 0, 3, -1.0, 3.0, 8.0, 8, 32]),
        json!(["late", "timestamp", 4, 3, 1, late, late, 8.0, 8, 8]),
    ];
    assert_eq!(Vec::from_iter(found.iter().map(|column| fields(column, BASICS))), expected);
    assert_eq!(
        fields(&found[4], "min_accuracy max_accuracy"),
        json!([null, {"kind": "lower_bound"}])
    );

    let names = found.iter().map(|column| column["name"].as_str().unwrap());
    let drawn = cluster.run(&Vec::from_iter(["stats", "t"].into_iter().chain(names))).success();
    assert_eq!(drawn.matches("density").count(), 8, "{drawn}");
    for method in METHODS {
        let whole = format!("text = '{long}a'");
        for (predicate, rows) in [
            ("none = 'x'", 0.0),
            ("x = 'NaN'", 1.0),
            ("one >= 7", 4.0),
            ("one > 7", 0.0),
            (&whole, 1.0),
        ] {
            assert_eq!(
                estimate(&cluster, "t", predicate, method),
                rows,
                "{method}: {predicate:.20}"
            );
        }
        assert_eq!(estimate_join(&cluster, "t.none", "t.a", method), 0.0);
        assert_eq!(estimate_join(&cluster, "t.one", "t.one", method), 16.0);
    }
}

#[test]
fn an_empty_table_has_statistics_and_estimates() {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.csv", "a,b\n", &["--actor", "a"]);
    let found = stats(&cluster, &["t", "b"]);
    assert_eq!(fields(&found[0], BASICS), json!(["b", "text", 0, 0, 0, null, null, null, null, 0]));
    for method in METHODS {
        assert_eq!(estimate(&cluster, "t", "a = 'x' OR b IS NULL", method), 0.0);
        assert_eq!(estimate_join(&cluster, "t.a", "t.b", method), 0.0);
    }
    assert_eq!(estimate(&cluster, "t", "a < b", "auto"), 0.0);
}

#[test]
fn a_column_too_large_to_list_stays_within_its_bounds_and_its_budget() {
    let mut random = StdRng::seed_from_u64(5);
    let (cluster, mut truth) = (Cluster::up(2), BTreeMap::<i64, u64>::new());
    for _ in 0..3 {
        let mut rows = String::from("a,v\n");
        for row in 0..50_000 {
            let value = 1e8_f64.powf(random.random()) as i64;
            *truth.entry(value).or_default() += 1;
            rows += &format!("{row},{value}\n");
        }
        cluster.load("t", "t.csv", rows, &["--actor", "a"]);
    }
    let column = stats(&cluster, &["t", "v"]).remove(0);
    let holds = |object: &serde_json::Value, name: &str, truth: u64| {
        let accuracy = &object[format!("{name}_accuracy")];
        let end = |end: &str| accuracy.get(end).unwrap_or(&object[name]).as_u64().unwrap();
        assert!((end("low")..=end("high")).contains(&truth), "{name} is {truth}: {object}");
    };
    assert!(column["statistics_bytes"].as_u64().unwrap() <= 256_000);
    assert_eq!(column["distinct_accuracy"]["kind"], "estimate");
    holds(&column, "distinct", truth.len() as u64);
    assert_eq!(fields(&column, "min max"), json!([truth.keys().min(), truth.keys().max()]));

    let top = column["top_values"].as_array().unwrap();
    assert_eq!((top.len(), &top[0]["value"]), (255, &json!(1)));
    top.iter().for_each(|top| holds(top, "rows", truth[&top["value"].as_i64().unwrap()]));
    let mut start = 0;
    for bucket in column["histogram"].as_array().unwrap() {
        let end = bucket["last"].as_i64().unwrap() + 1;
        let rows = truth.range(start..end).map(|(_, rows)| rows).sum();
        holds(bucket, "rows", rows);
        assert!((150_000 / 32..150_000 / 8).contains(&rows), "{bucket}");
        start = end;
    }
    assert_eq!(truth.range(start..).count(), 0);
}

#[test]
fn top_values_come_with_a_bound_on_the_others() {
    let cluster = Cluster::up(1);
    // `v` has 20,000 values of five rows, between 2,000 of one. No `id` is there twice.
    let values = (0..100_000).map(|row| row % 20_000).chain(-1000..0).chain(20_000..21_000);
    let rows: String = values.enumerate().map(|(id, v)| format!("{},{v},{id}\n", id % 3)).collect();
    cluster.load("t", "t.csv", format!("a,v,id\n{rows}"), &["--actor", "a"]);
    let found = stats(&cluster, &["t", "a", "v", "id"]);
    let top = |at: usize| found[at]["top_values"].as_array().unwrap();
    assert_eq!([0, 1, 2].map(|at| top(at).len()), [3, 255, 0]);
    assert!(top(1).iter().all(|it| it["rows"] == 5), "{:?}", top(1));
    assert_eq!([0, 1].map(|at| found[at]["most_unlisted_rows"].as_u64()), [Some(0), Some(5)]);

    let drawn = cluster.run(&["stats", "t", "a", "v", "id"]).success();
    assert_eq!(drawn.matches("no other value").count(), 1, "{drawn}");
    assert!(drawn.contains("no other value has more than 5 rows\n"), "{drawn}");
    assert!(drawn.contains("id has no known top values: none has more than "), "{drawn}");

    let notes = |args: &[&str]| cluster.run(&[args, &["--format", "csv"]].concat()).stderr;
    assert!(notes(&["stats", "t", "a"]).contains("CSV leaves out top values"));
    assert!(!notes(&["stats", "t"]).contains("CSV leaves out top values"));
}

#[tokio::test]
async fn grpc_and_http_give_what_the_command_prints() {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.csv", "a,geo.zone\n1,n\n2,n\n3,s\n", &["--actor", "a"]);
    let over_http =
        cluster.merge.request("GET", "/v1/tables/t/stats?column=GEO.zone&column=a", &[], "");
    assert_eq!(over_http.json()["columns"], json!(stats(&cluster, &["t", "geo.zone", "a"])));
    assert_eq!(cluster.merge.request("GET", "/v1/tables/t/stats?col=a", &[], "").status, 400);
    assert_eq!(cluster.merge.request("GET", "/v1/tables/u/stats", &[], "").status, 404);

    let request = GetStatisticsRequest { table: "t".into(), columns: vec!["geo.zone".into()] };
    let reply = QueryServiceClient::new(cluster.channel().await).get_statistics(request).await;
    let top = reply.unwrap().into_inner().columns.remove(0).top_values.remove(0);
    assert_eq!(
        (top.value, top.rows),
        (Some(Kind::Text("n".into()).into()), Some(Kind::Integer(2).into()))
    );
    assert_eq!(estimate_join(&cluster, "t.geo.zone", "t.geo.zone", "auto"), 5.0);
}

#[test]
fn a_missing_shard_is_an_error_and_never_smaller_statistics() {
    let mut cluster = Cluster::separate(2);
    cluster.load("t", "t.csv", "a\n1\n2\n3\n4\n", &["--actor", "a"]);
    drop(cluster.shards.pop());
    let error = cluster.run(&["stats", "t"]).failure();
    assert!(error.contains("shard 1"), "{error}");
}

#[tokio::test]
async fn a_late_call_names_the_shard_and_no_setting_that_it_lacks() {
    fn hurried<T>(message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.set_timeout(Duration::from_secs(2));
        request
    }
    let cluster = Cluster::separate(2);
    cluster.load("t", "t.csv", "a,b\n1,1\n2,1\n3,1\n4,1\n", &["--actor", "a"]);
    stats(&cluster, &["t", "a"]);
    cluster.shards[1].freeze();
    let client = QueryServiceClient::new(cluster.channel().await);
    let [mut first, mut second, mut third] = [client.clone(), client.clone(), client];
    let (table, column, method) = (|| "t".to_owned(), || "t.b".to_owned(), String::new);
    let (report, predicate, join) = tokio::join!(
        first.get_statistics(hurried(GetStatisticsRequest { table: table(), columns: vec![] })),
        second.estimate_predicate(hurried(EstimatePredicateRequest {
            table: table(),
            predicate: "b = 1".into(),
            method: method(),
        })),
        third.estimate_join(hurried(EstimateJoinRequest {
            left: column(),
            right: column(),
            method: method(),
        })),
    );
    cluster.shards[1].thaw();
    for status in [report.unwrap_err(), predicate.unwrap_err(), join.unwrap_err()] {
        let message = status.message();
        assert_eq!(status.code(), tonic::Code::DeadlineExceeded, "{message}");
        assert!(message.contains("shard 1") && !message.contains("`timeout`"), "{message}");
    }
}
