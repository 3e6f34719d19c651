//! With periods, a date is a range, and the hour and the weekday are each row's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::json;

use super::{Event, at, date, every, hour, load, weekday};
use crate::harness::Cluster;
use crate::reference::{Calendar, DAY, MINUTE};

/// Chicago's clocks went back on 7 November 2010, and Lord Howe's forward on 3 October.
const ZONES: [(&str, &str); 3] = [
    ("America/Chicago", "2010-11-05"),
    ("Australia/Lord_Howe", "2010-10-01"),
    ("Asia/Kathmandu", "2010-10-20"),
];
const DAYS: i64 = 5;

fn events(cluster: &Cluster) -> Vec<Event> {
    load(cluster, "t", 12, every(23 * MINUTE, "2010-08-25T00:00Z", 85 * DAY))
}

fn day_number(date: &str) -> i64 {
    at(&format!("{date}T00:00Z")) / DAY
}

#[test]
fn the_hour_and_the_weekday_are_each_rows_own_in_every_kind_of_period() {
    let cluster = Cluster::up(2);
    let events = events(&cluster);
    for (zone, first_date) in ZONES {
        let (calendar, first) = (Calendar::new(zone, false), day_number(first_date));
        // By hour of the day, each event's date, weekday and actor.
        let mut by_hour = BTreeMap::<i64, Vec<(i64, i64, u32)>>::new();
        for Event { who, at } in events.iter().filter(|it| weekday(&calendar, it.at) != 1) {
            let event = (date(&calendar, *at), weekday(&calendar, *at), *who);
            by_hour.entry(hour(&calendar, *at)).or_default().push(event);
        }
        let mut expected = Vec::new();
        for day in first..first + DAYS {
            for (hour, events) in &by_hour {
                let on = |days: Range<i64>| events.iter().filter(move |it| days.contains(&it.0));
                let actors = |days| BTreeSet::from_iter(on(days).map(|it| it.2));
                let (today, yesterday) = (day..day + 1, day - 1..day);
                expected.push(json!([
                    day,
                    hour,
                    on(today.clone()).count(),
                    on(yesterday.clone()).count(),
                    on(day - 2..day - 1).filter(|it| it.1 == 6).count(),
                    actors(day - 2..day + 1).len(),
                    on(first..day + 1).count(),
                    actors(today).intersection(&actors(yesterday)).count(),
                ]));
            }
        }
        let sql = format!(
            "SELECT ts::date - DATE '1970-01-01', extract(hour FROM ts), COUNT(*), time_offset(COUNT(*), '1 day'),
                    time_offset(COUNT(*) FILTER (WHERE extract(isodow FROM ts::date) = 6), '2 days'),
                    rolling(COUNT(DISTINCT who), '3 days'), cumulative(COUNT(*)), retained(who, '1 day')
             FROM t
             WHERE ts::date BETWEEN '{first_date}' AND DATE '{first_date}' + {DAYS} - 1 AND dayname(ts) <> 'Monday'
             GROUP BY ts::date, 2 ORDER BY 1, 2 SETTINGS time_zone = '{zone}', fill_gaps = true"
        );
        let result = cluster.query(&sql);
        assert_eq!(
            (&result["rows"], &result["warnings"]),
            (&json!(expected), &json!([])),
            "{zone}"
        );
    }
}

#[test]
fn a_date_is_compared_with_an_earlier_one_hour_by_hour() {
    let cluster = Cluster::up(2);
    let events = events(&cluster);
    let derived = "(SELECT who, ts, row_number() OVER (PARTITION BY who ORDER BY ts) AS n FROM t)";
    for (zone, first_date) in ZONES {
        // The day of the clock change.
        let (calendar, day) = (Calendar::new(zone, false), day_number(first_date) + 2);
        let mut counts = BTreeMap::<i64, [u64; 2]>::new();
        for event in &events {
            if let Some(side) =
                [day, day - 7].iter().position(|it| *it == date(&calendar, event.at))
            {
                counts.entry(hour(&calendar, event.at)).or_default()[side] += 1;
            }
        }
        let expected = Vec::from_iter(counts.iter().map(|(hour, it)| json!([hour, it[0], it[1]])));
        for from in ["t WHERE".to_owned(), format!("{derived} WHERE n > 0 AND")] {
            let sql = format!(
                "SELECT extract(hour FROM ts), COUNT(*), time_offset(COUNT(*), '1 week')
                 FROM {from} ts::date = DATE '{first_date}' + 2 GROUP BY 1 SETTINGS time_zone = '{zone}'"
            );
            assert_eq!(cluster.rows(&sql), json!(expected), "{sql}");
        }
    }
}

#[test]
fn the_day_of_the_month_goes_with_an_offset_of_months() {
    let cluster = Cluster::up(1);
    let events = events(&cluster);
    let count = |day: i64| events.iter().filter(|event| event.at / DAY == day).count();
    let [october, september] = ["2010-10-01", "2010-09-01"].map(day_number);
    let earlier = |day: i64| if day < 30 { count(september + day) } else { 0 };
    let expected =
        Vec::from_iter((0..31).map(|day| json!([day + 1, count(october + day), earlier(day)])));
    let rows = cluster.rows(
        "SELECT extract(day FROM ts), COUNT(*), time_offset(COUNT(*), '1 month') FROM t
         WHERE date_trunc('month', ts) = '2010-10-01' GROUP BY 1",
    );
    assert_eq!(rows, json!(expected));
}
