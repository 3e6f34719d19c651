//! What is said to be steady over a span has one value at every time in it.

use quadrat_core::expr::{Data, Expr, State, Vector, evaluate};
use quadrat_core::time::{DAY_MICROS, MINUTE_MICROS};

use super::*;

/// Each is steady for minutes at a time.
const EXPRESSIONS: &[&str] = &[
    "floor(extract(epoch FROM ts) / 600) = 2148495",
    "floor(-extract(epoch FROM ts) / 600) % 6",
    "round(extract(epoch FROM ts) / 6000, 1)",
    "(extract(epoch FROM ts) / 1800)::integer",
    "floor(extract(minute FROM ts) / 20)",
    "floor(100 / (extract(hour FROM ts) - 12))",
    "extract(hour FROM ts) <> 23",
    "extract(day FROM ts)",
    "to_timestamp(extract(epoch FROM ts)) < '2010-11-07T02:10Z'",
    "extract(epoch FROM ts)::bigint // 300",
    "to_char(ts, 'Dy HH24')",
    "extract(hour FROM ts AT TIME ZONE 'America/Chicago')",
    "ts AT TIME ZONE 'America/Chicago' < '2010-11-07 01:40'",
    "ts::timestamp AT TIME ZONE 'Asia/Tokyo' < '2010-11-06T14:40Z'",
    "ts::date::timestamptz",
    "(ts + INTERVAL '1 day')::date",
    "time_bucket('7 minutes', ts + INTERVAL '1 day')",
    "date_trunc('hour', ts - INTERVAL '1 month 1 day 10 minutes')",
    "ts + INTERVAL '1 day' < '2010-11-07T03:00Z'",
    "ts + INTERVAL '1 month' < '2010-11-30T12:00Z'",
    "date_trunc('week', ts::date + 1) - 1",
    "date_diff('hour', '2010-11-07T02:10Z', ts)",
    "date_diff('day', ts, '2010-11-07T02:10Z')",
    "time_bucket('1 hour', ts) = '2010-11-07T02:30Z'",
    "ts IS NULL OR ts BETWEEN '2010-11-07T02:10Z' AND '2010-11-07T02:20Z'",
];

/// Each is a day or more before a clock change, or before the end of a long month.
const STARTS: [(&str, &str); 5] = [
    ("America/St_Johns", "2010-11-05 22:00"),
    ("America/St_Johns", "2010-03-12 22:00"),
    ("Australia/Lord_Howe", "2010-04-02 10:00"),
    ("Australia/Lord_Howe", "2010-10-01 10:00"),
    ("Asia/Kathmandu", "2010-10-30 00:00"),
];

fn values_at(expr: &Expr, times: &[i64], zone: &Zone) -> Vec<Value> {
    let (data, states) = (Data::Integers(times.into()), vec![State::Valid; times.len()]);
    let input = Vector::new(DataType::Timestamp, data, states);
    let values = evaluate(expr, &|_| input.clone(), times.len(), zone);
    (0..times.len()).map(|row| values.value(row)).collect()
}

#[test]
fn a_steady_span_has_one_value_and_most_short_spans_are_steady() {
    for (zone, start) in STARTS {
        let times =
            Vec::from_iter((at(start)..at(start) + 2 * DAY_MICROS).step_by(MINUTE_MICROS as usize));
        for text in EXPRESSIONS {
            let plan = planned(&format!(
                "SELECT count(*) FROM t GROUP BY {text} SETTINGS time_zone = '{zone}'"
            ));
            let (expr, zone) = (&plan.main.scan.keys[0], &plan.main.scan.zone);
            let values = values_at(expr, &times, zone);
            for minutes in [1, 31, 60, 90, 1440] {
                let firsts = Vec::from_iter((0..times.len() - minutes).step_by(7));
                let spans =
                    Vec::from_iter(firsts.iter().map(|it| [times[*it], times[it + minutes]]));
                let steady = firsts.iter().zip(expr.is_steady(&spans, zone)).filter(|it| it.1);
                let steady = Vec::from_iter(steady.map(|(first, _)| *first));
                for first in steady.iter().copied() {
                    let is_same =
                        values[first..=first + minutes].iter().all(|it| *it == values[first]);
                    assert!(
                        is_same,
                        "{text} for {minutes} minutes from {}",
                        zone.format(times[first])
                    );
                }
                assert!(minutes > 1 || 2 * steady.len() > spans.len(), "{text}");
            }
        }
    }
}
