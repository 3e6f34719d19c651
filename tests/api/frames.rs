//! Results for data frames: Arrow over HTTP, and Arrow and Parquet from the command line.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DurationMicrosecondArray, Float64Array, Int64Array,
    RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_ipc::reader::StreamReader;
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::visits;
use crate::harness::{Cluster, Output, quadrat};

fn whole(stream: &[u8]) -> RecordBatch {
    let reader = StreamReader::try_new(stream, None).unwrap();
    concat_batches(&reader.schema(), &Vec::from_iter(reader.map(Result::unwrap))).unwrap()
}

/// The reply's head, and its rows.
fn over_http(cluster: &Cluster, sql: &str) -> (String, RecordBatch) {
    let (body, address) = (json!({ "sql": sql }).to_string(), cluster.merge.http);
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    let headers = format!("Host: {address}\r\nContent-Length: {}", body.len());
    write!(stream, "POST /v1/query?format=arrow HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let end = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
    let head = String::from_utf8_lossy(&reply[..end]).into_owned();
    assert!(head.contains("application/vnd.apache.arrow.stream"), "{}", reply.escape_ascii());
    (head, whole(&reply[end..]))
}

/// The result over HTTP, and from the command in both formats.
fn each_way(cluster: &Cluster, sql: &str) -> [RecordBatch; 3] {
    let written = |format: &str| {
        let path = cluster.path(format);
        let mut command = cluster.command(&["query", sql, "--format", format]);
        Output::of(command.stdout(File::create(&path).unwrap())).success();
        path
    };
    let file = File::open(written("parquet")).unwrap();
    let parquet = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let schema = parquet.schema().clone();
    let batches = Vec::from_iter(parquet.build().unwrap().map(Result::unwrap));
    [
        over_http(cluster, sql).1,
        whole(&std::fs::read(written("arrow")).unwrap()),
        concat_batches(&schema, &batches).unwrap(),
    ]
}

fn names(batch: &RecordBatch) -> Vec<&str> {
    batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
}

fn facts(batch: &RecordBatch) -> [Value; 3] {
    let fact = |name| &batch.schema_ref().metadata()[&format!("quadrat.{name}")];
    ["exact", "complete", "warnings"].map(|name| serde_json::from_str(fact(name)).unwrap())
}

#[test]
fn every_type_arrives_as_itself_also_without_rows() {
    let cluster = Cluster::up(2);
    let lines = r#"{"a": -1, "v": "=é", "x": 0.5, "b": true, "t": "1970-01-01T20:00:01Z"}
        {"a": 9007199254740993}"#;
    cluster.load("t", "t.jsonl", lines, &["--actor", "a"]);
    let micros = (20 * 3600 + 1) * 1_000_000;
    let expected: [ArrayRef; 7] = [
        Arc::new(Int64Array::from(vec![-1, (1 << 53) + 1])),
        Arc::new(StringArray::from(vec![Some("=é"), None])),
        Arc::new(Float64Array::from(vec![Some(0.5), None])),
        Arc::new(BooleanArray::from(vec![Some(true), None])),
        Arc::new(
            TimestampMicrosecondArray::from(vec![Some(micros), None]).with_timezone("Asia/Tokyo"),
        ),
        Arc::new(Date32Array::from(vec![Some(1), None])),
        Arc::new(DurationMicrosecondArray::from(vec![Some(-micros), None])),
    ];
    for rows in [2, 0] {
        let sql = format!(
            "SELECT a, v, x, b, t, t::date, '1970-01-01T00:00Z'::timestamp - t FROM t \
             ORDER BY a LIMIT {rows} SETTINGS time_zone = 'Asia/Tokyo'"
        );
        for batch in each_way(&cluster, &sql) {
            assert_eq!(batch.columns(), expected.each_ref().map(|column| column.slice(0, rows)));
            assert_eq!(facts(&batch), [json!(true), json!(true), json!([])]);
        }
    }
}

#[test]
fn an_estimate_on_any_page_brings_three_columns_for_every_row() {
    let cluster = Cluster::up(1);
    // Only the last group is sampled, and the others fill more than a page before it.
    let (groups, padding) = (3000, "k".repeat(500));
    let small = (0..groups).map(|i| format!("1,{padding}{i:04},0\n"));
    let rows: String = small.chain((0..1000).map(|v| format!("1,z,{v}\n"))).collect();
    cluster.load("t", "t.csv", format!("a,k,v\n{rows}"), &["--actor", "a"]);
    let sql = "SELECT k, COUNT(DISTINCT v) AS n, COUNT(*) AS c FROM t GROUP BY k ORDER BY k \
               SETTINGS unique_limit = 64";
    let usual = cluster.query(sql);
    let (n, interval) = (&usual["rows"][groups][1], &usual["accuracy"][groups][1]);
    for batch in each_way(&cluster, sql) {
        assert_eq!(names(&batch), ["k", "n", "n accuracy", "n low", "n high", "c"]);
        let kinds = [vec!["exact"; groups], vec!["estimate"]].concat();
        assert!(*batch.column(2).as_string() == StringArray::from(kinds));
        for (at, last) in [(1, n), (3, &interval["low"]), (4, &interval["high"])] {
            let expected = [vec![1; groups], vec![last.as_i64().unwrap()]].concat();
            assert!(*batch.column(at).as_primitive::<Int64Type>() == Int64Array::from(expected));
        }
        assert_eq!(facts(&batch)[0], false);
    }
    assert!(over_http(&cluster, sql).0.contains("quadrat-exact: false"));
}

#[test]
fn a_made_up_name_never_takes_one_of_the_querys() {
    let sql = r#"SELECT MIN(user) AS n, MAX(user) AS n, COUNT(*) AS n_1, quantile(user, 1) AS q,
        SUM(user) AS "q low" FROM visits"#;
    for batch in each_way(&visits(), sql) {
        let expected = ["n", "n_2", "n_1", "q", "q accuracy", "q low_1", "q high", "q low"];
        assert_eq!(names(&batch), expected);
    }
}

#[test]
fn a_partial_answer_says_so_in_the_schema_and_on_standard_error() {
    let mut cluster = Cluster::separate(2);
    let rows: String = (0..100).map(|a| format!("{a}\n")).collect();
    cluster.load("t", "t.csv", format!("a\n{rows}"), &["--actor", "a"]);
    cluster.shards[0].kill();
    let sql = "SELECT COUNT(*) AS n FROM t SETTINGS allow_partial = true";
    for batch in each_way(&cluster, sql) {
        let [exact, complete, warnings] = facts(&batch);
        assert_eq!([exact, complete], [false, false]);
        assert!(warnings[0].as_str().unwrap().contains("shard 0"), "{warnings}");
        assert_eq!(batch.column(1).as_string::<i32>().value(0), "lower_bound");
        assert!(batch.column(2) == batch.column(0) && batch.column(3).is_null(0), "{batch:?}");
    }
    let head = over_http(&cluster, sql).0;
    assert!(head.contains("quadrat-complete: false") && head.contains("quadrat-warning"), "{head}");
    let printed = cluster.command(&["query", sql, "--format", "parquet"]).output().unwrap();
    assert!(printed.stderr.starts_with(b"warning: the answer is partial"));
}

#[test]
fn binary_output_is_one_result_and_never_goes_to_a_terminal() {
    let cluster = visits();
    let count = "SELECT COUNT(*) FROM visits;\n";
    let of_script = |script: String| {
        let mut command = cluster.command(&["query", "--format", "arrow"]);
        command.stdin(File::open(cluster.write("script.sql", script)).unwrap()).output().unwrap()
    };
    let only = whole(&of_script(count.into()).stdout);
    assert_eq!(only.column(0).as_primitive::<Int64Type>().values(), &[5]);
    for statements in [0, 2] {
        let refusal = Output::from(of_script(count.repeat(statements)));
        assert!(refusal.stdout.is_empty() && refusal.failure().contains("one result"));
    }
    for format in ["arrow", "parquet"] {
        let terminal = File::options().write(true).open("/dev/ptmx").unwrap();
        let mut command = cluster.command(&["query", count, "--format", format]);
        let refusal = Output::of(command.stdout(terminal));
        assert!(refusal.code == Some(2) && refusal.stderr.contains("terminal"), "{refusal:?}");
        assert_eq!(cluster.run(&["tables", "--format", format]).code, Some(2));
    }
}

#[test]
#[ignore = "needs Python with pandas and pyarrow"]
fn pyarrow_and_pandas_read_what_they_wrote() {
    let (cluster, mut python) = (Cluster::up(2), Command::new("python3"));
    python.args(["-c", include_str!("read_frames.py")]).arg(quadrat().get_program());
    python.args([cluster.merge.url(), cluster.merge.http.to_string()]);
    Output::of(python.current_dir(cluster.path(""))).success();
}
