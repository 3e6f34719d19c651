//! Keys and conditions give each row its own value, whether or not they change within a cell.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Event, at, date, every, hour, load, text, two_years, weekday};
use crate::harness::Cluster;
use crate::reference::{Calendar, HOUR, MINUTE, SECOND, Span, Value, Width};

/// Each zone, and the day before a clock change. St John's went back from 00:01 to 23:01, Lord Howe
/// moves by half an hour, and Kathmandu's hours start at a quarter past.
const CHANGES: [(&str, &str); 5] = [
    ("America/St_Johns", "2010-11-06T00:00Z"),
    ("America/St_Johns", "2010-03-13T00:00Z"),
    ("Australia/Lord_Howe", "2010-04-02T12:00Z"),
    ("Australia/Lord_Howe", "2010-10-01T12:00Z"),
    ("Asia/Kathmandu", "2010-11-06T00:00Z"),
];
const AROUND: i64 = 36 * HOUR;

type Oracle = fn(&Calendar, i64) -> i64;

fn start(calendar: &Calendar, at: i64, width: Width) -> i64 {
    calendar.bucket(&Value::Timestamp(at), width).0.whole().unwrap()
}

fn moved(calendar: &Calendar, at: i64, by: Span) -> i64 {
    calendar.step(&Value::Timestamp(at), by, 1).whole().unwrap()
}

/// Expressions that give whole numbers.
const NUMBERS: &[(&str, Oracle)] = &[
    ("floor(extract(epoch FROM ts) / 300) * 300", |_, at| at / (300 * SECOND) * 300),
    ("ceil(extract(epoch FROM ts) / 420)", |_, at| (at + 420 * SECOND - 1) / (420 * SECOND)),
    ("extract(epoch FROM ts) - extract(epoch FROM ts) % 900", |_, at| at / (900 * SECOND) * 900),
    // These are equal at the ends of every hour, and not between.
    ("floor(extract(epoch FROM ts) / 60) % 59", |_, at| at / MINUTE % 59),
    ("floor(abs(extract(minute FROM ts) - 29.5) / 10)", |it, at| {
        (2 * (it.wall(at) / MINUTE % 60) - 59).abs() / 20
    }),
    ("floor(extract(second FROM ts) / 20)", |it, at| it.wall(at) % MINUTE / (20 * SECOND)),
    ("extract(hour FROM ts + INTERVAL '1 day')", |it, at| hour(it, moved(it, at, Span::Days(1)))),
    ("extract(hour FROM ts - INTERVAL '1 month')", |it, at| {
        hour(it, moved(it, at, Span::Months(-1)))
    }),
    ("CASE WHEN extract(dow FROM ts) IN (0, 6) THEN 1 ELSE 0 END", |it, at| {
        [0, 6].contains(&weekday(it, at)).into()
    }),
    ("extract(hour FROM ts AT TIME ZONE 'Asia/Kolkata')", |it, at| {
        hour(it, it.resolve(at + 330 * MINUTE))
    }),
    ("date_diff('day', DATE '1970-01-01', ts)", date),
    ("(ts - date_trunc('day', ts) < INTERVAL '100 minutes')::integer", |it, at| {
        (at - start(it, at, Width::Days(1)) < 100 * MINUTE).into()
    }),
];

const INSTANTS: &[(&str, Oracle)] = &[
    ("CAST(CAST(ts AS date) AS timestamptz)", |it, at| it.first_instant(date(it, at))),
    ("DATE_TRUNC('week', ts + INTERVAL '1 day') + INTERVAL '-1 day'", |it, at| {
        moved(it, start(it, moved(it, at, Span::Days(1)), Width::Week), Span::Days(-1))
    }),
    ("to_timestamp(floor(extract(epoch FROM ts) / 300) * 300)", |_, at| at - at % (5 * MINUTE)),
    (
        "DATE_TRUNC('HOUR', ts) + INTERVAL '5 MINUTES' * FLOOR(EXTRACT(MINUTE FROM ts) / 5)",
        |it, at| {
            start(it, at, Width::Micros(HOUR)) + it.wall(at) % HOUR / (5 * MINUTE) * 5 * MINUTE
        },
    ),
    ("time_bucket('5 minutes', ts)", |it, at| start(it, at, Width::Micros(5 * MINUTE))),
    ("date_trunc('hour', ts)", |it, at| start(it, at, Width::Micros(HOUR))),
];

/// Checks one expression as a key, as a condition, and as a key of derived rows.
fn check(
    cluster: &Cluster,
    (table, events): &(&str, Vec<Event>),
    key: &str,
    of: impl Fn(&Calendar, i64) -> i64,
) {
    for (zone, first) in CHANGES {
        let (calendar, range) = (Calendar::new(zone, false), at(first)..at(first) + AROUND);
        let mut counts = BTreeMap::<i64, u64>::new();
        for event in events.iter().filter(|event| range.contains(&event.at)) {
            *counts.entry(of(&calendar, event.at)).or_default() += 1;
        }
        let from = format!("FROM {table} WHERE ts >= '{first}' AND ts < '{}'", text(range.end));
        let assert = |sql: String, expected| {
            let sql = format!("{sql} SETTINGS time_zone = '{zone}'");
            assert_eq!(cluster.rows(&sql), expected, "{sql}");
        };
        let all = json!(Vec::from_iter(&counts));
        assert(format!("SELECT {key}, COUNT(*) {from} GROUP BY 1 ORDER BY 1"), all.clone());
        let of_actors = format!("SELECT who, {key} AS k, COUNT(*) AS n {from} GROUP BY 1, 2");
        assert(format!("SELECT k, SUM(n) FROM ({of_actors}) GROUP BY 1 ORDER BY 1"), all);
        let (middle, count) = counts.iter().nth(counts.len() / 2).unwrap();
        assert(format!("SELECT COUNT(*) {from} AND {key} = {middle}"), json!([[count]]));
    }
}

#[test]
fn an_expression_of_time_has_each_rows_own_value_in_cells_of_any_width() {
    let cluster = Cluster::up(1);
    let around = |step| CHANGES[..4].iter().flat_map(move |(_, first)| every(step, first, AROUND));
    let each_second = every(SECOND, "2010-01-01T00:00Z", 19 * HOUR);
    let whole_seconds = each_second.chain(around(3 * MINUTE)).map(|at| at - at % SECOND);
    let tables = [
        ("hours", load(&cluster, "hours", 5, two_years().chain(around(3 * MINUTE)))),
        ("minutes", load(&cluster, "minutes", 5, whole_seconds)),
        ("instants", load(&cluster, "instants", 5, around(7 * MINUTE))),
    ];
    for table in &tables {
        for (number, oracle) in NUMBERS {
            check(&cluster, table, &format!("({number})::integer"), oracle);
        }
        for (instant, oracle) in INSTANTS {
            let seconds = format!("extract(epoch FROM {instant})::integer");
            check(&cluster, table, &seconds, |calendar, at| oracle(calendar, at) / SECOND);
        }
    }
    let without_time = "SELECT COUNT(*) FROM hours WHERE coalesce(extract(hour FROM ts), 24) = 24";
    assert_eq!(
        cluster.rows(&format!("{without_time} SETTINGS time_zone = 'Asia/Kathmandu'")),
        json!([[1]])
    );
}

#[test]
fn only_a_row_that_is_there_fails_an_expression_of_time() {
    let cluster = Cluster::up(1);
    let last = ["9999-12-30T10:05Z", "9999-12-30T10:40Z"].map(at);
    let events = load(&cluster, "t", 5, two_years().chain(last));
    // Both last rows are in one cell. The first sum overflows from 10:50, and the second from 10:30.
    let sql = |minutes: i64, from: &str| {
        format!(
            "SELECT COUNT(*) FROM {from} WHERE (ts + INTERVAL '{minutes} minutes')::date > '2000-01-01'"
        )
    };
    for from in
        ["t", "(SELECT who, ts, row_number() OVER (PARTITION BY who ORDER BY ts) AS n FROM t)"]
    {
        assert_eq!(cluster.rows(&sql(37 * 60 + 10, from)), json!([[events.len()]]));
        let error = cluster.try_query(&sql(37 * 60 + 30, from)).unwrap_err();
        assert!(error.to_string().contains("outside the years 1 to 9999"), "{error}");
    }
    let years =
        "SELECT who, extract(year FROM ts + INTERVAL '2 days') AS year FROM t GROUP BY 1, 2";
    let sql = format!(
        "SELECT year, COUNT(DISTINCT who) FROM ({years}) GROUP BY 1 SETTINGS unique_limit = 1"
    );
    let error = cluster.try_query(&sql).unwrap_err();
    assert!(error.to_string().contains("outside the years 1 to 9999"), "{error}");
}
