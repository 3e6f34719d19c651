//! What a query gives: exact numbers unless it asks otherwise, errors with their states, and `COPY`.

use std::collections::BTreeSet;

use super::*;

#[test]
fn counts_and_quantiles_are_exact_until_estimates_are_asked_for() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let users =
        BTreeSet::from_iter(events().iter().filter(|it| it.platform == "web").map(|it| it.user));
    let mut amounts =
        Vec::from_iter(events().iter().filter(|it| it.platform == "web").map(|it| it.amount));
    amounts.sort();
    let exact = format!("{}|{}", users.len(), amounts[amounts.len().div_ceil(2) - 1]);
    let sql = "SELECT COUNT(DISTINCT user_id), quantile(amount, 0.5) FROM events WHERE platform = 'web' GROUP BY platform";
    let is_exact = |client: &mut Client, settings: &str| {
        let reply = client.run(&format!("{sql} {settings}"));
        assert_eq!(reply.fields[1].1, FLOAT8);
        assert_eq!(reply.notices.is_empty(), reply.text() == exact, "{reply:?}");
        reply.notices.is_empty()
    };
    assert!(is_exact(client, "") && is_exact(client, "SETTINGS week_start = 'sunday'"));
    for (name, value) in [
        ("exact", "false"),
        ("sample", "0.5"),
        ("mode", "'complete'"),
        ("max_error", "0.3"),
        ("unique_limit", "16"),
    ] {
        assert!(!is_exact(client, &format!("SETTINGS {name} = {value}")), "{name}");
        assert_eq!(
            client.run(&format!("SET quadrat.{name} = {value}; SHOW quadrat.exact")).text(),
            "off"
        );
        assert!(!is_exact(client, "") && is_exact(client, "SETTINGS exact = true"), "{name}");
        assert_eq!(client.run(&format!("RESET quadrat.{name}; SHOW quadrat.exact")).text(), "on");
    }
    let options = ["options", "-c quadrat.exact=off"];
    let other = &mut Client::log_in(cluster.merge.postgres(), &options, "").unwrap();
    assert_eq!(other.run("SET quadrat.exact = on; RESET ALL").error, None);
    assert!(!is_exact(other, ""));
    let band = other.run("SELECT low(n) < n AND n < high(n) FROM (SELECT COUNT(DISTINCT user_id) AS n FROM events GROUP BY platform)");
    assert_eq!(band.text(), "t;t;t");
}

#[test]
fn each_kind_of_mistake_has_its_state_and_the_session_goes_on() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    for (sql, state, said) in [
        ("SELEC 1", "42601", "SELECT"),
        ("SELECT (1", "42601", "syntax error"),
        ("SELECT 1 FROM evnts", "42P01", "did you mean `events`"),
        ("SELECT usr_id FROM events", "42703", "did you mean `user_id`"),
        ("SELECT uniq(user_id) FROM events", "42883", "COUNT(DISTINCT"),
        ("SELECT * FROM events NATURAL JOIN events", "0A000", "NATURAL JOIN"),
        ("SELECT MAX(platform::integer) FROM events", "22000", "can't cast"),
        ("SELECT 'x'::integer", "22000", "can't cast"),
        ("SELECT nothing FROM pg_class", "42703", "nothing"),
        ("SELECT * FROM pg_catalog.pg_nothing", "42P01", "pg_nothing"),
        ("SELECT 1 FROM pg_class, events", "42P01", "reads no other"),
        ("INSERT INTO events VALUES (1)", "25006", "read-only"),
        ("/* why */ drop table events", "25006", "DROP"),
        ("COPY events FROM STDIN", "25006", "read-only"),
        ("COPY events TO '/tmp/events'", "0A000", "STDOUT"),
        ("SET statement_timeout = 20; SELECT pg_sleep(60)", "57014", "ran out of time"),
    ] {
        let reply = client.run(sql);
        assert_eq!((reply.state(), reply.status), (state, Some('I')), "{sql}: {reply:?}");
        assert!(reply.error.as_ref().unwrap().1.contains(said), "{sql}: {reply:?}");
    }
    assert_eq!(client.run("SELECT COUNT(*) FROM events").text(), "3000");
}

#[test]
fn a_message_has_any_number_of_statements() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    for empty in ["", ";", "-- ping", " /* ; */ ;;"] {
        assert_eq!(client.run(empty).letters, "IZ");
    }
    let reply = client.run(r"SELECT ';'; ; SELECT E'\';', $a$;$a$");
    assert_eq!((reply.text(), &*reply.letters), (";;';|;".into(), "TDCTDCZ"));
    assert_eq!(client.run("SELECT 1; DELETE FROM events; SELECT 2").letters, "TDCEZ");
}

/// The expected bytes are those that PostgreSQL 15 gives.
#[test]
fn copy_writes_text_csv_and_binary() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let row = r#"(SELECT 7 AS "a,b", NULL AS n, '' AS e, E'x\t"y"\n\\' AS t)"#;
    for (options, expected) in [
        ("", &b"7\t\\N\t\tx\\t\"y\"\\n\\\\\n"[..]),
        ("CSV HEADER", b"\"a,b\",n,e,t\n7,,\"\",\"x\t\"\"y\"\"\n\\\"\n"),
        ("(FORMAT csv, DELIMITER ';', NULL 'none', FORCE_QUOTE *)", b"\"7\";none;\"\";\"x\t\"\"y\"\"\n\\\"\n"),
        (
            "(FORMAT binary)",
            b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x04\0\0\0\x08\0\0\0\0\0\0\0\x07\xff\xff\xff\xff\0\0\0\0\0\0\0\x07x\t\"y\"\n\\\xff\xff",
        ),
    ] {
        let reply = client.run(&format!("COPY {row} TO STDOUT {options}"));
        assert_eq!(reply.copied.escape_ascii().to_string(), expected.escape_ascii().to_string(), "{reply:?}");
    }
    assert_eq!(client.run("COPY public.events (user_id, ts) TO STDOUT").tags, ["COPY 3000"]);
}

#[test]
fn the_catalog_follows_the_tables() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let columns = "SELECT c.relname, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum), min(reltuples)
        FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid
        WHERE relnamespace = 'public'::regnamespace GROUP BY 1 ORDER BY 1";
    let events =
        "events|ts timestamp with time zone, user_id bigint, platform text, amount bigint|3000";
    assert_eq!(client.run(columns).text(), events);
    cluster.load("Odd", "odd.csv", "id,\"it's \"\"x\"\"\"\n1,2.5\n", &["--actor=id"]);
    assert_eq!(
        client.run(columns).text(),
        format!("Odd|id bigint, it's \"x\" double precision|1;{events}")
    );
    cluster.run(&["drop", "events"]).success();
    let listed = client.run("SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_schema = current_schema");
    assert_eq!(listed.text(), "\"Odd\"");
}
