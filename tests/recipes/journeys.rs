//! The recipes that follow each user, worked out by walking through that user's events.
//!
//! An interval is given as its seconds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use itertools::Itertools;
use serde_json::{Value, json};

use super::events::{DAY_MINUTES, Event, LAST_DAY, PLATFORMS, date_of, midnight};

/// The days of January that most recipes ask about.
const WEEK: RangeInclusive<i64> = 19..=25;
const SESSION_GAP_MINUTES: i64 = 30;

/// One user's events, in order.
type Journey<'a> = &'a [Event];

/// `events` must be sorted.
pub fn expected(events: &[Event], heading: &str) -> Option<Vec<Value>> {
    let journeys = &Vec::from_iter(events.chunk_by(|a, b| a.user == b.user));
    Some(match heading {
        "Funnel" => {
            let attempts = attempts(journeys, WEEK);
            vec![json!([1, 2, 3].map(|depth| users_at(depth, &attempts, |_| true)))]
        }
        "Funnel by platform" => {
            let attempts = attempts(journeys, WEEK);
            let row = |name| conversion(name, &attempts, |view| view.platform == name);
            PLATFORMS.map(row).into()
        }
        "Funnel by day" => {
            let attempts = attempts(journeys, WEEK);
            WEEK.map(|day| conversion(&midnight(day), &attempts, |it| it.day() == day)).collect()
        }
        "Time to convert" => vec![time_to_convert(journeys)],
        "Lost, or still inside the window" => vec![outcomes(journeys)],
        "Cohort retention" => cohorts(journeys),
        "Day-N retention" => (12..=23).map(|day| day_n_retention(journeys, day)).collect(),
        "New, returning and resurrected users" => {
            [12, 19].map(|monday| lifecycle(journeys, monday)).into()
        }
        "Sessions and bounce rate" => WEEK.map(|day| sessions(journeys, day)).collect(),
        "Frequency" => frequency(journeys),
        "First touch" => PLATFORMS.map(|platform| first_touch(journeys, platform)).into(),
        "What users do next" => next_actions(journeys),
        _ => return None,
    })
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

struct Attempt<'a> {
    view: &'a Event,
    depth: u32,
    minutes_to_buy: Option<i64>,
}

/// Tries every cart and every purchase for each view of these days.
fn attempts<'a>(journeys: &[Journey<'a>], days: RangeInclusive<i64>) -> Vec<Attempt<'a>> {
    let mut attempts = Vec::new();
    for &journey in journeys {
        for view in journey.iter().filter(|it| it.action == "view" && days.contains(&it.day())) {
            let minutes_of = |action: &'static str, from: i64| {
                let minutes = journey.iter().filter(move |it| it.action == action);
                let in_time = from..=view.minute + DAY_MINUTES;
                minutes.map(|it| it.minute).filter(move |minute| in_time.contains(minute))
            };
            let carts = Vec::from_iter(minutes_of("add_to_cart", view.minute));
            let bought = carts.iter().flat_map(|cart| minutes_of("purchase", *cart)).min();
            let depth = 1 + u32::from(!carts.is_empty()) + u32::from(bought.is_some());
            attempts.push(Attempt {
                view,
                depth,
                minutes_to_buy: bought.map(|it| it - view.minute),
            });
        }
    }
    attempts
}

fn users_at(depth: u32, attempts: &[Attempt], keeps: impl Fn(&Event) -> bool) -> usize {
    let kept = attempts.iter().filter(|it| it.depth >= depth && keeps(it.view));
    kept.map(|it| it.view.user).unique().count()
}

fn conversion(key: &str, attempts: &[Attempt], keeps: impl Fn(&Event) -> bool) -> Value {
    let [viewed, bought] = [1, 3].map(|depth| users_at(depth, attempts, &keeps));
    json!([key, viewed, share(bought, viewed)])
}

fn time_to_convert(journeys: &[Journey]) -> Value {
    let first_success =
        |journey| attempts(&[journey], WEEK).iter().find_map(|it| it.minutes_to_buy);
    let minutes = journeys.iter().copied().filter_map(first_success);
    let seconds = minutes.map(|it| it * 60).sorted().collect_vec();
    let mean = seconds.iter().sum::<i64>() as f64 / seconds.len() as f64;
    json!([seconds.len(), seconds[(seconds.len() - 1) / 2], mean])
}

fn outcomes(journeys: &[Journey]) -> Value {
    let (mut bought, mut still_open, mut lost) = (0, 0, 0);
    for &journey in journeys {
        let attempts = attempts(&[journey], 26..=LAST_DAY);
        if attempts.iter().any(|it| it.depth == 3) {
            bought += 1;
        } else if attempts.iter().any(|it| it.view.day() == LAST_DAY) {
            still_open += 1;
        } else if !attempts.is_empty() {
            lost += 1;
        }
    }
    json!([bought, still_open, lost])
}

fn mondays(journey: Journey) -> BTreeSet<i64> {
    journey.iter().map(Event::monday).collect()
}

fn cohorts(journeys: &[Journey]) -> Vec<Value> {
    let cells = journeys.iter().flat_map(|journey| {
        let whole_weeks = mondays(journey).into_iter().filter(|monday| *monday < 26);
        whole_weeks.map(|monday| (journey[0].monday(), monday))
    });
    let row = |((first, monday), users)| json!([midnight(first), (monday - first) / 7, users]);
    tally(cells).into_iter().map(row).collect()
}

fn day_n_retention(journeys: &[Journey], day: i64) -> Value {
    let cohort = journeys.iter().filter(|journey| journey[0].day() == day).collect_vec();
    let back_after = |days: i64| {
        let back = cohort.iter().filter(|journey| journey.iter().any(|it| it.day() == day + days));
        share(back.count(), cohort.len())
    };
    json!([date_of(day).to_string(), cohort.len(), back_after(1), back_after(7)])
}

fn lifecycle(journeys: &[Journey], monday: i64) -> Value {
    let active = journeys.iter().map(|it| mondays(it)).filter(|it| it.contains(&monday));
    let active = active.collect_vec();
    let new = active.iter().filter(|weeks| weeks.first() == Some(&monday)).count();
    let returning = active.iter().filter(|weeks| weeks.contains(&(monday - 7))).count();
    json!([midnight(monday), new, returning, active.len() - new - returning])
}

fn sessions(journeys: &[Journey], day: i64) -> Value {
    let is_close = |a: &Event, b: &Event| b.minute - a.minute <= SESSION_GAP_MINUTES;
    let sessions = journeys.iter().flat_map(|journey| journey.chunk_by(is_close));
    let sessions = sessions.filter(|session| session[0].day() == day).collect_vec();
    let bounces = sessions.iter().filter(|session| session.len() == 1).count();
    let minutes: i64 = sessions.iter().map(|it| it[it.len() - 1].minute - it[0].minute).sum();
    let mean_seconds = 60.0 * minutes as f64 / sessions.len() as f64;
    json!([midnight(day), sessions.len(), share(bounces, sessions.len()), mean_seconds])
}

fn frequency(journeys: &[Journey]) -> Vec<Value> {
    let active_days =
        |journey: &Journey| WEEK.filter(|day| journey.iter().any(|it| it.day() == *day)).count();
    let counts = tally(journeys.iter().map(active_days).filter(|days| *days > 0));
    counts.into_iter().map(|row| json!(row)).collect()
}

fn first_touch(journeys: &[Journey], platform: &str) -> Value {
    let users = journeys.iter().filter(|journey| journey[0].platform == platform).collect_vec();
    let buyers = users.iter().filter(|journey| journey.iter().any(|it| it.action == "purchase"));
    json!([platform, users.len(), share(buyers.count(), users.len())])
}

fn next_actions(journeys: &[Journey]) -> Vec<Value> {
    // NULL comes last.
    let mut users_by_next = BTreeMap::<(bool, Option<&str>), Vec<u32>>::new();
    for journey in journeys {
        for at in journey.iter().positions(|it| it.action == "add_to_cart") {
            let next = journey.get(at + 1).map(|it| it.action);
            users_by_next.entry((next.is_none(), next)).or_default().push(journey[at].user);
        }
    }
    let rows = users_by_next.into_iter();
    rows.map(|((_, next), users)| json!([next, users.len(), users.iter().unique().count()]))
        .collect()
}
