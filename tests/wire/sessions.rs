//! Settings, transactions and cursors. The expected replies are PostgreSQL's, but for the refusals.

use super::*;

#[test]
fn the_time_zone_reaches_buckets_constants_and_results() {
    let cluster = cluster(&[]);
    let client =
        &mut Client::log_in(cluster.merge.postgres(), &["TimeZone", "asia/kolkata"], "").unwrap();
    assert_eq!(client.reported["TimeZone"], "Asia/Kolkata");
    let sql = "SELECT date_trunc('day', ts), COUNT(*) FROM events WHERE ts::date = '2026-01-06' GROUP BY 1";
    assert_eq!(
        client.run(sql).text(),
        format!("2026-01-06 00:00:00+05:30|{}", count_of(|it| it.day == 5))
    );
    for (set, zone) in [
        ("TIME ZONE -5", "Etc/GMT+5"),
        ("timezone = 'GMT+05:00'", "Etc/GMT+5"),
        ("quadrat.time_zone TO \"America/Lima\"", "America/Lima"),
    ] {
        let found = client.run(&format!("SET {set}; {sql}")).text();
        assert_eq!(found, format!("2026-01-06 00:00:00-05|{}", count_of(|it| it.day == 6)));
        assert_eq!(client.reported["TimeZone"], zone);
    }
    assert_eq!(client.run("SET TIME ZONE LOCAL; SHOW TIME ZONE").text(), "Asia/Kolkata");
}

#[test]
fn a_setting_is_honoured_or_refused() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    for (sql, state) in [
        ("SET DateStyle = 'German'", "22023"),
        ("SET client_encoding = 'LATIN1'", "22023"),
        ("SET extra_float_digits = -3", "22023"),
        ("SET standard_conforming_strings = off", "22023"),
        ("SET search_path = other", "22023"),
        ("SET TIME ZONE 'Mars/Olympus'", "22023"),
        ("SET ROLE admin", "22023"),
        ("SET quadrat.sample = 2", "22023"),
        ("SET quadrat.exact = on; SET quadrat.sample = 0.5", "22023"),
        ("SET quadrat.exactly = on", "42704"),
        ("SET transform_null_equals = on", "42704"),
        ("SET server_version = '9'", "55P02"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "0A000"),
        ("SET default_transaction_isolation = 'repeatable read'", "22023"),
    ] {
        assert_eq!(client.run(sql).state(), state, "{sql}");
    }
    let refused =
        Client::log_in(cluster.merge.postgres(), &["DateStyle", "SQL"], "").err().unwrap();
    assert_eq!(refused.0, "22023");
    let sql =
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED, READ WRITE;
        SHOW TRANSACTION ISOLATION LEVEL; SHOW transaction_read_only;
        SELECT set_config('app.team', 'x', false); SHOW app.team; SHOW quadrat.exact";
    assert_eq!(client.run(sql).text(), "read committed;on;x;x;on");
}

#[test]
fn a_transaction_takes_its_settings_back_and_fails_as_a_whole() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    for (sql, state, status, name) in [
        ("SET application_name = a", "", 'I', "a"),
        ("SET application_name = b; SELECT nothing", "42703", 'I', "a"),
        ("BEGIN; SET application_name = c; SAVEPOINT s; SET application_name = d", "", 'T', "d"),
        ("SELECT nothing", "42703", 'E', "d"),
        ("SELECT 1", "25P02", 'E', "d"),
        ("ROLLBACK TO t", "3B001", 'E', "d"),
        ("ROLLBACK TO SAVEPOINT s; RELEASE s", "", 'T', "c"),
        ("SET LOCAL application_name = e", "", 'T', "e"),
        ("COMMIT", "", 'I', "c"),
        ("START TRANSACTION READ ONLY; SET application_name = f; DISCARD ALL", "25001", 'E', "f"),
        ("COMMIT", "", 'I', "c"),
        ("SAVEPOINT s", "25P01", 'I', "c"),
        ("DISCARD ALL", "", 'I', ""),
    ] {
        let reply = client.run(sql);
        assert_eq!(
            (reply.state(), reply.status, &*client.reported["application_name"]),
            (state, Some(status), name),
            "{sql}"
        );
    }
}

#[test]
fn a_cursor_keeps_the_rows_that_it_began_with() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let days = "CURSOR WITH HOLD FOR SELECT DISTINCT day(ts) FROM events ORDER BY 1";
    assert_eq!(client.run("DECLARE c CURSOR FOR SELECT 1").state(), "25P01");
    assert_eq!(
        client
            .run(&format!(
                "BEGIN; DECLARE c {days}; DECLARE d CURSOR FOR SELECT 1; FETCH c; COMMIT"
            ))
            .text(),
        "5"
    );
    cluster.run(&["drop", "events"]).success();
    let reply = client.run("MOVE 1 IN c; FETCH FORWARD ALL FROM c; FETCH 5 c");
    assert_eq!(
        (reply.text(), reply.tags),
        ("7;8".into(), ["MOVE 1", "FETCH 2", "FETCH 0"].map(String::from).into())
    );
    for (sql, state) in [
        ("FETCH d", "34000"),
        ("FETCH BACKWARD 1 c", "55000"),
        ("BEGIN; DECLARE e CURSOR WITH HOLD FOR SELECT 1; ROLLBACK; FETCH e", "34000"),
        ("BEGIN; DECLARE e CURSOR FOR SELECT 1; SAVEPOINT a; DECLARE f CURSOR FOR SELECT 1", ""),
        ("ROLLBACK TO a; FETCH e; DECLARE f CURSOR FOR SELECT 1; RELEASE a", ""),
        ("SAVEPOINT b; ROLLBACK TO b; FETCH f; ROLLBACK", ""),
        ("CLOSE c", ""),
        ("CLOSE c", "34000"),
    ] {
        assert_eq!(client.run(sql).state(), state, "{sql}");
    }
}

#[test]
fn what_the_catalog_could_only_answer_wrongly_is_refused() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    for (sql, state) in [
        ("SELECT column_name, COUNT(*) FROM information_schema.columns", "42803"),
        ("SELECT relname FROM pg_class GROUP BY relkind", "42803"),
        ("SELECT relname, COUNT(relkind) FROM pg_class WHERE relam = 2 GROUP BY oid", ""),
        ("SET search_path = information_schema, public", "22023"),
    ] {
        assert_eq!(client.run(sql).state(), state, "{sql}");
    }
}
