//! A table of awkward values, whose events crowd around a clock change.

use super::random::Random;
use crate::reference::{DAY, HOUR, MINUTE, Row, Table, Type, Value};

/// A zone, and an instant at which its clocks changed.
pub const CLOCK_CHANGES: [(&str, &str); 13] = [
    ("America/New_York", "2024-03-10T07:00:00Z"),
    ("America/Chicago", "2024-11-03T07:00:00Z"),
    // At the end of a month that is longer than the one before.
    ("Europe/Paris", "2024-03-31T01:00:00Z"),
    // By half an hour, back and forward.
    ("Australia/Lord_Howe", "2023-04-01T15:00:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30:00Z"),
    // Midnight is skipped; midnight comes twice.
    ("America/Sao_Paulo", "2017-10-15T03:00:00Z"),
    ("America/Havana", "2023-11-05T05:00:00Z"),
    // From 00:01 back to 23:01.
    ("America/St_Johns", "2006-10-29T02:31:00Z"),
    // A whole day is skipped.
    ("Pacific/Apia", "2011-12-30T10:00:00Z"),
    ("Asia/Kathmandu", "1985-12-31T18:30:00Z"),
    ("Pacific/Chatham", "2025-04-05T14:00:00Z"),
    // Before 1970, and from an offset with seconds in it.
    ("Europe/London", "1960-10-02T02:00:00Z"),
    ("Africa/Monrovia", "1972-01-07T00:44:30Z"),
];

pub const KINDS: [&str; 12] =
    ["view", "click", "All others", "View", "", "50%", "a_b", "it's", "été", "ÉTÉ", "a", "ab"];
const FLOATS: [f64; 11] =
    [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 3.0, 8.5, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const EXTREMES: [i64; 6] = [i64::MIN, i64::MAX, 1 << 53, (1 << 53) + 1, -1, 0];

#[derive(Clone, Copy)]
pub struct Shape {
    actor: Type,
    time: Option<Type>,
    clock_change: (&'static str, &'static str),
}

impl Shape {
    /// Successive seeds go through every shape.
    pub fn of_seed(seed: u64) -> Self {
        Self {
            actor: if seed % 5 < 3 { Type::Integer } else { Type::Text },
            time: match seed % 7 {
                6 => None,
                3 => Some(Type::Date),
                _ => Some(Type::Timestamp),
            },
            clock_change: CLOCK_CHANGES[seed as usize % CLOCK_CHANGES.len()],
        }
    }
}

pub struct Dataset {
    pub table: Table,
    pub zone: &'static str,
    clock_change: i64,
}

impl Dataset {
    pub fn generate(random: &Random, shape: Shape, rows: usize) -> Self {
        let columns = vec![
            ("who", shape.actor),
            ("ts", shape.time.unwrap_or(Type::Timestamp)),
            ("kind", Type::Text),
            ("page", Type::Text),
            ("small", Type::Integer),
            ("seq", Type::Integer),
            ("huge", Type::Integer),
            ("x", Type::Float),
            ("price", Type::Float),
            ("flag", Type::Boolean),
            ("born", Type::Date),
            ("seen", Type::Timestamp),
            ("widened", Type::Float),
            ("late", Type::Integer),
        ];
        let (zone, clock_change) = shape.clock_change;
        let mut dataset = Self {
            table: Table { columns, rows: Vec::new(), actor: 0, time: shape.time.map(|_| 1) },
            zone,
            clock_change: clock_change.parse::<jiff::Timestamp>().unwrap().as_microsecond(),
        };
        let mut times: Vec<i64> = (0..rows).map(|_| dataset.instant(random)).collect();
        // Loads that each hold their own span of time, or that all overlap.
        if random.one_in(2) {
            times.sort_unstable();
        }
        let actors = random.pick(&[rows / 8, rows * 2]);
        let all_times_differ = random.one_in(3);
        let row = |(number, mut at): (usize, i64)| {
            if all_times_differ {
                at += random.range(0..MINUTE);
            }
            dataset.row(random, at, random.skewed(actors), number, rows)
        };
        dataset.table.rows = times.into_iter().enumerate().map(row).collect();
        dataset
    }

    /// Often near the clock change, or a day, a week or a month from it; often on a bucket's edge.
    pub fn instant(&self, random: &Random) -> i64 {
        let distance = if random.one_in(2) {
            random.range(-45 * DAY..45 * DAY)
        } else {
            random.pick(&[0, 0, 0, 0, 1, -1, 7, -7, 30, -29]) * DAY
                + random.range(-3 * HOUR..3 * HOUR)
        };
        let at = self.clock_change + distance;
        let quarter_hour = at - at.rem_euclid(15 * MINUTE);
        random.pick(&[at, at, quarter_hour, quarter_hour, quarter_hour - 1])
    }

    fn row(&self, random: &Random, at: i64, actor: i64, number: usize, rows: usize) -> Row {
        use Value::{Boolean, Date, Float, Integer, Null, Text, Timestamp};
        // The first of three loads lacks `late`, and has only integers in `widened`.
        let is_early = number <= rows / 3;
        let is_type = |column: usize, expected| self.table.columns[column].1 == expected;
        let row = [
            if is_type(0, Type::Text) {
                Text(format!("user {actor}"))
            } else {
                Integer(actor * 7919 - 50_000)
            },
            if is_type(1, Type::Date) { Date(at.div_euclid(DAY)) } else { Timestamp(at) },
            // A rare group forbids an early stop.
            Text(
                if random.one_in(2000) {
                    "rare"
                } else {
                    KINDS[random.skewed(KINDS.len()) as usize]
                }
                .into(),
            ),
            Text(format!("/p/{}", random.skewed(rows))),
            Integer(random.range(-3..9)),
            Integer(number as i64),
            Integer(if random.one_in(2) {
                random.pick(&EXTREMES)
            } else {
                random.range(-200..200) << 54
            }),
            Float(random.pick(&FLOATS)),
            // Eighths add up exactly, in any order.
            Float(f64::from(random.range(-1_000_000..9_000_000)) / 8.0),
            Boolean(random.one_in(3)),
            Date(self.clock_change.div_euclid(DAY) + random.range(-200..200)),
            Timestamp(self.instant(random)),
            Float(f64::from(random.range(-20..600)) / if is_early { 1.0 } else { 2.0 }),
            if is_early { Null } else { Integer(random.range(0..5)) },
        ];
        row.into_iter().map(|value| if random.one_in(30) { Null } else { value }).collect()
    }
}
