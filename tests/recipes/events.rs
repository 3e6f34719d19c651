//! Visits in January 2026, with ties, and with gaps that are exactly a session's or a funnel's.

use jiff::civil::{Date, date};
use jiff::{SignedDuration, ToSpan};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const PLATFORMS: [&str; 3] = ["android", "ios", "web"];
pub const DAY_MINUTES: i64 = 24 * 60;
pub const LAST_DAY: i64 = 30;
const DAY_WITHOUT_EVENTS: i64 = 8;
const ACTIONS: [&str; 5] = ["view", "view", "search", "add_to_cart", "purchase"];
const GAP_MINUTES: [i64; 10] = [0, 0, 1, 7, 29, 30, 31, 400, DAY_MINUTES, DAY_MINUTES + 1];

/// Events sort by user and time, and then as Quadrat breaks ties: by the columns in the table's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub user: u32,
    /// Since the start of January.
    pub minute: i64,
    pub action: &'static str,
    pub platform: &'static str,
}

impl Event {
    /// Of January.
    pub fn day(&self) -> i64 {
        self.minute / DAY_MINUTES + 1
    }

    /// The day of January on which its week starts; -2 is 29 December.
    pub fn monday(&self) -> i64 {
        self.day() - (self.day() + 2) % 7
    }
}

pub fn date_of(day: i64) -> Date {
    date(2026, 1, 1) + (day - 1).days()
}

pub fn midnight(day: i64) -> String {
    format!("{}T00:00:00+00:00", date_of(day))
}

pub fn generate() -> Vec<Event> {
    let (mut random, mut events) = (StdRng::seed_from_u64(0), Vec::new());
    for _ in 0..4000 {
        let user = (random.random::<f64>().powi(2) * 2000.0) as u32;
        let mut minute = random.random_range(0..LAST_DAY * DAY_MINUTES);
        for _ in 0..random.random_range(1..=7) {
            let action = ACTIONS[random.random_range(0..ACTIONS.len())];
            let platform = PLATFORMS[random.random_range(0..PLATFORMS.len())];
            events.push(Event { user, minute, action, platform });
            minute += GAP_MINUTES[random.random_range(0..GAP_MINUTES.len())];
        }
    }
    events.retain(|event| event.day() != DAY_WITHOUT_EVENTS && event.day() <= LAST_DAY);
    events
}

pub fn csv(events: &[Event]) -> String {
    let line = |Event { user, minute, action, platform }: &Event| {
        let time = date_of(1).at(0, 0, 0, 0) + SignedDuration::from_mins(*minute);
        format!("{time}Z,{user},{action},{platform}\n")
    };
    format!("ts,user_id,event,platform\n{}", events.iter().map(line).collect::<String>())
}
