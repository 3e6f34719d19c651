//! Sends the requests that Infinity would for the queries of `docs/grafana.md`, and checks the
//! replies against sets of users.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::blocks;
use crate::harness::{Cluster, Response};

const READ_TOKEN: &str = "a-token-that-may-only-read";
const PLATFORMS: [&str; 2] = ["it's \"tv\"", "web"];
const COUNTRIES: [&str; 3] = ["-", "DE", "NZ"];

struct Event {
    /// Of January 2026, at noon.
    day: usize,
    user: usize,
    platform: &'static str,
    country: &'static str,
}

/// The dashboard shows 12 and 13 January, and its variable is the first platform.
fn replay(cluster: &Cluster, query: &Value) -> Response {
    let options = &query["url_options"];
    let text = |field: &Value| field.as_str().unwrap().to_owned();
    let body = text(&options["data"])
        .replace("${__timeFrom}", "1768176000000")
        .replace("${__timeTo}", "1768348799999")
        .replace("${platform:doublequote}", &format!("\"{}\"", PLATFORMS[0].replace('"', "\\\"")));
    let headers = [
        ("Authorization", &*format!("Bearer {READ_TOKEN}")),
        ("Content-Type", &*text(&options["body_content_type"])),
    ];
    let reply =
        cluster.merge.request(&text(&options["method"]), &text(&query["url"]), &headers, &body);
    assert_eq!(reply.status, 200, "{reply:?}");
    reply
}

fn selectors(query: &Value) -> Vec<&str> {
    let columns = query["columns"].as_array().unwrap().iter();
    columns.map(|column| column["selector"].as_str().unwrap()).collect()
}

/// The rows that Infinity picks from a list of objects.
fn picked(cluster: &Cluster, query: &Value) -> Vec<Value> {
    let pick = |object: &Value| selectors(query).iter().map(|name| object[name].clone()).collect();
    replay(cluster, query).json().as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn grafana_s_requests_get_the_right_rows() {
    let event = |i: usize| Event {
        day: 1 + i % 17,
        user: i * i % 211,
        platform: PLATFORMS[i % 2],
        country: COUNTRIES[i % 7 % 3],
    };
    let events: Vec<_> = (0..3000).map(event).collect();
    let users = |keeps: &dyn Fn(&Event) -> bool| {
        events.iter().filter(|it| keeps(it)).map(|it| it.user).collect::<BTreeSet<_>>().len()
    };
    let line = |Event { day, user, platform, country }: &Event| {
        let ts = format!("2026-01-{day:02}T12:00:00Z");
        format!(
            "{}\n",
            json!({"ts": ts, "user_id": user, "platform": platform, "country": country})
        )
    };
    let token = ["--token", "a-token-that-may-do-anything"];
    let cluster = Cluster::up_with(2, &[&token[..], &["--read-token", READ_TOKEN]].concat());
    let flags = [&token[..], &["--actor", "user_id", "--time", "ts"]].concat();
    cluster.load("events", "events.jsonl", events.iter().map(line).collect::<String>(), &flags);

    let queries = blocks("docs/grafana.md", "json");
    let queries: Vec<Value> = queries.iter().map(|it| serde_json::from_str(it).unwrap()).collect();
    let [series, variable, table] = &queries[..] else { panic!("a query has no expected answer") };

    let point = |day: usize, platform| {
        let on = |day| users(&|it| it.day == day && it.platform == platform);
        let time = format!("2026-01-{day}T00:00:00+00:00");
        json!([time, platform, on(day), on(day), on(day), on(day - 7)])
    };
    let points = [12, 13].map(|day| PLATFORMS.map(|platform| point(day, platform)));
    assert_eq!(picked(&cluster, series), points.concat());

    assert_eq!(picked(&cluster, variable), PLATFORMS.map(|platform| json!([platform])));

    let shown = |it: &Event| (12..=13).contains(&it.day) && it.platform == PLATFORMS[0];
    let mut counts =
        COUNTRIES.map(|country| (country, users(&|it| shown(it) && it.country == country)));
    counts.sort_by_key(|(_, users)| std::cmp::Reverse(*users));
    let rows = counts.map(|(country, users)| format!("{country},{users}\n")).concat();
    assert_eq!(replay(&cluster, table).body, format!("{}\n{rows}", selectors(table).join(",")));
}
