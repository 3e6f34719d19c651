//! A tool's way to write a bucket or a range reads the same rows as Quadrat's own.

use super::{every, load, two_years};
use crate::harness::Cluster;
use crate::reference::{DAY, HOUR, SECOND};

const BUSY_ROWS: u64 = 72_000;

/// A tool's bucket, and Quadrat's.
const KEYS: &[[&str; 2]] = &[
    [
        "floor(extract(epoch FROM ts) / 300) * 300",
        "extract(epoch FROM time_bucket('5 minutes', ts))",
    ],
    ["to_timestamp(floor(extract(epoch FROM ts) / 300) * 300)", "time_bucket('5 minutes', ts)"],
    [
        "DATE_TRUNC('HOUR', ts) + INTERVAL '5 MINUTES' * FLOOR(EXTRACT(MINUTE FROM ts) / 5)",
        "time_bucket('5 minutes', ts)",
    ],
    ["to_char(ts, 'YYYY-MM-DD')", "ts::date::text"],
    ["CAST(CAST(ts AS date) AS timestamptz)", "date_trunc('day', ts)"],
    [
        "DATE_TRUNC('week', ts + INTERVAL '1 day') + INTERVAL '-1 day'",
        "time_bucket('1 week', ts - INTERVAL '6 days') + INTERVAL '6 days'",
    ],
    ["CASE WHEN extract(dow FROM ts) = 0 THEN true ELSE false END", "ts::date = '2010-11-07'"],
];

const CONDITIONS: &[[&str; 2]] = &[
    ["ts::date = '2010-03-02'", "ts >= '2010-03-02' AND ts < '2010-03-03'"],
    ["ts::date BETWEEN '2010-03-02' AND '2010-03-04'", "ts >= '2010-03-02' AND ts < '2010-03-05'"],
    ["date_trunc('day', ts) >= '2011-04-28 09:00'", "ts >= '2011-04-29'"],
    ["date_trunc('month', ts) = '2010-02-01'", "ts >= '2010-02-01' AND ts < '2010-03-01'"],
    [
        "floor(extract(epoch FROM ts) / 300) * 300 = 1267500000",
        "ts >= '2010-03-02T03:20Z' AND ts < '2010-03-02T03:25Z'",
    ],
];

#[test]
fn a_tools_bucket_stops_as_early_and_its_range_reads_as_little() {
    let cluster = Cluster::up(1);
    // The busy hour is midnight's in Kathmandu, and the second table's cells are minutes.
    let busy = || every(SECOND / 20, "2010-11-06T18:00Z", HOUR);
    load(&cluster, "hours", 60_000, two_years().chain(busy()));
    load(
        &cluster,
        "minutes",
        60_000,
        every(40 * SECOND, "2010-02-01T00:00Z", 32 * DAY).chain(busy()),
    );
    for (table, zone) in
        [("hours", "UTC"), ("hours", "Asia/Kathmandu"), ("minutes", "America/St_Johns")]
    {
        let scans = |forms: [String; 2]| {
            let [theirs, ours] = forms.each_ref().map(|sql| {
                let result = cluster
                    .query(&format!("{sql} SETTINGS time_zone = '{zone}', unique_limit = 20"));
                (result["rows"].clone(), result["stats"]["rows_scanned"].as_u64().unwrap())
            });
            assert_eq!(theirs.0, ours.0, "{forms:?} in {zone}");
            let read = [theirs.1, ours.1];
            assert!(
                read.iter().all(|it| *it < BUSY_ROWS / 2) || forms[0].contains("'month'"),
                "{forms:?} in {zone} read {read:?}"
            );
            read
        };
        let from =
            format!("FROM {table} WHERE ts >= '2010-11-06T18:00Z' AND ts < '2010-11-06T19:00Z'");
        // Workers read ahead of a scan that stops early, so these two need not read the same rows.
        for keys in KEYS {
            scans(keys.map(|key| format!("SELECT {key}, COUNT(DISTINCT who) {from} GROUP BY 1")));
            scans(keys.map(|key| {
                let of_actors =
                    format!("SELECT who, {key} AS k, COUNT(*) AS n {from} GROUP BY 1, 2");
                format!("SELECT k, COUNT(DISTINCT who) FROM ({of_actors}) WHERE n < 9 GROUP BY 1")
            }));
        }
        for conditions in CONDITIONS {
            let [theirs, ours] = scans(
                conditions.map(|it| format!("SELECT MAX(ts), COUNT(*) FROM {table} WHERE {it}")),
            );
            assert_eq!(theirs, ours, "{conditions:?} in {zone}");
        }
    }
}
