//! The extended protocol.

use super::*;

#[test]
fn parameters_take_the_types_of_their_places() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let sql = "SELECT COUNT(*) AS n FROM events
        WHERE ts >= $1 - $2::interval AND amount > $3 AND platform = ANY($4) AND user_id <> ALL($5) AND $6";
    let described = client.exchange(&[
        parse("s", &sql.replace("$1", "$1::timestamptz"), &[]),
        describe('S', "s"),
        sync(),
    ]);
    assert_eq!(
        described.parameter_types,
        [TIMESTAMPTZ, 1186, INT8, 1009, 1016, BOOL],
        "{described:?}"
    );
    assert_eq!(described.fields, [("n".into(), INT8)]);
    let values = ["2026-01-08 +00", "1 day", "500", r#"{web,"it's"}"#, "{1,2,3}", "t"]
        .map(|it| Some(it.as_bytes()));
    let expected = count_of(|it| {
        it.day >= 7 && it.amount > 500 && it.platform != "ios" && !(1..=3).contains(&it.user)
    });
    assert_eq!(
        client.exchange(&[bind("", "s", &values, [0, 0]), execute("", 0), sync()]).text(),
        expected
    );
    let in_sql = client.run("PREPARE p (float8) AS SELECT COUNT(*) FROM events WHERE amount > $1 AND platform = $2; EXECUTE p (9.5, 'it''s')");
    assert_eq!(in_sql.text(), count_of(|it| it.amount > 9 && it.platform == "it's"));
}

#[test]
fn values_come_and_go_in_binary() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    // 12345.678 as a decimal, and noon on 2000-01-02 on a clock in Tokyo.
    let decimal = [0, 3, 0, 1, 0, 0, 0, 3, 0, 1, 9, 41, 26, 124];
    let (hour, date) = (3_600_000_000_i64, 3_i32.to_be_bytes());
    let values = [
        Some(&decimal[..]),
        Some(&(36 * hour).to_be_bytes()),
        Some(&date),
        Some(&[255, 254]),
        None,
    ];
    client.run("SET TIME ZONE 'Asia/Tokyo'");
    let sql = "SELECT $1, $2, $3, $4, $5, $2 - $3::timestamptz";
    let reply = client.exchange(&[
        parse("s", sql, &[1700, 1114, 1082, 21, INT8]),
        bind("", "s", &values, [1, 1]),
        execute("", 0),
        sync(),
    ]);
    let span = [&(-12 * hour).to_be_bytes()[..], &(-1_i32).to_be_bytes(), &[0; 4]].concat();
    let expected = [
        12345.678_f64.to_be_bytes().into(),
        (27 * hour).to_be_bytes().into(),
        date.into(),
        (-2_i64).to_be_bytes().into(),
    ];
    assert_eq!(reply.cells, [[&expected.map(Some)[..], &[None, Some(span)]].concat()], "{reply:?}");
}

#[test]
fn a_portal_gives_its_rows_a_few_at_a_time_until_its_transaction_ends() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let start = [
        parse("", "SELECT DISTINCT day(ts) FROM events ORDER BY 1", &[]),
        bind("p", "", &[], [0, 0]),
        describe('P', "p"),
    ];
    client.run("BEGIN");
    let first = client.exchange(&[&start[..], &[execute("p", 3), sync()]].concat());
    assert_eq!((&*first.letters, &*first.text()), ("12TDDDsZ", "5;6;7"));
    let rest = client.exchange(&[execute("p", 3), execute("p", 3), sync()]);
    assert_eq!((&*rest.letters, &*rest.text()), ("DCCZ", "8"));
    client.run("COMMIT");
    assert_eq!(client.exchange(&[execute("p", 0), sync()]).state(), "34000");
}

#[test]
fn after_an_error_all_is_skipped_up_to_the_sync() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let one = || parse("one", "SELECT $1::integer", &[]);
    assert_eq!(client.exchange(&[one(), sync()]).letters, "1Z");
    for (wrong, state) in [
        (one(), "42P05"),
        (parse("two", "SELECT 1; SELECT 2", &[]), "42601"),
        (parse("two", "SELECT nothing FROM events", &[]), "42703"),
        (parse("two", "SELECT $1", &[17]), "0A000"),
        ((b'P', b"\0SELECT '\xff'\0\0\0".into()), "22021"),
        (bind("", "none", &[], [0, 0]), "26000"),
        (bind("", "one", &[], [0, 0]), "08P01"),
        (bind("", "one", &[Some(b"x")], [0, 0]), "22P02"),
        (bind("", "one", &[Some(b"123")], [1, 0]), "22P03"),
    ] {
        let reply = client.exchange(&[wrong, parse("", "SELECT 1", &[]), execute("", 0), sync()]);
        assert_eq!((reply.state(), &*reply.letters), (state, "EZ"), "{reply:?}");
    }
    assert_eq!(client.run("DEALLOCATE one; DEALLOCATE one").letters, "CEZ");
}

#[test]
fn a_statement_is_refused_once_its_columns_have_other_types() {
    let cluster = cluster(&[]);
    let client = &mut connect(&cluster);
    let described = client.exchange(&[
        parse("s", "SELECT MAX(amount) FROM events", &[]),
        describe('S', "s"),
        sync(),
    ]);
    assert_eq!(described.fields[0].1, INT8);
    cluster.run(&["alter", "events", "--type", "amount=text"]).success();
    assert_eq!(
        client.exchange(&[bind("", "s", &[], [0, 1]), execute("", 0), sync()]).state(),
        "0A000"
    );
    assert_eq!(client.run("SELECT MAX(amount) FROM events").fields[0].1, TEXT);
}
