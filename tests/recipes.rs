//! Each query of `docs/recipes.md` gives what its words promise, worked out here from sets of users.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Cluster, Server};

const PLATFORMS: [&str; 3] = ["android", "ios", "web"];
const DAY_WITHOUT_EVENTS: u32 = 8;

/// Each heading, with its query.
fn recipes() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../docs/recipes.md").split("\n## ").skip(1).map(|section| {
        let sql = section.split("```").nth(1).unwrap().strip_prefix("sql\n").unwrap();
        (section.lines().next().unwrap(), sql)
    })
}

struct Event {
    /// Of January 2026.
    day: u32,
    user: u32,
    platform: &'static str,
}

fn expected(events: &[Event], heading: &str) -> Vec<Value> {
    let users_where = |keeps: &dyn Fn(&Event) -> bool| -> BTreeSet<u32> {
        events.iter().filter(|event| keeps(event)).map(|event| event.user).collect()
    };
    let users = |days: RangeInclusive<u32>| users_where(&|event| days.contains(&event.day));
    let on = |platform: &str| users_where(&|event| event.platform == platform);
    let share =
        |part: &BTreeSet<u32>, whole: &BTreeSet<u32>| part.len() as f64 / whole.len() as f64;
    let at = |day: u32| format!("2026-01-{day:02}T00:00:00+00:00");
    let weeks = [12, 19]
        .map(|monday| (at(monday), users(monday..=monday + 6), users(monday - 7..=monday - 1)));
    let by_day = |days: RangeInclusive<u32>, row: &dyn Fn(u32) -> Value| days.map(row).collect();
    match heading {
        "Daily active users" => by_day(1..=30, &|day| json!([at(day), users(day..=day).len()])),
        "Weekly and monthly active users" => by_day(28..=30, &|day| {
            json!([at(day), users(day - 6..=day).len(), users(day - 27..=day).len()])
        }),
        "Stickiness" => by_day(28..=30, &|day| {
            json!([at(day), share(&users(day..=day), &users(day - 27..=day))])
        }),
        "Week over week" => by_day(19..=25, &|day| {
            json!([at(day), share(&users(day..=day), &users(day - 7..=day - 7)) - 1.0])
        }),
        "Retention" => {
            weeks.map(|(week, now, before)| json!([week, share(&(&now & &before), &before)])).into()
        }
        "Churn" => weeks
            .map(|(week, now, before)| {
                let lost = &before - &now;
                json!([week, lost.len(), share(&lost, &before), (&now - &before).len()])
            })
            .into(),
        "Share by platform" => {
            PLATFORMS.map(|platform| json!([platform, share(&on(platform), &users(1..=30))])).into()
        }
        "Users of two platforms" => vec![json!([(&on("web") & &on("ios")).len()])],
        _ => panic!("the recipe {heading:?} has no expected answer"),
    }
}

#[test]
fn every_recipe_gives_what_it_promises() {
    let mut random = StdRng::seed_from_u64(0);
    let event = |_| Event {
        day: random.random_range(1..=30),
        user: (random.random::<f64>().powi(2) * 2000.0) as u32,
        platform: PLATFORMS[random.random_range(0..PLATFORMS.len())],
    };
    let events: Vec<_> =
        (0..6000).map(event).filter(|event| event.day != DAY_WITHOUT_EVENTS).collect();
    let line = |Event { day, user, platform }: &Event| {
        format!("2026-01-{day:02}T{:02}:30:00Z,{user},{platform}\n", (user + day) % 24)
    };
    let csv = format!("ts,user_id,platform\n{}", events.iter().map(line).collect::<String>());
    let cluster = Cluster::up(3);
    cluster.load("events", "events.csv", csv, &["--actor", "user_id", "--time", "ts"]);
    for (heading, sql) in recipes() {
        assert_eq!(cluster.rows(sql), json!(expected(&events, heading)), "{heading}");
    }
}

#[test]
fn every_recipe_runs_on_the_demo_table_without_a_warning() {
    let demo = Server::start(&["demo", "--rows", "20000", "--shards", "2"]);
    for (heading, sql) in recipes() {
        let result =
            demo.request("POST", "/v1/query", &[], &json!({ "sql": sql }).to_string()).json();
        assert!(
            result["rows"][0].as_array().is_some_and(|row| !row.contains(&Value::Null)),
            "{heading}: {result}"
        );
        assert_eq!(result["warnings"], json!([]), "{heading}");
    }
}
