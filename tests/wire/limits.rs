//! What is too large, too many or malformed is refused, and harms no other session.

use super::*;

#[test]
fn a_malformed_or_oversized_message_ends_only_its_own_connection() {
    let cluster = cluster(&[]);
    let bystander = &mut connect(&cluster);
    for opening in
        [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0, 0, 0, 0], &[0, 0, 0, 9, 0, 2, 0, 0, 0], &[0, 1, 0, 0]]
    {
        let mut client = Client::silent(cluster.merge.postgres());
        client.write(opening);
        assert_eq!(client.reply().status, None, "{opening:?}");
    }
    let oversized = [b'Q', 0, 0x40, 0, 1].into();
    let unended = framed(&(b'Q', b"SELECT 1".into()));
    for message in [
        oversized,
        vec![b'Q', 255, 255, 255, 255],
        unended,
        framed(&(b'?', vec![])),
        framed(&(b'B', vec![0, 0, 9])),
        framed(&(b'p', vec![])),
    ] {
        let mut client = connect(&cluster);
        client.write(&message);
        let reply = client.reply();
        assert_eq!((reply.state(), reply.status), ("08P01", None), "{message:?}");
    }
    let long = format!("SELECT '{}'", "x".repeat(1 << 20));
    assert!(bystander.run(&long).error.unwrap().1.contains("the limit is 1048576"));
    assert_eq!(bystander.run("SELECT COUNT(*) FROM events").text(), "3000");
}

#[test]
fn a_session_has_only_so_many_statements_cursors_and_savepoints() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let statements = (0..4097).map(|number| parse(&format!("s{number}"), "COMMIT", &[]));
    let reply = client.exchange(&Vec::from_iter(statements.chain([sync()])));
    assert_eq!((reply.state(), reply.letters.len()), ("54000", 4096 + 2));
    for (command, most) in [("DECLARE c# CURSOR FOR SELECT 1;", 64), ("SAVEPOINT s#;", 10_000)] {
        client.run("ROLLBACK; BEGIN");
        let all =
            String::from_iter((0..most).map(|number| command.replace('#', &number.to_string())));
        assert_eq!(client.run(&all).tags.len(), most);
        assert_eq!(client.run(&command.replace('#', "")).state(), "54000");
    }
    client.run("ROLLBACK");
    assert_eq!(client.run(&format!("SET app.note = '{}'", "x".repeat(40_000))).state(), "54000");
}

#[test]
fn a_query_of_the_catalog_keeps_to_the_budget_and_the_limits() {
    let cluster = cluster(&["--memory-budget=40MiB"]);
    let client = &mut connect(&cluster);
    let chain =
        String::from_iter((1..900).map(|it| format!(", c{it} AS (SELECT * FROM c{})", it - 1)));
    for (sql, state) in [
        ("SELECT * FROM pg_attribute a, pg_attribute b, pg_attribute c".into(), "53000"),
        ("WITH RECURSIVE r(t) AS (SELECT version() UNION ALL SELECT t || t FROM r) SELECT * FROM r".into(), "53000"),
        (format!("WITH c0 AS (SELECT version()){chain} SELECT * FROM c899"), "54000"),
        (format!("SELECT version(){} FROM pg_am", " || 'x'".repeat(9000)), "42000"),
        (format!("SELECT version(), {}1{}", "(".repeat(40), " BETWEEN 0 AND 1)::int".repeat(40)), "54000"),
    ] {
        let reply = client.run(&sql);
        assert_eq!(reply.state(), state, "{}: {:?}", &sql[..50], reply.error);
    }
    assert_eq!(client.run("SELECT COUNT(*) FROM events").text(), "3000");
}

#[test]
fn a_full_port_closes_the_session_that_has_been_idle_the_longest() {
    let cluster = Cluster::up_with(1, &["--postgres=127.0.0.1:0", "--max-connections=3"]);
    let mut clients = [(); 4].map(|()| connect(&cluster));
    assert_eq!(
        clients.each_mut().map(|it| it.run("SELECT 1").status.is_some()),
        [false, true, true, true]
    );
}
