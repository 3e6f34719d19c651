//! Who may connect, and what the port shares with the others: admission, metrics and draining.

use super::*;
use crate::harness::{run, wait_for};

#[test]
fn the_password_is_a_token_that_may_read() {
    let tokens = ["--token=full", "--read-token=read", "--ingest-token=ingest"];
    let cluster = Cluster::up_with(1, &[&tokens[..], &["--postgres=127.0.0.1:0"]].concat());
    let log_in =
        |password| Client::log_in(cluster.merge.postgres(), &["database", "any"], password);
    for password in ["full", "read"] {
        assert_eq!(
            log_in(password).unwrap().run("SELECT current_user, current_database()").text(),
            "ann|any"
        );
    }
    for (password, state) in
        [("", "28P01"), ("ful", "28P01"), ("READ", "28P01"), ("ingest", "28000")]
    {
        assert_eq!(log_in(password).err().unwrap().0, state, "{password}");
    }
    let mut hasty = Client::silent(cluster.merge.postgres());
    hasty.write(&startup(&[]));
    let reply = hasty.run("SELECT 1");
    assert_eq!((&*reply.letters, reply.status), ("RE", None));
}

#[test]
fn a_port_with_a_certificate_refuses_plain_text_before_it_asks_for_a_password() {
    let folder = tempfile::TempDir::new().unwrap();
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let flags = [("cert", made.cert.pem()), ("key", made.signing_key.serialize_pem())].map(
        |(name, pem)| {
            std::fs::write(folder.path().join(name), pem).unwrap();
            format!("--tls-{name}={}", folder.path().join(name).display())
        },
    );
    let cluster =
        Cluster::up_with(1, &["--token=full", "--postgres=127.0.0.1:0", &flags[0], &flags[1]]);
    let mut client = Client::silent(cluster.merge.postgres());
    client.write(&startup(&[]));
    let reply = client.reply();
    assert_eq!((reply.state(), &*reply.letters, reply.status), ("28000", "E", None));
}

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    let folder = tempfile::TempDir::new().unwrap();
    let output = run(&["up", "--data", folder.path().to_str().unwrap(), "--postgres", "0.0.0.0:0"]);
    assert!(output.code == Some(2) && output.stderr.contains("add --token"), "{output:?}");
}

#[test]
fn a_query_stops_when_it_is_cancelled_or_its_client_leaves() {
    let mut cluster = Cluster::separate(1);
    cluster.replace_merge_server(&["--postgres=127.0.0.1:0", "--max-queries=1", "--max-queued=0"]);
    cluster.load("t", "t.csv", "id\n1\n", &["--actor=id"]);
    let running = |count| {
        wait_for("the queries to start or end", || {
            (metric(&cluster, "quadrat_queries_running") == count).then_some(())
        })
    };
    let [mut client, mut other] = [connect(&cluster), connect(&cluster)];
    // One that comes between queries is for neither.
    client.cancel_with(&client.key);
    assert_eq!(client.run("SELECT COUNT(*) FROM t").text(), "1");

    let endless = "SELECT COUNT(*) FROM pg_namespace, generate_series(1, 99999) a, generate_series(1, 99999) b
        WHERE a > 0 AND (a IS NULL OR b IS NULL)";
    cluster.shards[0].freeze();
    for sql in ["SELECT COUNT(*) FROM t", endless] {
        client.send(&[query(sql)]);
        running(1.0);
        assert_eq!(other.run("SELECT 1").state(), "53000");
        client.cancel_with(&[&client.key[..4], &other.key[4..]].concat());
        assert_eq!(metric(&cluster, "quadrat_queries_running"), 1.0);
        client.cancel_with(&client.key);
        let reply = client.reply();
        assert_eq!((reply.state(), reply.status), ("57014", Some('I')));
        assert!(reply.error.unwrap().1.contains("cancelled"));
        running(0.0);
    }
    client.send(&[query(endless)]);
    running(1.0);
    drop(client);
    wait_for("all three to be counted", || {
        (metric(&cluster, "quadrat_queries_total{code=\"cancelled\"}") == 3.0).then_some(())
    });
    wait_for("their memory to go back", || {
        (metric(&cluster, "quadrat_memory_reserved_bytes") == 0.0).then_some(())
    });
    cluster.shards[0].thaw();
}

#[test]
fn its_queries_are_in_the_metrics_and_the_slow_query_log() {
    let cluster = cluster(&["--slow-query=1us"]);
    let client = &mut connect(&cluster);
    client.run("SELECT COUNT(*) FROM events WHERE platform = 'web'");
    client.run("SELECT nothing");
    let counted = |code| {
        metric(
            &cluster,
            &format!(
                "quadrat_requests_total{{call=\"Query\",code=\"{code}\",protocol=\"postgres\"}}"
            ),
        )
    };
    assert_eq!([counted("ok"), counted("invalid_argument")], [1.0, 1.0]);
    let slow = cluster.merge.request("GET", "/v1/slow-queries", &[], "").json();
    assert_eq!(slow["queries"][1]["sql"], "SELECT COUNT(*) FROM events WHERE platform = 'web'");
    assert!(slow["queries"][1]["trace_id"].is_string());
}

#[test]
fn a_stopping_server_ends_idle_sessions_and_lets_a_cursor_be_read() {
    let mut cluster = cluster(&["--drain-delay=0s"]);
    let [mut idle, mut reading] = [connect(&cluster), connect(&cluster)];
    reading.run("BEGIN; DECLARE c CURSOR FOR SELECT * FROM events");
    cluster.merge.signal("TERM");
    let goodbye = idle.reply();
    assert_eq!((goodbye.state(), goodbye.status), ("57P01", None));
    assert_eq!(reading.run("FETCH ALL c").tags, ["FETCH 3000"]);
    assert_eq!(reading.reply().state(), "57P01");
    assert!(cluster.merge.ended().success());
}
