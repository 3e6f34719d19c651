//! The recipes that count users, worked out from sets of them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::events::{Event, PLATFORMS, midnight};

pub fn expected(events: &[Event], heading: &str) -> Option<Vec<Value>> {
    let users_where = |keeps: &dyn Fn(&Event) -> bool| -> BTreeSet<u32> {
        events.iter().filter(|event| keeps(event)).map(|event| event.user).collect()
    };
    let users = |days: RangeInclusive<i64>| users_where(&|event| days.contains(&event.day()));
    let on = |platform: &str| users_where(&|event| event.platform == platform);
    let share =
        |part: &BTreeSet<u32>, whole: &BTreeSet<u32>| part.len() as f64 / whole.len() as f64;
    let weeks = [12, 19].map(|monday| {
        (midnight(monday), users(monday..=monday + 6), users(monday - 7..=monday - 1))
    });
    let by_day = |days: RangeInclusive<i64>, row: &dyn Fn(i64) -> Value| days.map(row).collect();
    Some(match heading {
        "Daily active users" => {
            by_day(1..=30, &|day| json!([midnight(day), users(day..=day).len()]))
        }
        "Weekly and monthly active users" => by_day(28..=30, &|day| {
            json!([midnight(day), users(day - 6..=day).len(), users(day - 27..=day).len()])
        }),
        "Stickiness" => by_day(28..=30, &|day| {
            json!([midnight(day), share(&users(day..=day), &users(day - 27..=day))])
        }),
        "Week over week" => by_day(19..=25, &|day| {
            json!([midnight(day), share(&users(day..=day), &users(day - 7..=day - 7)) - 1.0])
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
        _ => return None,
    })
}
