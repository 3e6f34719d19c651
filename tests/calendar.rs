//! Buckets and offsets where clocks and calendars are irregular.

use serde_json::{Value, json};

use crate::harness::Cluster;

/// Loads an event at each of `times`, each by its own actor.
fn load(cluster: &Cluster, table: &str, times: &[&str]) {
    let lines: Vec<String> =
        times.iter().enumerate().map(|(actor, time)| format!("{actor},{time}\n")).collect();
    cluster.load(
        table,
        "times.csv",
        format!("who,ts\n{}", lines.concat()),
        &["--actor", "who", "--time", "ts"],
    );
}

#[test]
fn an_odd_day_is_one_bucket() {
    // A zone; the last second before a day, its first and its last, and the next; the day's name.
    #[rustfmt::skip]
    let days = [
        // 25, 23, 24.5 and 26 hours.
        ("America/Chicago", ["2024-11-03T04:59:59Z", "2024-11-03T05:00:00Z", "2024-11-04T05:59:59Z", "2024-11-04T06:00:00Z"], "2024-11-03T00:00:00-05:00"),
        ("Europe/Paris", ["2024-03-30T22:59:59Z", "2024-03-30T23:00:00Z", "2024-03-31T21:59:59Z", "2024-03-31T22:00:00Z"], "2024-03-31T00:00:00+01:00"),
        ("Australia/Lord_Howe", ["2023-04-01T12:59:59Z", "2023-04-01T13:00:00Z", "2023-04-02T13:29:59Z", "2023-04-02T13:30:00Z"], "2023-04-02T00:00:00+11:00"),
        ("Antarctica/Troll", ["2023-10-28T21:59:59Z", "2023-10-28T22:00:00Z", "2023-10-29T23:59:59Z", "2023-10-30T00:00:00Z"], "2023-10-29T00:00:00+02:00"),
        // No midnight; two midnights; no day after.
        ("America/Sao_Paulo", ["2017-10-15T02:59:59Z", "2017-10-15T03:00:00Z", "2017-10-16T01:59:59Z", "2017-10-16T02:00:00Z"], "2017-10-15T01:00:00-02:00"),
        ("America/Havana", ["2023-11-05T03:59:59Z", "2023-11-05T04:00:00Z", "2023-11-06T04:59:59Z", "2023-11-06T05:00:00Z"], "2023-11-05T00:00:00-04:00"),
        ("Pacific/Apia", ["2011-12-29T09:59:59Z", "2011-12-29T10:00:00Z", "2011-12-30T09:59:59Z", "2011-12-30T10:00:00Z"], "2011-12-29T00:00:00-10:00"),
        // Before 1970, and after the last transition that a zone file lists.
        ("America/New_York", ["1966-10-30T03:59:59Z", "1966-10-30T04:00:00Z", "1966-10-31T04:59:59Z", "1966-10-31T05:00:00Z"], "1966-10-30T00:00:00-04:00"),
        ("America/New_York", ["2400-11-05T03:59:59Z", "2400-11-05T04:00:00Z", "2400-11-06T04:59:59Z", "2400-11-06T05:00:00Z"], "2400-11-05T00:00:00-04:00"),
    ];
    let cluster = Cluster::up(2);
    for (number, (zone, times, name)) in days.into_iter().enumerate() {
        load(&cluster, &format!("t{number}"), &times);
        let rows = cluster.rows(&format!(
            "SELECT date_trunc('day', ts), COUNT(DISTINCT who) FROM t{number} GROUP BY 1 SETTINGS time_zone = '{zone}'"
        ));
        let counts: Vec<&Value> = rows.as_array().unwrap().iter().map(|row| &row[1]).collect();
        assert_eq!(counts, [1, 2, 1], "{zone}: {rows}");
        assert_eq!(rows[1][0], name);
    }
}

#[test]
fn hours_follow_the_wall_clock() {
    let cluster = Cluster::up(2);
    load(&cluster, "t", &["2024-11-03T06:10:00Z", "2024-11-03T06:50:00Z", "2024-11-03T07:10:00Z"]);
    let hours = |zone: &str| {
        cluster.rows(&format!("SELECT date_trunc('hour', ts), COUNT(*) FROM t GROUP BY 1 SETTINGS time_zone = '{zone}'"))
    };
    assert_eq!(
        hours("America/Chicago"),
        json!([["2024-11-03T01:00:00-05:00", 2], ["2024-11-03T01:00:00-06:00", 1]])
    );
    assert_eq!(
        hours("Asia/Kathmandu"),
        json!([["2024-11-03T11:00:00+05:45", 1], ["2024-11-03T12:00:00+05:45", 2]])
    );
}

#[test]
fn weeks_start_on_the_day_that_is_set() {
    let cluster = Cluster::up(2);
    load(&cluster, "t", &["2024-06-01T12:00:00Z", "2024-06-02T12:00:00Z", "2024-06-03T12:00:00Z"]);
    for bucket in ["date_trunc('week', ts)", "time_bucket('1 week', ts)"] {
        let sql = format!("SELECT {bucket}::date, COUNT(*) FROM t GROUP BY 1");
        assert_eq!(cluster.rows(&sql), json!([["2024-05-27", 2], ["2024-06-03", 1]]));
        let from_sunday = cluster.rows(&format!("{sql} SETTINGS week_start = 'sunday'"));
        assert_eq!(from_sunday, json!([["2024-05-26", 1], ["2024-06-02", 2]]));
    }
}

#[test]
fn a_week_is_not_168_hours_across_a_clock_change() {
    let cluster = Cluster::up(3);
    load(
        &cluster,
        "t",
        &[
            &["2024-03-12T13:30:00Z"][..],
            &["2024-03-05T14:30:00Z"; 2],
            &["2024-03-05T13:30:00Z"; 5],
        ]
        .concat(),
    );
    let rows = cluster.rows(
        "SELECT COUNT(DISTINCT who), time_offset(COUNT(DISTINCT who), '1 week'), \
                time_offset(COUNT(DISTINCT who), '168 hours') \
         FROM t WHERE ts >= '2024-03-12 09:00' AND ts < '2024-03-12 10:00' \
         SETTINGS time_zone = 'America/New_York'",
    );
    assert_eq!(rows, json!([[1, 2, 5]]));
}

#[test]
fn the_end_of_a_month_is_compared_with_the_last_day_of_a_shorter_one() {
    let cluster = Cluster::up(2);
    load(
        &cluster,
        "t",
        &[
            "2023-02-01T00:00:00Z",
            "2023-02-28T06:00:00Z",
            "2023-02-28T18:00:00Z",
            "2023-03-31T06:00:00Z",
        ],
    );
    let rows = cluster.rows(
        "SELECT date_trunc('day', ts)::date, COUNT(*), time_offset(COUNT(*), '1 month') FROM t \
         WHERE ts >= '2023-03-28' AND ts < '2023-03-31 12:00' GROUP BY date_trunc('day', ts)",
    );
    // Half of the 31st is compared with half of the 28th.
    assert_eq!(
        rows,
        json!([
            ["2023-03-28", 0, 2],
            ["2023-03-29", 0, 2],
            ["2023-03-30", 0, 2],
            ["2023-03-31", 1, 1]
        ])
    );
}

#[test]
fn a_week_before_an_odd_day_or_hour_is_a_whole_day_or_hour() {
    let cluster = Cluster::up(2);
    let week_before = |table: &str, unit: &str, range: [&str; 2], zone: &str| {
        cluster.rows(&format!(
            "SELECT time_offset(COUNT(*), '1 week') FROM {table} \
             WHERE ts >= '{}' AND ts < '{}' GROUP BY date_trunc('{unit}', ts) \
             SETTINGS time_zone = '{zone}'",
            range[0], range[1]
        ))
    };
    // 15 October began at 01:00, but 8 October's first hour is still 8 October's.
    load(
        &cluster,
        "gap",
        &["2017-10-01T00:00Z", "2017-10-08T00:30-03:00", "2017-10-08T09:00-03:00"],
    );
    let days = ["2017-10-14", "2017-10-16"];
    assert_eq!(week_before("gap", "day", days, "America/Sao_Paulo"), json!([[2]]));

    // 01:00 came twice on 3 November, and each is compared with 01:00 on 27 October.
    load(&cluster, "twice", &["2024-10-01T00:00Z", "2024-10-27T01:30-05:00"]);
    let hours = ["2024-11-03T01:00-05:00", "2024-11-03T02:00-06:00"];
    assert_eq!(week_before("twice", "hour", hours, "America/Chicago"), json!([[1], [1]]));
}
