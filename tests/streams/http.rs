//! What the route takes, and what it refuses.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

const LIMIT_BYTES: usize = 64 << 20;

fn gzip(plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn post_gzip(server: &Server, key: &str, packed: impl AsRef<[u8]>) -> Response {
    let headers = [("Content-Encoding", "gzip"), ("Idempotency-Key", key)];
    let headers = &headers[..if key.is_empty() { 1 } else { 2 }];
    request(server.http, "POST", EVENTS, headers, packed.as_ref()).unwrap()
}

/// Sends a request's head, with one more header, and leaves the body to the test.
fn open(server: &Server, header: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.http).unwrap();
    write!(stream, "POST {EVENTS} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n").unwrap();
    stream
}

fn status(stream: &mut TcpStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into()
}

#[test]
fn a_key_makes_a_retry_add_nothing_and_without_one_every_request_counts() {
    let mut cluster = Cluster::up(2);
    let reply = |rows: u64| {
        json!({"table": "events", "rows": rows, "already_loaded": rows == 0, "version": 1,
               "load_ids": ["é/1"], "warnings": []})
    };
    assert_eq!(accepted(post(&cluster.merge, "é/1", users(0..3))), reply(3));
    cluster.merge.restart();
    assert_eq!(accepted(post_gzip(&cluster.merge, "é/1", gzip(users(0..3)))), reply(0));
    assert_refused(&post(&cluster.merge, "é/1", users(0..4)), 409, "other content");
    for _ in 0..2 {
        assert_eq!(accepted(post(&cluster.merge, "", users(0..3)))["rows"], 3);
    }
    assert_eq!(accepted(post(&cluster.merge, "", ""))["rows"], 0);
    assert_eq!(count(&cluster), 9);
}

#[test]
fn a_bad_request_names_its_fault_and_loads_nothing() {
    let cluster = Cluster::up(2);
    let send = |path: &str, headers: &[(&str, &str)]| {
        cluster.merge.request("POST", &format!("/v1/tables/{path}"), headers, "{\"user\":1}")
    };
    assert_refused(&send("events/events", &[]), 400, "?actor=");
    assert_refused(&send("events/events?actor=usr", &[]), 400, "did you mean `user`?");
    assert_refused(&send("events/events?acter=user", &[]), 400, "no option `acter`");
    assert_refused(&send("events/events?actor=a&actor=b", &[]), 400, "twice");
    assert_refused(&send("..%2Fevents/events?actor=user", &[]), 400, "can't name a table");
    accepted(send("events/events?actor=user", &[]));
    assert_refused(&send("events/events?actor=page", &[]), 409, "the table's actor is `user`");
    assert_refused(&send("events/events", &[("Idempotency-Key", "")]), 400, "not empty");
    assert_refused(&send("events/events", &[("Idempotency-Key", &"k".repeat(1025))]), 400, "1024");
    assert_refused(&send("events/events", &[("Content-Encoding", "br")]), 415, "`br`");

    assert_refused(&post(&cluster.merge, "", "{\"user\":1}\n{\"user\":"), 400, "line 2");
    assert_refused(&post(&cluster.merge, "", "{\"user\":\"ann\"}"), 400, "line 1, column `user`");
    let packed = gzip(users(0..100));
    for length in [1, 9, packed.len() / 2, packed.len() - 8, packed.len() - 1] {
        assert_refused(&post_gzip(&cluster.merge, "", &packed[..length]), 400, "cut short");
    }
    assert_refused(&post_gzip(&cluster.merge, "", [&packed[..], b"{}"].concat()), 400, "damaged");
    let mut cut_off = open(&cluster.merge, "Content-Length: 1000");
    cut_off.write_all(users(0..5).as_bytes()).unwrap();
    cut_off.shutdown(Shutdown::Write).unwrap();
    _ = cut_off.read_to_end(&mut Vec::new());
    assert_eq!(count(&cluster), 1);
}

#[test]
fn only_the_header_says_whether_a_body_is_gzip() {
    let cluster = Cluster::up(1);
    assert_refused(&post(&cluster.merge, "", gzip(users(0..3))), 400, "`Content-Encoding: gzip`");
    assert_refused(&post_gzip(&cluster.merge, "", users(0..3)), 400, "gzip is damaged");
    assert_eq!(accepted(post_gzip(&cluster.merge, "", ""))["rows"], 0);
    assert_eq!(accepted(post_gzip(&cluster.merge, "", gzip(users(0..3))))["rows"], 3);
    assert_eq!(count(&cluster), 3);
}

#[test]
fn a_body_may_be_an_array_or_indented_or_have_lost_its_line_ends() {
    let cluster = Cluster::up(2);
    let large = format!("[{}]", users(0..200_000).trim().replace('\n', ","));
    let bodies = [
        ("[{\"user\":1},{\"user\":2}]", 2),
        ("\u{feff} [\n {\"user\": 1},\n {\n  \"user\": 2\n }\n]\n", 2),
        ("{\n  \"user\": 1\n}", 1),
        ("{\"user\": 1,\r\n \"page\": \"/\"}", 1),
        ("{\"user\":1}{\"user\":2}{\"user\":3}", 3),
        ("[]", 0),
        (&large, 200_000),
    ];
    for (body, rows) in bodies {
        assert_eq!(accepted(post_gzip(&cluster.merge, "", gzip(body)))["rows"], rows);
    }
    assert_refused(&post(&cluster.merge, "", "[{\"user\":1},"), 400, "not closed");
    assert_refused(&post(&cluster.merge, "", "[{\"user\":1},2]"), 400, "not a JSON object");
    assert_eq!(count(&cluster), bodies.iter().map(|(_, rows)| rows).sum::<u64>());
}

#[test]
fn an_error_about_a_value_names_the_option_in_the_url_that_loads_it() {
    let cluster = Cluster::up(1);
    let send = |options: &str, fields: &str| {
        let path = format!("{EVENTS}&time=ts{options}");
        cluster.merge.request("POST", &path, &[], &format!("{{\"user\":1,{fields}}}"))
    };
    for (fields, way_out, options) in [
        (r#""ts":"2026-01-17T10:00:00.123456789Z""#, "`?type=COLUMN=TYPE`", "&type=ts=timestamp"),
        (
            r#""ts":"03/04/2026 12:00""#,
            "`?time_format=`",
            "&time_format=%25d/%25m/%25Y+%25H:%25M&time_zone=Europe/Paris",
        ),
        (r#""ts":"never","zip":1234"#, "`?null=TEXT`", "&null=never&null=x&type=zip=text"),
    ] {
        assert_refused(&send("", fields), 400, way_out);
        accepted(send(options, fields));
    }
    let expected = json!([
        ["2026-01-17T10:00:00.123456+00:00", null],
        ["2026-04-03T10:00:00+00:00", null],
        [null, "1234"]
    ]);
    assert_eq!(cluster.rows("SELECT ts, zip FROM events ORDER BY ts LIMIT 9"), expected);
    assert_refused(&send("&type=zip=integer", "\"zip\":1"), 409, "is text in the table");
    assert_refused(&send("&type=zip", "\"zip\":1"), 400, "as in `?type=zip=text`");
    assert_refused(&send("&time_zone=Mars", "\"zip\":1"), 400, "the URL's `time_zone`");
}

#[test]
fn a_body_too_large_to_share_is_loaded_alone() {
    let cluster = Cluster::up(2);
    let members = [gzip(users(0..100_000)), gzip(users(100_000..200_000))].concat();
    assert_eq!(accepted(post_gzip(&cluster.merge, "long", &members))["rows"], 200_000);
    assert_eq!(accepted(post(&cluster.merge, "long", users(0..200_000)))["already_loaded"], true);
    // Small as text, but 8 MB with its NULLs.
    let keys: String = (0..100).map(|column| format!(",\"c{column}\":1")).collect();
    let sparse = format!("{{\"user\":0{keys}}}\n{}", users(1..10_000));
    assert_eq!(accepted(post(&cluster.merge, "wide", sparse))["rows"], 10_000);
    let sql = "SELECT COUNT(*), COUNT(DISTINCT user), COUNT(c99) FROM events";
    assert_eq!(cluster.rows(sql), json!([[210_000, 200_000, 1]]));
}

#[test]
fn a_body_over_the_limit_is_refused_in_little_memory() {
    let cluster = Cluster::up(1);
    accepted(post(&cluster.merge, "", users(0..1)));
    let peak = || if cfg!(target_os = "linux") { cluster.merge.peak_resident_bytes() } else { 0 };
    let before = peak();

    let mut unsent = open(&cluster.merge, &format!("Content-Length: {}", LIMIT_BYTES + 1));
    assert_eq!(status(&mut unsent), "413");
    // This client reads nothing until it has sent everything.
    assert_refused(&post(&cluster.merge, "", vec![b'\n'; LIMIT_BYTES + 1]), 413, "64 MiB");
    let mebibyte = vec![b'\n'; 1 << 20];
    let mut endless = open(&cluster.merge, "Transfer-Encoding: chunked");
    for _ in 0..65 {
        endless.write_all(&[b"100000\r\n", &mebibyte[..], b"\r\n"].concat()).unwrap();
    }
    assert_eq!(status(&mut endless), "413");
    let ten_gibibytes = gzip(&mebibyte).repeat(10 << 10);
    assert_refused(&post_gzip(&cluster.merge, "", ten_gibibytes), 413, "once decompressed");

    assert!(peak() - before < LIMIT_BYTES as u64 * 3 / 4, "from {before} to {}", peak());
    assert_eq!(count(&cluster), 1);
}

#[test]
fn a_busy_server_says_when_to_retry_and_still_answers_queries() {
    let cluster = Cluster::up_with(1, &["--max-loads", "1"]);
    accepted(post(&cluster.merge, "", users(0..1)));
    // The server asks for the body once the load is running.
    let mut slow = open(&cluster.merge, "Content-Length: 2\r\nExpect: 100-continue");
    assert_eq!(status(&mut slow), "100");

    let refusal = post(&cluster.merge, "retried", users(0..200_000));
    assert_refused(&refusal, 429, "--max-loads");
    assert_eq!(refusal.json()["error"]["code"], "resource_exhausted");
    assert!(refusal.head.to_lowercase().contains("\r\nretry-after: 1"), "{refusal:?}");
    assert_eq!(count(&cluster), 1);

    drop(slow);
    let retry = || Some(post(&cluster.merge, "retried", users(0..5))).filter(|r| r.status != 429);
    accepted(wait_for("the slow load to end", retry));
    assert_eq!(count(&cluster), 6);
}
