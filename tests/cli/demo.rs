//! The demo's events are like a shop's, so that funnels, cohorts and sessions have something to show.

use serde_json::json;

use crate::harness::Server;

#[test]
fn the_demo_s_users_make_visits_drop_off_and_return_less_and_less() {
    let demo = Server::start(&["demo", "--rows", "20000", "--shards", "2"]);
    let numbers = |sql: &str| -> Vec<f64> {
        let reply = demo.request("POST", "/v1/query", &[], &json!({ "sql": sql }).to_string());
        let rows: Vec<Vec<f64>> = serde_json::from_value(reply.json()["rows"].take())
            .unwrap_or_else(|_| panic!("{sql}\n{}", reply.body));
        rows.concat()
    };
    let whole = "SELECT COUNT(*), COUNT(DISTINCT event), COUNT(DISTINCT ts::date),
        count_if(ts < '2026-01-01' OR ts >= '2026-01-31') FROM events";
    assert_eq!(numbers(whole), [20_000.0, 10.0, 30.0, 0.0]);

    let steps = numbers(
        "SELECT count_if(depth >= 1), count_if(depth >= 2), count_if(depth >= 3), count_if(depth = 4)
        FROM (SELECT funnel('1 day', event = 'view', event = 'add_to_cart', event = 'checkout',
            event = 'purchase') AS depth FROM events GROUP BY user_id)",
    );
    assert!(steps.is_sorted_by(|a, b| (0.2 * a..0.8 * a).contains(b)), "{steps:?}");

    let weeks = numbers(
        "SELECT COUNT(DISTINCT user_id) FROM events WHERE joined < '2026-01-05' AND ts < '2026-01-26'
        GROUP BY date_diff('week', joined, ts)",
    );
    assert!(weeks.len() == 4 && weeks.is_sorted_by(|a, b| a > b), "{weeks:?}");

    let events_per_session = numbers(
        "SELECT COUNT(*) / COUNT(DISTINCT (user_id, started)) FROM (SELECT user_id,
            session_start('30 minutes') OVER (PARTITION BY user_id ORDER BY ts) AS started FROM events)",
    );
    assert!((2.0..6.0).contains(&events_per_session[0]), "{events_per_session:?}");
}
