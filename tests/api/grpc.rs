//! `QueryService`, through clients with their default limits.

use std::process::Command;

use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_proto::v1::{CountUniqueRequest, QueryRequest, Row, value::Kind};
use serde_json::{Value, json};
use tokio_stream::StreamExt;
use tonic::Code;

use super::visits;
use crate::harness::{Cluster, Output};

const GROUPS: usize = 200_000;

fn kinds(row: Row) -> Vec<Kind> {
    row.values.into_iter().map(|value| value.kind.unwrap()).collect()
}

fn page_name(number: usize) -> String {
    format!("https://shop.example/pages/{number:06}")
}

/// A result with a row for each page takes twice a stock client's limit for a message.
fn many_groups() -> Cluster {
    let cluster = Cluster::up(2);
    let rows: String = (0..GROUPS).map(|i| format!("{i},{}\n", page_name(i))).collect();
    cluster.load("t", "t.csv", format!("a,page\n{rows}"), &["--actor", "a"]);
    cluster
}

#[tokio::test]
async fn a_large_result_arrives_whole() {
    let cluster = many_groups();
    let sql = "SELECT page, COUNT(*) FROM t GROUP BY page ORDER BY page".into();
    let mut client = QueryServiceClient::new(cluster.channel().await);
    let pages = client.query(QueryRequest { sql, params: Vec::new() }).await.unwrap().into_inner();
    let pages: Vec<_> = pages.map(Result::unwrap).collect().await;
    assert!(pages.last().unwrap().summary.as_ref().unwrap().complete);
    let expected = (0..GROUPS).map(|i| vec![Kind::Text(page_name(i)), Kind::Integer(1)]);
    assert!(pages.into_iter().flat_map(|page| page.rows).map(kinds).eq(expected));
}

#[tokio::test]
async fn count_unique_takes_every_field() {
    let cluster = visits();
    let request = CountUniqueRequest {
        table: "visits".into(),
        column: "user".into(),
        group_by: vec!["platform".into()],
        start: "2026-01-08".into(),
        end: "2026-01-09".into(),
        bucket: "day".into(),
        time_offset: "1 week".into(),
        filter: "user <> $1".into(),
        params: vec![Kind::Integer(2).into()],
        settings: [("time_zone".into(), "Europe/Paris".into())].into(),
    };
    let mut client = QueryServiceClient::new(cluster.channel().await);
    let page = client.count_unique(request).await.unwrap().into_inner().next().await;
    // In Paris, user 4 came on the 9th.
    let expected = [("ios", 1, 0), ("web", 1, 1)].map(|(platform, now, before)| {
        let day = Kind::Timestamp("2026-01-08T00:00:00+01:00".into());
        vec![day, Kind::Text(platform.into()), Kind::Integer(now), Kind::Integer(before)]
    });
    assert_eq!(page.unwrap().unwrap().rows.into_iter().map(kinds).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn errors_have_codes_and_fit_a_header() {
    let cluster = visits();
    let mut client = QueryServiceClient::new(cluster.channel().await);
    let long_name = format!("SELECT COUNT({}) FROM visits", "é".repeat(50_000));
    let bad_date = vec![Kind::Date("soon".into()).into()];
    for (sql, params, code, cause) in [
        ("SELECT COUNT(*) FROM vists", Vec::new(), Code::NotFound, "`visits`"),
        (&long_name, Vec::new(), Code::InvalidArgument, "ééé"),
        ("SELECT COUNT(*) FROM visits WHERE ts > $1", bad_date, Code::InvalidArgument, "$1"),
    ] {
        let status = client.query(QueryRequest { sql: sql.into(), params }).await.unwrap_err();
        assert!(status.code() == code && status.message().contains(cause), "{status}");
    }
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_finds_the_services_and_runs_both_calls() {
    let cluster = many_groups();
    let address = cluster.merge.grpc.to_string();
    let grpcurl = |args: &[&str]| Output::of(Command::new("grpcurl").arg("-plaintext").args(args));
    let call = |method: &str, request: Value| -> Vec<Value> {
        let replies = grpcurl(&["-d", &request.to_string(), &address, method]).success();
        serde_json::Deserializer::from_str(&replies).into_iter().map(Result::unwrap).collect()
    };

    let services = grpcurl(&[&address, "list"]).success();
    assert!(services.contains("quadrat.v1.QueryService\nquadrat.v1.TableService"), "{services}");
    for service in ["", "quadrat.v1.QueryService"] {
        let health = call("grpc.health.v1.Health/Check", json!({"service": service}));
        assert_eq!(health[0]["status"], "SERVING");
    }

    let sql = "SELECT COUNT(DISTINCT a) FROM t";
    let pages = call("quadrat.v1.QueryService/Query", json!({"sql": sql}));
    assert_eq!(pages[0]["rows"][0]["values"], json!([{"integer": GROUPS.to_string()}]));

    let request = json!({"table": "t", "column": "a", "group_by": ["page"]});
    let pages = call("quadrat.v1.QueryService/CountUnique", request);
    let rows = pages.iter().map(|page| page["rows"].as_array().unwrap().len());
    assert_eq!(rows.sum::<usize>(), GROUPS);
}
