//! `?rejects=return`: a bad row holds up no other, and its writer always learns of it.

use super::*;

fn post_returning(cluster: &Cluster, key: &str, body: &str) -> Response {
    cluster.merge.request(
        "POST",
        &format!("{EVENTS}&rejects=return"),
        &[("Idempotency-Key", key)],
        body,
    )
}

fn lines(reply: &Value) -> Vec<u64> {
    reply["rejected"].as_array().unwrap().iter().map(|row| row["line"].as_u64().unwrap()).collect()
}

#[test]
fn good_rows_load_and_a_retry_lists_the_same_bad_ones_even_after_an_alter() {
    let cluster = Cluster::up(2);
    assert_eq!(
        accepted(post_returning(&cluster, "first", r#"{"user":1,"n":5}"#))["rejected"],
        json!([])
    );
    let bad =
        "{\"user\":2,\"n\":6}\n\n{\"user\":3,\"n\":\"six\",\"junk\":1}\nnot json\n{\"user\":4}\n";
    // The second is too large to share a commit.
    let bodies = [("small", bad.to_owned()), ("large", bad.to_owned() + &" ".repeat(3 << 20))];
    for (key, body) in &bodies {
        let reply = accepted(post_returning(&cluster, key, body));
        assert_eq!((&reply["rows"], lines(&reply)), (&json!(2), vec![3, 4]));
        assert!(reply["rejected"][0]["cause"].as_str().unwrap().contains("`six`"), "{reply}");
        let again = accepted(post_returning(&cluster, key, body));
        assert_eq!(
            (&again["already_loaded"], &again["rejected"]),
            (&json!(true), &reply["rejected"])
        );
    }
    let all = json!([[1, 5], [2, 6], [2, 6], [4, null], [4, null]]);
    assert_eq!(cluster.rows("SELECT * FROM events ORDER BY user LIMIT 9"), all);

    cluster.run(&["alter", "events", "--type", "n=text"]).success();
    for (key, body) in &bodies {
        assert_eq!(lines(&accepted(post_returning(&cluster, key, body))), [3, 4]);
    }
    let log = cluster.store().list("tables/events/log");
    let entries =
        log.iter().map(|path| String::from_utf8(cluster.store().read(path).unwrap()).unwrap());
    assert!(!String::from_iter(entries).contains("six"));
}

#[test]
fn an_array_gives_items_and_too_many_bad_rows_load_nothing() {
    let cluster = Cluster::up(1);
    accepted(post(&cluster.merge, "first", users(0..1)));
    let reply = accepted(post_returning(&cluster, "a", r#"[{"user":1},{"user":"x"},7]"#));
    let items =
        Vec::from_iter(reply["rejected"].as_array().unwrap().iter().map(|row| row["item"].clone()));
    assert_eq!((lines(&reply), json!(items)), (vec![1, 1], json!([2, 3])));
    assert_eq!(accepted(post_returning(&cluster, "b", r#"{"user":"x"}"#))["rows"], 0);
    let reserved = r#"{"user":1,"_quadrat_load":5}"#;
    assert_eq!(lines(&accepted(post_returning(&cluster, "reserved", reserved))), [1]);
    let flood = users(0..1) + &"{\"user\":\"x\"}\n".repeat(10_001);
    assert_refused(&post_returning(&cluster, "c", &flood), 400, "over 10000 rows are bad");
    assert_eq!(count(&cluster), 2);
}
