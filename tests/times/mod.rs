//! Expressions of the time column, as people and their tools write them, checked a row at a time.

mod expressions;
mod periods;
mod shortcuts;

use std::fmt::Write;

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::Cluster;
use crate::reference::{Calendar, DAY, HOUR, MINUTE};

#[derive(Clone, Copy)]
struct Event {
    who: u32,
    at: i64,
}

fn at(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_microsecond()
}

fn text(at: i64) -> String {
    Timestamp::from_microsecond(at).unwrap().to_string()
}

/// An instant in each `step` of `length`, counted from `start`. Every third is at the start of its step,
/// and every third at its end, since a bucket goes wrong at its edges.
fn every(step: i64, start: &str, length: i64) -> impl Iterator<Item = i64> {
    let (start, mut random) = (at(start), StdRng::seed_from_u64(1));
    let offset = move |n: i64| [0, step - 1, random.random_range(0..step)][n as usize % 3];
    (0..length / step).map(offset).zip(0..).map(move |(offset, n)| start + n * step + offset)
}

/// Too many quarters of an hour for each to be a cell, so a table that has these has cells of an hour.
fn two_years() -> impl Iterator<Item = i64> {
    every(15 * MINUTE, "2009-06-01T00:00Z", 700 * DAY)
}

/// Loads an event at each of `times`, shuffled, and one without a time.
fn load(
    cluster: &Cluster,
    table: &str,
    actors: u32,
    times: impl Iterator<Item = i64>,
) -> Vec<Event> {
    let mut random = StdRng::seed_from_u64(2);
    let mut events =
        Vec::from_iter(times.map(|at| Event { who: random.random_range(0..actors), at }));
    events.shuffle(&mut random);
    let mut file = String::from("who,ts\n0,\n");
    events.iter().for_each(|event| _ = writeln!(file, "{},{}", event.who, text(event.at)));
    cluster.load(table, "events.csv", file, &["--actor=who", "--time=ts"]);
    events
}

fn date(calendar: &Calendar, at: i64) -> i64 {
    calendar.wall(at).div_euclid(DAY)
}

fn hour(calendar: &Calendar, at: i64) -> i64 {
    calendar.wall(at).rem_euclid(DAY) / HOUR
}

/// 0 is Sunday. 1970 began on a Thursday.
fn weekday(calendar: &Calendar, at: i64) -> i64 {
    (date(calendar, at) + 4) % 7
}
