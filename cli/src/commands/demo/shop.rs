//! Who visits the demo's shop, and when. As in real traffic, a few pages and countries account for most
//! rows, weekends are quieter, and the audience grows. Users join all month, and return less and less.
//!
//! Nothing is kept for each user, so any number of rows takes the same memory.

use std::ops::Range;

use quadrat_core::time::{DAY_MICROS, HOUR_MICROS};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::actions::{Action, FIRST_ACTIONS};

const SEED: u64 = 2026;
/// 2026-01-01, a Thursday, in days since 1970.
const FIRST_DAY: i64 = 20_454;
const DAYS: usize = 30;
const END: i64 = (FIRST_DAY + DAYS as i64) * DAY_MICROS;
const ROWS_PER_PAGE: u64 = 10;
const ITEMS: Range<f64> = 1.0..200_000.0;
const PRICE_CENTS: Range<f64> = 300.0..24_000.0;
/// The share of visits that look for a user who has come before.
const RETURNING: f64 = 0.75;
/// How long ago such a user joined. If nobody joined then, the visit is a new user's.
const HOURS_SINCE_JOINING: Range<f64> = 6.0..60.0 * 24.0;
const ON_SECOND_DEVICE: f64 = 0.15;

/// Each list starts with its commonest.
const PLATFORMS: [(&str, f64); 5] =
    [("web", 0.46), ("android", 0.29), ("ios", 0.22), ("tv", 0.025), ("watch", 0.005)];
const COUNTRIES: [&str; 24] = [
    "US", "IN", "BR", "DE", "GB", "JP", "FR", "MX", "CA", "ID", "ES", "IT", "AU", "KR", "NL", "PL",
    "TR", "NG", "SE", "AR", "ZA", "KE", "NZ", "IS",
];

#[derive(Clone, Copy)]
pub struct Event {
    pub instant: i64,
    pub action: Action,
    pub visitor: Visitor,
    pub product: Product,
}

#[derive(Clone, Copy)]
pub struct Visitor {
    /// Users are numbered in the order that they join.
    pub user: usize,
    pub platform: &'static str,
    pub country: &'static str,
}

#[derive(Clone, Copy)]
pub struct Product {
    pub page: usize,
    pub item: i64,
    pub price: f64,
}

/// Gives events a visit at a time, in the order that the visits start.
pub struct Shop {
    random: StdRng,
    traffic: Traffic,
    rows: u64,
    rows_given: u64,
    users: usize,
    /// How many users had joined by the start of each hour so far.
    users_by_hour: Vec<usize>,
    previous: Option<Event>,
}

impl Iterator for Shop {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        if self.rows_given == self.rows {
            return None;
        }
        let follower = self.previous.and_then(|previous| self.event_after(previous));
        self.previous = Some(follower.unwrap_or_else(|| self.start_visit()));
        self.rows_given += 1;
        self.previous
    }
}

impl Shop {
    pub fn new(rows: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(SEED),
            traffic: Traffic::new(),
            rows,
            rows_given: 0,
            users: 0,
            users_by_hour: Vec::new(),
            previous: None,
        }
    }

    fn start_visit(&mut self) -> Event {
        let instant = self.traffic.instant(self.rows_given as f64 / self.rows as f64);
        let hour = ((instant - FIRST_DAY * DAY_MICROS) / HOUR_MICROS) as usize;
        self.users_by_hour.resize(hour + 1, self.users);
        let user = self.returning_user(hour).unwrap_or(self.users);
        self.users = self.users.max(user + 1);
        let action = pick(&FIRST_ACTIONS, self.draw()).unwrap_or(Action::View);
        Event { instant, action, visitor: self.visitor(user), product: self.product() }
    }

    fn event_after(&mut self, previous: Event) -> Option<Event> {
        let action = pick(previous.action.followers(previous.visitor.platform), self.draw())?;
        let pause = action.pause_seconds(self.draw());
        let instant = previous.instant + (self.mostly_small(pause) * 1e6) as i64;
        let product = if action == Action::View { self.product() } else { previous.product };
        (instant < END).then_some(Event { instant, action, product, ..previous })
    }

    fn returning_user(&mut self, hour: usize) -> Option<usize> {
        let joined = hour.checked_sub(self.mostly_small(HOURS_SINCE_JOINING) as usize)?;
        let cohort = self.users_by_hour[joined]..self.users_by_hour[joined + 1];
        // The first few of each hour's users become its regulars.
        let user = cohort.start + skewed(self.draw(), cohort.len(), 2);
        (!cohort.is_empty() && self.draw() < RETURNING).then_some(user)
    }

    fn visitor(&mut self, user: usize) -> Visitor {
        // Multiples of an irrational number spread evenly, so each user gets traits of their own.
        let trait_of_user = |square: f64| (user as f64 * square.sqrt()).fract();
        let device = trait_of_user(if self.draw() < ON_SECOND_DEVICE { 5.0 } else { 2.0 });
        Visitor {
            user,
            platform: pick(&PLATFORMS, device).unwrap_or(PLATFORMS[0].0),
            country: COUNTRIES[skewed(trait_of_user(3.0), COUNTRIES.len(), 3)],
        }
    }

    fn product(&mut self) -> Product {
        Product {
            page: skewed(self.draw(), self.rows.div_ceil(ROWS_PER_PAGE) as usize, 3),
            item: self.mostly_small(ITEMS) as i64,
            price: self.mostly_small(PRICE_CENTS).round() / 100.0,
        }
    }

    fn draw(&mut self) -> f64 {
        self.random.random()
    }

    /// A number whose logarithm is drawn evenly: 1 to 2 is as likely as 10 to 20.
    fn mostly_small(&mut self, range: Range<f64>) -> f64 {
        range.start * (range.end / range.start).powf(self.draw())
    }
}

/// The share of all traffic that has come by the start of each day, and by the end of the last.
struct Traffic([f64; DAYS + 1]);

impl Traffic {
    fn new() -> Self {
        let mut totals = [0.0; DAYS + 1];
        for day in 0..DAYS {
            let weekend_dip = if matches!(day % 7, 2 | 3) { 0.75 } else { 1.0 };
            totals[day + 1] = totals[day] + weekend_dip * 1.012_f64.powi(day as i32);
        }
        Self(totals.map(|total| total / totals[DAYS]))
    }

    /// When `share` of the traffic has come, for a share below 1.
    fn instant(&self, share: f64) -> i64 {
        let day = self.0.partition_point(|start| *start <= share) - 1;
        let part_of_day = (share - self.0[day]) / (self.0[day + 1] - self.0[day]);
        (FIRST_DAY + day as i64) * DAY_MICROS + (part_of_day * DAY_MICROS as f64) as i64
    }
}

/// Turns an even draw below 1 into one of `choices`, favouring the first more as `power` grows.
fn skewed(draw: f64, choices: usize, power: i32) -> usize {
    (draw.powi(power) * choices as f64) as usize
}

/// Turns an even draw below 1 into a choice by its chance, or into none if the chances leave room.
fn pick<T: Copy>(choices: &[(T, f64)], mut draw: f64) -> Option<T> {
    let found = choices.iter().find(|(_, chance)| {
        draw -= chance;
        draw < 0.0
    });
    found.map(|(choice, _)| *choice)
}
